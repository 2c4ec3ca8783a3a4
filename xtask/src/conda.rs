//! Programs from conda-forge, under `target`.

use std::fs;
use std::path::Path;
use std::process::Command;

use crate::system::is_installed;
use crate::{ROOT, succeeds};

pub struct Environment {
    folder: &'static str,
    packages: &'static str,
}

pub const SERVERS: Environment = Environment {
    folder: "target/servers",
    packages: "postgresql=18.6 minio-server=2025.01.20.14.49.07",
};

const DENY: Environment = Environment { folder: "target/deny", packages: "cargo-deny=0.19.0" };

impl Environment {
    /// Installs it if it is missing or out of date, and says whether it is there.
    pub fn prepare(&self) -> bool {
        let (Self { packages, .. }, folder) = (self, Path::new(ROOT).join(self.folder));
        let installed = folder.join("packages.txt");
        if fs::read_to_string(&installed).is_ok_and(|own| own == *packages) {
            return true;
        }
        let _ = fs::remove_dir_all(&folder);
        let create = |installer: &str| {
            let mut command = Command::new(installer);
            command.args([
                "create",
                "--yes",
                "--quiet",
                "--override-channels",
                "--channel=conda-forge",
                "--prefix",
            ]);
            succeeds(command.arg(&folder).args(packages.split(' ')))
        };
        let installer =
            ["micromamba", "mamba", "conda"].into_iter().find(|name| is_installed(name));
        let is_there = installer.is_some_and(create) && fs::write(installed, packages).is_ok();
        if !is_there {
            let _ = fs::remove_dir_all(&folder);
            eprintln!(
                "warning: cannot install {packages}, which needs micromamba or conda; the PATH is tried instead"
            );
        }
        is_there
    }
}

/// Checks the dependencies against `deny.toml`.
pub fn deny() -> bool {
    let folder =
        if DENY.prepare() { Path::new(ROOT).join(DENY.folder).join("bin") } else { "".into() };
    let words =
        "--locked --workspace check --deny warnings --hide-inclusion-graph licenses bans sources";
    succeeds(Command::new(folder.join("cargo-deny")).args(words.split(' ')))
}
