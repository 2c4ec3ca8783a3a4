//! A network's presence on the wire.

mod bind;
mod members;
mod reload;
mod signals;

use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::fmt;
use std::net::SocketAddr;
use std::sync::Arc;

use parking_lot::Mutex;
use propnet_runtime::StoreError;
use propnet_runtime::hooks::Service;
use tokio::runtime::Handle;
use tokio::sync::watch;
use tokio::task::{JoinHandle, JoinSet};

pub use self::bind::BindError;
pub(crate) use self::members::Verdict;
pub use self::members::{AdmitError, LeaveError};
pub use self::reload::ReloadError;
use crate::driver::Driver;
use crate::identity::{Identity, IdentityError};
use crate::notice::Notices;
use crate::surroundings::Hosts;
use crate::{Address, Config, metrics};

/// Links a network to other hosts, for as long as it lives.
///
/// It accepts every host of its identity's authority, and dials those given to
/// [`connect`](Self::connect). From then on, the network's `settle` covers all the hosts that
/// links lead to, and waits for any of them that is out of reach.
pub struct Host {
    driver: Arc<Driver>,
    address: SocketAddr,
    metrics_address: Option<SocketAddr>,
    /// The configuration in force, if it was started from one.
    config: Option<Mutex<Config>>,
    runtime: Handle,
    /// It ends by itself once the endpoint is closed.
    accepting: JoinHandle<()>,
    tasks: Mutex<JoinSet<()>>,
    /// Where each peer's task is to dial. The task ends when its sender is dropped.
    dialled: Mutex<HashMap<String, watch::Sender<Address>>>,
    _surroundings: Arc<Hosts>,
}

impl Host {
    /// The name in its certificate.
    pub fn name(&self) -> &str {
        &self.driver.name
    }

    /// The address that it listens on or, if it only dials, dials from.
    pub fn address(&self) -> SocketAddr {
        self.address
    }

    /// Keeps a link to the host with this name, dialling again whenever it is lost. A DNS name is
    /// looked up anew each time.
    ///
    /// One link carries both directions, so only one of two hosts need dial. Connecting to a peer
    /// again replaces its address; a link that is up stays.
    pub fn connect(&self, peer: &str, address: impl Into<Address>) {
        self.driver.with_node(|node| node.set_dialling(peer, true));
        let address = address.into();
        match self.dialled.lock().entry(peer.to_owned()) {
            Entry::Occupied(dialled) if *dialled.get().borrow() == address => {}
            Entry::Occupied(dialled) => drop(dialled.get().send_replace(address)),
            Entry::Vacant(vacant) => {
                let address = vacant.insert(watch::Sender::new(address)).subscribe();
                self.spawn(Arc::clone(&self.driver).dial(peer.to_owned(), address));
            }
        }
    }

    /// Stops dialling a peer, and ends the link if this host dialled it. The peer may still dial,
    /// and is waited for until it [leaves](Self::leave) or is [shut out](Self::shut_out).
    pub fn disconnect(&self, peer: &str) {
        self.dialled.lock().remove(peer);
        self.driver.with_node(|node| node.set_dialling(peer, false));
    }

    /// Makes `settle` wait for a host that has yet to dial this one.
    pub fn expect(&self, peer: &str) {
        self.driver.with_node(|node| node.expect(peer));
    }

    /// Lets callers hold a [session](crate::inspect::Client::session) with a service, under their grants.
    #[doc(hidden)]
    pub fn offer(&self, name: &str, service: Arc<dyn Service>) {
        self.driver.services.write().insert(name.to_owned(), service);
    }

    /// The hosts that it has a link to now.
    pub fn peers(&self) -> Vec<String> {
        self.driver.with_node(|node| node.peers().map(str::to_owned).collect())
    }

    /// Shows this identity's certificate, and trusts its authorities, on the links to come. Those
    /// that are up stay.
    ///
    /// # Errors
    ///
    /// If the certificate is for another name, has expired, does not suit the key, or is not from
    /// one of the identity's own authorities. The host then goes on as it was.
    pub fn renew(&self, identity: &Identity) -> Result<(), IdentityError> {
        self.driver.renew(identity)
    }

    /// What happens to it and its links, among that every refusal and every cell that is stopped.
    pub fn notices(&self) -> Notices {
        self.driver.notices()
    }

    /// Its metrics, in the OpenMetrics text format that Prometheus reads.
    pub fn metrics(&self) -> String {
        metrics::render(&self.driver)
    }

    /// Where it serves `/metrics`, if its [configuration](Config) asks for that.
    pub fn metrics_address(&self) -> Option<SocketAddr> {
        self.metrics_address
    }

    /// Ends the host cleanly: gives its peers up to three seconds to take what is unsent,
    /// [closes](Self::close), and waits until all that the network holds is on disk. The other
    /// hosts go on waiting for it, as for one that will be back.
    ///
    /// # Errors
    ///
    /// If the network's store has failed.
    pub async fn stop(self) -> Result<(), StoreError> {
        self.driver.flush().await;
        self.close_and_save().await
    }

    /// Ends the links, and waits until the peers have been told. What is unsent is not waited for,
    /// so settle first, or [stop](Self::stop).
    pub async fn close(mut self) {
        self.close_endpoint();
        self.tasks.get_mut().shutdown().await;
        let _ = (&mut self.accepting).await;
        let endpoint = self.driver.endpoint.clone();
        drop(self);
        endpoint.wait_idle().await;
    }

    /// In this order, so that what the links have delivered is saved too.
    async fn close_and_save(self) -> Result<(), StoreError> {
        let network = self.driver.network.clone();
        self.close().await;
        network.saved().await
    }

    fn close_endpoint(&self) {
        self.driver.endpoint.close(0_u8.into(), b"the host is shutting down");
    }

    fn spawn(&self, task: impl Future<Output = ()> + Send + 'static) {
        let mut tasks = self.tasks.lock();
        while tasks.try_join_next().is_some() {}
        tasks.spawn_on(task, &self.runtime);
    }
}

impl Drop for Host {
    fn drop(&mut self) {
        self.close_endpoint();
    }
}

impl fmt::Debug for Host {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut host = f.debug_struct("Host");
        host.field("name", &self.name()).field("address", &self.address).finish_non_exhaustive()
    }
}
