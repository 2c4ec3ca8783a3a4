//! Landing in PostgreSQL.

use propnet_fixtures::Postgres;
use serde_json::{Value, json};

use crate::changes::{event, log, with_log};
use crate::home::Home;

fn with_server(columns: &str) -> Option<(Home, Postgres)> {
    let (postgres, home) = (Postgres::start()?, with_log(columns));
    home.run(&format!("CREATE CONNECTION pg TYPE postgres OPTIONS (url '{}')", postgres.url()));
    Some((home, postgres))
}

fn rows(postgres: &Postgres, table: &str) -> String {
    Vec::from_iter(postgres.run(&format!("SELECT * FROM {table} t ORDER BY t::text")).lines())
        .join(", ")
}

fn put(id: i32, n: Option<i32>) -> Value {
    event("u", json!({ "id": id, "n": n }))
}

#[test]
fn rows_are_upserted_deleted_and_corrected_with_a_key_or_without() {
    let Some((home, postgres)) = with_server("id INT, n INT") else { return };
    let land = "SELECT * FROM s EMIT INTO postgresql://pg/keyed; SELECT n FROM s EMIT INTO postgres://pg/public/bag;
        SELECT n, count(*) AS count FROM s GROUP BY n EMIT INTO postgresql://pg/groups";
    let all = || ["keyed", "bag", "groups"].map(|table| rows(&postgres, table));
    log(&home, [put(1, Some(5)), put(2, Some(5)), put(3, None)]).run(land);
    assert_eq!(all(), ["1|5, 2|5, 3|", ", 5, 5", "|1, 5|2"]);
    // A row that is updated is not deleted first.
    postgres.run("CREATE TABLE child (id int REFERENCES keyed); INSERT INTO child VALUES (1)");
    log(&home, [put(1, Some(900)), event("d", json!({ "id": 3 }))]).run(land);
    assert_eq!(all(), ["1|900, 2|5", "5, 900", "5|1, 900|1"]);
    assert_eq!(home.why("postgresql://pg/keyed", "id = 1"), "$DIR/s.jsonl:4");

    let id = home.retract("s", "n = 900");
    assert_eq!(all(), ["1|5, 2|5", "5, 5", "5|2"]);
    postgres.run("ALTER TABLE keyed ADD CHECK (n < 900)");
    let outcome = home.runtime.block_on(home.engine.restore(&id)).unwrap();
    assert!(
        outcome.uncorrected[0].to_string().contains("violates check constraint"),
        "{outcome:?}"
    );
    postgres.run("ALTER TABLE keyed DROP CONSTRAINT keyed_n_check; DROP TABLE groups");
    home.run(land);
    assert_eq!(all(), ["1|900, 2|5", "5, 900", "5|1, 900|1"]);
}

#[test]
fn values_arrive_as_they_are_in_a_table_that_is_made_or_is_there() {
    let columns = r#"id INT, "a ""b""" VARCHAR, d DECIMAL(38, 2), f DOUBLE, b BYTEA, at TIMESTAMP, l VARCHAR[], r STRUCT<x INT>, j VARCHAR"#;
    let Some((home, postgres)) = with_server(columns) else { return };
    let row = json!({ "id": 1, "a \"b\"": "'); DROP TABLE made; \\", "d": "123456789012345678901234567890.12", "f": "NaN", "b": "AAE=",
        "at": "1582-10-14T00:00:00.000001", "l": ["a,b", null], "r": { "x": 1 }, "j": "{\"k\":[1]}" });
    postgres.run("CREATE TABLE own (id bigint PRIMARY KEY, j jsonb, more text DEFAULT 'kept'); CREATE TABLE used AS SELECT 1 AS id");
    log(&home, [row]).run("SELECT * FROM s EMIT INTO postgresql://pg/made; SELECT id, j FROM s EMIT INTO postgresql://pg/own");
    assert_eq!(
        rows(&postgres, "made"),
        r#"1|'); DROP TABLE made; \|123456789012345678901234567890.12|NaN|\x0001|1582-10-14 00:00:00.000001|{"a,b",NULL}|{"x": 1}|{"k":[1]}"#
    );
    assert_eq!(rows(&postgres, "own"), r#"1|{"k": [1]}|kept"#);
    home.fails("SELECT id FROM s EMIT INTO postgresql://pg/used", "is no copy of a table here");
    home.fails(
        "SELECT id FROM s EMIT INTO postgresql://me:secret@host/t",
        "after CREATE CONNECTION",
    );
    assert_eq!(rows(&postgres, "used"), "1");
    assert!(!home.one("SHOW TABLES").contains("used"));
}

#[test]
fn a_time_series_is_appended_once_also_after_its_versions_have_expired() {
    let Some((home, postgres)) = with_server("id INT") else { return };
    let land = "SELECT op FROM history EMIT INTO postgresql://pg/ops";
    home.run("CREATE STREAM history (op VARCHAR) LOCATION '$DIR/s.jsonl'");
    log(&home, [put(1, None), put(1, None)]).run(land).run(land);
    home.run("OPTIMIZE postgresql://pg/ops; ALTER TABLE postgresql://pg/ops SET TBLPROPERTIES ('a' = 'b'); VACUUM RETAIN 0 HOURS");
    log(&home, [event("d", json!({ "id": 1 }))]).run(land);
    assert_eq!([rows(&postgres, "ops"), home.all("postgresql://pg/ops")], ["d, u, u"; 2]);
}

#[test]
fn a_key_that_comes_twice_stops_the_query_until_the_source_mends_it() {
    let Some((home, postgres)) = with_server("id INT, n INT") else { return };
    let land = "SELECT * FROM s EMIT INTO postgresql://pg/t OPTIONS (key 'n')";
    log(&home, [put(1, Some(7))]).run(land);
    log(&home, [put(2, Some(7))]).fails(land, "Key (n)=(7) already exists");
    assert_eq!(rows(&postgres, "t"), "1|7");
    log(&home, [put(2, Some(8))]).run(land);
    assert_eq!(rows(&postgres, "t"), "1|7, 2|8");
}

#[test]
fn a_damaged_replica_is_filled_again_and_the_rows_that_stay_are_not_deleted_first() {
    let Some((home, postgres)) = with_server("id INT, n INT") else { return };
    let land = "SELECT * FROM s EMIT INTO postgresql://pg/t";
    log(&home, [put(1, Some(1)), put(2, Some(2))]).run(land);
    postgres.run("TRUNCATE t");
    home.run(land);
    postgres.run(
        "CREATE TABLE child (id int REFERENCES t ON DELETE CASCADE); INSERT INTO child VALUES (1)",
    );
    postgres.run("ALTER TABLE t DROP n; INSERT INTO t VALUES (9)");
    home.run(land);
    assert_eq!(["t", "child"].map(|table| rows(&postgres, table)), ["1|1, 2|2", "1"]);
}
