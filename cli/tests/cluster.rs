//! A scheduler and executors in processes of their own.

use std::io::{BufRead, BufReader};
use std::process::{Child, Stdio};
use std::{fs, io, thread};

use propnet_fixtures::tpch::{TABLES, query, write};
use propnet_fixtures::{Minio, eventually};
use tempfile::TempDir;

use crate::manual::{folder_with, visit};
use crate::sql::{printed, sql};
use crate::{outcome, propnet};

/// It is killed when this is dropped.
struct Node {
    process: Child,
    place: String,
}

impl Node {
    fn start(folder: &TempDir, words: &str) -> Self {
        let mut process = propnet(folder, words).stderr(Stdio::piped()).spawn().unwrap();
        let mut notices = BufReader::new(process.stderr.take().unwrap());
        let mut line = String::new();
        notices.read_line(&mut line).unwrap();
        thread::spawn(move || io::copy(&mut notices, &mut io::sink()));
        Self { place: line.trim().strip_prefix("ready on ").expect(&line).to_owned(), process }
    }

    fn scheduler(folder: &TempDir, options: &str) -> Self {
        Self::start(folder, &format!("scheduler --listen 127.0.0.1:0 {options}"))
    }

    fn executor(&self, folder: &TempDir, home: &str, options: &str) -> Self {
        Self::start(folder, &format!("--home {home} executor --cluster {} {options}", self.place))
    }

    /// What statements print. There is no warning, so they have run on the cluster.
    #[track_caller]
    fn run(&self, folder: &TempDir, statements: &str) -> String {
        let mut command = sql(folder, "--format csv", &format!("{FEW_PARTITIONS}; {statements}"));
        command.args(["--cluster", &self.place]);
        let (status, rows, errors) = outcome(command);
        assert_eq!((status, &*errors), (0, ""));
        rows
    }
}

impl Drop for Node {
    fn drop(&mut self) {
        let _ = (self.process.kill(), self.process.wait());
    }
}

const FEW_PARTITIONS: &str = "SET datafusion.execution.target_partitions = 3";

fn local(folder: &TempDir, statements: &str) -> String {
    printed(sql(folder, "--format csv", statements))
}

fn why(folder: &TempDir, table: &str) -> String {
    outcome(propnet(folder, &format!("--format csv why {table}"))).1
}

/// How many files an executor has of its tasks' results.
fn results(folder: &TempDir, home: &str) -> usize {
    let mut find = std::process::Command::new("find");
    find.args([home, "-name", "*.arrow"]).current_dir(folder);
    outcome(find).1.lines().count()
}

#[test]
fn tpch_on_two_executors_gives_the_local_answers_and_lineage_also_when_one_is_killed() {
    let folder = tempfile::tempdir().unwrap();
    let tables = TABLES.map(|table| {
        format!(
            "{}; CREATE TABLE {table} AS SELECT * FROM {table}_csv",
            write(table, 0.01, folder.path()).unwrap()
        )
    });
    local(&folder, &tables.join("; "));
    let scheduler = Node::scheduler(&folder, "");
    let [_one, mut other] =
        ["one", "other"].map(|home| scheduler.executor(&folder, home, "--tasks 1"));
    let all = Vec::from_iter((1..=22).map(query)).join(";\n");
    assert_eq!(scheduler.run(&folder, &all), local(&folder, &all));

    // These have nothing that any one of several rows would explain.
    for number in [3, 11, 13] {
        scheduler.run(&folder, &format!("CREATE TABLE there_{number} AS {}", query(number)));
        local(&folder, &format!("CREATE TABLE here_{number} AS {}", query(number)));
        let lines = |place: &str| why(&folder, &format!("{place}_{number}"));
        assert!(
            lines("there").lines().count() > 10 && lines("there") == lines("here"),
            "query {number}"
        );
    }

    eventually("the executor has removed its results", || results(&folder, "other") == 0);
    thread::scope(|scope| {
        let running =
            scope.spawn(|| scheduler.run(&folder, &format!("CREATE TABLE there AS {}", query(9))));
        eventually("it has a part in the query", || results(&folder, "other") > 1);
        other.process.kill().unwrap();
        assert!(!running.is_finished());
    });
    local(&folder, &format!("CREATE TABLE here AS {}", query(9)));
    assert_eq!(local(&folder, "SELECT * FROM there"), local(&folder, "SELECT * FROM here"));
    assert!(why(&folder, "there") == why(&folder, "here"));
}

#[test]
fn joins_that_need_all_partitions_and_tables_that_have_changed_give_the_local_answers() {
    let (Some(minio), folder) = (Minio::start(), tempfile::tempdir().unwrap()) else { return };
    let scheduler = Node::scheduler(&folder, "");
    local(
        &folder,
        &format!(
            "{}; CREATE TABLE a LOCATION 's3://lake/a' AS SELECT value AS id, CAST(value % 9 AS VARCHAR) AS code FROM range(300000);
             INSERT INTO a VALUES (NULL, 'x'); DELETE FROM a WHERE id % 5 = 0;
             ALTER TABLE a ALTER COLUMN code TYPE INT DEFAULT -1 ON ERROR, RENAME COLUMN id TO k, ADD COLUMN more INT;
             CREATE TABLE b (k BIGINT); INSERT INTO b VALUES (1), (5), (299999), (400000), (NULL)",
            minio.connection("store")
        ),
    );
    let _executor = scheduler.executor(&folder, ".propnet", "");
    let queries = "
        SELECT code, count(*), count(more), max(k) FROM a GROUP BY code ORDER BY code;
        SELECT k FROM b WHERE k NOT IN (SELECT k FROM a) ORDER BY k;
        SELECT k FROM b WHERE k NOT IN (SELECT k FROM a WHERE k > 0) ORDER BY k;
        SELECT k FROM b WHERE k NOT IN (SELECT k FROM a WHERE k < 0) ORDER BY k;
        SELECT b.k, count(a.k) FROM b LEFT JOIN a ON a.k > b.k GROUP BY b.k ORDER BY b.k;
        SELECT k FROM b WHERE NOT EXISTS (SELECT 1 FROM a WHERE a.k > b.k) ORDER BY k;
        SELECT k, sum(k) OVER (PARTITION BY code ORDER BY k) FROM a WHERE k < 40 ORDER BY k DESC LIMIT 4 OFFSET 1;
        SELECT count(*) FROM a VERSION AS OF 3";
    let queries = queries.replace("AS OF 3", &format!("AS OF {}", first_version(&folder, "a")));
    assert_eq!(scheduler.run(&folder, &queries), local(&folder, &queries));

    for (query, cause) in [
        ("SELECT 1 / (k - 5) FROM b", "Divide by zero error"),
        (
            "SELECT k FROM b WHERE k = (SELECT k FROM b)",
            "Scalar subquery returned more than one row",
        ),
    ] {
        let mut command = sql(&folder, "", query);
        command.args(["--cluster", &scheduler.place]);
        assert_eq!(
            outcome(command),
            (1, String::new(), format!("error: on the cluster: {cause}\n"))
        );
    }

    let mut update = sql(&folder, "", "UPDATE b SET k = k + 1 WHERE k = 400000");
    update.args(["--cluster", &scheduler.place]);
    let (status, _, warning) = outcome(update);
    assert!(status == 0 && warning.contains("since it is an UPDATE or a MERGE"), "{warning}");

    scheduler.run(
        &folder,
        "CREATE TABLE found LOCATION 's3://lake/found' AS SELECT k FROM b WHERE EXISTS (SELECT 1 FROM a WHERE a.k = b.k)",
    );
    local(&folder, "CREATE TABLE here AS SELECT k FROM a JOIN b USING (k)");
    assert_eq!(
        (why(&folder, "found").lines().count(), why(&folder, "found")),
        (5, why(&folder, "here"))
    );
    let mut retraction = propnet(&folder, "retract a --where");
    retraction.arg("k = 1");
    printed(retraction);
    assert_eq!(scheduler.run(&folder, "SELECT * FROM found"), "k\n299999\n");
}

fn first_version(folder: &TempDir, table: &str) -> String {
    local(folder, &format!("SHOW VERSIONS {table}"))
        .lines()
        .nth(1)
        .unwrap()
        .split(',')
        .next()
        .unwrap()
        .to_owned()
}

#[test]
fn the_manuals_commands_print_what_it_shows() {
    let folder = folder_with("shop");
    let scheduler = Node::scheduler(&folder, "");
    let _executor = scheduler.executor(&folder, ".propnet", "");
    let page = include_str!("../../docs/cluster.md");
    visit(
        &page
            .replace("--cluster http://127.0.0.1:50050", &format!("--cluster {}", scheduler.place)),
        &folder,
    );
}

#[test]
fn a_cluster_with_tls_answers_only_its_own_and_what_is_missing_is_named() {
    let folder = tempfile::tempdir().unwrap();
    printed(propnet(&folder, "cert --dir certs localhost ada"));
    printed(propnet(&folder, "cert --dir others eve"));
    fs::copy(
        folder.path().join("certs/ada/authority.pem"),
        folder.path().join("others/eve/authority.pem"),
    )
    .unwrap();
    local(&folder, "CREATE TABLE t AS SELECT value AS n FROM range(10)");
    let scheduler = Node::scheduler(&folder, "--identity certs/localhost");
    let ask = |options: &str| {
        let mut command = sql(
            &folder,
            "--format csv",
            "SELECT n % 2 AS odd, sum(n) AS total FROM t GROUP BY 1 ORDER BY 1",
        );
        command.args(options.replace("URL", &scheduler.place).split(' '));
        outcome(command)
    };
    for (options, status, message) in [
        ("--cluster URL --identity certs/ada", 1, "it has no executor"),
        ("--cluster URL", 3, "only those with a certificate"),
        ("--cluster ftp://127.0.0.1", 2, "a cluster is at"),
    ] {
        let (own, _, errors) = ask(options);
        assert!(own == status && errors.contains(message), "{options}: {own} {errors}");
    }
    let _executors = ["one", "other"]
        .map(|home| scheduler.executor(&folder, home, "--identity certs/localhost"));
    assert_eq!(
        ask("--cluster URL --identity certs/ada"),
        (0, "odd,total\n0,20\n1,25\n".to_owned(), String::new())
    );
    let (status, rows, _) = ask("--cluster URL --identity others/eve");
    assert_eq!((status, &*rows), (1, ""));
    // Neither would reach anything if it were let through: the one reads no table, and the other's address is nobody's.
    for words in ["sql --cluster http://lake.example VALUES(1)", "scheduler --listen 192.0.2.1:0"] {
        let (status, _, errors) = outcome(propnet(&folder, words));
        assert!(status > 0 && errors.contains("needs TLS"), "{errors}");
    }
}
