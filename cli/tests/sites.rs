//! Queries over sites, as `docs/sites.md` and `docs/site-hosts.md` put them.

use std::fs;
use std::path::Path;
use std::process::Stdio;

use propnet_fixtures::{Postgres, eventually};
use tempfile::TempDir;

use crate::manual::{folder_with, visit};
use crate::serve::Server;
use crate::{outcome, propnet};

const HOSTS: &str = include_str!("../../docs/site-hosts.md");

fn sql(folder: &TempDir, options: &str, statements: &str) -> (i32, String, String) {
    let mut command = propnet(folder, &format!("--format csv sql {options}"));
    command.arg(statements);
    outcome(command)
}

#[track_caller]
fn run(folder: &TempDir, options: &str, statements: &str) -> String {
    let (status, printed, errors) = sql(folder, options, statements);
    assert_eq!(status, 0, "{statements}: {errors}");
    printed
}

#[test]
fn the_manuals_commands_print_what_it_shows_and_a_stream_obeys_the_same_policies() {
    visit(include_str!("../../docs/policies.md"), &folder_with("trade"));
    let folder = folder_with("trade");
    visit(include_str!("../../docs/sites.md"), &folder);
    fs::write(folder.path().join("visits.jsonl"), "{\"custkey\": 1}\n{\"custkey\": 3}\n").unwrap();
    run(&folder, "", "CREATE STREAM visits USING json LOCATION 'visits.jsonl'");
    let landing = |columns: &str| {
        format!("SELECT {columns} FROM visits JOIN customer USING (custkey) EMIT INTO seen")
    };
    let (status, _, errors) =
        sql(&folder, "--until-idle --at europe", &format!("SHOW SITES; {}", landing("acctbal")));
    assert!(status == 3 && errors.contains("acctbal of db_na.customer"), "{status} {errors}");

    run(&folder, "--until-idle --at north_america", &landing("name, acctbal"));
    assert_eq!(
        run(&folder, "--at europe", "SELECT name FROM seen ORDER BY name"),
        "name\nAda\nCy\n"
    );
    assert_eq!(sql(&folder, "--at europe", "SELECT acctbal FROM seen").0, 3);
    assert!(outcome(propnet(&folder, "why seen")).1.contains("db_na.customer"));
}

#[test]
fn the_example_starts_five_sites_in_either_layout() {
    let program = Path::new(env!("CARGO_BIN_EXE_propnet")).with_file_name("examples/sites");
    let [one, other] = ["owner", "trade"].map(|layout| {
        let mut example = std::process::Command::new(&program);
        example.args(["--layout", layout, "--scale", "0.002"]);
        let printed = crate::sql::printed(example);
        assert!(
            printed.contains("FORBIDDEN") && printed.contains("under the policy revenue"),
            "{printed}"
        );
        printed.split_once("\n+---").unwrap().1.to_owned()
    });
    assert_eq!(one, other);
}

/// It has the manual's file, but for its name and its address.
fn host(folder: &TempDir, site: &str, location: &str, statements: &str) -> Server {
    let file = HOSTS.split("```toml\n").nth(1).unwrap().split("```").next().unwrap();
    let file = file
        .replace("0.0.0.0:4433", "127.0.0.1:0")
        .replace("db.at.north_america", &format!("db.at.{location}"));
    fs::write(folder.path().join(site).with_extension("toml"), file.replace("db_na", site))
        .unwrap();
    run(folder, &format!("--home {site}"), statements);
    let server = Server::on(folder, site);
    run(
        folder,
        ANALYST,
        &format!("CREATE SITE {site} AT {location} USING host LOCATION '{}'", server.quic),
    );
    server
}

const ANALYST: &str = "--identity certs/ada.at.europe";

#[test]
fn hosts_in_processes_of_their_own_keep_markers_at_home_and_are_named_when_killed() {
    let (Some(postgres), folder) = (Postgres::start(), folder_with("trade")) else { return };
    postgres.run(
        "CREATE TABLE customer AS SELECT 10 AS ordkey, 'Ada' AS name, 'MARKER' AS acctbal;
         CREATE VIEW slow AS SELECT 10 AS ordkey WHERE pg_sleep(600) IS NULL",
    );
    fs::create_dir(folder.path().join("asia")).unwrap();
    fs::rename(folder.path().join("supply.csv"), folder.path().join("asia/supply.csv")).unwrap();
    let names = "db.at.north_america db.at.asia ada.at.europe officer.at.north_america";
    assert_eq!(outcome(propnet(&folder, &format!("cert --dir certs {names}"))).0, 0);
    let mut customers = host(
        &folder,
        "db_na",
        "north_america",
        &format!("CREATE SITE db_na AT north_america USING postgres LOCATION '{}'", postgres.url()),
    );
    let _supply = host(
        &folder,
        "db_as",
        "asia",
        "CREATE SITE db_as AT asia LOCATION 'asia'; CREATE POLICY all_of_it AS ship * from supply to *",
    );
    let policies = "CREATE POLICY names AS ship ordkey, name from customer to *; CREATE POLICY slow AS ship * from slow to *;
        CREATE POLICY sums AS ship acctbal as aggregates sum from customer to *";
    assert_eq!(sql(&folder, ANALYST, policies).0, 3);
    run(&folder, "--identity certs/officer.at.north_america", policies);

    let query =
        "SELECT name, sum(quantity) AS n FROM customer JOIN supply USING (ordkey) GROUP BY name";
    assert_eq!(
        run(&folder, ANALYST, &format!("CREATE TABLE t AS {query}; SELECT * FROM t")),
        "name,n\nAda,6\n"
    );
    let mut told =
        format!("{:?}", ["why t", "lineage"].map(|words| outcome(propnet(&folder, words))));
    for (query, status) in
        [("SELECT * FROM customer", 3), ("SELECT sum(CAST(acctbal AS INT)) FROM customer", 1)]
    {
        let (own, printed, errors) = sql(&folder, ANALYST, query);
        assert_eq!(own, status, "{errors}");
        told.extend([printed, errors]);
    }
    eventually("the site has logged the cause", || {
        fs::read_to_string(folder.path().join("db_na.log")).unwrap().contains("MARKER")
    });
    assert!(told.contains("under the policy names") && !told.contains("MARKER"), "{told}");
    let mut search = std::process::Command::new("grep");
    search.args(["-rl", "MARKER", ".propnet", "db_as", "db_as.log"]).current_dir(&folder);
    assert_eq!(outcome(search), (1, String::new(), String::new()));

    let mut waiting = propnet(&folder, &format!("sql {ANALYST}"));
    let waiting = waiting
        .arg("SELECT ordkey FROM supply UNION ALL SELECT ordkey FROM slow")
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn()
        .unwrap();
    let sleeping =
        || postgres.run("SELECT count(*) FROM pg_stat_activity WHERE wait_event = 'PgSleep'");
    eventually("the query is under way", || sleeping() == "1\n");
    customers.process.kill().unwrap();
    let output = waiting.wait_with_output().unwrap();
    let errors = String::from_utf8(output.stderr).unwrap();
    assert!(
        output.status.code() == Some(1) && output.stdout.is_empty() && errors.contains("db_na"),
        "{errors}"
    );
    eventually("the database has dropped the query", || sleeping() == "0\n");
}
