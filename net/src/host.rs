//! A network's presence on the wire.

use std::fmt;
use std::io;
use std::net::{SocketAddr, UdpSocket};
use std::sync::Arc;

use parking_lot::Mutex;
use propnet_runtime::Network;
use propnet_runtime::hooks;
use quinn::{Endpoint, TokioRuntime};
use tokio::runtime::Handle;
use tokio::task::JoinSet;

use crate::driver::Driver;
use crate::grants::Grants;
use crate::identity::{Identity, IdentityError};
use crate::notice::Notices;
use crate::surroundings::Hosts;
use crate::transport::Configs;

/// Links a network to other hosts, for as long as it lives.
///
/// It accepts every host of its identity's authority, and dials those given to
/// [`connect`](Self::connect). From then on, the network's `settle` covers all the hosts that
/// links lead to, and waits for any of them that is out of reach.
pub struct Host {
    driver: Arc<Driver>,
    address: SocketAddr,
    runtime: Handle,
    tasks: Mutex<JoinSet<()>>,
    _surroundings: Arc<Hosts>,
}

/// A host could not be started.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum BindError {
    /// The identity's key does not suit its certificate.
    #[error(transparent)]
    Identity(#[from] IdentityError),
    /// The address is taken, or is not this machine's.
    #[error("cannot listen on {address}: {error}")]
    #[non_exhaustive]
    Listen {
        /// The address.
        address: SocketAddr,
        /// The cause.
        error: io::Error,
    },
    /// A host does its I/O on the caller's runtime.
    #[error("a host must be started within a tokio runtime")]
    NoRuntime,
    /// A network can have one host at a time.
    #[error("the network has a host already")]
    Taken,
}

impl Host {
    /// Listens on a UDP address, on the current tokio runtime. Port 0 picks a free one. Every host and
    /// caller of the identity's authority may do everything.
    ///
    /// # Errors
    ///
    /// See [`BindError`].
    pub fn bind(
        network: &Network,
        identity: &Identity,
        address: SocketAddr,
    ) -> Result<Self, BindError> {
        Self::bind_with(network, identity, address, Grants::all())
    }

    /// As [`bind`](Self::bind), with grants. They hold for what this host sends and takes, for its
    /// callers, and from now on for what the network itself tells and retracts.
    ///
    /// # Errors
    ///
    /// See [`BindError`].
    pub fn bind_with(
        network: &Network,
        identity: &Identity,
        address: SocketAddr,
        grants: Grants,
    ) -> Result<Self, BindError> {
        let runtime = Handle::try_current().map_err(|_| BindError::NoRuntime)?;
        let Configs { endpoint, server, client } = Configs::new(identity)?;
        let listen = || {
            let socket = UdpSocket::bind(address)?;
            let address = socket.local_addr()?;
            Ok((Endpoint::new(endpoint, Some(server), socket, Arc::new(TokioRuntime))?, address))
        };
        let (mut endpoint, address) =
            listen().map_err(|error| BindError::Listen { address, error })?;
        endpoint.set_default_client_config(client);

        let hosts = hooks::surround(network, || {
            Hosts(Arc::new(Driver::new(network, identity.name(), grants, endpoint)))
        });
        let hosts = hosts.ok_or(BindError::Taken)?;
        let driver = Arc::clone(&hosts.0);
        let mut tasks = JoinSet::new();
        tasks.spawn(Arc::clone(&driver).accept());
        Ok(Self { driver, address, runtime, tasks: Mutex::new(tasks), _surroundings: hosts })
    }

    /// The address that it listens on.
    pub fn address(&self) -> SocketAddr {
        self.address
    }

    /// Keeps a link to the host with this name, dialling again whenever it is lost.
    ///
    /// One link carries both directions, so only one of two hosts need dial.
    pub fn connect(&self, peer: &str, address: SocketAddr) {
        self.expect(peer);
        self.tasks
            .lock()
            .spawn_on(Arc::clone(&self.driver).dial(peer.to_owned(), address), &self.runtime);
    }

    /// Makes `settle` wait for a host that has yet to dial this one.
    pub fn expect(&self, peer: &str) {
        self.driver.with_node(|node| node.expect(peer));
    }

    /// The hosts that it has a link to now.
    pub fn peers(&self) -> Vec<String> {
        self.driver.with_node(|node| node.peers().map(str::to_owned).collect())
    }

    /// What happens to its links, among that every refusal and every cell that is stopped.
    pub fn notices(&self) -> Notices {
        self.driver.notices()
    }

    /// Ends the links, and waits until the peers have been told. What is unsent is not waited for,
    /// so settle first.
    pub async fn close(self) {
        let endpoint = self.driver.endpoint.clone();
        let mut tasks = std::mem::take(&mut *self.tasks.lock());
        drop(self);
        tasks.shutdown().await;
        endpoint.wait_idle().await;
    }
}

impl Drop for Host {
    fn drop(&mut self) {
        self.driver.endpoint.close(0_u8.into(), b"the host is shutting down");
    }
}

impl fmt::Debug for Host {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Host").field("address", &self.address).finish_non_exhaustive()
    }
}
