//! Retraction and lineage on random queries. Every table and query has the columns `k` and `v`.

use std::collections::BTreeSet;

use fastrand::Rng;
use propnet_sql::Options;

use crate::home::{Home, seeds};

/// With fewer inputs, each gives fewer rows, or a whole group's row. `{a}` and `{b}` are queries.
const PRESENT: &[&str] = &[
    "SELECT k, v + 1 AS v FROM {a} a WHERE v % 3 <> 0",
    "SELECT v % 3 AS k, k AS v FROM {a} a",
    "SELECT a.k, a.v + b.v AS v FROM {a} a JOIN {b} b ON a.k = b.k",
    "SELECT b.k, a.v FROM {a} a JOIN {b} b ON a.v > b.v + 4",
    "SELECT * FROM {a} a UNION ALL SELECT * FROM {b} b",
    "SELECT * FROM {a} a UNION SELECT * FROM {b} b",
    "SELECT k, v FROM {a} a WHERE k IN (SELECT k FROM {b} b WHERE v > 2)",
    "SELECT k, v FROM {a} a WHERE EXISTS (SELECT 1 FROM {b} b WHERE b.k = a.k AND b.v <> a.v)",
    "SELECT k, v FROM {a} a WHERE v >= (SELECT avg(v) FROM {b} b WHERE b.k = a.k)",
    "SELECT DISTINCT k, v % 2 AS v FROM {a} a",
    "SELECT k, sum(v) AS v FROM {a} a GROUP BY k",
    "SELECT k, max(v) - min(v) AS v FROM {a} a GROUP BY k",
    "SELECT k, count(DISTINCT v) AS v FROM {a} a GROUP BY k HAVING count(*) > 1",
    "SELECT k, sum(v) OVER (PARTITION BY k) + v AS v FROM {a} a",
];

/// A row of these has all that it needs, but the rows that it needs may get other values.
const LAST: &[&str] = &[
    "SELECT k, sum(v) OVER (ORDER BY k, v ROWS BETWEEN 2 PRECEDING AND 1 FOLLOWING) AS v FROM {a} a",
    "SELECT v AS k, CAST(rank() OVER (PARTITION BY k ORDER BY v) AS BIGINT) AS v FROM {a} a",
    "SELECT k, lead(v, 2) OVER (ORDER BY v, k) AS v FROM {a} a",
    "SELECT k, v FROM {a} a WHERE v > (SELECT avg(v) FROM {b} b)",
    "SELECT count(*) AS k, min(v) AS v FROM {a} a",
    "SELECT k, sum(v) AS v FROM {a} a GROUP BY ROLLUP (k)",
    "SELECT * FROM {a} a ORDER BY v, k LIMIT 2 OFFSET 1",
];

const ABSENT: &[&str] = &[
    "SELECT a.k, b.v FROM {a} a LEFT JOIN {b} b ON a.k = b.k AND b.v > 4",
    "SELECT coalesce(a.k, b.k) AS k, a.v FROM {a} a FULL JOIN {b} b ON a.v = b.v",
    "SELECT k, v FROM {a} a WHERE NOT EXISTS (SELECT 1 FROM {b} b WHERE b.v = a.v)",
    "SELECT k, v FROM {a} a WHERE v NOT IN (SELECT v FROM {b} b WHERE k = 1)",
    "SELECT k, (SELECT count(*) FROM {b} b WHERE b.v = a.v) AS v FROM {a} a",
    "SELECT * FROM {a} a EXCEPT SELECT * FROM {b} b",
    "SELECT * FROM {a} a ORDER BY v DESC, k LIMIT 3",
];

/// `{t}` is a table, and `{a}` a query.
const EDITS: &[&str] = &[
    "INSERT INTO {t} SELECT * FROM {a} a",
    "INSERT INTO {t} VALUES (1, 1)",
    "UPDATE {t} SET v = v + k WHERE v < 5",
    "UPDATE {t} SET v = n FROM (SELECT k AS key, count(*) AS n FROM {a} a GROUP BY k) s WHERE k = key",
    "UPDATE {t} SET v = n FROM (SELECT id - 2 AS key, v AS n FROM <ids>) s WHERE k = key",
    "DELETE FROM {t} t USING {a} a WHERE t.v = a.k",
    "DELETE FROM {t} WHERE v IN (SELECT v FROM {a} a)",
    "MERGE INTO {t} t USING (SELECT k, max(v) AS v FROM {a} a GROUP BY k) s ON t.k = s.k
     WHEN MATCHED AND t.v = s.v THEN DELETE WHEN MATCHED THEN UPDATE SET v = s.v WHEN NOT MATCHED THEN INSERT VALUES (s.k, s.v)",
    "CREATE OR REPLACE TABLE {t} AS SELECT * FROM {a} a",
    "OPTIMIZE {t}",
];

const SOURCES: usize = 4;
const RECORDS: u64 = 8;

/// Writes the sources `s0` and so on: as CSV, as Parquet, and as lake tables. `id` is a record's number.
fn write_sources(home: &Home, random: &mut Rng) {
    for source in 0..SOURCES {
        let mut value = |range| {
            if random.u8(..10) == 0 { "NULL".to_owned() } else { random.u8(range).to_string() }
        };
        let first = if source == 0 { 2 } else { 1 };
        let rows = Vec::from_iter(
            (first..first + RECORDS).map(|id| format!("{id},{},{}", value(0..3), value(0..9))),
        );
        let query = format!("SELECT * FROM (VALUES ({})) v (id, k, v)", rows.join("), ("));
        home.run(&match source {
            0 => {
                home.write("s0.csv", format!("id,k,v\n{}\n", rows.join("\n")));
                "CREATE TABLE s0 USING csv LOCATION '@/s0.csv'".to_owned()
            }
            1 => format!("COPY ({query}) TO '@/s1.parquet'; CREATE TABLE s1 USING parquet LOCATION '@/s1.parquet'"),
            _ => format!("CREATE TABLE s{source} AS {query}"),
        });
    }
}

fn fill(template: &str, mut input: impl FnMut() -> String) -> String {
    ["{a}", "{b}"]
        .into_iter()
        .filter(|hole| template.contains(hole))
        .fold(template.to_owned(), |text, hole| text.replace(hole, &input()))
}

fn pick(random: &mut Rng, lists: &[&[&'static str]]) -> &'static str {
    random.choice(lists.concat()).unwrap()
}

/// Gives each source that a statement has as `<0>` and so on a condition on its `id`. `<ids>` is the
/// first, with that column.
fn reading(statement: &str, condition: impl Fn(usize) -> String) -> String {
    let statement = statement.replace("<ids>", &format!("s0 WHERE {}", condition(0)));
    (0..SOURCES).fold(statement, |text, at| {
        text.replace(
            &format!("<{at}>"),
            &format!("(SELECT k, v FROM s{at} WHERE {})", condition(at)),
        )
    })
}

fn listed(ids: impl IntoIterator<Item = u64>) -> String {
    ids.into_iter().fold("id IN (0".to_owned(), |text, id| format!("{text}, {id}")) + ")"
}

fn statements(random: &mut Rng) -> (Vec<String>, usize) {
    let (mut statements, mut tables) = (Vec::new(), 0);
    for _ in 0..6 {
        let (mut own, is_edit) = (random.fork(), tables > 0 && random.bool());
        let query = fill(pick(random, &[PRESENT, LAST, ABSENT, ABSENT]), || {
            match tables > 0 && own.bool() {
                true => format!("t{}", own.usize(..tables)),
                false => format!("<{}>", own.usize(..SOURCES)),
            }
        });
        statements.push(if is_edit {
            let edit =
                pick(random, &[EDITS]).replace("{t}", &format!("t{}", random.usize(..tables)));
            edit.replace("{a}", &format!("({query})"))
        } else {
            tables += 1;
            format!("CREATE OR REPLACE TABLE t{} AS {query}", tables - 1)
        });
    }
    (statements, tables)
}

#[test]
fn after_any_retractions_and_restores_every_table_equals_a_fresh_run() {
    let mut changes = 0;
    for seed in seeds(16) {
        let random = &mut Rng::with_seed(seed);
        let (home, fresh) =
            (Home::with(Options::default().threads(random.usize(1..4))), Home::new());
        write_sources(&fresh, &mut random.clone());
        write_sources(&home, random);
        let (statements, tables) = statements(random);
        let state =
            |home: &Home| Vec::from_iter((0..tables).map(|table| home.all(&format!("t{table}"))));

        let (mut standing, mut done, mut before) =
            (Vec::<(String, usize, Vec<u64>)>::new(), 0, Vec::new());
        for until in [random.usize(3..=6), 6, 6, 6] {
            statements[done..until]
                .iter()
                .for_each(|statement| _ = home.run(&reading(statement, |_| "true".into())));
            done = until;
            if !standing.is_empty() && random.u8(..3) == 0 {
                home.restore(&standing.swap_remove(random.usize(..standing.len())).0);
            } else {
                let (source, ids) =
                    (random.usize(..SOURCES), random.choose_multiple(2..=RECORDS, 3));
                standing.push((
                    home.retract(&format!("s{source}"), &listed(ids.clone())),
                    source,
                    ids,
                ));
            }
            if done == statements.len() {
                let kept = |at| {
                    let own = standing.iter().filter(|(_, source, _)| *source == at);
                    format!("NOT {}", listed(own.flat_map(|(.., ids)| ids.clone())))
                };
                let untraced = (0..tables).fold(statements.join(";"), |script, table| {
                    script.replace(
                        &format!("TABLE t{table}"),
                        &format!("TABLE t{table} OPTIONS (lineage false)"),
                    )
                });
                fresh.run(&reading(&untraced, kept));
                let now = state(&home);
                assert_eq!(now, state(&fresh), "seed {seed}: {statements:#?} without {standing:?}");
                changes += usize::from(!before.is_empty() && before != now);
                before = now;
            }
        }
    }
    assert!(changes >= 10, "only {changes} steps have changed a table");
}

#[test]
fn a_run_on_only_a_row_s_lineage_gives_that_row() {
    let (home, mut rows) = (Home::with(Options::default().threads(3)), 0);
    write_sources(&home, &mut Rng::with_seed(0));
    for seed in seeds(60) {
        // A source is read once. A second read would see part of a group, and so rest on what is absent.
        let (random, mut unread) = (&mut Rng::with_seed(seed), Vec::from_iter(0..SOURCES));
        random.shuffle(&mut unread);
        let mut inner = Vec::new();
        let outer = fill(pick(&mut random.fork(), &[PRESENT, LAST]), || {
            inner.push(fill(pick(random, &[PRESENT]), || format!("<{}>", unread.pop().unwrap())));
            format!("[{}]", inner.len() - 1)
        });
        // One input is a table, so that the lineage has two steps.
        let with = |first: &str| {
            outer.replace("[0]", first).replace("[1]", &format!("({})", inner[inner.len() - 1]))
        };
        let script = format!(
            "CREATE OR REPLACE TABLE step AS {}; CREATE OR REPLACE TABLE t AS {}",
            inner[0],
            with("step")
        );
        home.run(&reading(&script, |_| "true".into()));

        let query = format!("({})", with(&format!("({})", inner[0])));
        for row in random.choose_multiple(BTreeSet::from_iter(home.all("t")), 2) {
            let (k, v) = row.split_once('|').unwrap();
            let chosen = format!("(k IS NOT DISTINCT FROM {k}) AND (v IS NOT DISTINCT FROM {v})");
            let why = home.wait(home.engine.why("t", Some(&chosen))).unwrap();
            let of = |at| {
                let is_own = |source: &str| {
                    source.rsplit('/').next().unwrap().starts_with(&format!("s{at}"))
                };
                listed(why.records().filter(|(source, _)| is_own(source)).map(|(_, record)| record))
            };
            assert!(
                home.all(&reading(&query, of)).contains(&row),
                "seed {seed}: {row} of {query}: {why:?}"
            );
            rows += 1;
        }
    }
    assert!(rows >= 60, "only {rows} rows were tried");
}
