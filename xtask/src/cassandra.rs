//! Cassandra's jars under `target`, from Maven.

use std::fs;
use std::path::Path;
use std::process::Command;

use crate::{ROOT, succeeds};

const FOLDER: &str = "target/cassandra";
const PROJECT: &str = "tests/servers/cassandra.xml";
const GOAL: &str = "org.apache.maven.plugins:maven-dependency-plugin:3.6.1:copy-dependencies";

/// Fetches them if they are missing or out of date.
pub fn prepare() {
    let (folder, wanted) = (Path::new(ROOT).join(FOLDER), Path::new(ROOT).join(PROJECT));
    let fetched = folder.join("project.xml");
    if fs::read(&fetched).ok() == Some(fs::read(&wanted).unwrap_or_default()) {
        return;
    }
    let _ = fs::remove_dir_all(&folder);
    let mut maven = Command::new("mvn");
    maven.args(["--batch-mode", "--quiet", "--file", PROJECT, GOAL, "-DincludeScope=runtime"]);
    maven.arg(format!("-DoutputDirectory={}", folder.display()));
    if !succeeds(&mut maven) || fs::copy(wanted, fetched).is_err() {
        // The tests take a missing folder to mean that they must be skipped.
        let _ = fs::remove_dir_all(folder);
        eprintln!("warning: cannot set up {FOLDER}, which needs Maven");
    }
}
