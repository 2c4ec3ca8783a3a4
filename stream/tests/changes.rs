//! Change logs in files, landed as upserts and deletes.

use std::fs;

use propnet_fixtures::{Python, public_data};
use serde_json::{Value, json};

use crate::home::Home;

pub const LAND: &str = "SELECT * FROM s EMIT INTO t";
pub const UNAVAILABLE: &str = "__debezium_unavailable_value";

/// An event in Debezium's envelope. The row of a delete is the one before.
pub fn event(op: &str, row: Value) -> Value {
    let (before, after) = if op == "d" { (row, Value::Null) } else { (Value::Null, row) };
    json!({ "before": before, "after": after, "source": { "table": "s" }, "op": op, "ts_ms": 1 })
}

/// A home with the change log `s` in a file, whose key is `id`.
pub fn with_log(columns: &str) -> Home {
    let home = Home::new();
    home.append("s.jsonl", "").run(&format!(
        "CREATE STREAM s ({columns}) USING json LOCATION '$DIR/s.jsonl' OPTIONS (category 'changelog', key 'id')"
    ));
    home
}

pub fn log(home: &Home, events: impl IntoIterator<Item = Value>) -> &Home {
    home.append("s.jsonl", String::from_iter(events.into_iter().map(|event| format!("{event}\n"))))
}

/// The rows that some events give: to a query, landed at once, and landed one by one.
#[track_caller]
fn rows_of(columns: &str, events: &[Value]) -> String {
    let (whole, single) = (with_log(columns), with_log(columns));
    log(&whole, events.to_vec()).run(LAND);
    events.iter().for_each(|event| _ = log(&single, [event.clone()]).run(LAND));
    assert_eq!([whole.all("t"), single.all("t")], [(); 2].map(|()| whole.all("s")));
    assert_eq!(whole.one("SELECT reason FROM system.rejects"), "");
    whole.all("t")
}

#[test]
fn a_captured_log_gives_its_known_sums_and_as_a_time_series_its_history() {
    let Some(path) = public_data("debezium/products.jsonl") else { return };
    let home = Home::new();
    home.append("p.jsonl", fs::read(path).unwrap()).run(
        "CREATE STREAM products USING json LOCATION '$DIR/p.jsonl';
         SELECT op, coalesce(after.id, before.id) AS id FROM products EMIT INTO history;
         ALTER TABLE products SET TBLPROPERTIES ('category' = 'changelog', 'key' = 'id');
         SELECT * FROM products EMIT INTO copy;
         SELECT name, CAST(sum(weight) AS DECIMAL(10, 3)) AS weight FROM products GROUP BY name EMIT INTO sums",
    );
    assert_eq!(home.one("SELECT op FROM history WHERE id = 111"), "c, d, u");
    assert_eq!(home.one("SELECT min(id), max(id), count(*) FROM copy"), "101 110 10");
    assert_eq!(
        home.all("sums"),
        "12-pack drill bits 0.800, car battery 8.100, hammer 2.625, jacket 0.600, rocks 5.100, scooter 3.140, spare tire 22.200"
    );
    assert_eq!(
        home.why("sums", "name = 'hammer'"),
        "$DIR/p.jsonl:4 $DIR/p.jsonl:5 $DIR/p.jsonl:10"
    );
}

#[test]
fn a_row_is_found_by_its_key_whatever_its_event_says_of_the_one_before() {
    let row = |id: i32, name: Option<&str>| json!({ "id": id, "name": name });
    let events = [
        event("r", row(1, Some("a"))),
        event("u", row(1, Some("b"))),
        // The connector has started its snapshot again.
        event("r", row(1, Some("b"))),
        event("c", row(3, Some("x"))),
        event("d", row(3, None)),
        Value::Null,
        event("d", row(9, None)),
        event("m", Value::Null),
        event("c", row(11, Some("y"))),
    ];
    assert_eq!(rows_of("id INT, name VARCHAR", &events), "1 b, 11 y");
    let home = with_log("id INT, name VARCHAR");
    log(&home, events).run("CREATE TABLE t (id INT, name VARCHAR NOT NULL)").run(LAND);
    assert_eq!([home.all("t"), home.counts()], ["1 b, 11 y", "9 7 2 0"]);
}

#[test]
fn events_may_be_wrapped_flattened_or_plain_rows() {
    let wrapped = |payload: Value| json!({ "schema": null, "payload": payload });
    let events = [
        wrapped(event("c", json!({ "id": 1, "n": 1 }))),
        wrapped(Value::Null),
        json!({ "id": 2, "n": 2, "__op": "c", "__deleted": "false" }),
        json!({ "id": 3, "n": 3 }),
        wrapped(json!({ "id": 4, "n": 4, "__op": "r" })),
        json!({ "id": 2, "n": "", "__deleted": "true" }),
        json!({ "ID": 3, "N": 5 }),
        json!({ "id": 4, "__op": "d" }),
    ];
    assert_eq!(rows_of("id INT, n INT", &events), "1 1, 3 5");
}

#[test]
fn a_truncate_removes_all_rows_before_it() {
    let create = |id: i32| event("c", json!({ "id": id }));
    assert_eq!(rows_of("id INT", &[create(1), create(2), event("t", Value::Null), create(3)]), "3");
}

#[test]
fn a_value_that_is_not_sent_again_stays_as_it_was() {
    let numbers = Vec::from_iter(UNAVAILABLE.bytes());
    for (kind, value, placeholder, shown) in [
        ("VARCHAR", json!("long"), json!(UNAVAILABLE), "long"),
        ("VARCHAR", json!({ "a": 1 }), json!({ UNAVAILABLE: UNAVAILABLE }), r#"{"a":1}"#),
        ("BYTEA", json!("AQI="), json!("X19kZWJleml1bV91bmF2YWlsYWJsZV92YWx1ZQ=="), "0102"),
        ("VARCHAR[]", json!(["a"]), json!([UNAVAILABLE]), "[a]"),
        ("INT[]", json!([7]), json!(numbers), "[7]"),
    ] {
        let row = |n: i32, body: &Value| json!({ "id": 1, "n": n, "body": body });
        let events = [
            event("c", row(1, &value)),
            event("u", row(2, &placeholder)),
            event("u", row(3, &placeholder)),
        ];
        assert_eq!(
            rows_of(&format!("id INT, n INT, body {kind}"), &events),
            format!("1 3 {shown}")
        );
    }
    let home = with_log("id INT, body VARCHAR");
    let row = |body: &str| json!({ "id": 1, "body": body });
    log(&home, [event("c", row("former")), event("d", row("")), event("c", row(UNAVAILABLE))])
        .run(LAND);
    assert_eq!(
        home.warned("offset 3 of $DIR/s.jsonl leaves body as it was, but no earlier").all("t"),
        "1 NULL"
    );
}

#[test]
fn a_row_leaves_a_filter_and_a_group_and_follows_its_lookup() {
    let home = with_log("id INT, shop INT, n INT");
    home.run("CREATE TABLE shops AS VALUES (1, 'harbour'), (2, 'hill')");
    let land =
        "SELECT id, column2 AS name FROM s JOIN shops ON shop = column1 WHERE n > 0 EMIT INTO t;
        SELECT shop, max(n) AS most FROM s GROUP BY shop EMIT INTO maxima;
        SELECT count(*) AS count FROM s EMIT INTO counted";
    let all = || ["t", "maxima", "counted"].map(|table| home.all(table));
    let put = |id: i32, shop: i32, n: i32| event("u", json!({ "id": id, "shop": shop, "n": n }));
    home.run(land);
    assert_eq!(all(), ["", "", "0"]);
    log(&home, [put(1, 1, 5), put(2, 1, 9), put(3, 2, 1)]).run(land);
    assert_eq!(all(), ["1 harbour, 2 harbour, 3 hill", "1 9, 2 1", "3"]);
    log(&home, [put(2, 1, 0), put(3, 1, 1)]).run(land);
    assert_eq!(all(), ["1 harbour, 3 harbour", "1 5", "3"]);
    home.run("UPDATE shops SET column2 = 'port' WHERE column1 = 1").run(land);
    assert_eq!(home.all("t"), "1 port, 3 port");

    // Starting again changes no row.
    let versions =
        || ["t", "maxima", "counted"].map(|table| home.one(&format!("SHOW VERSIONS {table}")));
    let before = versions();
    home.run(land);
    assert_eq!(versions(), before);
}

#[test]
fn a_running_query_follows_its_lookup_with_no_event_and_a_rewording_corrects_all_rows() {
    let home = with_log("id INT, n INT");
    log(&home, [json!({ "id": 1, "n": 2 })]).run(
        "CREATE TABLE rates AS SELECT 10 AS rate;
         CREATE QUERY q AS SELECT id, rate FROM s, rates EMIT INTO t OPTIONS (commit_interval '50ms')",
    );
    home.serve();
    home.until("SELECT * FROM t", "1 10")
        .run("UPDATE rates SET rate = 20")
        .until("SELECT * FROM t", "1 20");
    home.run("CREATE OR REPLACE QUERY q AS SELECT id, n * rate AS rate FROM s, rates EMIT INTO t");
    assert_eq!(home.until("SELECT * FROM t", "1 40").counts(), "1 1 0 0");
}

#[test]
fn a_new_column_is_added_only_if_the_query_says_so() {
    let home = with_log("id INT");
    let land =
        "SELECT * FROM s EMIT INTO narrow; SELECT * FROM s EMIT INTO t OPTIONS (new_columns 'add')";
    log(&home, [event("c", json!({ "id": 1 })), event("c", json!({ "id": 2, "tier": null }))])
        .run(land);
    log(&home, [event("c", json!({ "id": 3, "tier": "gold" }))]).run(land);
    assert_eq!([home.all("narrow"), home.all("t")], ["1, 2, 3", "1 NULL, 2 NULL, 3 gold"]);
    log(&home, [event("u", json!({ "id": 1, "tier": "tin" }))]).run(land);
    assert_eq!([home.all("s"), home.all("t")], ["1 tin, 2 NULL, 3 gold"; 2]);
}

#[test]
fn an_event_that_cannot_be_applied_is_rejected_with_its_reason() {
    let home = with_log("id INT, n INT");
    let moved = json!({ "op": "u", "before": { "id": 1 }, "after": { "id": 2 } });
    let events = [
        event("c", json!({ "n": 1 })),
        event("x", json!({ "id": 1 })),
        event("u", Value::Null),
        moved,
    ];
    log(&home, events).run(LAND);
    assert_eq!(
        home.rows("SELECT reason FROM system.rejects ORDER BY _offset"),
        [
            "it has no key, which is id",
            "its op is none of c, u, r, d and t",
            "it has no row after its change",
            "it changes its key; give the stream the primary key of its source"
        ]
    );
}

#[test]
fn its_table_is_the_querys_alone_and_what_cannot_follow_a_change_log_is_refused() {
    let home = with_log("id INT");
    log(&home, [json!({ "id": 1 })]).append("pretty.json", "{\n\"id\": 1\n}").run(
        "CREATE TABLE full_one AS SELECT 1 AS id; CREATE STREAM plain (id INT) LOCATION '$DIR/plain.jsonl';
         CREATE CONNECTION prod TYPE kafka OPTIONS (brokers '127.0.0.1:1');
         CREATE QUERY q AS SELECT * FROM s EMIT INTO kept",
    );
    let changelog = |location: &str, key: &str| {
        format!(
            "CREATE STREAM other (id INT) LOCATION '$DIR/{location}' OPTIONS (category 'changelog'{key})"
        )
    };
    for (statement, message) in [
        ("INSERT INTO kept VALUES (2)", "DROP QUERY q first"),
        ("ALTER TABLE kept RENAME COLUMN id TO n", "DROP QUERY q first"),
        ("SELECT * FROM plain EMIT INTO kept", "has its table to itself"),
        ("SELECT * FROM s EMIT INTO full_one", "they would be removed"),
        ("SELECT id, now() AS at FROM s EMIT INTO t", "cannot call now()"),
        ("SELECT * FROM s WINDOW TUMBLING (SIZE 2 ROWS) EMIT INTO t", "has no windows"),
        ("SELECT id FROM s JOIN plain USING (id) EMIT INTO t", "reads no other stream"),
        ("SELECT * FROM s EMIT INTO kafka://prod/out", "in a lake table or in PostgreSQL"),
        (
            "SELECT * FROM plain EMIT INTO t OPTIONS (new_columns 'add')",
            "of the category changelog",
        ),
        (&changelog("o.jsonl", ""), "give it the option key"),
        (&changelog("o.jsonl", ", key 'di'"), "none of its columns"),
        (&changelog("o.csv", ", key 'id'"), "an object of JSON on each line"),
        (
            &(changelog("pretty.json", ", key 'id'") + "; SELECT * FROM other"),
            "an object of JSON on each line",
        ),
    ] {
        home.fails(statement, message);
    }
    // One that starts anew may take over the rows that it will give again.
    home.run(LAND).run(&format!(
        "DROP QUERY {}",
        home.one("SELECT name FROM system.queries WHERE target = 't'")
    ));
    log(&home, [json!({ "id": 2 })]).run(LAND).run("DROP QUERY q; INSERT INTO kept VALUES (2)");
    assert_eq!(home.all("t"), "1, 2");
}

#[test]
fn many_updates_of_few_keys_leave_few_files_which_pyiceberg_reads() {
    const KEYS: u64 = 4000;
    let (home, mut random) = (with_log("id BIGINT, text VARCHAR"), fastrand::Rng::with_seed(1));
    let mut put = |id: u64| {
        let text = String::from_iter((0..200).map(|_| random.alphanumeric()));
        json!({ "id": id, "text": text })
    };
    // The first file is large enough to get deletes.
    log(&home, (0..KEYS).map(&mut put));
    home.run("CREATE QUERY q AS SELECT * FROM s EMIT INTO t OPTIONS (commit_interval '10ms', history '100ms')");
    let (server, mut consumed) = (home.serve(), KEYS);
    for round in 0..40 {
        log(&home, (0..20).map(|at| put((round * 13 + at * 7) % 300)));
        consumed += 20;
        home.until("SELECT consumed FROM system.queries", &consumed.to_string());
    }
    server.abort();
    let _ = home.runtime.block_on(server);
    assert_eq!(home.all("t"), home.all("s"));
    let detail = home.one("DESCRIBE DETAIL t");
    let [_, metadata, files, ..] = Vec::from_iter(detail.split(' '))[..] else {
        panic!("{detail}")
    };
    assert!(files.parse::<u32>().unwrap() <= 10, "{detail}");
    assert_eq!(home.why("t", "id = 3999"), "$DIR/s.jsonl:4000");
    assert_eq!(home.impact("s", "_offset > 0"), format!("t:{KEYS}"));

    let Some(python) = Python::find() else { return };
    let actions = [json!({ "metadata": home.path(metadata.trim_start_matches("$DIR/")) })];
    let request = json!({ "catalog": { "uri": "sqlite://" }, "storage": {}, "actions": actions });
    let read = python.ask("ask_pyiceberg.py", &request);
    let rows = read[0].as_array().unwrap().iter();
    let mut rows =
        Vec::from_iter(rows.map(|row| format!("{} {}", row["id"], row["text"].as_str().unwrap())));
    rows.sort();
    assert_eq!(rows.join(", "), home.all("s"));
}

#[test]
fn between_files_the_times_of_the_events_decide_whichever_comes_first() {
    let home = Home::new();
    let put = |file: &str, millis: i64, n: i32, body: &str| {
        let event =
            json!({ "op": "u", "after": { "id": 1, "n": n, "body": body }, "ts_ms": millis });
        home.append(&format!("in/{file}.jsonl"), format!("{event}\n"))
    };
    put("a", 30, 3, UNAVAILABLE).run(
        "CREATE STREAM s (id INT, n INT, body VARCHAR) USING json LOCATION '$DIR/in' OPTIONS (category 'changelog', key 'id')",
    );
    assert_eq!(home.run(LAND).all("t"), "1 3 NULL");
    put("b", 20, 2, "second");
    put("c", 10, 1, "first").run(LAND);
    assert_eq!([home.all("t"), home.all("s")], ["1 3 second"; 2]);
}

#[test]
fn rejected_events_are_read_again_once_the_stream_can_decode_them() {
    let home = with_log("id INT, p DECIMAL(9, 2)");
    log(&home, [event("c", json!({ "id": 1, "p": "1234" }))]).run(LAND);
    assert_eq!(home.all("t"), "");
    home.run("ALTER TABLE s SET TBLPROPERTIES ('decimals' = 'text')");
    assert_eq!(home.run(LAND).all("t"), "1 1234.00");
    home.run("ALTER TABLE s SET TBLPROPERTIES ('category' = 'timeseries')")
        .fails(LAND, "has its table to itself");
}

#[test]
fn a_plain_row_may_have_the_names_of_an_envelope_or_of_our_own_columns() {
    let row = json!({ "id": 1, "op": "add", "before": "x", "after": "y" });
    assert_eq!(rows_of("id INT, op VARCHAR, before VARCHAR, after VARCHAR", &[row]), "1 add x y");
    let home = with_log("id INT, body VARCHAR");
    log(
        &home,
        [json!({ "id": 1, "_op": 1, "_propnet_unchanged": 2, "body": UNAVAILABLE, "n": 5 })],
    );
    home.run(&format!("{LAND} OPTIONS (new_columns 'add')"));
    assert_eq!([home.all("t"), home.one("SELECT n + 1 FROM s")], ["1 NULL 5", "6"]);
}
