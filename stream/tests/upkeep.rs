//! A query keeps its table in check.

use std::time::Duration;

use propnet_catalog::Sharing;
use propnet_fixtures::eventually;
use propnet_sql::part::Home;

use crate::home::whole;
use crate::lookups::{add, with_readings};

#[test]
fn an_idle_query_writes_nothing() {
    let home = with_readings(&[(1, 10)]);
    home.run("CREATE STREAM busy (id INT) USING json LOCATION '$DIR/busy.jsonl'; CREATE QUERY clock AS SELECT id FROM busy EMIT INTO ticks OPTIONS (commit_interval '10ms')");
    home.run("CREATE QUERY q AS SELECT id FROM s EMIT INTO t OPTIONS (commit_interval '10ms', history '100ms')").serve();
    let files = || ["data", "metadata", "lineage"].map(|folder| home.files_of("t", folder).len());
    let before = home.until("SELECT * FROM t", "1").rows("SHOW VERSIONS t");
    // Another query shows that the time for many commits has gone by.
    for tick in 1..=12 {
        home.append("busy.jsonl", "{}\n").until("SELECT count(*) FROM ticks", &tick.to_string());
    }
    assert_eq!((before.len(), home.rows("SHOW VERSIONS t"), files()), (2, before, [1, 4, 1]));
}

#[test]
fn many_commits_leave_few_files_versions_and_steps_and_all_their_lineage() {
    const COMMITS: i32 = 80;
    let home = with_readings(&[]);
    home.run("CREATE TABLE names (id INT, name VARCHAR); INSERT INTO names VALUES (0, 'even'), (1, 'odd')");
    let standing = whole(home.apply(home.retraction("s", "temp < 0").standing()));
    let query = "SELECT temp, name FROM s LEFT JOIN (SELECT id, max(name) || count(*) AS name FROM names GROUP BY id) USING (id)";
    home.run(&format!(
        "CREATE QUERY q AS {query} EMIT INTO t OPTIONS (commit_interval '10ms', history '1 second')"
    ))
    .serve();
    for n in 1..=COMMITS {
        add(&home, &[(n % 2, n), (n % 2, -n)]);
        home.until("SELECT consumed FROM system.queries", &(2 * n).to_string());
        if n == 30 {
            home.run("CREATE TABLE early AS SELECT count(*) AS rows, sum(temp) AS total FROM t");
        }
    }
    let steps = || home.runtime.block_on(home.engine.openlineage(Some("t"))).unwrap().len();
    eventually("the table is tidy", || {
        let files = ["data", "reserve", "metadata", "lineage"]
            .map(|folder| home.files_of("t", folder).len());
        files.iter().zip([24, 24, 60, 40]).all(|(count, most)| *count <= most)
            && home.rows("SHOW VERSIONS t").len() <= 12
            && steps() <= 12
    });
    home.run("STOP QUERY q");
    assert_eq!(
        [home.why("t", "temp = 7"), home.why("t", "temp = 50")],
        ["$DIR/s.jsonl:13 names:2", "$DIR/s.jsonl:99 names:1"]
    );
    home.retract("s", "temp IN (7, 50)");
    assert_eq!([home.all("early"), home.one("SELECT count(*) FROM t")], ["29 458", "78"]);
    home.retract("names", "id = 1");
    assert_eq!(home.restore(&standing).all("t"), home.one(query));
    assert_eq!(home.all("early"), "59 -7");
}

#[test]
fn a_row_that_a_merged_file_has_both_deleted_and_restored_comes_back_once() {
    let home = with_readings(&[(1, 10), (1, 11)]);
    let land = "SELECT temp FROM s WHERE id = 1 EMIT INTO t";
    home.run(land).restore(&home.retract("s", "temp = 10"));
    for temp in 12..20 {
        add(&home, &[(1, temp)]);
        home.run(land);
    }
    assert!(home.one("SHOW VERSIONS t").contains("compact"));
    home.restore(&home.retract("s", "temp = 10"));
    assert_eq!(home.all("t"), "10, 11, 12, 13, 14, 15, 16, 17, 18, 19");
}

#[test]
fn a_sink_that_stands_still_holds_up_the_source() {
    const LINES: u64 = 1600;
    let home = with_readings(&[]);
    home.append(
        "wide.jsonl",
        format!("{{\"text\": \"{}\"}}\n", "x".repeat(100_000)).repeat(LINES as usize),
    );
    home.run("CREATE STREAM wide (text VARCHAR) USING json LOCATION '$DIR/wide.jsonl'; CREATE QUERY q AS SELECT length(text) FROM wide EMIT INTO t");
    home.run(
        "CREATE QUERY clock AS SELECT id FROM s EMIT INTO ticks OPTIONS (commit_interval '10ms')",
    );
    let turn = home
        .runtime
        .block_on(Home::of(&home.engine).catalog().turn("table/t", Sharing::Alone, Duration::MAX))
        .unwrap();
    home.serve();
    // It stands still once another query makes many commits while it reads nothing.
    let (mut ticks, mut read) = (0, 0);
    eventually("it stands still", || {
        for _ in 0..5 {
            ticks += 1;
            add(&home, &[(0, 0)]);
            home.until("SELECT max(consumed) FROM system.queries", &ticks.to_string());
        }
        let before = std::mem::replace(&mut read, home.engine.progress().rows_read - ticks);
        read > 0 && read == before
    });
    assert!(read < LINES / 2, "it has read {read} lines of 100 kB");
    drop(turn);
    home.until("SELECT count(*) FROM t", &LINES.to_string());
}
