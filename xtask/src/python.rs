//! A Python environment under `target`, for linters and for the tests that need an independent reader.

use std::fs;
use std::path::Path;
use std::process::Command;

use crate::{ROOT, succeeds};

const FOLDER: &str = "target/python";
const REQUIREMENTS: &str = "tests/python/requirements.txt";

/// Makes the environment if it is missing or out of date, and says whether it is there.
pub fn prepare() -> bool {
    let (folder, wanted) = (Path::new(ROOT).join(FOLDER), Path::new(ROOT).join(REQUIREMENTS));
    let installed = folder.join("requirements.txt");
    let ready = fs::read(&installed).ok() == Some(fs::read(&wanted).unwrap_or_default())
        || succeeds(Command::new("python3").args(["-m", "venv", "--clear", FOLDER]))
            && run(&format!(
                "pip install --quiet --disable-pip-version-check --requirement {REQUIREMENTS}"
            ))
            && fs::copy(wanted, installed).is_ok();
    if !ready {
        // The tests take a missing folder to mean that they must be skipped.
        let _ = fs::remove_dir_all(folder);
        eprintln!("warning: cannot set up {FOLDER}, which needs python3 with venv and pip");
    }
    ready
}

/// Runs one of the environment's modules.
pub fn run(words: &str) -> bool {
    let python = Path::new(ROOT).join(FOLDER).join("bin/python");
    succeeds(Command::new(python).arg("-m").args(words.split(' ')))
}

/// Runs a program that one of the environment's packages has brought.
pub fn run_program(program: &str, words: &str) -> bool {
    let program = Path::new(ROOT).join(FOLDER).join("bin").join(program);
    succeeds(Command::new(program).args(words.split(' ')))
}
