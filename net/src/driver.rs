//! Puts the protocol on quinn: a task per link that moves bytes between a stream and the node.

use std::convert::Infallible;
use std::net::SocketAddr;
use std::sync::Arc;
use std::task::{Wake, Waker};
use std::time::Duration;

use parking_lot::Mutex;
use propnet_runtime::Network;
use quinn::{Connection, Endpoint, Incoming, RecvStream, SendStream};
use rustls::pki_types::CertificateDer;
use tokio::sync::{Notify, watch};
use tokio::task::{JoinSet, yield_now};
use tokio::time::{Instant, sleep, timeout};

use crate::identity::name_in;
use crate::notice::{Board, Notice, Notices};
use crate::protocol::{LinkId, Node, Role};
use crate::transport::{explain, is_inspecting};
use crate::{Grants, inspect};

/// How long a peer may take over the handshake, and again over its greeting.
pub(crate) const HANDSHAKE: Duration = Duration::from_secs(5);

/// The first and the longest pause before dialling again.
const REDIAL: (Duration, Duration) = (Duration::from_millis(20), Duration::from_secs(1));

/// How many hosts may be linked or shaking hands after dialling this one.
const MAX_INCOMING: usize = 1024;

const READ_BYTES: usize = 64 << 10;

pub(crate) struct Driver {
    pub network: Network,
    pub endpoint: Endpoint,
    grants: Grants,
    node: Mutex<Node>,
    board: watch::Sender<Board>,
}

impl Driver {
    pub fn new(network: &Network, name: &str, grants: Grants, endpoint: Endpoint) -> Self {
        let node = Mutex::new(Node::new(network, name, grants.clone()));
        Self { network: network.clone(), endpoint, grants, node, board: watch::Sender::default() }
    }

    pub fn with_node<T>(&self, action: impl FnOnce(&mut Node) -> T) -> T {
        let mut node = self.node.lock();
        let result = action(&mut node);
        std::iter::from_fn(|| node.poll_notice()).for_each(|notice| self.post(notice));
        result
    }

    pub fn notices(&self) -> Notices {
        Notices::new(self.board.subscribe())
    }

    fn post(&self, notice: Notice) {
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

    pub async fn accept(self: Arc<Self>) {
        let mut links = JoinSet::new();
        while let Some(incoming) = self.endpoint.accept().await {
            while links.try_join_next().is_some() {}
            if links.len() < MAX_INCOMING {
                links.spawn(Arc::clone(&self).answer(incoming));
            } else {
                let reason = format!("this host has {MAX_INCOMING} links already");
                self.post(Notice::Refused { address: incoming.remote_address(), reason });
                incoming.refuse();
            }
        }
    }

    async fn answer(self: Arc<Self>, incoming: Incoming) {
        let address = incoming.remote_address();
        let handshake = async {
            let connection = incoming.await?;
            connection.accept_bi().await.map(|streams| (connection, streams))
        };
        match Established::within_time(handshake).await {
            Ok(Established { peer, connection, streams }) if is_inspecting(&connection) => {
                tokio::select! {
                    () = inspect::server::serve(self.network.clone(), self.grants.of(&peer), streams) => {}
                    _ = connection.closed() => {}
                }
            }
            Ok(link) => {
                let (peer, Ended { reason, .. }) =
                    (link.peer.clone(), self.run(link, Role::Answerer).await);
                self.post_unlinked(peer, reason);
            }
            Err(reason) => self.post(Notice::Refused { address, reason }),
        }
    }

    pub async fn dial(self: Arc<Self>, peer: String, address: SocketAddr) {
        let (mut pause, mut last_reason) = (REDIAL.0, String::new());
        loop {
            // The peer may have dialled this host first.
            if !self.is_linked(&peer) {
                let started = Instant::now();
                let Ended { reason, was_up } = match self.call(&peer, address).await {
                    Ok(link) => self.run(link, Role::Dialler).await,
                    Err(reason) => {
                        Ended { reason: format!("at {address}, {reason}"), was_up: false }
                    }
                };
                // A link that fails as soon as it is up is dialled ever less often too.
                if was_up && started.elapsed() > REDIAL.1 {
                    pause = REDIAL.0;
                }
                if was_up || reason != last_reason {
                    self.post_unlinked(peer.clone(), reason.clone());
                }
                last_reason = reason;
            }
            sleep(pause).await;
            pause = REDIAL.1.min(pause * 2);
        }
    }

    async fn call(&self, peer: &str, address: SocketAddr) -> Result<Established, String> {
        let connecting = self.endpoint.connect(address, peer).map_err(|error| error.to_string())?;
        let handshake = async {
            let connection = connecting.await?;
            connection.open_bi().await.map(|streams| (connection, streams))
        };
        match Established::within_time(handshake).await? {
            link if link.peer == peer => Ok(link),
            link => Err(format!("its certificate calls it {}", link.peer)),
        }
    }

    /// Runs a link until it fails.
    async fn run(
        &self,
        Established { peer, connection, streams }: Established,
        role: Role,
    ) -> Ended {
        let signal = Arc::new(Signal::default());
        let id = self.with_node(|node| node.connect(&peer, role, Waker::from(Arc::clone(&signal))));
        let link = Attached { driver: self, id };
        // Neither half is cancel-safe, but whichever ends first ends the link.
        let Err(reason) = tokio::select! {
            failure = link.receive(streams.1) => failure,
            failure = link.send(streams.0, &signal) => failure,
            failure = link.watch_greeting() => failure,
        };
        let reason = connection.close_reason().map_or(reason, |error| explain(&error));
        connection.close(1_u8.into(), reason.as_bytes());
        Ended { reason, was_up: link.was_up() }
    }
}

/// A connection whose peer has proved its name.
struct Established {
    peer: String,
    connection: Connection,
    streams: (SendStream, RecvStream),
}

impl Established {
    async fn within_time(
        handshake: impl Future<
            Output = Result<(Connection, (SendStream, RecvStream)), quinn::ConnectionError>,
        >,
    ) -> Result<Self, String> {
        let outcome = timeout(HANDSHAKE, handshake).await.map_err(|_| "it does not answer")?;
        let (connection, streams) = outcome.map_err(|error| explain(&error))?;
        let chain =
            connection.peer_identity().and_then(|any| any.downcast::<Vec<CertificateDer>>().ok());
        let certificate =
            chain.as_ref().and_then(|chain| chain.first()).ok_or("it showed no certificate")?;
        let peer =
            name_in(certificate).map_err(|why| format!("its certificate is no host's: {why}"))?;
        Ok(Self { peer, connection, streams })
    }
}

struct Ended {
    reason: String,
    was_up: bool,
}

/// A link in the node, which is taken out even if its task is aborted.
struct Attached<'a> {
    driver: &'a Driver,
    id: LinkId,
}

impl Attached<'_> {
    async fn receive(&self, mut stream: RecvStream) -> Result<Infallible, String> {
        let mut buffer = vec![0; READ_BYTES];
        loop {
            let read = stream.read(&mut buffer).await.map_err(|error| error.to_string())?;
            let bytes = &buffer[..read.ok_or("it ended its stream")?];
            self.driver
                .with_node(|node| node.handle_bytes(self.id, bytes))
                .map_err(|error| error.to_string())?;
            if bytes.len() == READ_BYTES {
                yield_now().await;
            }
        }
    }

    /// Takes more from the node only when the stream has taken the last, so changes merge meanwhile.
    async fn send(&self, mut stream: SendStream, signal: &Signal) -> Result<Infallible, String> {
        loop {
            let bytes = self.driver.with_node(|node| node.poll_transmit(self.id));
            match bytes.map_err(|error| error.to_string())? {
                Some(bytes) => {
                    stream.write_chunk(bytes.into()).await.map_err(|error| error.to_string())?;
                    yield_now().await;
                }
                None => signal.0.notified().await,
            }
        }
    }

    async fn watch_greeting(&self) -> Result<Infallible, String> {
        sleep(HANDSHAKE).await;
        if self.was_up() {
            std::future::pending().await
        } else {
            Err("it sent no greeting".to_owned())
        }
    }

    fn was_up(&self) -> bool {
        self.driver.with_node(|node| node.was_greeted(self.id))
    }
}

impl Drop for Attached<'_> {
    fn drop(&mut self) {
        self.driver.with_node(|node| node.disconnect(self.id));
    }
}

/// The node has something for a link to send.
#[derive(Default)]
struct Signal(Notify);

impl Wake for Signal {
    fn wake(self: Arc<Self>) {
        self.0.notify_one();
    }
}
