//! The paper's example, and what each mode lets through.

use crate::world::{QUERY, World};

#[test]
fn the_papers_query_joins_in_europe_and_scales_its_sums_by_the_pushed_count() {
    let world = World::of_paper();
    let plan = world.gives(QUERY, "Ada|300|6, Bo|7|4").rows(&format!("EXPLAIN {QUERY}")).join("\n");
    for words in [
        "AGGREGATE count(*), sum(quantity) by ordkey @ db_as",
        "SHIP asia → europe (ordkey, count(*), sum(quantity))",
        "allowed by supplies (ordkey, quantity)",
        "SHIP north_america → europe (custkey, name)",
        "residency is checked, not enforced",
    ] {
        assert!(plan.contains(words), "{plan}");
    }
    assert!(!plan.contains("→ asia") && !plan.contains("→ north_america"), "{plan}");
    assert!(world.warnings.lock().unwrap().concat().contains("checked, not enforced"));
}

#[test]
fn the_papers_refusals_hold_in_both_modes() {
    let world = World::of_paper();
    for mode in ["strict", "paper"] {
        for site in ["db_na", "db_eu", "db_as"] {
            world.run(&format!("ALTER SITE {site} SET MODE {mode}"));
        }
        world
            .at("north_america")
            .denies(QUERY, "totprice")
            .gives("SELECT max(acctbal) FROM customer", "5000");
        for query in [
            "SELECT * FROM customer",
            "SELECT acctbal + 0 FROM customer",
            "SELECT sum(acctbal) FROM customer",
        ] {
            world.at("asia").denies(query, "acctbal");
        }
        world.at("europe").gives(QUERY, "Ada|300|6, Bo|7|4");
        world.denies("SELECT max(quantity) FROM supply", "max is missing from the policy supplies");
        world.denies("SELECT min(quantity) FROM supply GROUP BY ordkey", "min(quantity)");
        world.denies("SELECT sum(quantity) FROM supply GROUP BY extprice", "extprice");
        world.denies("SELECT ordkey FROM supply", "ordkey");
        world.run("ALTER POLICY supplies AS ship quantity as aggregates sum from supply to europe group by ordkey");
        world
            .denies(QUERY, "count is missing from the policy supplies")
            .gives("SELECT sum(quantity) FROM supply", "10");
        world.run("ALTER POLICY supplies AS ship quantity, extprice as aggregates sum, count from supply to europe group by ordkey");
    }
}

#[test]
fn a_refusal_names_policies_that_make_the_query_legal() {
    for query in [
        QUERY,
        "SELECT name, extprice FROM customer JOIN orders USING (custkey) JOIN supply USING (ordkey) WHERE acctbal > 9",
        "SELECT count(*) FROM supply",
    ] {
        let world = World::of_paper();
        let refusal = world.at("oceania").try_rows(query).unwrap_err().to_string();
        for (at, advice) in
            refusal.lines().filter(|line| line.starts_with("CREATE POLICY")).enumerate()
        {
            world.run(&advice.replace('…', &format!("p{at}")));
        }
        assert!(!world.rows(query).is_empty(), "{refusal}");
    }
}

#[test]
fn only_the_strict_mode_counts_what_chooses_orders_or_counts_rows() {
    let world = World::of_paper();
    world.run("ALTER POLICY customers DISABLE FOR africa");
    let leaks = [
        ("europe", "SELECT name FROM customer WHERE acctbal > 1000", "Ada, Cy"),
        ("europe", "SELECT name FROM customer ORDER BY acctbal LIMIT 1", "Bo"),
        ("europe", "SELECT min(name) FROM customer GROUP BY acctbal > 1000", "Ada, Bo"),
        (
            "europe",
            "SELECT a.name FROM customer a JOIN customer b ON a.acctbal > b.acctbal WHERE b.name = 'Cy'",
            "Ada",
        ),
        (
            "europe",
            "SELECT name FROM customer c WHERE EXISTS (SELECT 1 FROM customer WHERE acctbal > c.acctbal)",
            "Bo, Cy",
        ),
        ("africa", "SELECT count(*) FROM customer", "3"),
        ("africa", "SELECT 1 FROM customer", "1, 1, 1"),
    ];
    for (location, query, _) in leaks {
        world.at(location).denies(query, "db_na.customer");
    }
    world
        .at("europe")
        .gives("SELECT count(*) FROM customer", "3")
        .run("ALTER SITE db_na SET MODE paper");
    for (location, query, rows) in leaks {
        world.at(location).gives(query, rows);
    }
    assert_eq!(
        world.at("europe").rows("SELECT name FROM customer ORDER BY acctbal DESC"),
        ["Ada", "Cy", "Bo"]
    );
}

#[test]
fn a_group_that_is_too_small_stops_the_query() {
    let world = World::of_paper();
    world.run("CREATE POLICY means AS ship acctbal as aggregates avg, sum from customer to * group by region, custkey having count >= 2");
    world.gives("SELECT sum(acctbal) FROM customer", "6520");
    world.gives(
        "SELECT region, avg(acctbal) FROM customer WHERE region = 'west' GROUP BY region",
        "west|2510.0",
    );
    for query in [
        "SELECT region, sum(acctbal) FROM customer GROUP BY region",
        "SELECT sum(acctbal) FROM customer WHERE name = 'Ada'",
        "SELECT sum(acctbal) FROM customer GROUP BY region HAVING count(*) > 1",
    ] {
        world.denies(query, "fewer than the 2 rows that the policy means asks for");
    }
    // None of these makes one row pass for many.
    for value in [
        "sum(acctbal) FILTER (WHERE acctbal < 100)",
        "sum(CASE WHEN acctbal < 100 THEN acctbal ELSE 0 END)",
        "sum(1 / acctbal)",
    ] {
        world.denies(&format!("SELECT {value} FROM customer"), "no policy lets sum(acctbal)");
    }
    world.denies("SELECT sum(CASE WHEN custkey = 1 THEN acctbal END) FROM customer", "acctbal");
    world
        .denies("SELECT sum(a.acctbal) FROM customer a, customer b WHERE a.custkey = 1", "acctbal");
    world.write(
        "db_na/customer.csv",
        "custkey,name,acctbal,mktseg,region\n1,Ada,7,m,r\n2,Bo,,m,r\n",
    );
    world.denies("SELECT sum(acctbal) FROM customer", "fewer than the 2 rows");
}

#[test]
fn a_scalar_subquery_with_several_rows_fails() {
    let query =
        "SELECT name FROM customer WHERE custkey = (SELECT custkey FROM orders WHERE custkey";
    World::of_paper()
        .gives(&format!("{query} = 1)"), "Ada")
        .fails(&format!("{query} > 0)"), "more than one row");
}

#[test]
fn a_sites_files_take_options_and_are_warned_of_only_at_home() {
    let world = World::new();
    world.write("shop/sales.csv", "amount\n\"5,000\"\n7\n");
    world.write("shop/~$sales.csv", "locked");
    world.fails("CREATE SITE shop AT asia LOCATION '$DIR/typo'", "there is no folder");
    world.run(
        "CREATE SITE shop AT asia LOCATION '$DIR/shop'; CREATE POLICY p AS ship * from sales to *",
    );
    for (location, is_told) in [("europe", false), ("asia", true)] {
        world.at(location).gives("SELECT min(amount) FROM sales", "5,000");
        assert_eq!(world.warnings.lock().unwrap().concat().contains("5,000"), is_told);
    }
    world.run("CREATE OR REPLACE SITE shop AT asia LOCATION '$DIR/shop' OPTIONS (decimal '.')");
    world
        .gives("SELECT sum(amount) FROM sales", "5007")
        .gives("SELECT tables FROM system.sites", "sales");
}

#[test]
fn explain_marks_the_ships_that_no_policy_allows_and_such_a_plan_does_not_run() {
    let world = World::of_paper();
    let text = world.rows(&format!("EXPLAIN (OPTIMIZER none) {QUERY}")).join("\n");
    assert!(
        text.contains("NOT COMPLIANT")
            && text.contains("FORBIDDEN, no policy allows db_na.customer (acctbal)"),
        "{text}"
    );
    for (optimizer, is_compliant) in [("none", false), ("traditional", false), ("compliant", true)]
    {
        assert_eq!(world.plan(optimizer, QUERY)["compliant"], is_compliant, "{optimizer}");
    }
    world.denies(&format!("EXPLAIN (OPTIMIZER traditional, ANALYZE) {QUERY}"), "db_as.supply");
    let ship = &world.plan("compliant", "SELECT name FROM customer")["plans"][0];
    assert_eq!(ship["ship"]["policies"], serde_json::json!({ "customers": ["name"] }));
    assert_eq!((&ship["columns"][0], &ship["location"]), (&"name".into(), &"north_america".into()));
    assert!(ship["bytes"].as_u64() > Some(0));
}

#[test]
fn two_sites_meet_at_a_third_if_neither_may_go_to_the_other() {
    let world = World::of_paper();
    world.run(
        "DROP POLICY prices; DROP POLICY supplies; ALTER SITE db_eu SET MODE paper; ALTER SITE db_as SET MODE paper;
         CREATE POLICY stock AS ship ordkey, quantity from supply to north_america;
         CREATE POLICY total AS ship quantity as aggregates sum from supply to africa",
    );
    let query = "SELECT sum(quantity) FROM supply JOIN orders USING (ordkey) WHERE custkey = 1";
    let plan = world.at("africa").gives(query, "6").rows(&format!("EXPLAIN {query}"));
    assert!(
        plan.iter().any(|line| line.contains("JOIN") && line.ends_with("@ db_na")),
        "{plan:#?}"
    );
}

#[test]
fn what_sites_cannot_run_runs_at_the_destination_on_what_may_go_there() {
    let world = World::of_paper();
    world
        .write("vip.csv", "name\nCy\n")
        .run("CREATE VIEW rich AS SELECT name, acctbal FROM db_na.customer");
    world.gives("SELECT region FROM customer JOIN '$DIR/vip.csv' USING (name)", "east");
    world.gives("SELECT name, rank() OVER (ORDER BY name DESC) FROM rich", "Ada|3, Bo|2, Cy|1");
    world
        .gives("SELECT name FROM customer WHERE custkey NOT IN (SELECT custkey FROM orders)", "Cy");
    world.gives(
        "SELECT name, ordkey FROM customer LEFT JOIN orders USING (custkey)",
        "Ada|10, Bo|20, Bo|21, Cy|NULL",
    );
    world.gives(
        "SELECT custkey FROM customer UNION SELECT ordkey FROM orders",
        "1, 10, 2, 20, 21, 3",
    );
    world.gives(
        "SELECT (SELECT sum(quantity) FROM supply) + (SELECT count(DISTINCT region) FROM customer)",
        "12",
    );
    for query in [
        "SELECT rank() OVER (ORDER BY acctbal) FROM rich",
        "SELECT name FROM customer WHERE acctbal > random()",
        "SELECT (SELECT max(acctbal) FROM customer)",
        "SELECT name FROM customer WHERE 20 IN (SELECT acctbal FROM rich)",
        "SELECT name FROM customer UNION ALL SELECT CAST(acctbal AS VARCHAR) FROM customer",
        "COPY (SELECT * FROM rich) TO '$DIR/copy.csv'",
    ] {
        world.denies(query, "acctbal");
    }
    world.run("RESET location").fails("SELECT name FROM customer", "--at LOCATION");
}
