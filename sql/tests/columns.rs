//! Changing a table's columns.

use crate::home::Home;

fn codes() -> Home {
    let home = Home::new();
    home.write("x.csv", "id,code\n1,10\n2,x\n3,\n");
    home.run("CREATE TABLE t AS SELECT CAST(id AS INT) AS id, code FROM '@/x.csv'");
    home
}

#[test]
fn no_change_of_columns_rewrites_data_or_loses_lineage() {
    let home = codes();
    let (files, first) = (home.files_of("t", "data"), home.version("t"));
    for (change, columns, row) in [
        ("ADD COLUMN c INT", "id INT, code VARCHAR, c INT", "2|x|NULL"),
        ("ALTER COLUMN c FIRST", "c INT, id INT, code VARCHAR", "NULL|2|x"),
        ("ALTER COLUMN c AFTER id", "id INT, c INT, code VARCHAR", "2|NULL|x"),
        ("DROP COLUMN c, RENAME COLUMN code TO c", "id INT, c VARCHAR", "2|x"),
        ("ALTER COLUMN id TYPE BIGINT", "id BIGINT, c VARCHAR", "2|x"),
        ("ALTER COLUMN c TYPE INT DEFAULT -1 ON ERROR", "id BIGINT, c INT", "2|-1"),
        ("ALTER COLUMN c TYPE DOUBLE", "id BIGINT, c DOUBLE", "2|-1.0"),
        ("DROP COLUMN c, ADD COLUMN c VARCHAR", "id BIGINT, c VARCHAR", "2|NULL"),
    ] {
        home.run(&format!("ALTER TABLE t {change}"));
        assert_eq!(
            (home.columns("t"), home.one("SELECT * FROM t WHERE id = 2")),
            (columns.into(), row.into())
        );
        assert_eq!(home.why("t", "id = 2"), "x.csv 3");
    }
    assert_eq!(home.files_of("t", "data"), files);
    assert_eq!(home.all(&format!("t VERSION AS OF {first}")), ["1|10", "2|x", "3|NULL"]);
}

#[test]
fn a_type_that_a_value_does_not_fit_is_refused_unless_a_default_is_given() {
    let home = codes();
    home.fails(
        "ALTER TABLE t ALTER COLUMN code TYPE INT",
        "it cannot hold \"x\"; say what such values become",
    );
    home.fails(
        "ALTER TABLE t ALTER COLUMN code TYPE INT DEFAULT 'none' ON ERROR",
        "is no value of the type",
    );
    home.run(
        "ALTER TABLE t ALTER COLUMN code TYPE INT DEFAULT -1 ON ERROR; INSERT INTO t VALUES (4, 9)",
    );
    for _ in 0..2 {
        assert_eq!(home.all("t"), ["1|10", "2|-1", "3|NULL", "4|9"]);
        assert_eq!(home.all("t WHERE code < 10"), ["2|-1", "4|9"]);
        home.run("OPTIMIZE t");
    }
}

#[test]
fn a_value_that_only_the_new_type_holds_can_be_written() {
    let home = codes();
    home.run("ALTER TABLE t ALTER COLUMN id TYPE VARCHAR; INSERT INTO t VALUES ('007', 'a')");
    assert_eq!(home.all("t"), ["007|a", "1|10", "2|x", "3|NULL"]);
    assert_eq!(home.why("t", "id = '1'"), "x.csv 2");
}

#[test]
fn a_correction_crosses_changes_of_columns_on_both_sides() {
    let home = codes();
    home.run(
        "CREATE TABLE total AS SELECT sum(id) AS ids, max(code) AS last FROM t;
         ALTER TABLE t DROP COLUMN code, RENAME COLUMN id TO key; OPTIMIZE t;
         ALTER TABLE total ALTER COLUMN ids TYPE VARCHAR, ADD COLUMN note VARCHAR FIRST; OPTIMIZE total",
    );
    let id = home.retract("@/x.csv", "id = 2");
    assert_eq!(
        (home.all("t"), home.one("SELECT * FROM total")),
        (vec!["1".into(), "3".into()], "NULL|4|10".into())
    );
    home.restore(&id);
    assert_eq!((home.all("t").len(), home.one("SELECT * FROM total")), (3, "NULL|6|x".into()));
}

#[test]
fn mistakes_are_named() {
    let home = codes();
    for (change, message) in [
        ("DROP COLUMN nothing", "has no column \"nothing\""),
        ("ADD COLUMN id INT", "two columns would be named \"id\""),
        ("RENAME COLUMN code TO id", "two columns would be named \"id\""),
        ("DROP COLUMN id, DROP COLUMN code", "at least one column"),
        ("ADD COLUMN c INT NOT NULL", "cannot be NOT NULL"),
        ("SET TBLPROPERTIES (lineage 'maybe')", "true or false"),
    ] {
        home.fails(&format!("ALTER TABLE t {change}"), message);
    }
    assert_eq!(home.columns("t"), "id INT, code VARCHAR");
}
