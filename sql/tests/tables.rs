//! Making lake tables and changing their rows.

use futures::TryStreamExt;
use propnet_sql::{Options, Parameter};

use crate::home::{Home, texts};

fn stock() -> Home {
    let home = Home::new();
    home.run(
        "CREATE TABLE stock (id INT NOT NULL, item VARCHAR, count INT);
         INSERT INTO stock VALUES (1, 'nut', 10), (2, 'bolt', 20), (3, 'cog', NULL)",
    );
    home
}

#[test]
fn rows_are_inserted_updated_and_deleted() {
    let home = stock();
    home.run("INSERT INTO stock (item, id) SELECT item || 's', id + 10 FROM stock WHERE id = 1");
    home.run("UPDATE stock SET count = count + id, item = upper(item) WHERE count > 10");
    home.run("DELETE FROM stock WHERE id IN (SELECT min(id) FROM stock)");
    assert_eq!(home.reopened().all("stock"), ["11|nuts|NULL", "2|BOLT|22", "3|cog|NULL"]);
    assert_eq!(home.one("SELECT count(*), min(id) FROM stock"), "3|2");

    home.run("UPDATE stock AS s SET count = n.count FROM (VALUES (3, 7)) n (id, count) WHERE n.id = s.id");
    home.run("DELETE FROM stock USING (VALUES (2), (2)) gone (id) WHERE gone.id = stock.id");
    assert_eq!(home.all("stock"), ["11|nuts|NULL", "3|cog|7"]);
    assert_eq!(home.run("INSERT OVERWRITE stock VALUES (9, 'pin', 1)").all("stock"), ["9|pin|1"]);
    assert_eq!(home.run("TRUNCATE stock").one("SELECT count(*) FROM stock"), "0");
}

#[test]
fn merge_takes_the_first_clause_that_fits_each_row() {
    let home = stock();
    home.write("new.csv", "id,item,count\n1,nut,0\n2,bolt,5\n4,pin,1\n5,rod,0\n").run(
        "MERGE INTO stock s USING '@/new.csv' n ON s.id = n.id
         WHEN MATCHED AND n.count = 0 THEN DELETE
         WHEN MATCHED THEN UPDATE SET count = s.count + n.count
         WHEN NOT MATCHED AND n.count > 0 THEN INSERT (id, item, count) VALUES (n.id, n.item, n.count)
         WHEN NOT MATCHED BY SOURCE THEN UPDATE SET count = -1",
    );
    assert_eq!(home.all("stock"), ["2|bolt|25", "3|cog|-1", "4|pin|1"]);
    assert_eq!(home.why("stock", "id = 2"), "new.csv 3; stock 2");
}

#[test]
fn a_statement_that_fails_changes_nothing() {
    let home = stock();
    let (before, version) = (home.all("stock"), home.version("stock"));
    for (statement, message) in [
        ("INSERT INTO stock VALUES (4, 'a', 1), (NULL, 'b', 1)", "column \"id\" is NOT NULL"),
        ("INSERT INTO stock VALUES (4, 'a', 1.5)", "it cannot hold \"1.5\""),
        ("INSERT INTO stock VALUES (4, 'a', 'many')", "it cannot hold \"many\""),
        ("INSERT INTO stock SELECT 5000000000, 'a', 1", "it cannot hold \"5000000000\""),
        ("INSERT INTO stock SELECT 4, 'a'", "the number of values, 2,"),
        ("INSERT INTO stock (id, price) VALUES (4, 1)", "no column \"price\""),
        ("UPDATE stock SET count = 10 / (id - 2)", "Divide by zero"),
        (
            "MERGE INTO stock USING (VALUES (1, 5), (1, 6)) n (id, count) ON stock.id = n.id
             WHEN MATCHED THEN UPDATE SET count = n.count",
            "matches more than one row",
        ),
        ("DELETE FROM stock; SELEC 1", "SELEC"),
        ("CREATE TABLE stock (id INT)", "say CREATE OR REPLACE"),
        ("CREATE OR REPLACE TABLE stock AS SELECT 1 / (id - 2) AS x FROM stock", "Divide by zero"),
        ("CREATE TABLE keyed (id INT PRIMARY KEY)", "no defaults, keys or checks"),
        (
            "CREATE TABLE s (n INT) OPTIONS ('aws.secret_access_key' 'x')",
            "a secret is never stored",
        ),
        ("CREATE TABLE s (n REAL) AS SELECT 1e300", "it cannot hold"),
        ("CREATE TABLE s (n DOUBLE) AS SELECT 9007199254740993", "it cannot hold"),
        ("CREATE TABLE s (n BOOLEAN) AS SELECT 7", "it cannot hold"),
        ("CREATE TABLE s (n DATE) AS SELECT '2024-01-01 10:00:00'", "it cannot hold"),
        ("CREATE TABLE s (n DATE) AS SELECT TIMESTAMP '2024-01-01 10:00:00'", "it cannot hold"),
        ("BEGIN", "each statement is a transaction"),
    ] {
        home.fails(statement, message);
    }
    assert_eq!((home.all("stock"), home.version("stock")), (before, version));
    assert_eq!(home.rows("SHOW TABLES"), ["stock|lake|NULL"]);
}

#[test]
fn every_type_comes_back_as_it_went_in() {
    let home = Home::new();
    let values = "true AS a, CAST(1 AS SMALLINT) AS b, 9223372036854775807 AS c, CAST(1.5 AS REAL) AS d, 0.1 AS e,
        12345678901234567890.123456789 AS f, DATE '1582-10-14' AS g, TIME '23:59:59.999999' AS h,
        TIMESTAMP '2024-02-29 12:00:00.000001' AS i, 'né''e' AS j, X'00ff' AS k, [[1, NULL], []] AS l,
        {x: 1, y: ['z']} AS m, MAP {'k': 1} AS n, NULL AS o, CAST('NaN' AS DOUBLE) AS \"P q\"";
    home.run(&format!(
        "CREATE TABLE t AS SELECT {values}; INSERT INTO t SELECT * FROM t; OPTIMIZE t"
    ));
    assert_eq!(home.all("t"), vec![home.one(&format!("SELECT {values}")); 2]);
    home.fails("CREATE TABLE u AS SELECT INTERVAL '1 day' AS x", "an Iceberg table cannot hold");
}

#[test]
fn a_filter_reads_only_the_partitions_that_it_needs() {
    let home = Home::new();
    home.run(
        "CREATE TABLE t (at DATE, shop VARCHAR) PARTITIONED BY (month(at), shop);
         INSERT INTO t VALUES ('2024-01-05', 'a'), ('2024-01-20', 'a'), ('2024-02-05', 'a'), ('2024-02-05', NULL), (NULL, 'a/b')",
    );
    for (filter, rows, files) in [
        ("at < '2024-02-01'", 2, "1 of 4"),
        ("shop = 'a'", 3, "2 of 4"),
        ("shop IS NULL", 1, "1 of 4"),
        ("shop = 'z'", 0, "0 of 4"),
    ] {
        let query = format!("SELECT * FROM t WHERE {filter}");
        let plan = home.rows(&format!("EXPLAIN {query}")).concat();
        assert!(plan.contains(files), "{plan}");
        assert_eq!(home.rows(&query).len(), rows);
    }
    home.run("UPDATE t SET shop = 'b' WHERE at = '2024-01-20'; OPTIMIZE t");
    assert_eq!(home.one("SELECT at FROM t WHERE shop = 'b'"), "2024-01-20");
    home.fails("ALTER TABLE t DROP COLUMN shop", "the table is partitioned by it");
}

#[test]
fn a_query_sees_the_version_at_its_start() {
    let home = Home::new();
    home.run("CREATE TABLE t AS SELECT value FROM range(20000); INSERT INTO t SELECT value FROM range(20000)");
    let mut output = home.wait(home.engine.sql("SELECT * FROM t")).unwrap();
    let first = home.wait(output.try_next()).unwrap().unwrap().num_rows();
    home.run("DELETE FROM t WHERE value > 5; OPTIMIZE t; VACUUM t");
    assert_eq!(first + texts(&home.wait(output.batches()).unwrap()).len(), 40_000);
}

#[test]
fn writers_on_one_table_lose_no_update() {
    let home = Home::new();
    home.run("CREATE TABLE counter AS SELECT 0 AS n; CREATE TABLE log (n INT)");
    std::thread::scope(|scope| {
        for writer in 0..4 {
            let own = home.reopened();
            scope.spawn(move || {
                for _ in 0..5 {
                    own.run(&format!(
                        "UPDATE counter SET n = n + 1; INSERT INTO log VALUES ({writer})"
                    ));
                    own.run(["OPTIMIZE log", "VACUUM counter", "SELECT 1", "SELECT 1"][writer]);
                }
            });
        }
    });
    assert_eq!(
        home.one("SELECT min(counter.n), count(*), sum(log.n) FROM counter, log"),
        "20|20|30"
    );
}

#[test]
fn views_and_tables_share_their_names() {
    let home = stock();
    home.write("x.csv", "id\n1\n").run(
        "CREATE TABLE x USING csv LOCATION '@/x.csv';
         CREATE VIEW low AS SELECT item FROM stock JOIN x USING (id);
         CREATE TABLE IF NOT EXISTS low (a INT); CREATE TABLE copy AS SELECT * FROM low",
    );
    assert_eq!(home.why("copy", "true"), "x.csv 2; stock 1");
    home.fails("INSERT INTO x VALUES (2)", "x is an external table")
        .fails("DROP TABLE low", "low is a view");
    home.fails("ALTER TABLE copy RENAME TO low", "there is a table or view low already");
    home.run("DROP VIEW low; DROP TABLE x, stock; DROP TABLE IF EXISTS x; ALTER TABLE copy RENAME TO stock");
    assert_eq!(
        (home.rows("SHOW TABLES"), home.all("stock")),
        (vec!["stock|lake|NULL".into()], vec!["nut".into()])
    );
    assert!(home.path("x.csv").exists());
}

#[test]
fn a_parameter_stays_a_value() {
    let (home, text) = (stock(), "x'); DROP TABLE stock; -- $1 \\");
    let values = [(-4).into(), text.into(), Parameter::Null];
    home.wait(home.engine.sql_with("INSERT INTO stock VALUES (1-$1, $2, $3)", &values)).unwrap();
    assert_eq!(home.one("SELECT item, count FROM stock WHERE id = 5"), format!("{text}|NULL"));
    home.fails("SELECT $1", "no value is given for $1");
}

#[test]
fn a_home_that_is_copied_is_whole_and_leaves_the_first_alone() {
    let home = stock();
    home.run(
        "CREATE TABLE total AS SELECT sum(count) AS n FROM stock; DELETE FROM stock WHERE id = 3",
    );
    for file in home.files("home") {
        let name = file.strip_prefix(home.path("home")).unwrap().display();
        home.write(&format!("copy/{name}"), std::fs::read(&file).unwrap());
    }
    let (copy, before) = (home.beside("copy", Options::default()), home.files("home/tables"));
    copy.purge(&copy.retract("stock", "id = 1"));
    copy.run("OPTIMIZE stock; VACUUM RETAIN 0 HOURS");
    assert_eq!(
        [copy.all("total"), copy.all("stock"), home.all("total")],
        [["20"], ["2|bolt|20"], ["30"]]
    );
    assert_eq!(home.files("home/tables"), before);
}

#[test]
fn a_table_stays_in_the_warehouse_that_it_was_made_in() {
    let home = Home::new();
    let made = home.beside("other", Options::default().warehouse(home.expand("@/away")));
    made.run("CREATE TABLE stock AS SELECT 1 AS id");
    drop(made);
    let opened = home.beside("other", Options::default());
    opened.run("INSERT INTO stock VALUES (2)");
    assert_eq!(opened.all("stock"), ["1", "2"]);
}
