//! Installing the program, and depending on the library, as someone without the checkout would.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs, io};

use crate::{ROOT, as_cargo, cargo};

/// What is built is kept here, so that the dependencies are built once.
const TARGET: &str = "target/installed";

/// The packages that no user needs.
const UNUSED: [&str; 4] = ["benches", "fixtures", "fuzz", "xtask"];

/// Makes the packages. That alone finds a manifest that could not be published.
pub fn pack(cargo: fn(&str, &[OsString]) -> bool) -> bool {
    cargo("package --workspace --no-verify --allow-dirty --quiet", &[])
}

/// The git URL has what is committed, and the packages what is in the checkout.
pub fn check() -> bool {
    let folder = env::temp_dir().join(format!("propnet-package-{}", std::process::id()));
    let outcome = if pack(cargo) {
        both_ways(&folder)
    } else {
        Err(io::Error::other("cannot make the packages"))
    };
    let _ = fs::remove_dir_all(folder);
    outcome.inspect_err(|error| eprintln!("error: {error}")).is_ok()
}

fn both_ways(folder: &Path) -> io::Result<()> {
    let (root, crates) = (Path::new(ROOT).canonicalize()?, folder.join("packages/crates"));
    fs::create_dir_all(&crates)?;
    let (mut patch, suffix) =
        ("[patch.crates-io]\n".to_owned(), format!("-{}", env!("CARGO_PKG_VERSION")));
    for file in fs::read_dir(root.join("target/package"))? {
        let file = file?.path();
        let name = file
            .file_name()
            .and_then(|own| own.to_str()?.strip_suffix(".crate")?.strip_suffix(&suffix));
        if let Some(name) = name.filter(|name| !UNUSED.iter().any(|own| name.ends_with(own))) {
            run(Command::new("tar").arg("-xzf").arg(&file), &crates)?;
            patch +=
                &format!("{name} = {{ path = {:?} }}\n", crates.join(format!("{name}{suffix}")));
        }
    }
    fs::create_dir_all(folder.join("packages/.cargo"))?;
    fs::write(folder.join("packages/.cargo/config.toml"), patch)?;
    let program = ["--path".into(), crates.join(format!("propnet-cli{suffix}")).into()];
    use_from(&folder.join("packages"), &program, &format!("{:?}", env!("CARGO_PKG_VERSION")))?;

    let url = format!("file://{}", root.display());
    let program = ["--locked", "--git", &url, "propnet-cli"].map(OsString::from);
    use_from(&folder.join("git"), &program, &format!("{{ git = {url:?} }}"))
}

fn use_from(folder: &Path, program: &[OsString], dependency: &str) -> io::Result<()> {
    let guide = fs::read_to_string(Path::new(ROOT).join("docs/guide.md"))?;
    let first = guide.split("```rust\n").nth(1).and_then(|rest| rest.split("```").next());
    let manifest = format!(
        "[package]\nname = \"first\"\nedition = \"2024\"\n\n[dependencies]\npropnet = {dependency}\n"
    );
    fs::create_dir_all(folder.join("first/src"))?;
    fs::write(folder.join("first/Cargo.toml"), manifest)?;
    fs::write(
        folder.join("first/src/main.rs"),
        first.ok_or(io::Error::other("the guide has no network"))?,
    )?;
    run(unlocked().args(["run", "--quiet"]), &folder.join("first"))?;

    run(unlocked().args(["install", "--debug", "--root", "."]).args(program), folder)?;
    fs::write(folder.join("sales.csv"), "shop,amount\nhill,7\n")?;
    let propnet = || Command::new(folder.join("bin/propnet"));
    run(propnet().args(["sql", "CREATE TABLE sales AS SELECT * FROM 'sales.csv'"]), folder)?;
    match propnet()
        .args(["why", "sales"])
        .current_dir(folder)
        .output()?
        .stdout
        .ends_with(b"sales.csv  2\n")
    {
        true => Ok(()),
        false => Err(io::Error::other("the installed program does not trace a row to its line")),
    }
}

fn unlocked() -> Command {
    let mut command = as_cargo(Command::new(env!("CARGO")));
    command
        .env("CARGO_TARGET_DIR", PathBuf::from(ROOT).join(TARGET))
        .env("CARGO_PROFILE_DEV_DEBUG", "false");
    command
}

fn run(command: &mut Command, folder: &Path) -> io::Result<()> {
    let status = command.current_dir(folder).status()?;
    if status.success() { Ok(()) } else { Err(io::Error::other(format!("{command:?}: {status}"))) }
}
