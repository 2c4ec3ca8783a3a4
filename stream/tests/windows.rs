//! Windows, their watermarks, and the records that come too late for them.

use std::fs;
use std::path::PathBuf;

use jiff::{SignedDuration, Timestamp};
use serde_json::json;

use crate::home::{Home, with_topic};

pub const COLUMNS: &str = "(k INT, v INT, at TIMESTAMP)";
pub const MINUTES: &str = "WINDOW TUMBLING (SIZE 1 MINUTE)";
/// The minute that a window starts in.
pub const MINUTE: &str = "date_part('minute', window_start) AS minute";

/// A record with a key and a value, at so many minutes and seconds past ten.
pub fn event((k, v, at): (i32, i32, &str)) -> String {
    json!({ "k": k, "v": v, "at": format!("2020-01-31T10:{at}") }).to_string()
}

pub fn add<'a>(home: &'a Home, file: &str, events: &[(i32, i32, &str)]) -> &'a Home {
    home.append(file, String::from_iter(events.iter().map(|&one| event(one) + "\n")))
}

/// A home with the stream `s` of such records, in a file or a folder.
pub fn with_events(location: &str, options: &str) -> Home {
    let home = Home::new();
    home.run(&format!("CREATE STREAM s {COLUMNS} USING json LOCATION '$DIR/{location}' OPTIONS (time 'at'{options})"));
    home
}

pub fn sums(options: &str) -> String {
    format!(
        "SELECT {MINUTE}, sum(v) AS total FROM s {MINUTES} GROUP BY window_start EMIT INTO t {options}"
    )
}

/// The files that hold the open windows of the table `t`.
pub fn kept(home: &Home) -> Vec<PathBuf> {
    let queries = home.files_of("t", "state").into_iter();
    queries
        .flat_map(|query| fs::read_dir(query).unwrap())
        .map(|file| file.unwrap().path())
        .collect()
}

fn counts(home: &Home) -> String {
    home.one("SELECT consumed, accepted, filtered, rejected, late FROM system.queries")
}

#[test]
fn a_window_has_its_start_and_not_its_end_and_lands_once_a_later_record_closes_it() {
    let (home, land) = (with_events("s.jsonl", ""), &sums(""));
    add(&home, "s.jsonl", &[(0, 1, "00:00"), (0, 2, "00:59.999")]).run(land);
    assert_eq!(home.all("t"), "");
    add(&home, "s.jsonl", &[(0, 4, "01:00")]).run(land);
    assert_eq!(home.all("t"), "0 3");
    add(&home, "s.jsonl", &[(0, 8, "01:30"), (0, 16, "05:00")]).run(land).run(land);
    assert_eq!([home.all("t"), counts(&home)], ["0 3, 1 12", "5 5 0 0 0"]);
}

#[test]
fn a_statement_with_no_emit_has_each_record_once_for_each_window_that_holds_it() {
    let home = with_events("s.jsonl", "");
    home.append("s.jsonl", "{\"v\": 1, \"at\": \"1969-12-31T23:59:30\"}\n{\"v\": 2}\n");
    let windows = "WINDOW HOPPING (SIZE 150 SECONDS, ADVANCE BY 1 MINUTE)";
    for from in [
        format!("s {windows}"),
        format!("s AS x {windows}"),
        format!("s x {windows}"),
        format!("public.s {windows} x"),
    ] {
        assert_eq!(
            home.one(&format!("SELECT * EXCLUDE (k, at) FROM {from}")),
            "1 1969-12-31T23:58:00 1970-01-01T00:00:30, 1 1969-12-31T23:59:00 1970-01-01T00:01:30"
        );
    }
    home.warned("have no time that can be read, and are in no window");
}

#[test]
fn rows_are_grouped_within_each_window_whether_or_not_the_query_says_so() {
    let home = with_events("s.jsonl", "");
    add(
        &home,
        "s.jsonl",
        &[(1, 1, "00:10"), (1, 1, "00:20"), (2, 4, "00:30"), (1, 8, "01:10"), (0, 0, "02:00")],
    );
    for (at, (columns, rest, rows)) in [
        ("count(*) AS n", "", "1, 3"),
        ("k, count(*) AS n", "GROUP BY ROLLUP (k)", "1 1, 1 2, 2 1, NULL 1, NULL 3"),
        (
            "window_end, count(*) AS n",
            "GROUP BY ALL",
            "2020-01-31T10:01:00 3, 2020-01-31T10:02:00 1",
        ),
        ("k, sum(v) AS total", "GROUP BY k", "1 2, 1 8, 2 4"),
        (
            "date_part('minute', window_end) AS m, count(DISTINCT v) AS n",
            "GROUP BY window_start",
            "1 2, 2 1",
        ),
        ("k", "GROUP BY 1, window_end HAVING count(*) = 1", "1, 2"),
        ("v", "QUALIFY row_number() OVER (PARTITION BY window_start ORDER BY v DESC) = 1", "4, 8"),
    ]
    .into_iter()
    .enumerate()
    {
        let query = format!("SELECT {columns} FROM s {MINUTES} {rest}");
        assert_eq!(
            home.run(&format!("{query} EMIT INTO t{at}")).all(&format!("t{at}")),
            rows,
            "{query}"
        );
    }
}

#[test]
fn a_record_whose_window_has_closed_is_counted_and_kept_wherever_the_commits_end() {
    let events = [(0, 1, "00:10"), (0, 1, "05:00"), (0, 1, "00:20")];
    for each in [1, 3] {
        let home = with_events("s.jsonl", "");
        events.chunks(each).for_each(|some| _ = add(&home, "s.jsonl", some).run(&sums("")));
        assert_eq!([home.all("t"), counts(&home)], ["0 1", "3 2 0 0 1"]);
        assert_eq!(
            home.one("SELECT source, _partition, _offset, time, reason, record FROM system.late"),
            r#"$DIR/s.jsonl 0 3 2020-01-31T10:00:20Z one of its windows has closed {"at":"2020-01-31T10:00:20","v":1}"#
        );
        home.warned("left 1 of its records out of their windows");
    }
}

#[test]
fn a_window_stays_open_for_the_lateness_that_is_allowed() {
    let (home, land) = (with_events("s.jsonl", ", lateness '2 minutes'"), &sums(""));
    add(&home, "s.jsonl", &[(0, 1, "00:10"), (0, 0, "02:59")]).run(land);
    add(&home, "s.jsonl", &[(0, 2, "00:20"), (0, 0, "03:00"), (0, 4, "00:30")]).run(land);
    assert_eq!([home.all("t"), counts(&home)], ["0 3", "5 4 0 0 1"]);
}

#[test]
fn a_time_far_ahead_of_the_clock_or_none_is_set_aside_and_closes_nothing() {
    let home = with_events("s.jsonl", "");
    add(&home, "s.jsonl", &[(0, 1, "00:10")]);
    home.append("s.jsonl", "{\"v\": 1, \"at\": \"2099-01-01T00:00:00\"}\n{\"v\": 1}\n{\"v\": \n");
    add(&home, "s.jsonl", &[(0, 1, "00:20"), (0, 1, "00:30"), (0, -1, "00:40")]);
    // A clock that is a little fast is no fault.
    let soon = Timestamp::now() + SignedDuration::from_mins(5);
    home.append("s.jsonl", json!({ "v": 1, "at": soon.to_string() }).to_string() + "\n");
    home.run(&format!("SELECT count(*) FROM s {MINUTES} WHERE v > 0 EMIT INTO t"));
    assert_eq!([home.all("t"), counts(&home)], ["3", "8 4 1 1 2"]);
    assert_eq!(
        home.one("SELECT _offset, reason FROM system.late"),
        "2 its time is ahead of the clock, 3 it has no time that can be read"
    );
}

#[test]
fn a_partition_holds_windows_open_until_it_is_idle() {
    let Some((home, kafka)) = with_topic("idle", 2) else { return };
    home.run(&format!(
        "CREATE STREAM s {COLUMNS} USING json LOCATION kafka://prod/idle OPTIONS (time 'at')"
    ));
    kafka.send("idle", [(0, 1, "00:10"), (0, 1, "05:00")].map(|one| (0, event(one))));
    assert_eq!(home.run(&sums("OPTIONS (idle_timeout '1 hour')")).all("t"), "");
    kafka.send("idle", [(1, event((0, 2, "00:20")))]);
    assert_eq!(home.run(&sums("OPTIONS (idle_timeout '1 hour')")).all("t"), "");
    kafka.send("idle", [(1, event((0, 4, "01:00")))]);
    assert_eq!(home.run(&sums("OPTIONS (idle_timeout '1 hour')")).all("t"), "0 3");

    let query = sums("OPTIONS (idle_timeout '200ms')").replace("INTO t", "INTO served");
    home.run(&format!("CREATE QUERY q AS {query}")).serve();
    home.until("SELECT * FROM served", "0 3, 1 4");
}

#[test]
fn a_partition_with_unread_records_is_never_idle() {
    let home = with_events("s", ", idle_timeout '0 seconds'");
    add(&home, "s/a.jsonl", &[(0, 1, "00:10"), (0, 1, "05:00")]);
    // These take many commits, by which time the first file is far ahead.
    add(&home, "s/b.jsonl", &vec![(0, 1, "00:20"); 60_000]);
    home.run(&format!("CREATE QUERY q AS {}", sums("OPTIONS (commit_interval '10ms')"))).serve();
    assert_eq!(counts(home.until("SELECT * FROM t", "0 60001")), "60002 60002 0 0 0");
}

#[test]
fn windows_of_rows_are_counted_in_each_partition_and_land_as_they_fill() {
    let home = with_events("s", "");
    let query = "SELECT _partition, window_start, window_end, sum(v) AS total FROM s WINDOW HOPPING (SIZE 3 ROWS, ADVANCE BY 2 ROWS)";
    let (land, values) = (&format!("{query} EMIT INTO t"), |all: &[i32]| {
        Vec::from_iter(all.iter().map(|&v| (0, v, "00:00")))
    });
    add(&home, "s/a.jsonl", &values(&[1, 2])).append("s/a.jsonl", "\nnot json\n");
    add(&home, "s/b.jsonl", &values(&[100, 200, 400])).run(land);
    assert_eq!(home.all("t"), "1 0 3 700");
    add(&home, "s/a.jsonl", &values(&[4, 8, 16, 32])).run(land);
    assert_eq!(home.all("t"), "0 0 3 7, 0 2 5 28, 1 0 3 700");
    // A record that is taken back keeps its place.
    home.retract("s", "v = 4");
    assert_eq!(home.all("t"), "0 0 3 3, 0 2 5 24, 1 0 3 700");
    assert_eq!(home.one(query), "0 0 3 3, 0 2 5 24, 0 4 7 48, 1 0 3 700, 1 2 5 400");
}

#[test]
fn a_partition_that_is_replaced_counts_its_rows_anew() {
    let home = with_events("s.jsonl", ", on_loss 'continue'");
    let land =
        "SELECT window_start, sum(v) AS total FROM s WINDOW TUMBLING (SIZE 3 ROWS) EMIT INTO t";
    add(&home, "s.jsonl", &[1, 2].map(|v| (0, v, "00:00"))).run(land);
    fs::remove_file(home.path("s.jsonl")).unwrap();
    add(&home, "s.jsonl", &[100, 200, 400].map(|v| (0, v, "00:00"))).run(land);
    assert_eq!((&*home.all("t"), kept(&home).len()), ("0 700", 0));
}

#[test]
fn open_windows_outlast_their_records_in_the_stream_and_are_freed_as_they_close() {
    let (home, land) = (with_events("s", ""), &sums(""));
    for n in 0..32 {
        add(&home, "s/a.jsonl", &[(0, n, "00:10")]).run(land);
    }
    let kept = || kept(&home).len();
    assert!((1..=5).contains(&kept()), "{} files", kept());
    fs::remove_file(home.path("s/a.jsonl")).unwrap();
    add(&home, "s/b.jsonl", &[(0, 0, "01:00")]).run(land);
    assert_eq!((&*home.all("t"), kept()), ("0 496", 1));
    home.run(&format!("DROP QUERY {}", home.one("SELECT name FROM system.queries")));
    assert_eq!(kept(), 0);
}

#[test]
fn a_rewording_goes_on_with_the_open_windows_if_they_have_its_columns() {
    let home = with_events("s.jsonl", "");
    let create = |total: &str| {
        format!(
            "CREATE OR REPLACE QUERY q AS SELECT {total} AS total FROM s {MINUTES} EMIT INTO t OPTIONS (commit_interval '10ms')"
        )
    };
    add(&home, "s.jsonl", &[(1, 0, "00:10"), (1, 5, "00:20")]).run(&create("sum(10 / v)")).serve();
    home.until("SELECT consumed FROM system.queries", "2");
    add(&home, "s.jsonl", &[(1, 0, "01:00")]).until("SELECT state FROM system.queries", "failed");
    let error = home.one("SELECT error FROM system.queries");
    assert!(
        error.starts_with(
            "a window that ends by 2020-01-31T10:01:00Z cannot be landed: Divide by zero"
        ),
        "{error}"
    );
    home.fails(&create("sum(k)"), "have not kept the column k");
    home.fails(&create("1 AS more, sum(k)"), "have not kept").fails("SELECT more FROM t", "more");
    home.run(&create("sum(10 / nullif(v, 0))")).until("SELECT * FROM t", "2");
}

#[test]
fn a_time_is_the_messages_own_or_a_column_of_any_type_that_has_one() {
    let Some((home, kafka)) = with_topic("stamped", 1) else { return };
    kafka.send(
        "stamped",
        [(0, r#"{"millis": 90000, "text": "1970-01-01T02:01:30+02:00", "day": "1970-01-02"}"#)],
    );
    home.run("CREATE STREAM s (millis BIGINT, text VARCHAR, day DATE) USING json LOCATION kafka://prod/stamped");
    assert_eq!(home.one(&format!("SELECT window_start = date_trunc('minute', _timestamp) FROM kafka://prod/stamped {MINUTES}")), "true");
    for (time, start) in [
        ("millis", "1970-01-01T00:01:00Z"),
        ("text", "1970-01-01T00:01:00Z"),
        ("day", "1970-01-02T00:00:00"),
    ] {
        home.run(&format!("ALTER TABLE s SET TBLPROPERTIES ('time' = '{time}')"));
        assert_eq!(home.one(&format!("SELECT window_start FROM s {MINUTES}")), start);
    }
}

#[test]
fn windows_that_make_no_sense_and_state_with_no_bound_are_refused_with_the_reason() {
    let home = with_events("s.jsonl", "");
    home.run("CREATE TABLE l AS SELECT 1 AS k");
    for (name, columns, options) in [
        ("untimed", "(k INT)", ""),
        ("wrong", "(k INT)", "OPTIONS (time 'at')"),
        ("float", "(at DOUBLE)", "OPTIONS (time 'at')"),
        ("own", "(window_end DATE)", "OPTIONS (time 'window_end')"),
    ] {
        home.run(&format!(
            "CREATE STREAM {name} {columns} USING json LOCATION '$DIR/{name}' {options}"
        ));
    }
    let rows = "WINDOW TUMBLING (SIZE 2 ROWS)";
    for (from, message) in [
        ("s WINDOW TUMBLING (1 MINUTE)".to_owned(), "windows are TUMBLING (SIZE 1 MINUTE), or"),
        ("s WINDOW SESSION (SIZE 1 MINUTE)".to_owned(), "windows are TUMBLING"),
        ("s WINDOW TUMBLING (SIZE 1 MONTH)".to_owned(), "is measured in"),
        ("s WINDOW TUMBLING (SIZE 1.5 HOURS)".to_owned(), "a whole number"),
        ("s WINDOW TUMBLING (SIZE 0 HOURS)".to_owned(), "at least 1"),
        ("s WINDOW TUMBLING (SIZE 999999999999 DAYS)".to_owned(), "that long"),
        ("s WINDOW HOPPING (SIZE 1 HOUR, ADVANCE BY 2 HOURS)".to_owned(), "no more than its size"),
        (
            "s WINDOW HOPPING (SIZE 1 HOUR, ADVANCE BY 2 ROWS)".to_owned(),
            "both times, or both ROWS",
        ),
        ("s WINDOW HOPPING (SIZE 2 DAYS, ADVANCE BY 1 SECOND)".to_owned(), "up to 100,000 windows"),
        (format!("s {MINUTES} {MINUTES}"), "one WINDOW"),
        (format!("(SELECT * FROM s) {MINUTES}"), "follows the name of a stream"),
        (format!("l {MINUTES}"), "l is a lake table, and no stream"),
        (format!("untimed {MINUTES}"), "OPTIONS (time 'created')"),
        (format!("wrong {MINUTES}"), "no column \"at\", which its option time names"),
        (format!("float {MINUTES}"), "which is DOUBLE"),
        (format!("own {MINUTES}"), "has a column window_end of its own"),
        ("s GROUP BY k".to_owned(), "give the stream a WINDOW"),
        (format!("(SELECT k FROM s {MINUTES}) GROUP BY k"), "across its windows"),
        (format!("(SELECT window_start FROM s {rows}) GROUP BY window_start"), "also _partition"),
        (
            format!("(SELECT CAST(window_start AS DATE) AS day FROM s {MINUTES}) GROUP BY day"),
            "across its windows",
        ),
        (format!("s {MINUTES} QUALIFY rank() OVER (ORDER BY v) = 1"), "across its windows"),
        (format!("s {MINUTES} LIMIT 1"), "cannot order"),
        (format!("s {MINUTES} GROUP BY ALL"), "would group across windows"),
        (format!("(s x {MINUTES} JOIN s y {MINUTES} USING (k))"), "without brackets"),
        (
            format!("(WITH s AS (SELECT * FROM s WHERE v > 1) SELECT v FROM s {MINUTES})"),
            "s is a query here",
        ),
        (
            format!("(WITH unused AS (SELECT * FROM untimed) SELECT v FROM s {MINUTES})"),
            "several streams",
        ),
        (format!("(SELECT count(*) FROM (SELECT v FROM s {MINUTES} WHERE false))"), "reads none"),
    ] {
        home.fails(&format!("SELECT 1 AS one FROM {from} EMIT INTO t"), message);
    }
}
