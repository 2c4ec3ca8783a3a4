//! PostgreSQL and MinIO under `target`, from conda-forge.

use std::fs;
use std::path::Path;
use std::process::Command;

use crate::system::is_installed;
use crate::{ROOT, succeeds};

const FOLDER: &str = "target/servers";
const PACKAGES: &str = "postgresql=18.6 minio-server=2025.01.20.14.49.07";

/// Installs them if they are missing or out of date. Failing that, tests use the machine's own.
pub fn prepare() {
    let folder = Path::new(ROOT).join(FOLDER);
    let installed = folder.join("packages.txt");
    if fs::read_to_string(&installed).is_ok_and(|packages| packages == PACKAGES) {
        return;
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
        succeeds(command.arg(&folder).args(PACKAGES.split(' ')))
    };
    let installer = ["micromamba", "mamba", "conda"].into_iter().find(|name| is_installed(name));
    if !installer.is_some_and(create) || fs::write(installed, PACKAGES).is_err() {
        let _ = fs::remove_dir_all(&folder);
        eprintln!(
            "warning: cannot set up {FOLDER}, which needs micromamba or conda; tests look for initdb and minio on the PATH"
        );
    }
}
