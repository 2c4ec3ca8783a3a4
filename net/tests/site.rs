//! Hosts that are started from files.

use std::fs;
use std::path::{Path, PathBuf};
use std::time::Duration;

use propnet_net::{Authority, Config, Host, Mirror, Notice};
use propnet_runtime::Blueprint;
use tempfile::TempDir;

use crate::hosts::Peer;

pub const LISTEN: &str = "listen = '127.0.0.1:0'\n";

/// A folder with an authority, and a file and an identity for each host.
pub struct Site {
    pub folder: TempDir,
    pub authority: Authority,
}

impl Site {
    pub fn new() -> Self {
        Self::within(&std::env::temp_dir())
    }

    pub fn within(folder: &Path) -> Self {
        Self { folder: TempDir::new_in(folder).unwrap(), authority: Authority::generate().unwrap() }
    }

    /// Writes a host's file: two lines for its name and certificates, and then `rest`.
    pub fn write(&self, name: &str, rest: &str) -> PathBuf {
        let certificates = self.folder.path().join(name);
        if !certificates.exists() {
            self.authority.issue(name).unwrap().save(certificates).unwrap();
        }
        let path = self.folder.path().join(format!("{name}.toml"));
        fs::write(&path, format!("name = '{name}'\ncertificates = '{name}'\n{rest}")).unwrap();
        path
    }

    /// Starts a host that mirrors the cell `seen`.
    pub fn start(&self, name: &str, rest: &str) -> Peer {
        let config = Config::load(self.write(name, rest)).unwrap();
        let mut plan = Blueprint::new("test");
        let seen = plan.cell("seen");
        plan.mirror(seen);
        let network = plan.start_with(config.options()).unwrap();
        Peer { host: Host::start(&network, &config).unwrap(), network, seen }
    }
}

/// The lines that make a host dial this one.
pub fn dialling(peer: &Peer) -> String {
    format!("[[peers]]\nname = '{}'\naddress = '{}'\n", peer.host.name(), peer.host.address())
}

/// How often a host's links have come up or ended.
pub fn link_events(peer: &Peer) -> usize {
    let mut notices = peer.host.notices();
    let notices = std::iter::from_fn(|| notices.try_next());
    notices
        .filter(|notice| matches!(notice, Notice::Linked { .. } | Notice::Unlinked { .. }))
        .count()
}

/// Waits for something that gives no notice.
pub async fn until(mut holds: impl FnMut() -> bool) {
    let mut ticks = tokio::time::interval(Duration::from_millis(5));
    let waiting = async {
        while !holds() {
            ticks.tick().await;
        }
    };
    tokio::time::timeout(Duration::from_secs(30), waiting).await.expect("it never came to hold");
}
