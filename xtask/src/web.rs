//! What drives and lints the dashboard, from npm.

use std::fs;
use std::path::Path;
use std::process::Command;

use crate::{ROOT, succeeds};

const FOLDER: &str = "tests/web";

/// Installs it if it is missing or out of date, and says whether it is there.
pub fn prepare() -> bool {
    let folder = Path::new(ROOT).join(FOLDER);
    let (wanted, installed) =
        (folder.join("package-lock.json"), folder.join("node_modules/installed.json"));
    let words = [
        "ci",
        "--ignore-scripts",
        "--no-audit",
        "--no-fund",
        "--loglevel=error",
        "--prefix",
        FOLDER,
    ];
    let ready = fs::read(&installed).ok() == Some(fs::read(&wanted).unwrap_or_default())
        || succeeds(Command::new("npm").args(words)) && fs::copy(wanted, installed).is_ok();
    if !ready {
        // The tests take a missing folder to mean that they must be skipped.
        let _ = fs::remove_dir_all(folder.join("node_modules"));
        eprintln!("warning: cannot set up {FOLDER}, which needs Node.js and npm");
    }
    ready
}

/// The page's types are checked against the API's description.
pub fn lint() -> bool {
    prepare()
        && run("biome", "ci --error-on-warnings")
        && run("openapi-typescript", "docs/openapi.json --output target/api.d.ts")
        && run("tsc", "--project tests/web")
}

fn run(program: &str, words: &str) -> bool {
    let program = Path::new(ROOT).join(FOLDER).join("node_modules/.bin").join(program);
    succeeds(Command::new(program).args(words.split(' ')))
}
