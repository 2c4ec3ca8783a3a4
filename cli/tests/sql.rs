//! `propnet sql`, and the commands that trace and correct tables.

use std::fs;
use std::process::Command;

use propnet_fixtures::Python;
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::{outcome, propnet};

pub fn sql(folder: &TempDir, flags: &str, statements: &str) -> Command {
    let mut command = propnet(folder, &format!("{flags} sql"));
    command.arg(statements);
    command
}

#[track_caller]
pub fn printed(command: Command) -> String {
    let (status, printed, errors) = outcome(command);
    assert_eq!((status, &*errors), (0, ""));
    printed
}

#[test]
fn each_format_keeps_every_value() {
    let folder = tempfile::tempdir().unwrap();
    let query = "SELECT 9007199254740993 AS n, 0.1 + CAST(0.2 AS DOUBLE) AS f, 12345678901234567890.12 AS d, NULL AS z,
        'a,\"b\"' || chr(10) AS s, '=1+1' AS x, -1 AS m, [1, NULL] AS l, CAST('NaN' AS DOUBLE) AS nan";
    assert_eq!(
        printed(sql(&folder, "--format json", query)),
        r#"{"n":9007199254740993,"f":0.30000000000000004,"d":12345678901234567890.12,"z":null,"s":"a,\"b\"\n","x":"=1+1","m":-1,"l":[1,null],"nan":"NaN"}"#.to_owned() + "\n"
    );
    assert_eq!(
        printed(sql(&folder, "--format csv", query)),
        "n,f,d,z,s,x,m,l,nan\n9007199254740993,0.30000000000000004,12345678901234567890.12,,\"a,\"\"b\"\"\n\",'=1+1,-1,\"[1,null]\",NaN\n"
    );
    assert_eq!(
        printed(sql(&folder, "", "SELECT 'a' || chr(27) || chr(10) AS text, 1 AS n")),
        "text       n\na\\u{1b}\\n  1\n"
    );
    assert_eq!(printed(sql(&folder, "--format csv", "SELECT 1 AS n WHERE false")), "n\n");
}

#[test]
fn a_script_stops_at_its_first_failure_and_names_the_line() {
    let folder = tempfile::tempdir().unwrap();
    let script = "\u{feff}-- load\r\nCREATE TABLE t AS SELECT 1 AS n;\r\n\r\nSELECT m FROM t;\r\nDROP TABLE t;";
    fs::write(folder.path().join("load.sql"), script).unwrap();
    let (status, _, error) = outcome(propnet(&folder, "sql -f load.sql"));
    assert!(status == 1 && error.starts_with("error: load.sql:4: "), "{error}");

    let (status, _, error) = outcome(sql(&folder, "", "DROP TABLE t; SELEC 1"));
    assert!(status == 1 && error.starts_with("error: statement 2: "), "{error}");
    assert_eq!(printed(sql(&folder, "--format csv", "SELECT n FROM t")), "n\n1\n");
    for words in ["sql --fiel", "--memory-limit 1 sql", "why t --key k", "retract"] {
        assert_eq!(outcome(propnet(&folder, words)).0, 2, "{words}");
    }
}

#[test]
fn a_closed_pipe_is_no_error_and_the_script_goes_on() {
    let (folder, (reader, writer)) = (tempfile::tempdir().unwrap(), std::io::pipe().unwrap());
    drop(reader);
    let mut command =
        sql(&folder, "", "SELECT * FROM range(100000); CREATE TABLE t AS SELECT 1 AS n");
    command.stdout(writer);
    printed(command);
    assert_eq!(printed(sql(&folder, "--format csv", "SELECT n FROM t")), "n\n1\n");
}

#[test]
fn rows_that_could_not_be_corrected_are_a_failure_that_still_prints_the_id() {
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("x.csv"), "n\n1\n2\n").unwrap();
    printed(sql(&folder, "", "CREATE TABLE t AS SELECT sum(n) AS n FROM 'x.csv'"));
    fs::write(folder.path().join("x.csv"), "n\n2\n").unwrap();
    let (status, row, error) = outcome(propnet(&folder, "--format json retract x.csv --where n=2"));
    assert!(
        status == 1 && error.starts_with("error: 1 row of t could not be corrected (_record 1)"),
        "{error}"
    );
    assert!(serde_json::from_str::<Value>(&row).unwrap()["id"].is_string());
}

#[test]
fn a_password_is_in_no_message() {
    let folder = tempfile::tempdir().unwrap();
    for (flags, statement) in [
        ("--catalog postgresql://me:hunter2@127.0.0.1:x/db", "SELECT 1"),
        (
            "",
            "CREATE CONNECTION c TYPE postgres OPTIONS (url 'postgresql://me:hunter2@127.0.0.1/db')",
        ),
        ("", "CREATE CONNECTION c TYPE postgres OPTIONS (host 'h' password 'hunter2')"),
        ("", "SELECT * FROM postgresql://me:hunter2@127.0.0.1/t"),
        ("", "SELECT * FROM s3://me:hunter2@bucket/t"),
    ] {
        let (status, _, error) = outcome(sql(&folder, flags, statement));
        assert!(status == 1 && !error.contains("hunter2"), "{error}");
    }
}

#[test]
fn the_shell_keeps_its_history_shows_progress_and_outlives_errors_and_cancelling() {
    let (Some(python), folder) = (Python::find(), tempfile::tempdir().unwrap()) else { return };
    let visit = |dialogue: Value| {
        let command = json!([env!("CARGO_BIN_EXE_propnet"), "--home", folder.path(), "sql"]);
        let answer =
            python.ask("ask_terminal.py", &json!({ "command": command, "dialogue": dialogue }));
        assert_eq!(answer["status"], 0, "{answer}");
    };
    visit(json!([
        ["sql> ", "SELECT 6 * 7\r"],
        ["...> ", "AS answer;\r"],
        ["42", ""],
        ["sql> ", "SELECT nothing;\r"],
        ["error: ", ""],
        ["sql> ", "CREATE TABLE t AS SELECT * FROM range(100000000000);\r"],
        [" written", "\u{3}"],
        ["cancelled", ""],
        ["sql> ", "\u{4}"],
    ]));
    let arrow_up = "\u{1b}[A";
    visit(json!([["sql> ", arrow_up], ["answer;", "\r"], ["42", ""], ["sql> ", "exit\r"]]));
}
