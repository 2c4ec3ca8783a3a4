//! `--help`, and completions.

use tempfile::TempDir;

use crate::kv::Shell;

/// Checks a command and those under it, and counts them.
fn check(folder: &TempDir, path: &str) -> usize {
    let shell = Shell(folder, String::new());
    let help = shell.run(&format!("propnet {path} --help"));
    let section = |title: &str| {
        let lines = help.split_once(&format!("\n{title}:\n")).map_or("", |(_, rest)| rest).lines();
        Vec::from_iter(lines.take_while(|line| line.starts_with("  ")).map(str::trim))
    };
    assert!(!section("Examples").is_empty(), "propnet {path} has no example");
    for example in section("Examples") {
        assert!(example.contains(path), "{example}");
        // An option that is unknown, or a value that does not parse, fails before the help is printed.
        shell.run(&format!("{} --help", example.split(" > ~").next().unwrap()));
    }
    let commands = section("Commands").into_iter().filter_map(|line| line.split(' ').next());
    1 + commands
        .filter(|own| *own != "help")
        .map(|own| check(folder, format!("{path} {own}").trim()))
        .sum::<usize>()
}

#[test]
fn each_command_has_an_example_that_parses() {
    assert!(check(&tempfile::tempdir().unwrap(), "") >= 38);
}

#[test]
fn bash_completes_commands_and_options() {
    let folder = tempfile::tempdir().unwrap();
    let script = r#"propnet completions bash > script
        bash -c '. ./script; try() { COMP_WORDS=("$@"); COMP_CWORD=$(($# - 1)); _propnet propnet "${!#}" "${COMP_WORDS[-2]}"; echo "${COMPREPLY[@]}"; }
            try propnet ret; try propnet kv put --tt'"#;
    assert_eq!(Shell(&folder, String::new()).run(script), "retract\n--ttl\n");
}
