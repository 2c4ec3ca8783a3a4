//! Tracing the rows of windows, and taking their records back.

use std::fs;

use propnet_fixtures::eventually;

use crate::home::{whole, with_topic};
use crate::windows::{COLUMNS, MINUTE, MINUTES, add, event, kept, sums, with_events};

#[test]
fn a_retraction_corrects_the_windows_that_have_closed_and_those_that_close_later() {
    let home = with_events("s.jsonl", "");
    let land = &format!(
        "SELECT {MINUTE}, sum(v) AS total FROM s WINDOW HOPPING (SIZE 2 MINUTES, ADVANCE BY 1 MINUTE) EMIT INTO t"
    );
    add(&home, "s.jsonl", &[(0, 1, "10:10"), (0, 2, "10:20")]).run(land);
    add(&home, "s.jsonl", &[(0, 4, "11:10")])
        .run(land)
        .run("CREATE TABLE best AS SELECT max(total) FROM t");
    assert_eq!([home.all("t"), home.why("t", "true")], ["9 3", "$DIR/s.jsonl:1 $DIR/s.jsonl:2"]);
    assert_eq!([home.impact("s", "v = 2"), home.impact("s", "v = 4")], ["best:1 t:1", ""]);
    let id = home.retract("s", "v = 2");
    add(&home, "s.jsonl", &[(0, 0, "20:00")]).run(land);
    assert_eq!([home.all("t"), home.all("best")], ["10 5, 11 4, 9 1", "1"]);
    assert_eq!([home.restore(&id).all("t"), home.all("best")], ["10 7, 11 4, 9 3", "3"]);
}

#[test]
fn a_record_that_is_retracted_before_it_is_read_makes_no_other_late() {
    let home = with_events("s.jsonl", "");
    whole(home.apply(home.retraction("s", "k = 9").standing()));
    add(&home, "s.jsonl", &[(0, 1, "00:10"), (9, 0, "50:00"), (0, 2, "00:20"), (0, 0, "01:00")]);
    assert_eq!(home.run(&sums("")).all("t"), "0 3");
}

#[test]
fn with_no_lineage_the_rows_are_the_same() {
    let (home, land) = (with_events("s.jsonl", ""), &sums("OPTIONS (lineage false)"));
    add(&home, "s.jsonl", &[(0, 1, "00:10"), (0, 2, "00:20")]).run(land);
    add(&home, "s.jsonl", &[(0, 4, "01:10")]).run(land);
    assert_eq!((&*home.all("t"), home.files_of("t", "lineage").len()), ("0 3", 0));
}

#[test]
fn the_rows_are_named_whose_other_records_have_expired() {
    let Some((home, kafka)) = with_topic("fading", 1) else { return };
    home.run(&format!(
        "CREATE STREAM s {COLUMNS} USING json LOCATION kafka://prod/fading OPTIONS (time 'at')"
    ));
    let send = |events: &[(i32, i32, &str)]| {
        kafka.send("fading", events.iter().map(|&one| (0, event(one))));
        home.run(&sums(""));
    };
    send(&[(0, 1, "00:10"), (0, 2, "00:20"), (0, 4, "01:10")]);
    send(&[(0, 8, "01:20"), (0, 16, "01:30"), (0, 0, "02:00")]);
    // Of the second window, only the record that is taken back has gone.
    kafka.expire("fading", 0, 3);
    home.retract("fading", "_offset = 2");
    assert_eq!(home.all("t"), "0 3, 1 24");
    let outcome = home.apply(home.retraction("fading", "_offset = 0"));
    assert_eq!(
        Vec::from_iter(outcome.uncorrected.iter().map(ToString::to_string)),
        [
            "1 row of t could not be corrected (_record 1): kafka://prod/fading no longer has all the records that were read"
        ]
    );
}

#[test]
fn a_purge_reaches_open_windows_and_late_records() {
    let home = with_events("other.jsonl", "");
    home.run("CREATE STREAM notes (text VARCHAR, at BIGINT) USING json LOCATION '$DIR/n.jsonl' OPTIONS (time 'at')");
    let land = &format!(
        "SELECT string_agg(text, '+' ORDER BY text) AS texts FROM notes {MINUTES} EMIT INTO t"
    );
    let write = |notes: &[(&str, i32)]| {
        let lines = notes.iter().map(|(text, minute)| {
            format!("{{\"text\": \"{text}\", \"at\": {}}}\n", minute * 60_000)
        });
        home.append("n.jsonl", String::from_iter(lines)).run(land);
    };
    let has_it = || {
        let kept = kept(&home).into_iter().map(|file| {
            fs::copy(file, home.path("copy.parquet")).unwrap();
            home.one("SELECT text FROM '$DIR/copy.parquet'")
        });
        [String::from_iter(kept), home.all("system.late")]
            .map(|text| text.contains("a-unique-marker"))
    };
    let notes = [("a-unique-marker", 5), ("kept", 5), ("a-unique-marker", 1)];
    write(&notes);
    assert_eq!(has_it(), [true; 2]);
    let id = whole(home.apply(home.retraction("notes", "text = 'a-unique-marker'").standing()));
    whole(home.runtime.block_on(home.engine.purge(&id)).unwrap());
    assert_eq!(has_it(), [false; 2]);
    write(&notes);
    assert_eq!(has_it(), [false; 2]);
    write(&[("last", 6)]);
    assert_eq!(home.all("t"), "kept+kept");
}

#[test]
fn many_commits_leave_few_steps_that_are_still_corrected() {
    let home = with_events("s.jsonl", "");
    let query = format!(
        "SELECT {MINUTE}, sum(v) AS total FROM s WINDOW HOPPING (SIZE 2 MINUTES, ADVANCE BY 1 MINUTE)"
    );
    home.run(&format!(
        "CREATE QUERY q AS {query} EMIT INTO t OPTIONS (commit_interval '10ms', history '500ms')"
    ))
    .serve();
    for n in 1..=45 {
        add(&home, "s.jsonl", &[(0, n, &format!("{:02}:{:02}", 10 + n / 2, n % 2))]);
        home.until("SELECT consumed FROM system.queries", &n.to_string());
    }
    let steps = || home.runtime.block_on(home.engine.openlineage(Some("t"))).unwrap().len();
    eventually("the steps are folded", || steps() <= 22);
    home.run("STOP QUERY q");
    assert_eq!(
        home.why("t", "minute = 11"),
        "$DIR/s.jsonl:2 $DIR/s.jsonl:3 $DIR/s.jsonl:4 $DIR/s.jsonl:5"
    );
    home.retract("s", "v % 7 = 3");
    assert_eq!(home.all("t"), home.one(&format!("SELECT * FROM ({query}) WHERE minute <= 30")));
}
