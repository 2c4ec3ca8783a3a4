//! Time travel, `OPTIMIZE` and `VACUUM`.

use crate::home::Home;

#[test]
fn versions_ascend_across_tables_and_each_can_be_read() {
    let home = Home::new();
    home.run("CREATE TABLE a AS SELECT 1 AS n; CREATE TABLE b (n INT); INSERT INTO a VALUES (2)");
    home.run("DELETE FROM a WHERE n = 1; CREATE OR REPLACE TABLE a AS SELECT 'new' AS word");
    let versions = home.rows("SHOW VERSIONS a");
    let expected = [("create", "1"), ("insert", "1,2"), ("delete", "2"), ("replace", "new")];
    assert_eq!(versions.len(), expected.len());
    for (row, (operation, rows)) in versions.iter().zip(expected) {
        let [version, time, listed] = Vec::from_iter(row.split('|')).try_into().unwrap();
        assert_eq!(listed, operation);
        assert_eq!(home.all(&format!("a VERSION AS OF {version}")).join(","), rows);
        assert_eq!(home.all(&format!("a TIMESTAMP AS OF '{time}'")).join(","), rows);
    }
    let between = home.version("b");
    assert_eq!(home.one(&format!("SELECT a.n FROM a VERSION AS OF {between}")), "1");
    home.fails("SELECT * FROM b VERSION AS OF 1", "b was not there at version 1");
    home.fails("SELECT * FROM a VERSION AS OF 999", "there is no version 999 yet");
    home.fails("SELECT * FROM a TIMESTAMP AS OF '2001-01-01'", "was not there at 2001-01-01");
}

#[test]
fn optimize_merges_files_and_keeps_rows_and_their_lineage() {
    let home = Home::new();
    home.write("x.csv", "n\n0\n1\n2\n3\n").run("CREATE TABLE t (n INT)");
    for n in 0..40 {
        home.run(&format!("INSERT INTO t SELECT n + {n} * 10 FROM '@/x.csv'"));
    }
    home.run("DELETE FROM t WHERE n % 10 = 0");
    let (rows, files) =
        (home.all("t"), || home.one("DESCRIBE DETAIL t").split('|').nth(2).unwrap().to_owned());
    assert_eq!((rows.len(), files()), (120, "40".into()));
    let version = home.run("OPTIMIZE t").version("t");
    assert_eq!(
        (home.all("t"), files(), home.why("t", "n = 392")),
        (rows, "1".into(), "x.csv 4".into())
    );
    assert_eq!(home.run("OPTIMIZE t").version("t"), version);
}

#[test]
fn vacuum_removes_old_versions_and_orphans_and_nothing_that_is_young() {
    let home = Home::new();
    let first = home.run("CREATE TABLE t AS SELECT * FROM range(4)").version("t");
    home.run("DELETE FROM t WHERE value = 1; OPTIMIZE t");
    let orphan = home.files_of("t", "data")[0].with_file_name("orphan.parquet");
    let foreign = orphan.parent().unwrap().with_file_name("notes.txt");
    std::fs::write(&orphan, "x").and(std::fs::write(&foreign, "x")).unwrap();
    let before = home.files("home/tables");
    home.run("VACUUM; VACUUM t RETAIN 1 HOUR");
    assert!(home.one("VACUUM RETAIN 0 HOURS DRY RUN").starts_with("t|"));
    assert_eq!(home.files("home/tables"), before);

    home.run("VACUUM t RETAIN 0 HOURS");
    assert_eq!((home.files_of("t", "data").len(), foreign.exists()), (1, true));
    assert_eq!(home.reopened().all("t"), ["0", "2", "3"]);
    assert_eq!(home.rows("SHOW VERSIONS t").len(), 1);
    home.fails(&format!("SELECT * FROM t VERSION AS OF {first}"), "was removed by VACUUM");
}

#[test]
fn vacuum_clears_away_dropped_tables_and_failed_ones() {
    let home = Home::new();
    home.write("x.csv", "n\n1\n");
    home.run("CREATE TABLE t LOCATION '@/own' AS SELECT * FROM '@/x.csv'; CREATE TABLE u AS SELECT * FROM t; DROP TABLE t, u");
    home.fails(
        "CREATE TABLE v AS SELECT 1 / (value - 20000) AS n FROM range(20001)",
        "Divide by zero",
    );
    home.fails("CREATE TABLE t (n INT) LOCATION '@/own'", "VACUUM RETAIN 0 HOURS frees it");
    home.run("VACUUM RETAIN 0 HOURS; VACUUM RETAIN 0 HOURS");
    assert_eq!(
        [home.files("home/tables"), home.files("own")].concat(),
        [""; 0].map(std::path::PathBuf::from)
    );
    home.run("CREATE TABLE t LOCATION '@/own' AS SELECT 5 AS n; VACUUM RETAIN 0 HOURS");
    assert_eq!(home.reopened().all("t"), ["5"]);
    home.fails("CREATE TABLE w (n INT) LOCATION '@/'", "it overlaps the folder of the table");
}

#[test]
fn a_retraction_can_be_restored_after_a_vacuum() {
    let home = Home::new();
    home.run("CREATE TABLE t AS SELECT * FROM range(4); CREATE TABLE total AS SELECT sum(value) AS n FROM t");
    let id = home.retract("t", "value = 2");
    home.run("OPTIMIZE t; VACUUM RETAIN 0 HOURS");
    assert_eq!(home.all("total"), ["4"]);
    home.restore(&id);
    assert_eq!([home.all("t").concat(), home.all("total").concat()], ["0123", "6"]);
}
