//! Packing and the column cache, among processes that are killed.

use std::fs::File;
use std::io::Write;
use std::process::{Command, Stdio};
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread;
use std::time::{Duration, Instant};

use tempfile::TempDir;

use crate::propnet;
use crate::sql::{printed, sql};

const KILLS: usize = 15;
const CACHE_BYTES: u64 = 16 << 20;

/// Runs a command to learn how long it takes, and then kills it at random moments of that.
fn kill_often(seed: u64, mut command: impl FnMut(usize) -> Command) {
    let (mut random, mut usual, mut kills) = (fastrand::Rng::with_seed(seed), Duration::ZERO, 0);
    for round in 0.. {
        let (mut command, start) = (command(round), Instant::now());
        let mut child = command.stdout(Stdio::null()).stderr(Stdio::piped()).spawn().unwrap();
        if round % 4 > 0 {
            thread::sleep(usual.mul_f64(random.f64()));
            child.kill().unwrap();
        }
        let output = child.wait_with_output().unwrap();
        assert_eq!(String::from_utf8_lossy(&output.stderr), "");
        match output.status.success() {
            true => usual = start.elapsed(),
            false if kills == KILLS => return,
            false => kills += 1,
        }
    }
}

fn cached(folder: &TempDir, statements: &str) -> Command {
    let mut command = sql(folder, &format!("--format csv --cache {CACHE_BYTES}"), statements);
    command.env("PROPNET_CACHE_DIR", folder.path());
    command
}

#[test]
fn packing_beside_a_stream_and_readers_loses_nothing_when_either_is_killed() {
    let (folder, is_over) = (tempfile::tempdir().unwrap(), AtomicBool::new(false));
    let (mut file, mut count) = (File::create(folder.path().join("events.jsonl")).unwrap(), 0_u64);
    let mut append = || {
        let line = |id| {
            format!(
                "{{\"id\": {id}{}}}\n",
                String::from_iter((1..40).map(|at| format!(", \"c{at}\": {}", id * at)))
            )
        };
        file.write_all(String::from_iter((count..count + 20).map(line)).as_bytes()).unwrap();
        count += 20;
    };
    append();
    let landing = || {
        let mut command = sql(
            &folder,
            "",
            "CREATE STREAM IF NOT EXISTS events LOCATION 'events.jsonl'; SELECT * FROM events EMIT INTO t",
        );
        command.arg("--until-idle");
        command
    };
    // The rows so far are a beginning of the stream, each of them once.
    let read = || {
        let query = "SELECT count(*), count(DISTINCT id), max(id) + 1, sum(c39 - 39 * id) + sum(c7 - 7 * id) FROM t";
        let rows = printed(cached(&folder, query));
        let values = Vec::from_iter(
            rows.lines().nth(1).unwrap().split(',').map(|own| own.parse::<u64>().unwrap()),
        );
        assert_eq!(values, [values[0], values[0], values[0], 0]);
        values[0]
    };
    printed(landing());
    thread::scope(|scope| {
        let packing = scope.spawn(|| kill_often(1, |_| sql(&folder, "", "OPTIMIZE t")));
        let reading = scope.spawn(|| {
            let mut last = 0;
            while !is_over.load(Ordering::Relaxed) {
                assert!(std::mem::replace(&mut last, read()) <= last);
            }
        });
        let landed = scope.spawn(|| {
            kill_often(2, |_| {
                append();
                landing()
            });
        });
        let outcomes = [packing.join(), landed.join()];
        is_over.store(true, Ordering::Relaxed);
        assert!(outcomes.iter().all(Result::is_ok) && reading.join().is_ok());
    });
    printed(landing());
    printed(sql(&folder, "", "OPTIMIZE t; VACUUM t RETAIN 0 HOURS"));
    assert_eq!(read(), count);
    assert_eq!(printed(propnet(&folder, "why t")).lines().count() as u64, 1 + count);
}

#[test]
fn processes_that_are_killed_while_they_fill_the_cache_leave_it_right_and_within_its_limit() {
    let folder = tempfile::tempdir().unwrap();
    // Each column takes 3 MB in the cache, so five of the eight fit.
    let columns =
        (0..8).map(|at| format!("repeat(CAST(value * 10 + {at} AS VARCHAR), 100) AS c{at}"));
    printed(sql(
        &folder,
        "",
        &format!(
            "CREATE TABLE t AS SELECT {} FROM range(6000)",
            Vec::from_iter(columns).join(", ")
        ),
    ));
    let query = |at: usize| {
        format!("SELECT max(c{}), sum(octet_length(c{})) FROM t;", at % 8, (at + 1) % 8)
    };
    let all = String::from_iter((0..8).map(query));
    let expected = printed(sql(&folder, "--format csv", &all));
    let usage = |words: &str| {
        let mut command = propnet(&folder, &format!("--format csv cache {words}"));
        command.env("PROPNET_CACHE_DIR", folder.path());
        printed(command).trim().rsplit(',').next().unwrap().parse::<u64>().unwrap()
    };
    thread::scope(|scope| {
        let (folder, query) = (&folder, &query);
        let fill = move |seed: usize| {
            kill_often(seed as u64, |round| cached(folder, &query(seed + round).repeat(3)));
        };
        let fillers = [0, 3].map(|seed| scope.spawn(move || fill(seed)));
        while !fillers.iter().all(|own| own.is_finished()) {
            assert!(printed(cached(folder, &all)) == expected);
            assert!(usage("--clear") <= CACHE_BYTES);
        }
    });
    assert!(printed(cached(&folder, &all.repeat(2))).starts_with(&expected));
    assert!((CACHE_BYTES / 2..=CACHE_BYTES).contains(&usage("")));
    assert_eq!(usage("--clear"), 0);
}
