//! The jars of servers and peers under `target`, from Maven.

use std::fs;
use std::path::Path;
use std::process::Command;

use crate::{ROOT, succeeds};

const GOAL: &str = "org.apache.maven.plugins:maven-dependency-plugin:3.6.1:copy-dependencies";

/// Fetches those that `tests/servers/NAME.xml` names to `target/NAME`, if they are missing or out of date.
pub fn prepare(name: &str) {
    let (folder, project) =
        (Path::new(ROOT).join("target").join(name), format!("tests/servers/{name}.xml"));
    let (wanted, fetched) = (Path::new(ROOT).join(&project), folder.join("project.xml"));
    if fs::read(&fetched).ok() == Some(fs::read(&wanted).unwrap_or_default()) {
        return;
    }
    let _ = fs::remove_dir_all(&folder);
    let mut maven = Command::new("mvn");
    maven.args(["--batch-mode", "--quiet", "--file", &project, GOAL, "-DincludeScope=runtime"]);
    maven.arg(format!("-DoutputDirectory={}", folder.display()));
    if !succeeds(&mut maven) || fs::copy(wanted, fetched).is_err() {
        // The tests take a missing folder to mean that they must be skipped.
        let _ = fs::remove_dir_all(folder);
        eprintln!("warning: cannot set up target/{name}, which needs Maven");
    }
}

/// Compiles a file of Java against some jars, with every warning an error.
pub fn lint(jars: &str, file: &str) -> bool {
    prepare(jars);
    let mut compiler = Command::new("javac");
    // The two that are left out are about the jars themselves.
    compiler.args([
        "-Xlint:all,-path,-classfile",
        "-Werror",
        "-proc:none",
        "-d",
        "target/java",
        "-cp",
    ]);
    succeeds(compiler.arg(format!("target/{jars}/*")).arg(file))
}
