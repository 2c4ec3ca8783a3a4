//! Writers that are killed at random moments.

use std::collections::BTreeMap;
use std::process::Stdio;
use std::sync::atomic::{AtomicU32, Ordering};
use std::thread;
use std::time::{Duration, Instant};

use tempfile::TempDir;

use crate::sql::{printed, sql};
use crate::{outcome, propnet};

const WRITERS: u64 = 8;
const KILLS: u32 = 100;

/// Inserts batches and updates them, until there have been enough kills. Gives how often each batch is
/// known to have been changed, and how often it may have been.
fn write(folder: &TempDir, writer: u64, kills: &AtomicU32) -> BTreeMap<u64, (u64, u64)> {
    let (mut random, mut batches) = (fastrand::Rng::with_seed(writer), BTreeMap::new());
    let mut usual = Duration::ZERO;
    for batch in (writer * 1000..).take_while(|_| kills.load(Ordering::Relaxed) < KILLS) {
        let upkeep = random.choice(["", "", "", "OPTIMIZE t", "VACUUM t"]).unwrap();
        let script = format!(
            "INSERT INTO t SELECT {batch}, part, 1 FROM parts; SELECT 1 AS done;
             UPDATE t SET changes = changes + 1 WHERE batch = {batch}; SELECT 1 AS done; {upkeep}"
        );
        let (mut command, start) = (sql(folder, "--format json", &script), Instant::now());
        let mut child = command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
        // Some are left alone, to learn how long one takes.
        if !usual.is_zero() && random.u8(..4) > 0 {
            thread::sleep(usual.mul_f64(random.f64()));
            child.kill().unwrap();
        }
        let output = child.wait_with_output().unwrap();
        let done = output.stdout.iter().filter(|&&byte| byte == b'\n').count() as u64;
        assert_eq!(String::from_utf8_lossy(&output.stderr), "");
        match output.status.success() {
            true => usual = start.elapsed(),
            false => _ = kills.fetch_add(1, Ordering::Relaxed),
        }
        batches.insert(batch, (done, (done + 1).min(2)));
    }
    batches
}

/// How often each batch has been changed, having checked that it is whole.
fn read(folder: &TempDir) -> BTreeMap<u64, u64> {
    let query = "SELECT batch, max(changes), count(*), sum(part), count(DISTINCT changes) FROM t GROUP BY batch";
    let rows = printed(sql(folder, "--format csv", query));
    let each = rows.lines().skip(1).map(|row| {
        let values = Vec::from_iter(row.split(',').map(|value| value.parse::<u64>().unwrap()));
        assert_eq!(values[2..], [4, 6, 1], "batch {} is not whole", values[0]);
        (values[0], values[1])
    });
    each.collect()
}

#[test]
fn eight_writers_and_a_hundred_kills_leave_no_commit_lost_doubled_or_half_visible() {
    let (folder, kills) = (tempfile::tempdir().unwrap(), AtomicU32::new(0));
    // A batch has rows in both partitions, and so in two files.
    let create = "CREATE TABLE parts AS SELECT value AS part FROM range(4);
        CREATE TABLE t (batch BIGINT, part BIGINT, changes INT) PARTITIONED BY (truncate(2, part))";
    printed(sql(&folder, "", create));
    let batches = thread::scope(|scope| {
        let (folder, kills) = (&folder, &kills);
        let writers = Vec::from_iter(
            (0..WRITERS).map(|writer| scope.spawn(move || write(folder, writer, kills))),
        );
        while !writers.iter().all(|writer| writer.is_finished()) {
            read(folder);
        }
        BTreeMap::from_iter(writers.into_iter().flat_map(|writer| writer.join().unwrap()))
    });

    let found = read(&folder);
    for (batch, &(least, most)) in &batches {
        let changes = found.get(batch).copied().unwrap_or(0);
        assert!(
            (least..=most).contains(&changes),
            "batch {batch} has {changes} changes, not {least}"
        );
    }
    assert!((0..=2).all(|done| batches.values().any(|&(least, _)| least == done)));

    printed(sql(&folder, "", "VACUUM RETAIN 0 HOURS"));
    assert_eq!(read(&folder), found);
    let (_, reached, _) = outcome(propnet(&folder, "--format csv impact parts --where part=1"));
    assert_eq!(reached, format!("table,rows\nt,{}\n", found.len()), "a row has lost its lineage");
}
