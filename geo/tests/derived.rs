//! Tables that are made from sites.

use propnet_sql::Retraction;

use crate::world::{QUERY, RUNTIME, World};

#[test]
fn a_table_is_made_only_of_what_may_be_delivered() {
    let world = World::of_paper();
    world
        .denies("CREATE TABLE t AS SELECT * FROM customer", "acctbal")
        .fails("SELECT * FROM t", "there is no table t");
    world
        .run("CREATE TABLE t (n BIGINT)")
        .denies("INSERT INTO t SELECT acctbal FROM customer", "acctbal");
    world.denies("DELETE FROM t WHERE n IN (SELECT acctbal FROM customer)", "acctbal");
    world
        .run(&format!("CREATE TABLE totals AS {QUERY}"))
        .gives("SELECT * FROM totals", "Ada|300|6, Bo|7|4");
}

#[test]
fn a_derived_table_keeps_its_sources_restrictions_through_every_change() {
    let world = World::of_paper();
    world.at("north_america").run(
        "CREATE TABLE copy AS SELECT name, acctbal FROM customer;
         CREATE TABLE untraced OPTIONS (lineage false) AS SELECT name, acctbal + 1 AS more FROM copy;
         CREATE TABLE chosen AS SELECT name FROM copy WHERE acctbal > 1000;
         CREATE TABLE updated AS SELECT name, 0 AS n FROM copy;
         UPDATE updated SET n = copy.acctbal FROM copy WHERE copy.name = updated.name;
         CREATE TABLE thinned AS SELECT name FROM copy;
         DELETE FROM thinned WHERE name IN (SELECT name FROM copy WHERE acctbal < 100);
         CREATE TABLE renamed AS SELECT * FROM copy;
         ALTER TABLE renamed DROP COLUMN name; ALTER TABLE renamed RENAME COLUMN acctbal TO name;
         CREATE TABLE retyped AS SELECT * FROM copy;
         ALTER TABLE retyped ALTER COLUMN acctbal TYPE VARCHAR; OPTIMIZE retyped",
    );
    world.gives("SELECT max(more) FROM untraced", "5001").at("europe");
    for table in ["copy", "untraced", "updated"] {
        world.gives(&format!("SELECT name FROM {table}"), "Ada, Bo, Cy");
    }
    for query in [
        "SELECT * FROM copy",
        "SELECT name FROM copy WHERE acctbal = 20",
        "SELECT name FROM copy ORDER BY acctbal",
        "SELECT (SELECT max(acctbal) FROM copy)",
        "SELECT rank() OVER (ORDER BY acctbal) FROM copy",
        "SELECT more FROM untraced",
        "SELECT name FROM chosen",
        "SELECT n FROM updated",
        "SELECT name FROM thinned",
        "SELECT name FROM renamed",
        "SELECT acctbal FROM retyped",
        "CREATE TABLE abroad AS SELECT * FROM copy",
        "COPY copy TO '$DIR/copy.csv'",
        "ALTER TABLE copy RENAME COLUMN acctbal TO n, ALTER COLUMN n TYPE DECIMAL(2, 0)",
    ] {
        world.denies(query, "acctbal of db_na.customer");
    }
    world
        .run("ALTER POLICY customers DISABLE")
        .denies("SELECT name FROM copy", "name of db_na.customer");
    world
        .run("CREATE POLICY all_of_it AS ship * from customer to europe")
        .gives("SELECT max(acctbal) FROM copy", "5000");
    world.run("DROP SITE db_na").denies("SELECT name FROM copy", "which is gone");
}

#[test]
fn a_table_that_is_replaced_loses_its_restrictions_but_its_past_does_not() {
    let world = World::of_paper();
    world.at("north_america").run("CREATE TABLE t AS SELECT acctbal FROM customer");
    let first = world.rows("SHOW VERSIONS t")[0].split('|').next().unwrap().to_owned();
    world
        .run("CREATE OR REPLACE TABLE t AS SELECT max(name) AS name FROM customer")
        .at("europe")
        .gives("SELECT * FROM t", "Cy");
    world.denies(&format!("SELECT * FROM t VERSION AS OF {first}"), "acctbal");
}

#[test]
fn groups_that_were_never_checked_do_not_leave_by_way_of_a_table() {
    let world = World::of_paper();
    world.run(
        "CREATE POLICY sums AS ship acctbal as aggregates sum from customer to * having count >= 2",
    );
    world.run("CREATE TABLE checked AS SELECT sum(acctbal) AS n FROM customer");
    world
        .at("north_america")
        .run("CREATE TABLE one AS SELECT sum(acctbal) AS n FROM customer WHERE custkey = 1");
    world
        .at("asia")
        .gives("SELECT * FROM checked", "6520")
        .denies("SELECT * FROM one", "not checked");
}

#[test]
fn why_says_what_has_crossed_which_border_under_which_policy() {
    let (world, _hosts) = World::of_paper_hosts();
    world.run(&format!(
        "CREATE TABLE totals AS {QUERY}; CREATE TABLE names AS SELECT name FROM totals"
    ));
    let why = RUNTIME.block_on(world.engine.why("names", Some("name = 'Ada'"))).unwrap();
    assert_eq!(
        Vec::from_iter(why.named_records().map(|(table, _)| table)),
        ["db_as.supply", "db_eu.orders", "db_na.customer"]
    );
    assert_eq!(
        Vec::from_iter(why.crossings()),
        [
            "custkey, name of db_na.customer went from north_america to europe under the policy customers",
            "ordkey, quantity of db_as.supply went from asia to europe under the policy supplies",
        ]
    );
    let impact = RUNTIME.block_on(world.engine.impact("db_as.supply", None)).unwrap();
    assert_eq!(Vec::from_iter(impact), [("names".to_owned(), 2), ("totals".to_owned(), 2)]);
}

#[test]
fn a_sites_table_is_retracted_as_a_whole_and_what_that_leaves_in_doubt_is_named() {
    let world = World::of_paper();
    world.run(
        "CREATE TABLE joined AS SELECT name, ordkey FROM customer JOIN orders USING (custkey)",
    );
    let retract = |retraction: Retraction| RUNTIME.block_on(world.engine.retract(&retraction));
    let outcome = retract(Retraction::of("orders")).unwrap();
    assert!(outcome.uncorrected.is_empty());
    world.gives("SELECT count(*) FROM joined", "0");
    RUNTIME.block_on(world.engine.restore(&outcome.id.unwrap())).unwrap();
    world.gives("SELECT count(*) FROM joined", "3");

    let refusal = retract(Retraction::of("db_eu.orders").matching("ordkey = 10")).unwrap_err();
    assert!(refusal.to_string().contains("stay at its site"), "{refusal}");
    world.run(
        "CREATE TABLE every AS SELECT name, ordkey FROM customer LEFT JOIN orders USING (custkey)",
    );
    let doubts = retract(Retraction::of("db_eu.orders")).unwrap().uncorrected;
    assert!(
        doubts.len() == 1 && doubts[0].to_string().contains("make the table anew"),
        "{doubts:?}"
    );
    world.gives("SELECT count(*) FROM every", "4");
}
