//! One link, from its handshake to its end.

use std::convert::Infallible;
use std::sync::Arc;
use std::task::{Wake, Waker};

use quinn::{Connection, RecvStream, SendStream};
use rustls::pki_types::CertificateDer;
use tokio::sync::Notify;
use tokio::task::yield_now;
use tokio::time::{sleep, timeout};

use super::{Driver, HANDSHAKE};
use crate::identity::name_in;
use crate::protocol::{LinkId, Role};
use crate::transport::explain;

const READ_BYTES: usize = 64 << 10;

impl Driver {
    /// Runs a link until it fails, or `ending` gives a reason to end it.
    pub(super) async fn run(
        &self,
        Established { peer, connection, streams }: Established,
        role: Role,
        ending: impl Future<Output = String>,
    ) -> Ended {
        let signal = Arc::new(Signal::default());
        let id = self.with_node(|node| node.connect(&peer, role, Waker::from(Arc::clone(&signal))));
        let link = Attached { driver: self, id };
        self.connections.lock().insert(id, (peer, connection.clone()));
        let (mut send, mut receive) = streams;
        // Neither half is cancel-safe, but whichever ends first ends the link. The streams outlive
        // them, so that the peer hears the reason and not that a stream has ended.
        let Err(reason) = tokio::select! {
            failure = link.receive(&mut receive) => failure,
            failure = link.send(&mut send, &signal) => failure,
            failure = link.watch_greeting() => failure,
            reason = ending => Err(reason),
        };
        let reason = connection.close_reason().map_or(reason, |error| explain(&error));
        connection.close(1_u8.into(), reason.as_bytes());
        Ended { reason, was_up: link.was_up() }
    }
}

/// A connection whose peer has proved its name.
pub(super) struct Established {
    pub peer: String,
    pub connection: Connection,
    pub streams: (SendStream, RecvStream),
}

impl Established {
    pub async fn within_time(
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

pub(super) struct Ended {
    pub reason: String,
    pub was_up: bool,
}

/// A link in the node, which is taken out even if its task is aborted.
struct Attached<'a> {
    driver: &'a Driver,
    id: LinkId,
}

impl Attached<'_> {
    async fn receive(&self, stream: &mut RecvStream) -> Result<Infallible, String> {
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
    async fn send(&self, stream: &mut SendStream, signal: &Signal) -> Result<Infallible, String> {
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
        self.driver.connections.lock().remove(&self.id);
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
