//! The project's own commands. Run them as `cargo xtask COMMAND`.

mod maven;
mod python;
mod servers;
mod system;

use std::env;
use std::ffi::OsString;
use std::process::{Command, ExitCode};

const ROOT: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/..");

const USAGE: &str = "\
usage: cargo xtask COMMAND

  test [FILTER]...      run the tests, with the code and commands in the manual
  prepare               install the servers and clients that the tests run
  lint                  check formatting, lints and types, and build the docs; any warning fails
  bench [WORKLOAD]...   time the runtime against its peers; see its --help";

fn main() -> ExitCode {
    let mut arguments = env::args_os().skip(1);
    let (command, rest) = (arguments.next().unwrap_or_default(), Vec::from_iter(arguments));
    let passed = match command.to_str() {
        Some("prepare") => prepare_tests(),
        Some("test") => {
            prepare_tests();
            cargo("test --workspace --no-fail-fast --", &rest)
        }
        Some("lint") => {
            system::prepare();
            cargo("fmt --all --check", &[])
                && cargo("clippy --workspace --all-targets -- --deny warnings", &[])
                && cargo("doc --workspace --no-deps --all-features", &[])
                && python::prepare()
                && python::run("ruff check --no-cache tests/python examples/sensors")
                && python::run(
                    "ruff format --no-cache --check --line-length 100 tests/python examples/sensors",
                )
                && python::run(
                    "mypy --strict --cache-dir target/mypy tests/python examples/sensors",
                )
                && maven::lint("flink", "benches/src/landing/Landing.java")
                && python::run_program("shellcheck", ".ci/run examples/deployment/run.sh")
        }
        Some("bench") => {
            python::prepare();
            system::prepare();
            ["cassandra", "kafka", "flink"].into_iter().for_each(maven::prepare);
            cargo("run --release --package propnet-benches --", &rest)
        }
        _ => {
            eprintln!("{USAGE}");
            return ExitCode::from(2);
        }
    };
    if passed { ExitCode::SUCCESS } else { ExitCode::FAILURE }
}

/// Whatever it cannot install gets a warning, and the tests that need it are skipped.
fn prepare_tests() -> bool {
    python::prepare();
    servers::prepare();
    system::prepare();
    ["cassandra", "debezium", "kafka", "spark"].into_iter().for_each(maven::prepare);
    true
}

fn cargo(words: &str, rest: &[OsString]) -> bool {
    let mut command = Command::new(env!("CARGO"));
    command
        .env("RUSTDOCFLAGS", "--deny warnings")
        .arg("--locked")
        .args(words.split(' '))
        .args(rest);
    // What cargo has set for this program would look to build scripts like a change, and DataFusion
    // would be built again at each switch between `cargo xtask` and plain `cargo`.
    let is_ours =
        |name: &String| name.starts_with("CARGO_PKG_") || name.starts_with("CARGO_MANIFEST_");
    for name in env::vars_os().filter_map(|(name, _)| name.into_string().ok()).filter(is_ours) {
        command.env_remove(name);
    }
    succeeds(&mut command)
}

/// Runs a command in the workspace's root.
fn succeeds(command: &mut Command) -> bool {
    let status = command.current_dir(ROOT).status();
    let status = status.inspect_err(|error| {
        eprintln!("error: cannot run {}: {error}", command.get_program().display());
    });
    status.is_ok_and(|status| status.success())
}
