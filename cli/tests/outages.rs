//! Stream queries whose processes are killed or paused, and whose servers go down.

use std::ops::Range;
use std::sync::atomic::{AtomicU32, Ordering};
use std::time::{Duration, Instant};
use std::{fs, thread};

use propnet_catalog::{Catalog, Sharing};
use propnet_fixtures::{Kafka, Minio, eventually};
use rustix::process::{Pid, Signal, WaitOptions, waitpid};
use tempfile::TempDir;

use crate::landing::{Running, rows};
use crate::sql::{printed, sql};
use crate::{outcome, propnet};

const KILLS: u32 = 100;
const PARTITIONS: i32 = 4;

/// A home with the stream `s` of a new topic.
fn home(kafka: &Kafka, topic: &str) -> TempDir {
    let folder = tempfile::tempdir().unwrap();
    kafka.create(topic, PARTITIONS);
    let connection = format!(
        "CREATE CONNECTION prod TYPE kafka OPTIONS (brokers '{}', 'session.timeout.ms' '6000')",
        kafka.brokers()
    );
    printed(sql(
        &folder,
        "",
        &format!(
            "{connection}; CREATE STREAM s (n BIGINT) USING json LOCATION kafka://prod/{topic}"
        ),
    ));
    folder
}

/// Every hundredth cannot be decoded.
fn send(kafka: &Kafka, topic: &str, numbers: Range<u64>) {
    let value = |n| if n % 100 == 99 { format!("{{{n}") } else { format!("{{\"n\": {n}}}") };
    kafka.send(topic, numbers.map(|n| (n as i32 % PARTITIONS, value(n))));
}

/// Whether a table has each of the first numbers once.
fn has_all(folder: &TempDir, table: &str, count: u64) -> bool {
    let good = count - count / 100;
    rows(folder, &format!("SELECT count(*), count(DISTINCT n) FROM {table} WHERE n < {count}"))
        == format!("{good},{good}")
}

#[test]
fn after_a_hundred_kills_and_outages_of_kafka_and_s3_each_record_is_there_once() {
    let (Some(mut kafka), Some(mut minio)) = (Kafka::start(), Minio::start()) else { return };
    let folder = home(&kafka, "in");
    kafka.create("out", 2);
    printed(sql(&folder, "", &minio.connection("store")));
    let targets = ["s3://lake/t", "kafka://prod/out"];
    let statement = |target: &str| {
        format!(
            "SELECT n FROM s EMIT INTO {target} OPTIONS (commit_interval '50ms', history '5 seconds')"
        )
    };
    let start = |target: &str| Running::start(sql(&folder, "", &statement(target)));
    let consumed = |target: &str| {
        rows(&folder, &format!("SELECT consumed FROM system.queries WHERE target = '{target}'"))
    };

    // A kill comes within the time that it takes to start a process and see it commit.
    send(&kafka, "in", 0..100);
    let began = Instant::now();
    let first = targets.map(start);
    eventually("they commit", || targets.map(consumed) == ["100"; 2]);
    let (usual, kills, mut sent) =
        (began.elapsed().min(Duration::from_secs(2)), AtomicU32::new(0), 100);
    drop(first);
    thread::scope(|scope| {
        for (seed, target) in (0..).zip(targets) {
            let (start, kills, mut random) = (&start, &kills, fastrand::Rng::with_seed(seed));
            scope.spawn(move || {
                for _ in 0..KILLS {
                    let query = start(target);
                    thread::sleep(usual.mul_f64(random.f64()));
                    query.signal(Signal::KILL);
                    let (status, said) = query.end();
                    kills.fetch_add(1, Ordering::Relaxed);
                    assert_eq!(status, None, "{said}");
                }
            });
        }
        let start = Instant::now();
        while kills.load(Ordering::Relaxed) < 2 * KILLS && start.elapsed() < 3 * KILLS * usual {
            send(&kafka, "in", sent..sent + 50);
            sent += 50;
            thread::sleep(usual / 8);
        }
    });
    let during = targets.map(|target| consumed(target).parse::<u64>().unwrap());
    assert!(
        during.iter().all(|&count| count > sent / 2),
        "the killed ones have committed {during:?} of {sent}"
    );

    let _queries = targets.map(start);
    let mut send_more = |kafka: &Kafka| {
        send(kafka, "in", sent..sent + 500);
        sent += 500;
        sent
    };
    let is_caught_up = |sent: u64| targets.map(consumed) == [(); 2].map(|()| sent.to_string());
    let has_trouble =
        || rows(&folder, "SELECT count(error) FROM system.queries WHERE state = 'running'") != "0";
    let so_far = send_more(&kafka);
    eventually("they catch up", || is_caught_up(so_far));
    minio.outage(|| {
        send_more(&kafka);
        eventually("the query says that it waits for S3", has_trouble);
    });
    send_more(&kafka);
    kafka.outage(|| ());
    let sent = send_more(&kafka);
    eventually("they catch up again", || is_caught_up(sent));

    printed(sql(&folder, "", "CREATE STREAM copy (n BIGINT) USING json LOCATION kafka://prod/out"));
    eventually("the last transaction shows", || has_all(&folder, "copy", sent));
    assert!(has_all(&folder, "s3://lake/t", sent));
    let (good, bad) = (sent - sent / 100, sent / 100);
    assert_eq!(
        rows(&folder, "SELECT DISTINCT accepted, filtered, rejected FROM system.queries"),
        format!("{good},0,{bad}")
    );
    assert_eq!(rows(&folder, "SELECT count(*) FROM system.rejects"), (2 * bad).to_string());
    let reached = outcome(propnet(&folder, "--format csv impact in")).1;
    assert_eq!(
        reached,
        format!(
            "table,rows\nkafka://prod/out,{good}\ns3://lake/t,{good}\nsystem.rejects,{}\n",
            2 * bad
        )
    );
}

#[test]
fn through_kills_each_window_is_landed_once_and_whole() {
    const WINDOW: u64 = 200;
    let Some(kafka) = Kafka::shared() else { return };
    let folder = home(kafka, "hops");
    kafka.create("sums", 1);
    printed(sql(
        &folder,
        "",
        "ALTER TABLE s SET TBLPROPERTIES ('time' = 'n', 'idle_timeout' = '1 hour')",
    ));
    let query = format!(
        "SELECT min(n) AS first, sum(n) AS total FROM s WINDOW HOPPING (SIZE {WINDOW} MILLISECONDS, ADVANCE BY 50 MILLISECONDS)"
    );
    let landing = |target: &str| {
        sql(&folder, "", &format!("{query} EMIT INTO {target} OPTIONS (commit_interval '20ms')"))
    };
    let (targets, mut random, mut sent) =
        (["t", "kafka://prod/sums"], fastrand::Rng::with_seed(1), 0);
    let consumed = || rows(&folder, "SELECT coalesce(sum(consumed), 0) FROM system.queries");
    for _ in 0..20 {
        let (before, queries) = (consumed(), targets.map(|target| Running::start(landing(target))));
        let mut send_more = || {
            send(kafka, "hops", sent..sent + 30);
            sent += 30;
        };
        send_more();
        eventually("one of them commits", || consumed() != before);
        send_more();
        thread::sleep(Duration::from_millis(random.u64(..300)));
        queries.iter().for_each(|query| query.signal(Signal::KILL));
    }
    for mut last in targets.map(landing) {
        last.arg("--until-idle");
        outcome(last);
    }
    // The slowest partition has come to within five of the end.
    let closed = format!(
        "{query} GROUP BY window_end HAVING window_end <= to_timestamp_millis({})",
        sent - 5
    );
    let sorted =
        |table: &str| rows(&folder, &format!("SELECT * FROM {table} ORDER BY first, total"));
    printed(sql(
        &folder,
        "",
        "CREATE STREAM copy (first BIGINT, total BIGINT) USING json LOCATION kafka://prod/sums",
    ));
    let wanted = sorted(&format!("({closed})"));
    assert_eq!(
        [sorted("t"), rows(&folder, "SELECT sum(late) FROM system.queries")],
        [&wanted, "0"]
    );
    eventually("the last transaction shows", || sorted("copy") == wanted);
}

/// Has a process read more records, and pauses it when nothing is left but to commit them.
fn pause_before_commit(folder: &TempDir, process: &Running, send: impl FnOnce()) {
    let runtime = tokio::runtime::Runtime::new().unwrap();
    let file = folder.path().join(".propnet/catalog.db");
    let catalog = runtime.block_on(Catalog::sqlite(file.clone())).unwrap();
    let location = rows(folder, "DESCRIBE DETAIL t").split(',').next().unwrap().to_owned();
    let versions = || {
        fs::read_dir(format!("{location}/metadata"))
            .unwrap()
            .filter(|file| file.as_ref().unwrap().path().extension().unwrap() == "json")
            .count()
    };
    let (_turn, before) = (
        runtime.block_on(catalog.turn("commits", Sharing::Alone, Duration::MAX)).unwrap(),
        versions(),
    );
    send();
    eventually("it has written the next version", || versions() > before);
    // Paused within a transaction of SQLite, it would hold up all others. This keeps it out of one.
    let writer = rusqlite::Connection::open(file).unwrap();
    writer.busy_timeout(Duration::from_secs(60)).unwrap();
    writer.execute_batch("BEGIN IMMEDIATE").unwrap();
    process.signal(Signal::STOP);
    waitpid(Some(Pid::from_child(&process.0)), WaitOptions::UNTRACED).unwrap();
}

#[test]
fn the_late_commit_of_a_writer_that_has_been_taken_over_is_refused() {
    let Some(kafka) = Kafka::shared() else { return };
    let (folder, statement) = (home(kafka, "paused"), "SELECT n FROM s EMIT INTO t");
    let old = Running::start(sql(&folder, "", statement));
    eventually("it runs", || rows(&folder, "SELECT state FROM system.queries") == "running");
    pause_before_commit(&folder, &old, || send(kafka, "paused", 0..99));
    let mut new = sql(&folder, "", statement);
    new.arg("--until-idle");
    printed(new);
    old.signal(Signal::CONT);
    let (status, said) = old.end();
    assert!(status == Some(1) && said.contains("taken over"), "{said}");
    assert!(has_all(&folder, "t", 99));
}

#[test]
fn servers_share_a_querys_partitions_and_take_them_up_from_one_that_is_paused_or_gone() {
    let Some(kafka) = Kafka::shared() else { return };
    let folder = home(kafka, "shared");
    printed(sql(&folder, "", "CREATE QUERY q AS SELECT n FROM s EMIT INTO t"));
    let (old, _) = Running::serve(&folder, "");
    pause_before_commit(&folder, &old, || send(kafka, "shared", 0..99));
    let (new, _) = Running::serve(&folder, "");
    eventually("the new one has them", || has_all(&folder, "t", 99));
    old.signal(Signal::CONT);
    eventually("each has two partitions", || kafka.shares("shared") == [2, 2]);
    send(kafka, "shared", 99..400);
    eventually("both land", || has_all(&folder, "t", 400));

    for server in [old, new] {
        server.signal(Signal::TERM);
        assert_eq!(server.end().0, Some(0));
    }
    send(kafka, "shared", 400..500);
    let _again = Running::serve(&folder, "");
    eventually("it goes on after a restart", || has_all(&folder, "t", 500));
    assert_eq!(rows(&folder, "SHOW QUERIES"), "q,running,500,495,0,5,0,");
}
