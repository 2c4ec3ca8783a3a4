//! Starting hosts for a test.

use std::net::{Ipv4Addr, SocketAddr};
use std::time::Duration;

use propnet_net::{Authority, Host, Identity, Mirror, Notice};
use propnet_runtime::lattice::Set;
use propnet_runtime::{Blueprint, Cell, Lattice, Network, Options};

pub const ANY_PORT: SocketAddr = SocketAddr::new(std::net::IpAddr::V4(Ipv4Addr::LOCALHOST), 0);

/// How long a test waits for a condition before it gives up. It is far more than any should take.
pub const PATIENCE: Duration = Duration::from_secs(60);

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
        Self::with_options(identity, address, Options::default(), build)
    }

    pub fn with_options<T>(
        identity: &Identity,
        address: SocketAddr,
        options: Options,
        build: impl FnOnce(&mut Blueprint) -> T,
    ) -> (Self, T) {
        let mut plan = Blueprint::new("test");
        let seen = plan.cell("seen");
        plan.mirror(seen);
        let built = build(&mut plan);
        let network = plan.start_with(options).unwrap();
        (Self { host: Host::bind(&network, identity, address).unwrap(), network, seen }, built)
    }

    pub fn tell(&self, number: u32) {
        self.network.source("test").tell(self.seen, Set::of(number)).unwrap();
    }

    pub fn seen(&self) -> Vec<u32> {
        self.network.read(self.seen).unwrap_or_default().into_iter().collect()
    }

    /// Ends the host, and gives its network another.
    pub fn rebind(self, identity: &Identity) -> Self {
        drop(self.host);
        Self { host: Host::bind(&self.network, identity, ANY_PORT).unwrap(), ..self }
    }

    /// Waits until a number has arrived, where `settle` would wait for a host that is gone.
    pub async fn sees(&self, number: u32) {
        patiently(self.network.threshold(self.seen, Set::of(number))).await;
    }

    /// All that it has had to say so far.
    pub fn notices(&self) -> Vec<String> {
        let mut notices = self.host.notices();
        std::iter::from_fn(|| notices.try_next()).map(|notice| notice.to_string()).collect()
    }

    /// Waits for a notice with this text in it.
    pub async fn notice(&self, text: &str) -> Notice {
        let (mut notices, mut others) = (self.host.notices(), Vec::new());
        let found = tokio::time::timeout(PATIENCE, async {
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

/// Two linked hosts, `a` and `b`, each with what its function adds.
pub fn pair<A, B>(
    build_a: impl FnOnce(&mut Blueprint) -> A,
    build_b: impl FnOnce(&mut Blueprint) -> B,
) -> ((Peer, A), (Peer, B)) {
    let authority = Authority::generate().unwrap();
    let a = Peer::with(&authority.issue("a").unwrap(), ANY_PORT, build_a);
    let b = Peer::with(&authority.issue("b").unwrap(), ANY_PORT, build_b);
    a.0.host.connect("b", b.0.host.address());
    (a, b)
}

/// Adds the mirrored cell `x`.
pub fn mirrored<L: Lattice>(plan: &mut Blueprint) -> Cell<L> {
    let cell = plan.cell("x");
    plan.mirror(cell);
    cell
}

pub async fn patiently<T>(wait: impl Future<Output = T>) -> T {
    tokio::time::timeout(PATIENCE, wait).await.expect("what the test waits for does not come")
}
