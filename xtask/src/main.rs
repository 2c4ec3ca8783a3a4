//! The project's own commands. Run them as `cargo xtask COMMAND`.

mod conda;
mod maven;
mod package;
mod python;
mod system;
mod web;

use std::ffi::OsString;
use std::io::{BufRead, BufReader};
use std::process::{Command, ExitCode, Stdio};
use std::{env, thread};

const ROOT: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/..");

const USAGE: &str = "\
usage: cargo xtask COMMAND

  test [FILTER]...      run the tests, with the code and commands in the manual
  test --lint           the same, and `lint` beside them
  prepare               install the servers and clients that the tests run
  lint                  check formatting, lints, types, licences and duplicate dependencies, and build the docs
  package               install the program from its packages and from git, and build on the library so too
  bench [WORKLOAD]...   time the runtime against its peers; see its --help";

fn main() -> ExitCode {
    let mut arguments = env::args_os().skip(1);
    let (command, rest) = (arguments.next().unwrap_or_default(), Vec::from_iter(arguments));
    let passed = match command.to_str() {
        Some("prepare") => {
            system::prepare();
            prepare_tests();
            true
        }
        Some("test") => match &rest[..] {
            [first, filters @ ..] if first == "--lint" => test(filters, || lint(idle_cargo)),
            filters => test(filters, || true),
        },
        Some("lint") => {
            system::prepare();
            lint(cargo)
        }
        Some("package") => package::check(),
        Some("bench") => {
            conda::SERVERS.prepare();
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
fn prepare_tests() {
    python::prepare();
    conda::SERVERS.prepare();
    web::prepare();
    ["cassandra", "debezium", "kafka", "spark"].into_iter().for_each(maven::prepare);
}

/// What the tests run is fetched while they are built.
fn build_tests() -> bool {
    system::prepare();
    thread::scope(|scope| {
        scope.spawn(prepare_tests);
        cargo("test --workspace --no-run", &[])
    })
}

fn lint(cargo: fn(&str, &[OsString]) -> bool) -> bool {
    cargo("fmt --all --check", &[])
        && cargo("clippy --workspace --all-targets -- --deny warnings", &[])
        // With the examples, dependencies have the features that they had for clippy, and are not checked again.
        && cargo("doc --workspace --no-deps --all-features --lib --examples", &[])
        && python::prepare()
        && python::run("ruff check --no-cache tests/python examples/sensors")
        && python::run(
            "ruff format --no-cache --check --line-length 100 tests/python examples/sensors",
        )
        && python::run("mypy --strict --cache-dir target/mypy tests/python examples/sensors")
        && maven::lint("flink", "benches/src/landing/Landing.java")
        && python::run_program("shellcheck", ".ci/run examples/deployment/run.sh cli/tests/format-1/make.sh")
        && web::lint()
        && conda::deny()
        && package::pack(cargo)
}

/// Many tests wait for servers. The time that those leave goes to `meanwhile`, and then to the docs' tests.
fn test(filters: &[OsString], meanwhile: impl FnOnce() -> bool + Send) -> bool {
    let others = || meanwhile() & test_beside("--doc", filters, || true);
    build_tests() && test_beside("--tests", filters, others)
}

/// It prints whole lines, so that those of two commands do not mix.
fn test_beside(targets: &str, filters: &[OsString], other: impl FnOnce() -> bool + Send) -> bool {
    let words = format!("test --workspace --no-fail-fast {targets} --");
    let mut command = locked(Command::new(env!("CARGO")), &words, filters);
    let Ok(mut tests) = command.current_dir(ROOT).stdout(Stdio::piped()).spawn() else {
        return false;
    };
    let mut printed = BufReader::new(tests.stdout.take().expect("it is piped"));
    // Once a test has begun, cargo has let go of the build folder.
    let _ = printed.fill_buf();
    thread::scope(|scope| {
        let other = scope.spawn(other);
        printed
            .split(b'\n')
            .map_while(Result::ok)
            .for_each(|line| println!("{}", String::from_utf8_lossy(&line)));
        let passed = tests.wait().is_ok_and(|status| status.success());
        other.join().unwrap_or(false) && passed
    })
}

fn cargo(words: &str, rest: &[OsString]) -> bool {
    succeeds(&mut locked(Command::new(env!("CARGO")), words, rest))
}

fn idle_cargo(words: &str, rest: &[OsString]) -> bool {
    let mut command = Command::new("nice");
    command.args(["-n", "19", env!("CARGO")]);
    succeeds(&mut locked(command, words, rest))
}

fn locked(mut command: Command, words: &str, rest: &[OsString]) -> Command {
    command
        .env("RUSTDOCFLAGS", "--deny warnings")
        .arg("--locked")
        .args(words.split(' '))
        .args(rest);
    as_cargo(command)
}

fn as_cargo(mut command: Command) -> Command {
    // What cargo has set for this program would look to build scripts like a change, and DataFusion
    // would be built again at each switch between `cargo xtask` and plain `cargo`.
    let is_ours =
        |name: &String| name.starts_with("CARGO_PKG_") || name.starts_with("CARGO_MANIFEST_");
    for name in env::vars_os().filter_map(|(name, _)| name.into_string().ok()).filter(is_ours) {
        command.env_remove(name);
    }
    command
}

/// Runs a command in the workspace's root.
fn succeeds(command: &mut Command) -> bool {
    let status = command.current_dir(ROOT).status();
    let status = status.inspect_err(|error| {
        eprintln!("error: cannot run {}: {error}", command.get_program().display());
    });
    status.is_ok_and(|status| status.success())
}
