//! Starting a host.

use std::io;
use std::net::{Ipv4Addr, SocketAddr, UdpSocket};
use std::path::PathBuf;
use std::sync::Arc;

use parking_lot::Mutex;
use propnet_runtime::{Network, hooks};
use quinn::{Endpoint, TokioRuntime};
use tokio::runtime::Handle;

use super::Host;
use crate::driver::{Driver, Socket};
use crate::identity::{Identity, IdentityError};
use crate::surroundings::Hosts;
use crate::transport::{Configs, dialling_socket};
use crate::{Config, Grants, metrics};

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
    /// The same of the address for metrics.
    #[error("cannot serve metrics on {address}: {error}")]
    #[non_exhaustive]
    Metrics {
        /// The address.
        address: SocketAddr,
        /// The cause.
        error: io::Error,
    },
    /// The configuration names this data folder, but the network would keep nothing in it.
    #[error("the network keeps nothing in {}; start it with `config.options()`", .0.display())]
    NotDurable(PathBuf),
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
        Self::new(network, identity, Some(address), grants)
    }

    /// Starts the host that a file describes, on the current tokio runtime: it listens, dials its
    /// peers and serves its metrics. Start the network with [`Config::options`].
    ///
    /// # Errors
    ///
    /// See [`BindError`].
    pub fn start(network: &Network, config: &Config) -> Result<Self, BindError> {
        Handle::try_current().map_err(|_| BindError::NoRuntime)?;
        if let (Some(data), None) = (&config.data, hooks::store_status(network)) {
            return Err(BindError::NotDurable(data.clone()));
        }
        let serve = |address| {
            metrics::Server::bind(address).map_err(|error| BindError::Metrics { address, error })
        };
        let server = config.metrics.map(serve).transpose()?;
        let mut host = Self::new(network, &config.identity, config.listen, config.grants.clone())?;
        if let Some(server) = server {
            host.metrics_address = Some(server.address);
            host.spawn(server.run(Arc::downgrade(&host.driver)));
        }
        host.follow_peers(config);
        host.config = Some(Mutex::new(config.clone()));
        Ok(host)
    }

    fn new(
        network: &Network,
        identity: &Identity,
        listen: Option<SocketAddr>,
        grants: Grants,
    ) -> Result<Self, BindError> {
        let runtime = Handle::try_current().map_err(|_| BindError::NoRuntime)?;
        let Configs { endpoint, server, client } = Configs::new(identity)?;
        let open = || {
            let socket = listen.map_or_else(dialling_socket, UdpSocket::bind)?;
            let (address, server) = (socket.local_addr()?, listen.map(|_| server));
            Ok((Endpoint::new(endpoint, server, socket, Arc::new(TokioRuntime))?, address))
        };
        let (endpoint, address) = open().map_err(|error| BindError::Listen {
            address: listen.unwrap_or((Ipv4Addr::UNSPECIFIED, 0).into()),
            error,
        })?;

        let socket = Socket { endpoint, client, listens: listen.is_some() };
        let hosts = || Hosts(Arc::new(Driver::new(network, identity, grants, socket)));
        let hosts = hooks::surround(network, hosts).ok_or(BindError::Taken)?;
        let driver = Arc::clone(&hosts.0);
        let host = Self {
            accepting: runtime.spawn(Arc::clone(&driver).accept()),
            driver,
            address,
            metrics_address: None,
            config: None,
            runtime,
            tasks: Mutex::default(),
            dialled: Mutex::default(),
            _surroundings: hosts,
        };
        host.spawn(Arc::clone(&host.driver).watch_clock());
        Ok(host)
    }
}
