//! Starting hosts for a test.

use std::net::{Ipv4Addr, SocketAddr};
use std::time::Duration;

use propnet_net::{Authority, Host, Identity, Mirror, Notice};
use propnet_runtime::lattice::Set;
use propnet_runtime::{Blueprint, Cell, Network};

pub const ANY_PORT: SocketAddr = SocketAddr::new(std::net::IpAddr::V4(Ipv4Addr::LOCALHOST), 0);

pub struct Peer {
    pub network: Network,
    pub host: Host,
    pub seen: Cell<Set<u32>>,
}

impl Peer {
    /// A host that mirrors the cell `seen`.
    pub fn new(authority: &Authority, name: &str) -> Self {
        Self::with(&authority.issue(name).unwrap(), ANY_PORT, |_| ()).0
    }

    /// A host that mirrors `seen`, and has what `build` adds.
    pub fn with<T>(
        identity: &Identity,
        address: SocketAddr,
        build: impl FnOnce(&mut Blueprint) -> T,
    ) -> (Self, T) {
        let mut plan = Blueprint::new("test");
        let seen = plan.cell("seen");
        plan.mirror(seen);
        let built = build(&mut plan);
        let network = plan.start().unwrap();
        (Self { host: Host::bind(&network, identity, address).unwrap(), network, seen }, built)
    }

    pub fn tell(&self, number: u32) {
        self.network.source("test").tell(self.seen, Set::of(number)).unwrap();
    }

    pub fn seen(&self) -> Vec<u32> {
        self.network.read(self.seen).unwrap_or_default().into_iter().collect()
    }

    /// Waits for a notice with this text in it.
    pub async fn notice(&self, text: &str) -> Notice {
        let (mut notices, mut others) = (self.host.notices(), Vec::new());
        let found = tokio::time::timeout(Duration::from_secs(30), async {
            loop {
                match notices.next().await.unwrap() {
                    notice if notice.to_string().contains(text) => return notice,
                    other => others.push(other.to_string()),
                }
            }
        });
        found.await.unwrap_or_else(|_| panic!("no notice says {text:?}: {others:#?}"))
    }
}
