//! `propnet kv`, and the store's tables in SQL.

use std::process::Command;
use std::{fs, thread};

use propnet_fixtures::{Cassandra, MariaDb};
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::outcome;
use crate::sql::printed;

pub const JOHN: &str = "/PI/Patient(id=John)/medication";
pub const MARY: &str = "/PI/Patient(id=Mary)/medication";

/// A shell in a folder, whose `propnet` always has some options.
pub struct Shell<'a>(pub &'a TempDir, pub String);

impl Shell<'_> {
    /// `$JOHN` and `$MARY` are their medications.
    pub fn command(&self, script: &str) -> Command {
        let (mut shell, program) = (Command::new("sh"), env!("CARGO_BIN_EXE_propnet"));
        let script = format!("set -e; propnet() {{ '{program}' \"$@\" {}; }}; {script}", self.1);
        shell.current_dir(self.0).env_remove("PROPNET_HOME").envs([("JOHN", JOHN), ("MARY", MARY)]);
        shell.args(["-c", &script]);
        shell
    }

    #[track_caller]
    pub fn run(&self, script: &str) -> String {
        printed(self.command(script))
    }

    /// Some columns of what a command prints, a row to a string.
    #[track_caller]
    pub fn rows(&self, command: &str, columns: &str) -> Vec<String> {
        let row = |line: &str| {
            let row: Value = serde_json::from_str(line).unwrap();
            let field =
                |name| row[name].as_str().map_or_else(|| row[name].to_string(), String::from);
            Vec::from_iter(columns.split(' ').map(field)).join(" ")
        };
        self.run(&format!("{command} --format json")).lines().map(row).collect()
    }

    pub fn retract(&self, what: &str) -> String {
        self.rows(&format!("propnet kv retract {what}"), "id").remove(0)
    }
}

fn visits(folder: &TempDir, options: String) -> Shell<'_> {
    let shell = Shell(folder, options);
    shell.run(
        "propnet kv policy 'enable_dataprov_access /PI/Patient'
        propnet kv put $JOHN aspirin --marker m1
        propnet kv put $JOHN ibuprofen --marker m2
        propnet kv put $MARY insulin",
    );
    shell
}

#[test]
fn a_record_has_every_column_in_order() {
    let folder = tempfile::tempdir().unwrap();
    let line =
        visits(&folder, String::new()).run("propnet --format json kv query \"FOR(m1) $JOHN\"");
    let record: Value = serde_json::from_str(&line).unwrap();
    let [version, time, accessor] = ["version", "time", "accessor"].map(|name| &record[name]);
    let rest = format!(
        r#""operation":"put","resource":{},"before":null,"value":"aspirin","marker":"m1","state":null"#,
        json!(JOHN)
    );
    assert_eq!(
        line,
        format!("{{\"version\":{version},\"time\":{time},\"accessor\":{accessor},{rest}}}\n")
    );
}

#[test]
fn each_kind_of_failure_has_its_status() {
    let folder = tempfile::tempdir().unwrap();
    let shell = visits(&folder, String::new());
    for (command, status, message) in [
        ("get '/PI/Patient(id=Kim)/ward'", 1, "has no value"),
        ("get '/PI/Patient(id=Kim'", 2, "at character 19"),
        ("get '/PI/Patient(id=$who)/ward'", 2, "$who is not bound"),
        ("put /PI/Patient x", 2, "a write applies to a column"),
        ("put $JOHN x --ttl soon", 2, "write it as in"),
        ("put $JOHN x --ttl 0", 2, "more than zero"),
        ("put $JOHN --stdin </dev/zero", 2, "the limit of a value"),
        ("policy 'enable_dataprov_write(m) /PI/Patient'", 2, "applies to a column"),
        ("policy --disable 'enable_dataprov_access /PI/Nurse'", 1, "is not in force"),
        ("drop /PI/Nurse", 1, "there is no /PI/Nurse"),
        ("verify --head nonsense", 2, "is no head"),
        ("retract", 2, "required"),
    ] {
        let (found, printed, errors) = outcome(shell.command(&format!("propnet kv {command}")));
        assert!(
            found == status && printed.is_empty() && errors.contains(message),
            "{command}: {found} {errors}"
        );
    }
    let (_, _, warning) =
        outcome(shell.command("propnet kv policy 'enable_dataprov_access /PI/patient'"));
    assert_eq!(warning, "warning: it does not cover /PI/Patient, since case matters\n");
    assert_eq!(
        shell.run("propnet kv get '/PI/Patient(id=$who)/medication' --bind who=John"),
        "ibuprofen\n"
    );
}

#[test]
fn any_bytes_go_in_and_come_out() {
    let folder = tempfile::tempdir().unwrap();
    let (shell, bytes) = (Shell(&folder, String::new()), Vec::from_iter(0..=255));
    fs::write(folder.path().join("in"), &bytes).unwrap();
    shell.run("propnet kv put $JOHN --stdin <in; propnet kv get $JOHN --raw >out; propnet kv put $MARY -1+1");
    assert_eq!(fs::read(folder.path().join("out")).unwrap(), bytes);
    let (_, rows, warning) = outcome(shell.command("propnet kv get /PI/Patient --format csv"));
    assert!(
        rows.contains(r",\x000102") && rows.contains(",'-1+1,") && warning.contains("not UTF-8")
    );
}

#[test]
fn commands_that_run_at_once_lose_nothing() {
    let folder = tempfile::tempdir().unwrap();
    let shell = visits(&folder, String::new());
    thread::scope(|scope| {
        for _ in 0..6 {
            scope.spawn(|| shell.run("for n in 1 2 3 4 5; do propnet kv put $MARY $n; done"));
        }
    });
    assert_eq!(shell.rows("propnet kv get $MARY --details", "revision"), ["31"]);
    assert_eq!(shell.rows("propnet kv verify", "chains records"), ["1 35"]);
}

#[test]
fn a_statement_is_recorded_as_reading_the_columns_that_it_reads() {
    let folder = tempfile::tempdir().unwrap();
    let shell = visits(&folder, String::new());
    let sql =
        |statement: &str, columns| shell.rows(&format!("propnet sql \"{statement}\""), columns);
    sql("EXPLAIN SELECT * FROM kv.PI.Patient", "plan");
    assert_eq!(sql("SELECT value FROM kv.PI.Patient WHERE id = 'Mary'", "value"), ["insulin"]);
    assert_eq!(sql("SELECT id FROM kv.PI.Patient LIMIT 1", "id"), ["John"]);
    let reads = "SELECT id FROM kv_history.PI.Patient WHERE operation = 'get' ORDER BY version";
    assert_eq!(sql(reads, "id"), ["Mary", "John"]);
    assert_eq!(shell.rows("propnet kv log", "operation"), ["enable", "review"]);
}

#[test]
fn tables_follow_a_retraction_a_restore_and_a_purge_of_the_writes_that_they_were_made_from() {
    let folder = tempfile::tempdir().unwrap();
    let shell = visits(&folder, String::new());
    shell.run(
        "propnet sql 'CREATE TABLE drugs AS SELECT count(*) AS n, min(value) AS first FROM kv.PI.Patient;
            CREATE TABLE trail AS SELECT id, before, value FROM kv_history.PI.Patient WHERE value IS NOT NULL'
        propnet kv put $MARY later",
    );
    let drugs = || shell.rows("propnet sql 'SELECT * FROM drugs'", "n first");
    let writes = shell.rows("propnet kv query 'ALL /PI'", "resource version");
    assert_eq!(shell.rows("propnet why drugs", "source record"), writes[1..3]);

    let preview = shell.rows("propnet kv retract $JOHN --dry-run", "id table rows");
    assert_eq!(preview, ["null kv 1", "null drugs 1"]);
    let (status, _, refusal) = outcome(shell.command("propnet retract kv.PI.Patient"));
    assert!(status == 1 && refusal.contains("propnet kv retract"), "{refusal}");

    let id = shell.retract("--marker m2 --reason typo");
    assert_eq!(drugs(), ["1 insulin"]);
    assert_eq!(shell.rows("propnet rulings", "source reason"), ["/ marked \"m2\" typo"]);
    let impact = "propnet impact kv.PI.Patient --where \"id = 'Mary'\"";
    assert_eq!(shell.rows(impact, "table rows"), ["drugs 1"]);
    assert_eq!(
        shell.rows(&format!("propnet restore {id}"), "table rows added"),
        ["kv 0 1", "drugs 1 1"]
    );
    assert_eq!(drugs(), ["2 ibuprofen"]);

    shell.run(&format!("propnet purge {}", shell.retract("'/PI/Patient(id=John)'")));
    assert_eq!(drugs(), ["1 insulin"]);
    assert_eq!(shell.rows("propnet sql 'SELECT * FROM trail'", "id value"), ["Mary insulin"]);
    assert_eq!(outcome(shell.command("grep -r -e aspirin -e ibuprofen .propnet")).0, 1);
}

#[test]
fn the_commands_work_in_front_of_cassandra() {
    let (Some(data), Some(history)) = (Cassandra::start(), MariaDb::start()) else { return };
    let in_mysql = format!("{} --kv-history {}", data.url("two"), history.database("two"));
    for options in [data.url("one"), in_mysql] {
        let folder = tempfile::tempdir().unwrap();
        let shell = visits(&folder, format!("--kv-data {options}"));
        let id = shell.retract("--marker m2");
        assert_eq!(shell.run("propnet kv get $JOHN"), "aspirin\n");
        shell.run(&format!("propnet purge {id}"));
        let history = "propnet sql \"SELECT * FROM kv_history.PI.Patient WHERE id = 'John'\"";
        assert_eq!(shell.rows(history, "operation value"), ["put aspirin", "put null", "get null"]);
        assert_eq!(shell.rows("propnet kv verify", "erased"), ["1"]);
        assert!(!folder.path().join(".propnet/kv").exists());
    }
}
