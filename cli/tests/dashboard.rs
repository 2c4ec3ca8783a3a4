//! The dashboard in Chromium. The flows are in `tests/web`; this gives them a large network and a database.

use std::process::Command;

use propnet::lattice::Max;
use propnet::net::{Authority, Host};
use propnet::provenance::rewrite;
use propnet::{Blueprint, Wait};
use propnet_fixtures::{Postgres, present, root};

const MARKUP: &str = "<img src=x onerror=alert(1)>";

/// A chain of 2,000 cells, and a table with markup wherever it can be.
fn large() -> propnet::provenance::TracedNetwork {
    let mut plan = Blueprint::new(MARKUP);
    let cells = Vec::from_iter((0..2000).map(|at| plan.cell::<Max<u32>>(format!("stage {at}"))));
    for (at, pair) in cells.windows(2).enumerate() {
        plan.propagator(format!("step {at}"), pair[0], pair[1], |Max(own)| Max(own + 1));
    }
    let notes = plan.table::<String, Max<String>>(format!("notes {MARKUP}"));
    let network = rewrite(plan).start().unwrap();
    network.source("start").tell(cells[0], Max(0)).unwrap();
    let all = (0..120).map(|at| (format!("{MARKUP} {at:03}"), Max(MARKUP.to_owned())));
    network.source(MARKUP).tell_all(notes, all).unwrap();
    network.settle().wait().unwrap();
    network
}

/// `PROPNET_SCREENSHOTS` names a folder for a picture of each page, and `PROPNET_FLOWS` a pattern of the flows to run.
#[test]
fn a_browser_drives_each_flow() {
    let (Some(_), Some(postgres)) =
        (present(root().join("tests/web/node_modules")), Postgres::start())
    else {
        return;
    };
    postgres
        .run("CREATE TABLE clients (id int, name text); INSERT INTO clients VALUES (1, 'north')");
    let (folder, runtime, authority) = (
        tempfile::tempdir().unwrap(),
        tokio::runtime::Runtime::new().unwrap(),
        Authority::generate().unwrap(),
    );
    authority.issue("dashboard").unwrap().save(folder.path()).unwrap();
    let (network, _entered) = (large(), runtime.enter());
    let host =
        Host::bind(&network, &authority.issue("here").unwrap(), "127.0.0.1:0".parse().unwrap())
            .unwrap();
    host.expect("away");

    let mut node = Command::new("node");
    node.args(["--test-reporter=spec"])
        .args(std::env::var("PROPNET_FLOWS").map(|own| format!("--test-name-pattern={own}")));
    node.arg(root().join("tests/web/all.js"))
        .env_remove("PROPNET_HOME")
        .env("IDENTITY", folder.path());
    node.envs([
        ("PROGRAM", env!("CARGO_BIN_EXE_propnet")),
        ("NETWORK", &host.address().to_string()),
        ("POSTGRES", &postgres.url()),
    ]);
    let output = node.output().unwrap();
    let [printed, errors] =
        [&output.stdout, &output.stderr].map(|bytes| String::from_utf8_lossy(bytes));
    assert!(output.status.success() && !printed.contains("pass 0"), "{printed}{errors}");
}
