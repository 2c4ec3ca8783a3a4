//! Puts the protocol on quinn: a task per link that moves bytes between a stream and the node.

mod answer;
mod dial;
mod link;

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::{Duration, Instant, SystemTime};

use parking_lot::{Mutex, RwLock};
use propnet_runtime::hooks::Service;
use propnet_runtime::{Network, Outstanding, hooks};
use quinn::{ClientConfig, Connection, Endpoint};
use tokio::sync::watch;
use tokio::time::{sleep, timeout};

use crate::Grants;
use crate::identity::{Identity, IdentityError};
use crate::notice::{Board, Notice, Notices};
use crate::protocol::{LinkId, Node};
use crate::transport::Configs;

/// How long a peer may take over the handshake, and again over its greeting or request.
pub(crate) const HANDSHAKE: Duration = Duration::from_secs(5);

/// How long the hosts in reach get to take what is unsent, where nobody has asked for a `settle`.
const GRACE: Duration = Duration::from_secs(3);

const CLOCK_CHECK: Duration = Duration::from_secs(1);

pub(crate) struct Driver {
    pub name: String,
    pub network: Network,
    pub endpoint: Endpoint,
    listens: bool,
    credentials: Mutex<Credentials>,
    /// The node's, for callers.
    grants: RwLock<Grants>,
    /// What callers may hold sessions with, by name.
    pub services: RwLock<BTreeMap<String, Arc<dyn Service>>>,
    node: Mutex<Node>,
    node_made: Instant,
    /// The peer and the connection of each of the node's links.
    connections: Mutex<BTreeMap<LinkId, (String, Connection)>>,
    /// How many links to each peer have come up.
    links_made: Mutex<BTreeMap<String, u64>>,
    board: watch::Sender<Board>,
}

/// What it keeps of its current identity. The endpoint has the side that answers.
struct Credentials {
    client: ClientConfig,
    expiry: Option<SystemTime>,
}

/// An endpoint that is set up with an identity.
pub(crate) struct Socket {
    pub endpoint: Endpoint,
    pub client: ClientConfig,
    pub listens: bool,
}

impl Driver {
    pub fn new(network: &Network, identity: &Identity, grants: Grants, socket: Socket) -> Self {
        let Socket { endpoint, client, listens } = socket;
        Self {
            name: identity.name().to_owned(),
            network: network.clone(),
            endpoint,
            listens,
            credentials: Mutex::new(Credentials { client, expiry: identity.expiry() }),
            node: Mutex::new(Node::new(network, identity.name(), grants.clone())),
            node_made: Instant::now(),
            grants: RwLock::new(grants),
            services: RwLock::default(),
            connections: Mutex::default(),
            links_made: Mutex::default(),
            board: watch::Sender::default(),
        }
    }

    pub fn with_node<T>(&self, action: impl FnOnce(&mut Node) -> T) -> T {
        let mut node = self.node.lock();
        let result = action(&mut node);
        std::iter::from_fn(|| node.poll_notice()).for_each(|notice| self.post(notice));
        result
    }

    pub fn grants(&self) -> Grants {
        self.grants.read().clone()
    }

    /// Leaves the links alone if nothing has changed.
    pub fn set_grants(&self, grants: &Grants) {
        self.with_node(|node| {
            if std::mem::replace(&mut *self.grants.write(), grants.clone()) != *grants {
                node.set_grants(grants.clone());
            }
        });
    }

    /// Shows another certificate in the handshakes to come, or fails and changes nothing.
    pub fn renew(&self, identity: &Identity) -> Result<(), IdentityError> {
        let unusable = IdentityError::unusable("certificate");
        let (name, expiry) = (identity.name(), identity.expiry());
        if name != self.name {
            return Err(unusable(format!("it is for {name}, and this host is {}", self.name)));
        }
        if expiry.is_some_and(|expiry| expiry < SystemTime::now()) {
            return Err(unusable("it has expired".to_owned()));
        }
        if !crate::transport::trusts_itself(identity) {
            return Err(unusable("its authority is not among those in authority.pem".to_owned()));
        }
        let Configs { server, client, .. } = Configs::new(identity)?;
        let mut credentials = self.credentials.lock();
        self.endpoint.set_server_config(self.listens.then_some(server));
        *credentials = Credentials { client, expiry };
        Ok(())
    }

    pub fn expiry(&self) -> Option<SystemTime> {
        self.credentials.lock().expiry
    }

    /// QUIC's estimate for each peer that it has a connection to.
    pub fn round_trips(&self) -> BTreeMap<String, Duration> {
        let connections = self.connections.lock();
        connections.values().map(|(peer, connection)| (peer.clone(), connection.rtt())).collect()
    }

    pub fn links_made(&self, peer: &str) -> u64 {
        self.links_made.lock().get(peer).copied().unwrap_or_default()
    }

    /// Gives the hosts in reach a short time to take what is unsent, and says what is left.
    pub async fn flush(&self) -> Option<Outstanding> {
        let settled = timeout(GRACE, hooks::settle_reachable(&self.network)).await;
        settled.unwrap_or_else(|_| {
            let mut outstanding = Outstanding::default();
            outstanding.busy.push("a host or a link".to_owned());
            Some(outstanding)
        })
    }

    pub async fn watch_clock(self: Arc<Self>) {
        loop {
            sleep(CLOCK_CHECK).await;
            self.with_node(|node| node.check_clock(self.node_made.elapsed()));
        }
    }

    pub fn notices(&self) -> Notices {
        Notices::new(self.board.subscribe())
    }

    pub fn post(&self, notice: Notice) {
        if let Notice::Linked { peer } = &notice {
            *self.links_made.lock().entry(peer.clone()).or_default() += 1;
        }
        self.board.send_modify(|board| board.post(notice));
    }

    /// A link that another has taken over from is no news.
    fn post_unlinked(&self, peer: String, reason: String) {
        if !self.is_linked(&peer) {
            self.post(Notice::Unlinked { peer, reason });
        }
    }

    fn is_linked(&self, peer: &str) -> bool {
        self.with_node(|node| node.peers().any(|linked| linked == peer))
    }

    pub fn is_shut_out(&self, name: &str) -> bool {
        self.with_node(|node| node.is_shut_out(name))
    }
}
