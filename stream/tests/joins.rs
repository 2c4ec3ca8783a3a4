//! Joins between the windows of streams.

use rdkafka::Message;

use crate::home::{Home, with_topic};
use crate::windows::{COLUMNS, MINUTE, MINUTES, add, event};

/// A home with the streams `a` and `b`.
fn with_two() -> Home {
    let home = Home::new();
    for name in ["a", "b"] {
        home.run(&format!("CREATE STREAM {name} {COLUMNS} USING json LOCATION '$DIR/{name}.jsonl' OPTIONS (time 'at')"));
    }
    home
}

#[test]
fn each_pair_lands_once_for_each_window_that_holds_it() {
    let (home, windows) = (with_two(), "WINDOW HOPPING (SIZE 3 MINUTES, ADVANCE BY 1 MINUTE)");
    add(&home, "a.jsonl", &[(1, 1, "10:30"), (2, 2, "10:40"), (0, 0, "20:00")]);
    add(&home, "b.jsonl", &[(1, 10, "11:30"), (1, 20, "13:00")]);
    for (at, on) in ["ON a.k = b.k", "USING (k)"].into_iter().enumerate() {
        let query = |kind| {
            format!("SELECT {MINUTE}, a.v, b.v AS w FROM a {windows} {kind} JOIN b {windows} {on}")
        };
        home.run(&format!(
            "{} EMIT INTO inner{at}; {} EMIT INTO left{at}",
            query("INNER"),
            query("LEFT")
        ));
        assert_eq!(home.all(&format!("inner{at}")), "10 1 10, 9 1 10");
        assert_eq!(
            home.all(&format!("left{at}")),
            "10 1 10, 10 2 NULL, 8 1 NULL, 8 2 NULL, 9 1 10, 9 2 NULL"
        );
    }
    assert_eq!(home.why("left0", "minute = 9 AND v = 1"), "$DIR/a.jsonl:1 $DIR/b.jsonl:1");
    let id = home.retract("b", "v = 10");
    assert_eq!([home.all("inner1"), home.one("SELECT count(*), count(w) FROM left1")], ["", "6 0"]);
    assert_eq!(home.restore(&id).one("SELECT count(*), count(w) FROM left1"), "6 2");
}

#[test]
fn a_wildcard_has_the_keys_and_the_bounds_once() {
    let home = with_two();
    add(&home, "a.jsonl", &[(1, 1, "00:10"), (2, 2, "00:10")]);
    add(&home, "b.jsonl", &[(1, 10, "00:10"), (2, 20, "01:10")]);
    let (at, bounds) = ("2020-01-31T10:00:10", "2020-01-31T10:00:00 2020-01-31T10:01:00");
    for (from, rows) in [
        ("a JOIN b USING (k, at)".to_owned(), format!("1 1 {at} 10")),
        (
            format!("a {MINUTES} LEFT JOIN b {MINUTES} USING (k, at)"),
            format!("1 1 {at} {bounds} 10, 2 2 {at} {bounds} NULL"),
        ),
        (
            format!("a {MINUTES} JOIN b {MINUTES} ON a.k = b.k"),
            format!("1 1 {at} {bounds} 1 10 {at}"),
        ),
    ] {
        assert_eq!(home.one(&format!("SELECT * FROM {from}")), rows);
    }
    assert_eq!(
        home.one(&format!("SELECT v FROM a {MINUTES} LEFT ANTI JOIN b {MINUTES} ON a.k = b.k")),
        "2"
    );
}

#[test]
fn sides_of_different_sizes_are_joined_where_their_windows_end_together() {
    let home = with_two();
    add(&home, "a.jsonl", &[(1, 1, "05:30"), (0, 0, "20:00")]);
    add(
        &home,
        "b.jsonl",
        &[(1, 10, "02:59"), (1, 20, "03:00"), (1, 40, "05:59"), (1, 80, "06:00")],
    );
    home.run(&format!(
        "SELECT {MINUTE}, sum(b.v) AS total FROM a {MINUTES} JOIN b WINDOW HOPPING (SIZE 3 MINUTES, ADVANCE BY 1 MINUTE) USING (k) EMIT INTO t"
    ));
    assert_eq!(home.all("t"), "5 60");
}

#[test]
fn a_window_waits_for_both_streams_and_each_keeps_its_own_records() {
    let home = with_two();
    let land = &format!(
        "SELECT a.v, b.v AS w FROM a {MINUTES} LEFT JOIN b {MINUTES} USING (k) EMIT INTO t OPTIONS (idle_timeout '1 hour')"
    );
    add(&home, "a.jsonl", &[(1, 1, "00:10"), (0, 0, "09:00")]).run(land);
    add(&home, "b.jsonl", &[(1, 10, "00:20")]).append("b.jsonl", "bad\n").run(land);
    assert_eq!(home.all("t"), "");
    add(&home, "b.jsonl", &[(0, 0, "01:00"), (1, 20, "00:30")])
        .append("a.jsonl", "bad\n")
        .run(land);
    assert_eq!([home.all("t"), home.counts()], ["1 10", "7 4 0 2"]);
    assert_eq!(
        home.one("SELECT source, _offset FROM system.rejects UNION ALL SELECT source, _offset FROM system.late"),
        "$DIR/a.jsonl 3, $DIR/b.jsonl 2, $DIR/b.jsonl 4"
    );
    home.retract("b", "_offset = 1");
    assert_eq!(home.all("t"), "1 NULL");
}

#[test]
fn a_topic_is_joined_to_itself_and_to_a_table_and_sent_on_in_the_order_of_its_windows() {
    let Some((home, kafka)) = with_topic("pairs-in", 1) else { return };
    kafka.create("pairs-out", 1);
    home.run(&format!("CREATE STREAM s {COLUMNS} USING json LOCATION 'kafka://prod/pairs-in' OPTIONS (time 'at'); CREATE TABLE names AS SELECT 1 AS k, 'one' AS name"));
    let events =
        [(1, 1, "00:10"), (1, 2, "00:20"), (1, 3, "01:10"), (1, 4, "01:20"), (1, 5, "02:00")];
    kafka.send("pairs-in", events.map(|one| (0, event(one))));
    let land = format!(
        "SELECT window_end, name, x.v + y.v AS v FROM s x {MINUTES} JOIN s y {MINUTES} ON x.v < y.v JOIN names ON names.k = x.k
         EMIT INTO 'kafka://prod/pairs-out'"
    );
    home.run(&land).run(&land);
    let sent = kafka.read("pairs-out", 0);
    assert_eq!(
        Vec::from_iter(
            sent.iter().map(|message| String::from_utf8_lossy(message.payload().unwrap()))
        ),
        [
            r#"{"window_end":"2020-01-31T10:01:00","name":"one","v":3}"#,
            r#"{"window_end":"2020-01-31T10:02:00","name":"one","v":7}"#
        ]
    );
}

#[test]
fn a_join_that_would_keep_records_for_ever_is_refused() {
    let (home, rows) = (with_two(), "WINDOW TUMBLING (SIZE 2 ROWS)");
    for (from, message) in [
        (format!("a {MINUTES} JOIN b USING (k)"), "give each a WINDOW"),
        (
            format!("a {MINUTES} JOIN b WINDOW TUMBLING (SIZE 5 MINUTES) USING (k)"),
            "must end together",
        ),
        (format!("a {rows} JOIN b {rows} USING (k)"), "by windows of time"),
        (format!("a {MINUTES} FULL JOIN b {MINUTES} ON a.k = b.k"), "an inner or a left join"),
        (format!("a {MINUTES} WHERE k IN (SELECT k FROM b {MINUTES})"), "match on window_end too"),
        (
            format!(
                "a x {MINUTES} JOIN a y WINDOW HOPPING (SIZE 2 MINUTES, ADVANCE BY 1 MINUTE) USING (k)"
            ),
            "the same WINDOW",
        ),
        (
            format!(
                "(SELECT b.window_end AS e FROM a {MINUTES} LEFT JOIN b {MINUTES} ON a.k = b.k) GROUP BY e"
            ),
            "across its windows",
        ),
    ] {
        home.fails(&format!("SELECT 1 AS one FROM {from} EMIT INTO t"), message);
    }
}
