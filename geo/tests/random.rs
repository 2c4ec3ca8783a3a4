//! However far aggregates have to be pushed, the answer is that of the query on the plain files.

use fastrand::Rng;
use propnet_net::simulation::for_each_seed;

use crate::world::World;

const TABLES: [&str; 3] = ["a", "b", "c"];

fn pick<'a>(random: &mut Rng, all: &[&'a str]) -> &'a str {
    all[random.usize(..all.len())]
}

/// Keys repeat and may be null, so a join both multiplies rows and drops them.
fn fill(world: &World, random: &mut Rng) {
    for table in TABLES {
        let value = |random: &mut Rng, end| {
            if random.u8(..8) == 0 { "NULL".to_owned() } else { random.i32(-1..end).to_string() }
        };
        let rows = Vec::from_iter(
            (0..random.usize(1..14))
                .map(|_| format!("({})", [2, 2, 2, 50].map(|end| value(random, end)).join(", "))),
        );
        world.run(&format!(
            "COPY (SELECT k::INT AS k, j::INT AS j, g::INT AS g, v::BIGINT AS v, (v::DOUBLE / 7)::DECIMAL(9, 2) AS m
                   FROM (VALUES {}) AS t (k, j, g, v)) TO '$DIR/site_{table}/{table}.parquet'",
            rows.join(", ")
        ));
    }
}

fn query(random: &mut Rng) -> String {
    let keys = Vec::from_iter(
        ["a.g", "b.g + 1", "c.g", "b.k"].into_iter().filter(|_| random.u8(..3) == 0),
    );
    let calls = [
        "sum(@.v)",
        "sum(@.m)",
        "count(*)",
        "count(@.v)",
        "avg(@.v)",
        "avg(@.m)",
        "min(@.v)",
        "max(@.m)",
        "sum(@.v * @.m)",
        "count(DISTINCT @.g)",
        "sum(@.v) FILTER (WHERE @.g > 0)",
    ];
    let measures = (0..random.usize(1..4))
        .map(|at| format!("{} AS m{at}", pick(random, &calls).replace('@', pick(random, &TABLES))));
    let columns = Vec::from_iter(
        keys.iter().enumerate().map(|(at, key)| format!("{key} AS k{at}")).chain(measures),
    )
    .join(", ");
    let last = pick(
        random,
        &[
            "JOIN $c ON b.j = c.k",
            "JOIN $c ON b.j = c.k AND a.k = c.j",
            "JOIN $c ON b.j < c.k",
            "CROSS JOIN $c",
        ],
    );
    let filter = pick(random, &["", "WHERE a.g > 0", "WHERE c.g > 5", "WHERE a.g <> c.g"]);
    let groups =
        if keys.is_empty() { String::new() } else { format!("GROUP BY {}", keys.join(", ")) };
    format!("SELECT {columns} FROM $a JOIN $b ON a.j = b.k {last} {filter} {groups}")
}

#[test]
fn aggregates_that_are_pushed_below_joins_give_the_same_answers() {
    let mut pushed = 0;
    for_each_seed(4, |seed| {
        let (world, random) = (World::new(), &mut Rng::with_seed(seed));
        fill(&world, random);
        for table in TABLES {
            world.run(&format!(
                "CREATE SITE site_{table} AT at_{table} LOCATION '$DIR/site_{table}';
                 CREATE POLICY keys_{table} AS ship k, j, g from {table} to *;
                 CREATE POLICY sums_{table} AS ship v, m as aggregates sum, count, min, max from {table} to * group by k, j, g"
            ));
        }
        for _ in 0..12 {
            let query = query(random);
            let named = |name: &dyn Fn(&str) -> String| {
                TABLES
                    .iter()
                    .fold(query.clone(), |all, own| all.replace(&format!("${own}"), &name(own)))
            };
            let mut plain =
                world.rows(&named(&|own| format!("'$DIR/site_{own}/{own}.parquet' {own}")));
            plain.sort();
            let (query, location) =
                (named(&str::to_owned), pick(random, &["at_a", "at_c", "elsewhere"]));
            world.at(location).gives(&query, &plain.join(", "));
            pushed += usize::from(
                world.plan("compliant", &query).to_string().matches("AGGREGATE").count() > 2,
            );
        }
    });
    assert!(pushed > 0);
}
