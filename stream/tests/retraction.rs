//! Taking records of a stream back.

use std::fs;
use std::time::Duration;

use propnet_sql::Retraction;
use rdkafka::producer::{BaseProducer, BaseRecord, Producer};
use serde_json::json;

use crate::home::{Home, whole, with_topic};
use crate::lookups::{add, with_readings};

/// Six records, a second apart, that have been landed and then expired.
fn expired(topic: &str, landing: &str) -> Option<Home> {
    let (home, kafka) = with_topic(topic, 1)?;
    let producer: BaseProducer = kafka.config().create().unwrap();
    for n in 0..6 {
        let value = json!({ "n": n, "id": n % 2, "secret": n }).to_string();
        producer
            .send(
                BaseRecord::<(), _>::to(topic)
                    .payload(&value)
                    .timestamp(1_700_000_000_000 + n * 1000),
            )
            .unwrap();
    }
    producer.flush(Duration::from_secs(60)).unwrap();
    home.run(&format!("CREATE STREAM s USING json LOCATION kafka://prod/{topic}; CREATE TABLE names (id INT, name VARCHAR); INSERT INTO names VALUES (1, 'odd')")).run(landing);
    assert_eq!(home.impact(topic, "secret >= 4"), "t:2");
    kafka.expire(topic, 0, 6);
    Some(home)
}

#[test]
fn records_that_their_topic_has_expired_go_by_offset_time_or_landed_column_and_come_back() {
    let Some(home) = expired(
        "gone",
        "SELECT n AS number, n * 10 AS more, name FROM s LEFT JOIN names USING (id) EMIT INTO t",
    ) else {
        return;
    };
    home.run("CREATE TABLE total AS SELECT sum(number) FROM t; OPTIMIZE t");
    assert_eq!(
        [
            home.all("s"),
            home.why("t", "number = 2"),
            home.impact("gone", "_partition = 0 AND _offset < 2")
        ],
        ["", "gone:0/2", "t:2 total:1"]
    );
    let conditions = [
        "_offset BETWEEN 0 AND 1",
        "_timestamp = '2023-11-14 22:13:22Z'",
        "n > 3 AND _timestamp < '2023-11-14 22:13:25Z'",
    ];
    let ids = conditions.map(|condition| home.retract("gone", condition));
    assert_eq!([home.all("t"), home.all("total")], ["3 30 odd, 5 50 odd", "8"]);
    home.run("VACUUM t RETAIN 1 HOURS").restore(&ids[0]);
    assert_eq!([home.one("SELECT number FROM t"), home.all("total")], ["0, 1, 3, 5", "9"]);
    home.restore(&ids[2]).restore(&ids[1]).run("DROP STREAM s");
    assert_eq!(home.all("total"), "15");
    whole(home.apply(Retraction::of("gone")));
    assert_eq!(home.all("t"), "");
}

#[test]
fn what_takes_expired_records_themselves_is_named_and_not_guessed() {
    let Some(home) =
        expired("needed", "SELECT n, name FROM s LEFT JOIN names USING (id) EMIT INTO t")
    else {
        return;
    };
    let doubts = |outcome: propnet_sql::Outcome| {
        Vec::from_iter(outcome.uncorrected.iter().map(ToString::to_string)).join("\n")
    };
    let doubt = doubts(home.apply(home.retraction("needed", "secret = 1")));
    assert!(
        doubt.starts_with("6 rows of t could not be corrected") && doubt.contains("not landed"),
        "{doubt}"
    );
    let doubt = doubts(home.apply(home.retraction("names", "id = 1")));
    assert!(
        doubt.starts_with("3 rows of t could not be corrected")
            && doubt.contains("no longer has all the records"),
        "{doubt}"
    );
    // Its records can still be taken back meanwhile.
    home.apply(home.retraction("needed", "n >= 2"));
    assert_eq!(home.all("t"), "0 NULL, 1 odd");
}

#[test]
fn a_running_query_obeys_retractions_of_what_it_has_landed_and_of_what_is_to_come() {
    let home = with_readings(&[(1, 10), (2, 999)]);
    home.run("CREATE QUERY q AS SELECT id FROM s EMIT INTO t").serve();
    home.until("SELECT * FROM t", "1, 2");
    let standing = whole(home.apply(home.retraction("s", "temp > 100").standing()));
    add(&home, &[(3, 998), (4, 40)]);
    home.until("SELECT * FROM t", "1, 4").run("STOP QUERY q");
    add(&home, &[(5, 50), (6, 60)]);
    let ahead = home.retract("s", "id = 5");
    home.run("RESUME QUERY q").until("SELECT * FROM t", "1, 4, 6");
    assert_eq!([home.one("SELECT id FROM s"), home.counts()], ["1, 4, 6", "6 4 2 0"]);
    // The rows are in the reserve, so the stream is not needed for them.
    home.run("STOP QUERY q; VACUUM RETAIN 0 HOURS");
    fs::remove_file(home.path("s.jsonl")).unwrap();
    assert_eq!(home.restore(&standing).restore(&ahead).all("t"), "1, 2, 3, 4, 5, 6");
}

#[test]
fn a_files_path_reaches_what_streams_and_statements_have_made_of_it() {
    let home = with_readings(&[(1, 10), (2, 20)]);
    home.run("SELECT id FROM s EMIT INTO landed; CREATE TABLE copied AS SELECT id FROM '$DIR/s.jsonl'; CREATE TABLE summed AS SELECT sum(temp) FROM s");
    assert_eq!(home.impact("$DIR/s.jsonl", "temp = 20"), "copied:1 landed:1 summed:1");
    home.retract("$DIR/s.jsonl", "temp = 20");
    assert_eq!(
        ["landed", "copied", "summed", "s"].map(|table| home.all(table)),
        ["1", "1", "10", "1 10"]
    );
}

#[test]
fn a_purge_leaves_the_value_in_no_file_of_the_table_or_of_the_rejects() {
    let home = Home::new();
    let land = "SELECT * FROM s EMIT INTO t";
    home.append(
        "s.jsonl",
        "{\"name\": \"kept\"}\n{\"name\": \"unique-marker\"}\n{\"name\": \"unique-marker\n",
    );
    home.run("CREATE STREAM s (name VARCHAR) USING json LOCATION '$DIR/s.jsonl'").run(land);
    let files_with_it = || {
        let mut files = Vec::from_iter(
            ["t", "\"system.rejects\""]
                .iter()
                .flat_map(|table| ["data", "reserve"].map(|folder| home.files_of(table, folder)))
                .flatten(),
        );
        // It shows as text in the table, and as hexadecimal in the rejects.
        files.retain(|file| {
            ["unique-marker", "756e697175652d"]
                .iter()
                .any(|form| home.all(&format!("'{}'", file.display())).contains(form))
        });
        files.len()
    };
    assert_eq!(files_with_it(), 2);
    for retraction in [
        home.retraction("s", "name = 'unique-marker'").standing(),
        home.retraction("s", "_offset = 3"),
    ] {
        whole(home.runtime.block_on(home.engine.purge(&whole(home.apply(retraction)))).unwrap());
    }
    home.append("s.jsonl", "{\"name\": \"unique-marker\"}\n{\"name\": \"later\"}\n").run(land);
    assert_eq!((home.all("t"), files_with_it()), ("kept, later".to_owned(), 0));
}

#[test]
fn a_condition_means_the_same_whatever_type_a_column_was_landed_in() {
    let home = with_readings(&[(1, 9), (2, 60)]);
    home.run("CREATE TABLE t (temp VARCHAR); SELECT temp FROM s EMIT INTO t");
    assert_eq!(home.impact("s", "temp > '50'"), "t:1");
    fs::remove_file(home.path("s.jsonl")).unwrap();
    assert_eq!(home.impact("s", "temp > '50'"), "t:1");
}

#[test]
fn a_standing_retraction_takes_just_what_meets_its_condition_whatever_else_comes() {
    let (home, land) = (Home::new(), "SELECT a FROM s EMIT INTO t");
    home.append("s.jsonl", "{\"a\": 1}\n")
        .run("CREATE STREAM s (a INT, b VARCHAR, c INT) USING json LOCATION '$DIR/s.jsonl'")
        .run(land);
    for condition in ["CAST(b AS INT) > 4", "c = 5", "_offset = 6"] {
        whole(home.apply(home.retraction("s", condition).standing()));
    }
    let lines = [
        r#"{"a": 2, "b": "5"}"#,
        r#"{"a": 3, "b": "x"}"#,
        r#"{"a": 4, "c": "x"}"#,
        r#"{"a": 5, "c": 5}"#,
        "bad\n",
    ];
    home.append("s.jsonl", lines.join("\n")).run(land).warned("fails on some records");
    assert_eq!([home.all("t"), home.all("system.rejects")], ["1, 3, 4", ""]);
}
