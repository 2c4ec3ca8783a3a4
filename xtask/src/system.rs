//! The system's programs that tests run.

use std::env;
use std::path::Path;
use std::process::Command;

use crate::succeeds;

/// Each program, and the Debian package that has it.
const NEEDED: [(&str, &str); 13] = [
    ("make", "make"),
    ("pkg-config", "pkg-config"),
    ("ip", "iproute2"),
    ("nft", "nftables"),
    ("curl", "curl"),
    ("unshare", "util-linux"),
    ("mariadbd", "mariadb-server-core"),
    ("mariadb", "mariadb-client-core"),
    ("javac", "default-jdk-headless"),
    ("mvn", "maven"),
    ("node", "nodejs"),
    ("npm", "npm"),
    ("chromium", "chromium"),
];

/// Installs those that are missing, where there is `apt-get` and this is root. It never asks for
/// more rights than it has.
pub fn prepare() {
    let missing = NEEDED.iter().filter(|(program, _)| !is_installed(program));
    let mut packages = Vec::from_iter(missing.map(|(_, package)| *package));
    // librdkafka is built against these.
    let headers =
        [("/usr/include/openssl/ssl.h", "libssl-dev"), ("/usr/include/zlib.h", "zlib1g-dev")];
    packages.extend(
        headers
            .iter()
            .filter(|(header, _)| !Path::new(header).exists())
            .map(|(_, package)| *package),
    );
    if packages.is_empty() || !cfg!(target_os = "linux") {
        return;
    }
    let is_root = Command::new("id").arg("-u").output().is_ok_and(|id| id.stdout == b"0\n");
    let installed = is_root
        && is_installed("apt-get")
        && succeeds(&mut apt_get("update"))
        && succeeds(apt_get("install").arg("--no-install-recommends").args(&packages));
    if !installed {
        eprintln!("warning: some tests need {}", packages.join(", "));
    }
}

fn apt_get(action: &str) -> Command {
    let mut command = Command::new("apt-get");
    command.env("DEBIAN_FRONTEND", "noninteractive").args([action, "--quiet=2"]);
    command
}

pub fn is_installed(program: &str) -> bool {
    let path = env::var_os("PATH").unwrap_or_default();
    let mut folders = env::split_paths(&path).chain(["/usr/sbin".into(), "/sbin".into()]);
    folders.any(|folder| folder.join(program).is_file())
}
