//! Growing files and folders as streams.

use std::fs;
use std::io::Write;

use crate::home::Home;

const LAND: &str = "SELECT n FROM s EMIT INTO t";

fn declared(columns: &str, format: &str, name: &str) -> Home {
    let home = Home::new();
    home.run(&format!("CREATE STREAM s ({columns}) USING {format} LOCATION '$DIR/{name}'"));
    home
}

#[test]
fn the_same_statement_goes_on_from_its_last_commit() {
    let home = declared("n INT", "json", "s.jsonl");
    home.append("s.jsonl", "{\"n\": 1}\n\n{\"n\": 2}\n")
        .run(LAND)
        .run("select n  from S emit into t");
    home.append("s.jsonl", "{\"n\": 3}\n").run(LAND);
    assert_eq!([home.all("t"), home.counts()], ["1, 2, 3", "3 3 0 0"]);
    assert_eq!(home.why("t", "n = 2"), "$DIR/s.jsonl:3");
    home.run("DROP TABLE t").run(LAND);
    assert_eq!([home.all("t"), home.counts()], ["1, 2, 3", "3 3 0 0"]);
}

#[test]
fn a_last_line_is_taken_once_it_is_a_whole_object() {
    let home = declared("n INT", "json", "s.jsonl");
    home.run("CREATE QUERY q AS SELECT n FROM s EMIT INTO t").serve();
    home.append("s.jsonl", "{\"n\": 1}\n{\"n\": 2").until("SELECT * FROM t", "1");
    home.append("s.jsonl", "0}").until("SELECT * FROM t", "1, 20");
    home.append("s.jsonl", "\r\n{\"n\": 3}\n").until("SELECT * FROM t", "1, 20, 3");
    assert_eq!([home.counts(), home.why("t", "n = 3")], ["3 3 0 0", "$DIR/s.jsonl:3"]);
}

#[test]
fn a_bad_record_is_set_aside_with_its_bytes_and_spoils_no_other() {
    let home = declared("n INT, tags VARCHAR[], at STRUCT<x DOUBLE>", "json", "s.jsonl");
    let lines = [
        r#"{"n": 1, "tags": ["a"], "at": {"x": 0.5}}"#,
        r#"{"n": 2, "tags": ["b", "c"#,
        r#"{"n": 2.5}"#,
        r#"{"n": 3, "tags": ["lost"], "at": {"x": "east"}}"#,
        "[4]",
        r#"{"N": 5.0, "tags": [], "more": 1}"#,
        r#"{"n": 6}"#,
    ];
    home.append("s.jsonl", lines.join("\n") + "\n").run("SELECT * FROM s WHERE n < 6 EMIT INTO t");
    assert_eq!([home.all("t"), home.counts()], ["1 [a] {x: 0.5}, 5 [] NULL", "7 2 1 4"]);
    assert_eq!(
        home.rows("SELECT _offset, reason FROM system.rejects WHERE _offset > 2 ORDER BY _offset"),
        [
            "3 field n: \"2.5\" is not of the type INT",
            "4 field at.x: \"east\" is not of the type DOUBLE",
            "5 it is JSON, but no object"
        ]
    );
    assert_eq!(
        home.one(
            "SELECT CAST(bytes AS VARCHAR) FROM system.rejects WHERE _partition = 0 AND _offset = 2"
        ),
        lines[1]
    );
    home.run("SELECT * FROM s").warned(
        "left out 4 records that cannot be decoded, such as $DIR/s.jsonl:2: it is not JSON",
    );
}

#[test]
fn values_keep_what_was_written() {
    let home = Home::new();
    let line = r#"{"zip": "00420", "big": 9007199254740993, "cost": 12345678901234567890.12, "at": "2026-01-31T12:00:00.123456789+01:00", "_offset": 7}"#;
    home.append("s.jsonl", format!("{line}\n"))
        .run("CREATE STREAM s LOCATION '$DIR/s.jsonl'; SELECT * FROM s EMIT INTO t");
    assert_eq!(
        home.all("t"),
        "00420 9007199254740993 12345678901234567890.12 2026-01-31T11:00:00.123456Z 7"
    );
    assert_eq!(home.one("SELECT _offset_, _offset FROM s"), "7 1");
}

#[test]
fn files_as_people_save_them_give_the_same_rows() {
    let mut packed = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    packed.write_all("town,price\nKöln,1.5\n\"a,b\",NA\n".as_bytes()).unwrap();
    let wide = Vec::from_iter(
        "\u{feff}town\tprice\r\nKöln\t1.5\r\na,b\t\r\n".encode_utf16().flat_map(u16::to_le_bytes),
    );
    let saved: [(&str, &[u8]); 9] = [
        ("csv", "town,price\nKöln,1.5\n\"a,b\",\n".as_bytes()),
        ("csv", "\u{feff}Price;Town\r\n1,5;Köln\r\n\r\nNA;a,b".as_bytes()),
        ("csv", b"town,price\nK\xf6ln,1.5\n\"a,b\",n/a\n"),
        ("csv", "Prices of 2026\n\ntown,price\nKöln,1.5\n\"a,b\",\n".as_bytes()),
        ("csv", "town,price\rKöln,1.5\r\"a,b\",\r".as_bytes()),
        ("csv", &packed.finish().unwrap()),
        ("csv", &wide),
        ("json", "\u{feff}{\"town\": \"Köln\", \"price\": 1.5}\r\n{\"town\": \"a,b\"}".as_bytes()),
        ("json", "[\n {\"town\": \"Köln\", \"price\": 1.5},\n {\"town\": \"a,b\"}\n]\n".as_bytes()),
    ];
    for (format, bytes) in saved {
        let home = declared("town VARCHAR, price DOUBLE", format, "saved");
        home.append("saved", bytes).run("SELECT * FROM s EMIT INTO t; SELECT * FROM s EMIT INTO t");
        assert_eq!(
            [home.all("t"), home.counts()],
            ["Köln 1.5, a,b NULL", "2 2 0 0"],
            "{}",
            String::from_utf8_lossy(bytes)
        );
    }
}

#[test]
fn a_record_of_csv_may_span_lines_and_a_stray_quote_costs_only_its_own() {
    let home = declared("n INT, note VARCHAR", "csv", "s.csv");
    home.append("s.csv", "n,note\n1,\"two\nlines\"\n2,5\" disk\n3\n4,\"open\n5,last\n")
        .run("SELECT n, length(note) FROM s EMIT INTO t");
    assert_eq!([home.all("t"), home.why("t", "n = 2")], ["1 9, 2 7, 4 4, 5 4", "$DIR/s.csv:4"]);
    assert_eq!(
        home.one("SELECT _offset, reason FROM system.rejects"),
        "5 it has 1 fields, and the header has 2"
    );
}

#[test]
fn a_folder_gives_each_finished_file_once() {
    let home = declared("n BIGINT", "parquet", "in");
    let copy = |n: i32, name: &str| {
        home.run(&format!("COPY (SELECT {n} AS n) TO '$DIR/{name}' STORED AS PARQUET"))
    };
    copy(1, "in/b.parquet").run(LAND);
    copy(2, "in/c.parquet.tmp").append("in/notes.json", "{}").run(LAND);
    fs::rename(home.path("in/c.parquet.tmp"), home.path("in/a.parquet")).unwrap();
    fs::remove_file(home.path("in/b.parquet")).unwrap();
    home.append("in/d.parquet", "no Parquet at all").run(LAND).run(LAND);
    assert_eq!(
        [home.all("t"), home.counts(), home.why("t", "n = 2")],
        ["1, 2", "3 2 0 1", "$DIR/in/a.parquet:1"]
    );
}

#[test]
fn a_file_that_is_replaced_stops_its_query_unless_that_is_to_go_on() {
    let long = format!("{{\"n\": 0, \"pad\": \"{}\"}}\n", "x".repeat(5000));
    let other = "{\"n\": 7}\n{\"n\": 8}\n{\"n\": 9}\n";
    for start in ["", &long] {
        let (home, land) =
            (declared("n INT", "json", "s.jsonl"), "SELECT n FROM s WHERE n > 0 EMIT INTO t");
        home.append("s.jsonl", format!("{start}{{\"n\": 1}}\n{{\"n\": 2}}\n")).run(land);
        fs::write(home.path("s.jsonl"), format!("{start}{other}")).unwrap();
        home.fails(land, "$DIR/s.jsonl was replaced")
            .run(&format!("{land} OPTIONS (on_loss 'continue')"));
        assert_eq!(
            [home.all("t"), home.one("SELECT source, last_offset FROM system.gaps")],
            ["1, 2, 7, 8, 9", "$DIR/s.jsonl NULL"]
        );
    }
}

#[test]
fn a_query_that_starts_at_the_end_has_what_comes_after_its_creation() {
    let home = declared("n INT", "json", "s.jsonl");
    home.append("s.jsonl", "{\"n\": 1}\n")
        .run(&format!("CREATE QUERY q AS {LAND} OPTIONS (start 'latest')"));
    assert_eq!(
        home.append("s.jsonl", "{\"n\": 2}\n").one("SELECT state FROM system.queries"),
        "pending"
    );
    home.serve();
    home.until("SELECT * FROM t", "2");
}

#[test]
fn a_named_query_is_stopped_resumed_reworded_and_dropped() {
    let home = declared("n INT", "json", "s.jsonl");
    home.append("s.jsonl", "{\"n\": 1}\n").run(&format!("CREATE QUERY q AS {LAND}")).serve();
    home.until("SHOW QUERIES", "q running 1 1 0 0 0 NULL")
        .fails(&format!("CREATE QUERY q AS {LAND}"), "already");
    home.run("STOP QUERY q")
        .append("s.jsonl", "{\"n\": 2}\n")
        .until("SHOW QUERIES", "q stopped 1 1 0 0 0 NULL");
    home.run("RESUME QUERY q").until("SELECT * FROM t", "1, 2");
    home.run("CREATE OR REPLACE QUERY q AS SELECT n, -n AS m FROM s EMIT INTO t")
        .append("s.jsonl", "{\"n\": 3}\n");
    home.until("SELECT * FROM t", "1 NULL, 2 NULL, 3 -3")
        .run("DROP QUERY q; DROP QUERY IF EXISTS q")
        .fails("STOP QUERY q", "there is no query q");
    assert_eq!([home.one("SHOW QUERIES"), home.why("t", "n = 3")], ["", "$DIR/s.jsonl:3"]);
}

#[test]
fn a_record_that_makes_the_query_fail_is_named_and_all_before_it_are_committed() {
    let (home, land) =
        (declared("n INT", "json", "s.jsonl"), "SELECT 100 / (n - 70) AS part FROM s EMIT INTO t");
    home.append("s.jsonl", String::from_iter((1..=100).map(|n| format!("{{\"n\": {n}}}\n"))));
    home.fails(land, "$DIR/s.jsonl:70 cannot be landed: Divide by zero");
    assert_eq!(home.one("SELECT state, consumed FROM system.queries"), "failed 69");
    home.retract("s", "_offset = 70");
    assert_eq!([home.run(land).counts(), home.one("SELECT count(*) FROM t")], ["100 99 1 0", "99"]);
}

#[test]
fn a_star_leaves_out_the_hidden_columns() {
    let home = declared("n INT", "json", "s.jsonl");
    home.append("s.jsonl", "{\"n\": 1}\n{\"n\": 2}\n")
        .run("CREATE TABLE l AS SELECT n, _offset FROM s; CREATE VIEW v AS SELECT * FROM s");
    assert_eq!([home.one("DESCRIBE s"), home.all("v")], ["n INT YES", "1, 2"]);
    assert_eq!(home.one("SELECT *, _partition FROM s WHERE _offset BETWEEN 2 AND 9"), "2 0");
    assert_eq!(
        home.one("SELECT * FROM s JOIN l ON s.n = l.n JOIN s AS again ON again.n = 1"),
        "1 1 1 1, 2 2 2 1"
    );
    assert_eq!(home.why("l", "n = 2"), "$DIR/s.jsonl:2");
}

#[test]
fn what_cannot_be_landed_is_refused_with_its_reason_and_leaves_nothing() {
    let home = declared("n INT", "json", "s.jsonl");
    home.run(
        "CREATE TABLE l AS SELECT 1 AS n; CREATE STREAM other (n INT) USING json LOCATION '$DIR/o'",
    );
    for (statement, message) in [
        ("SELECT count(*) FROM s EMIT INTO t", "cannot group or count"),
        ("SELECT n FROM s ORDER BY n EMIT INTO t", "cannot order"),
        ("SELECT n FROM s LIMIT 1 EMIT INTO t", "cannot order"),
        ("SELECT l.n FROM l LEFT JOIN s USING (n) EMIT INTO t", "by whether any record matches"),
        (
            "SELECT n FROM l WHERE n IN (SELECT n FROM s) EMIT INTO t",
            "by whether any record matches",
        ),
        ("SELECT n FROM s UNION ALL SELECT 1 EMIT INTO t", "but by a join"),
        ("SELECT a.n FROM s a JOIN s b USING (n) EMIT INTO t", "with no windows"),
        ("SELECT s.n FROM s JOIN other USING (n) EMIT INTO t", "give each a WINDOW"),
        ("SELECT n FROM l EMIT INTO t", "reads none"),
        ("SELECT s.n, l.n FROM s, l EMIT INTO t", "one name"),
        ("SELECT n FROM s EMIT INTO other", "other is a stream"),
        ("SELECT n FROM s EMIT INTO kafka://nowhere/t", "no kafka connection nowhere"),
        ("SELECT n FROM s EMIT INTO t OPTIONS (strat 'latest')", "no option \"strat\""),
        ("SELECT n FROM s EMIT INTO t OPTIONS (commit_interval 'soon')", "such as '5 seconds'"),
        ("ALTER TABLE s SET TBLPROPERTIES ('category' = 'log')", "timeseries or changelog"),
        ("INSERT INTO s VALUES (1)", "s is a stream"),
    ] {
        home.fails(statement, message);
    }
    assert_eq!(
        [home.one("SHOW QUERIES"), home.one("SELECT table_name FROM system.tables")],
        ["", "l, other, s"]
    );
}

#[test]
fn without_the_rewrite_the_rows_are_the_same_and_have_no_lineage() {
    let home = declared("n INT", "json", "s.jsonl");
    home.append("s.jsonl", "{\"n\": 1}\n{\"n\": 2}\n{\"n\": 3}\n")
        .run("CREATE TABLE l AS VALUES (1, 'a'), (1, 'b'), (3, 'c')");
    let query = "SELECT n, column2 FROM s JOIN l ON n = column1 EMIT INTO";
    home.run(&format!("{query} traced; {query} plain OPTIONS (lineage false)"));
    assert_eq!(
        [home.all("traced"), home.all("plain"), home.counts()],
        ["1 a, 1 b, 3 c", "1 a, 1 b, 3 c", "3 2 1 0, 3 2 1 0"]
    );
    assert_eq!(
        [home.files_of("plain", "lineage").len(), home.files_of("traced", "lineage").len()],
        [0, 1]
    );
    assert!(
        home.runtime
            .block_on(home.engine.why("plain", None))
            .unwrap_err()
            .to_string()
            .contains("has no lineage")
    );
}

#[test]
fn numbers_and_dates_of_csv_are_read_as_the_file_writes_them() {
    let home = Home::new();
    home.append("s.csv", "zip;price;day\n8001;1,5;14/03/2024\n8002;1.300;01/02/2024\n")
        .run("CREATE STREAM s LOCATION '$DIR/s.csv'");
    home.append("s.csv", "01234;2;01/02/2024\n")
        .run("SELECT * FROM s EMIT INTO t")
        .warned("rejected 1 of its records");
    assert_eq!(home.all("t"), "8001 1.5 2024-03-14, 8002 1300.0 2024-02-01");
    home.append("j.jsonl", "{\"day\": \"14/03/2024\"}\n")
        .run("CREATE STREAM j LOCATION '$DIR/j.jsonl'");
    assert_eq!(home.all("j"), "14/03/2024");
}

#[test]
fn a_file_that_is_read_whole_takes_options_and_has_its_misfits_rejected_one_by_one() {
    let home = Home::new();
    home.append("in/a.csv", "1,a\n2.5,b\n3,c\n");
    home.run(
        "CREATE STREAM s (n INT, name VARCHAR) USING csv LOCATION '$DIR/in' OPTIONS (header false)",
    )
    .run(LAND);
    assert_eq!([home.all("t"), home.one("SELECT _offset FROM system.rejects")], ["1, 3", "2"]);
}

#[test]
fn a_file_that_is_read_whole_and_changes_in_its_middle_is_noticed() {
    let home = declared("n INT", "json", "s.json");
    let array = |more: &str| {
        format!(
            "[\n{}{more}{{\"n\": -1}}]",
            String::from_iter((0..900).map(|n| format!("{{\"n\": {n}}},\n")))
        )
    };
    home.append("s.json", array("")).run(LAND);
    fs::write(home.path("s.json"), array("{\"n\": -2},\n")).unwrap();
    home.fails(LAND, "was replaced or rewritten");
}

#[test]
fn a_writer_that_pauses_within_a_line_costs_no_other_line() {
    let home = declared("n INT", "json", "s.jsonl");
    home.append("s.jsonl", "{\"n\": 1}\n{\"n\":").run(LAND).warned("has no end");
    assert_eq!(home.append("s.jsonl", " 2}\n").run(LAND).all("t"), "1, 2");
    let home = declared("n INT", "csv", "s.csv");
    home.append("s.csv", "n\n1\n2")
        .run(LAND)
        .append("s.csv", "0\n3\n")
        .run(LAND)
        .warned("$DIR/s.csv:3 has grown");
    assert_eq!(home.all("t"), "1, 2, 3");
}
