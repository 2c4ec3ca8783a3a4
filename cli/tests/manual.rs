//! The commands in the manual.

use std::fs;
use std::path::Path;
use std::process::Command;

use propnet_fixtures::root;
use tempfile::TempDir;

use crate::http::Served;
use crate::outcome;

/// What differs from run to run is replaced by what the manual shows for it.
fn steady(text: &str, folder: &Path) -> Vec<String> {
    let text = text.replace(folder.canonicalize().unwrap().to_str().unwrap(), "/data");
    let user = String::from_utf8(Command::new("whoami").output().unwrap().stdout).unwrap();
    let is_id = |word: &str| word.len() == 16 && word.bytes().all(|byte| byte.is_ascii_hexdigit());
    let word = |word: &str| match word {
        _ if word.split('-').all(is_id) => "ID".to_owned(),
        _ if word.parse::<jiff::Timestamp>().is_ok() && word.len() == 27 => "TIME".to_owned(),
        _ if word == user.trim() => "auditor".to_owned(),
        _ => word.to_owned(),
    };
    text.lines().map(|line| Vec::from_iter(line.split_whitespace().map(word)).join(" ")).collect()
}

/// A folder with the files of one in `examples`.
pub fn folder_with(example: &str) -> TempDir {
    let folder = tempfile::tempdir().unwrap();
    for file in fs::read_dir(root().join("examples").join(example)).unwrap().map(Result::unwrap) {
        fs::copy(file.path(), folder.path().join(file.file_name())).unwrap();
    }
    folder
}

/// A page's `console` blocks are one visit to a shell. `$ID` is the id that was printed last.
pub fn visit(text: &str, folder: &TempDir) {
    visit_with(text, folder, "");
}

/// `$URL` is that of a server on its home.
fn visit_with(text: &str, folder: &TempDir, url: &str) {
    let programs = Path::new(env!("CARGO_BIN_EXE_propnet")).parent().unwrap().display();
    let blocks = text.split("```console").skip(1).map(|rest| rest.split("```").next().unwrap());
    let (commands, mut id) =
        (Vec::from_iter(blocks.flat_map(|block| block.split("\n$ ").skip(1))), String::new());
    assert!(commands.len() >= 2, "{text}");
    for command in commands {
        // A command goes on until its quotes are closed.
        let mut ends = command.match_indices('\n').map(|(at, _)| at).chain([command.len()]);
        let (line, shown) = command
            .split_at(ends.find(|&end| command[..end].matches('"').count() % 2 == 0).unwrap());
        let mut shell = Command::new("sh");
        shell.args(["-c", &format!("exec 2>&1; PATH={programs}:$PATH; {line}")]);
        shell.current_dir(folder).env_remove("PROPNET_HOME").env("ID", &id).env("USER", "auditor");
        shell.envs([("URL", url), ("no_proxy", "*")]);
        let (_, printed, _) = outcome(shell);
        assert_eq!(steady(&printed, folder.path()), steady(shown.trim(), folder.path()), "{line}");
        if line.contains(" retract ") && !line.contains("--dry-run") {
            printed.lines().nth(1).unwrap()[..16].clone_into(&mut id);
        }
    }
}

#[test]
fn the_commands_in_the_manual_print_what_it_shows() {
    for page in [
        "README.md",
        "docs/sql.md",
        "docs/files.md",
        "docs/tables.md",
        "docs/lineage.md",
        "docs/kv.md",
        "docs/streams.md",
        "docs/windows.md",
        "docs/changes.md",
        "docs/wide-tables.md",
    ] {
        visit(&fs::read_to_string(root().join(page)).unwrap(), &folder_with("shop"));
    }
}

#[test]
fn the_requests_in_the_manual_are_answered_as_it_shows() {
    let folder = folder_with("shop");
    let server = Served::start(&folder, "serve");
    visit_with(include_str!("../../docs/api.md"), &folder, &server.url);
}
