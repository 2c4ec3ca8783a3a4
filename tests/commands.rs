//! Running the examples as a user does.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::process::{Command, Output};
use std::sync::LazyLock;

use serde_json::Value;

pub const ROOT: &str = env!("CARGO_MANIFEST_DIR");

/// Each example's program. A run of one test target does not build them by itself.
static EXAMPLES: LazyLock<BTreeMap<String, PathBuf>> = LazyLock::new(|| {
    let mut cargo = Command::new(env!("CARGO"));
    cargo.current_dir(ROOT).args(["build", "--workspace", "--examples", "--message-format=json"]);
    // What cargo sets for a test would look to build scripts like a change.
    for (name, _) in std::env::vars()
        .filter(|(name, _)| name.starts_with("CARGO_PKG_") || name.starts_with("CARGO_MANIFEST_"))
    {
        cargo.env_remove(name);
    }
    let built = cargo.output().unwrap();
    assert!(built.status.success(), "{}", text(&built.stderr));
    let messages =
        text(&built.stdout).lines().map(|line| serde_json::from_str::<Value>(line).unwrap());
    let program = |message: Value| {
        Some((message["target"]["name"].as_str()?.into(), message["executable"].as_str()?.into()))
    };
    messages.filter_map(program).collect()
});

pub fn example(name: &str) -> Command {
    let mut command = Command::new(&EXAMPLES[name]);
    command.current_dir(ROOT);
    command
}

pub fn text(bytes: &[u8]) -> &str {
    std::str::from_utf8(bytes).unwrap()
}

/// The JSON of a run that succeeds with no warning.
pub fn json(command: &mut Command) -> Value {
    let Output { status, stdout, stderr } = command.arg("--json").output().unwrap();
    assert!(status.success() && stderr.is_empty(), "{status}: {}", text(&stderr));
    serde_json::from_slice(&stdout).unwrap()
}

/// Runs an example on a file called `input.csv` with this content.
pub fn on_file(name: &str, content: &str, arguments: &[&str]) -> Output {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("input.csv"), content).unwrap();
    example(name).current_dir(&folder).arg("input.csv").args(arguments).output().unwrap()
}

pub fn assert_fails(Output { status, stdout, stderr }: Output, message: &str) {
    assert_eq!((status.code(), text(&stdout)), (Some(1), ""));
    assert!(text(&stderr).starts_with(message), "{}", text(&stderr));
}

/// Runs each example command in the manual. If a `text` block follows it, that must be in its output.
#[test]
fn the_commands_in_the_manual_work() {
    let pages =
        std::fs::read_dir(Path::new(ROOT).join("docs")).unwrap().map(|entry| entry.unwrap().path());
    let pages = pages.filter(|path| path.extension().is_some_and(|own| own == "md"));
    let mut commands = 0;
    for page in pages.chain([Path::new(ROOT).join("README.md")]) {
        let (page, mut printed) = (std::fs::read_to_string(page).unwrap(), None::<String>);
        for block in page.split("```").skip(1).step_by(2) {
            if let (Some(shown), Some(printed)) = (block.strip_prefix("text\n"), printed.take()) {
                assert!(
                    printed.contains(shown),
                    "the manual shows\n{shown}\nbut it prints\n{printed}"
                );
            }
            for line in
                block.lines().filter_map(|line| line.strip_prefix("cargo run --release --example "))
            {
                let mut words = line
                    .split_whitespace()
                    .take_while(|word| *word != "#")
                    .filter(|word| *word != "--");
                let output = example(words.next().unwrap()).args(words).output().unwrap();
                assert!(
                    output.status.success() && output.stderr.is_empty(),
                    "{line}: {}",
                    text(&output.stderr)
                );
                (printed, commands) = (Some(text(&output.stdout).to_owned()), commands + 1);
            }
        }
    }
    assert!(commands >= 5, "only {commands} commands were found");
}

#[test]
fn the_thermometer_converts_and_forgets() {
    let printed = example("thermometer").output().unwrap().stdout;
    assert!(text(&printed).starts_with("With both sources: 77.00 °F, 25.00 °C, 298.15 K\n"));
    assert!(
        text(&printed)
            .ends_with("Without noaa: [68.00, 86.00] °F, [20.00, 30.00] °C, [293.15, 303.15] K\n")
    );
}

#[test]
fn a_closed_pipe_is_no_error() {
    for name in ["barometer", "patients", "routes", "sudoku", "thermometer", "weather"] {
        let (reader, writer) = std::io::pipe().unwrap();
        drop(reader);
        let output = example(name).stdout(writer).output().unwrap();
        assert_eq!((output.status.code(), text(&output.stderr)), (Some(0), ""));
    }
}
