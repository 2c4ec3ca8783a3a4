//! The project's own commands. Run them as `cargo xtask COMMAND`.

use std::env;
use std::ffi::OsString;
use std::process::{Command, ExitCode};

const USAGE: &str = "\
usage: cargo xtask COMMAND

  test [FILTER]...      run the tests, with the code and commands in the manual
  lint                  check formatting, run clippy and build the docs; any warning fails
  bench [WORKLOAD]...   time the runtime, in a release build";

fn main() -> ExitCode {
    let mut arguments = env::args_os().skip(1);
    let (command, rest) = (arguments.next().unwrap_or_default(), Vec::from_iter(arguments));
    let passed = match command.to_str() {
        Some("test") => cargo("test --workspace --no-fail-fast --", &rest),
        Some("lint") => {
            cargo("fmt --all --check", &[])
                && cargo("clippy --workspace --all-targets -- --deny warnings", &[])
                && cargo("doc --workspace --no-deps --all-features", &[])
        }
        Some("bench") => cargo("run --release --package propnet-benches --", &rest),
        _ => {
            eprintln!("{USAGE}");
            return ExitCode::from(2);
        }
    };
    if passed { ExitCode::SUCCESS } else { ExitCode::FAILURE }
}

/// Runs cargo in the workspace's root, and says whether it succeeded.
fn cargo(words: &str, rest: &[OsString]) -> bool {
    let mut command = Command::new(env!("CARGO"));
    command.current_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/.."));
    command
        .env("RUSTDOCFLAGS", "--deny warnings")
        .arg("--locked")
        .args(words.split(' '))
        .args(rest);
    let status =
        command.status().inspect_err(|error| eprintln!("error: cannot run cargo: {error}"));
    status.is_ok_and(|status| status.success())
}
