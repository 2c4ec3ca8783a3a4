//! The asking side.

use std::fmt;
use std::net::{Ipv4Addr, Ipv6Addr, SocketAddr};
use std::ops::Range;

use propnet_runtime::hooks::Refusal;
use quinn::{ClientConfig, Connection, Endpoint};
use serde_bytes::Bytes;
use tokio::time::timeout;

use super::{Admission, CellInfo, Channel, Graph, HostInfo, Page, Reply, Request};
use crate::driver::HANDSHAKE;
use crate::identity::{Identity, IdentityError};
use crate::transport::{self, explain};

/// Asks whichever host of its identity's authority is at an address. It needs a tokio runtime.
#[derive(Debug)]
pub struct Client {
    config: ClientConfig,
    address: SocketAddr,
}

/// A client got no answer.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum CallError {
    /// The host would not or could not give one.
    #[error(transparent)]
    Refused(#[from] Refusal),
    /// The client's name has been shut out.
    #[error("{0} has been shut out, and gets no answer until someone else admits that name again")]
    ShutOut(String),
    /// The host was not reached, or the connection was lost.
    #[error("no link to a host at {address}: {reason}")]
    #[non_exhaustive]
    Link {
        /// Where it was looked for.
        address: SocketAddr,
        /// The cause.
        reason: String,
    },
}

impl Client {
    /// A client that connects anew for each request.
    ///
    /// # Errors
    ///
    /// If the identity's key does not suit its certificate.
    pub fn new(identity: &Identity, address: SocketAddr) -> Result<Self, IdentityError> {
        Ok(Self { config: transport::inspecting(identity)?, address })
    }

    /// The cells that this identity has a grant for.
    pub async fn cells(&self) -> Result<Vec<CellInfo>, CallError> {
        let (mut call, mut cells) = (self.ask(&Request::Cells).await?, Vec::new());
        while let Some(Reply::Cell(cell)) = call.next().await? {
            cells.push(cell);
        }
        Ok(cells)
    }

    /// Those cells, with their propagators and the hosts.
    #[doc(hidden)]
    pub async fn graph(&self) -> Result<Graph, CallError> {
        let (mut call, mut graph) = (self.ask(&Request::Graph).await?, Graph::default());
        while let Some(reply) = call.next().await? {
            match reply {
                Reply::Name(name) => graph.name = name,
                Reply::Cell(cell) => graph.cells.push(cell),
                Reply::Propagator(propagator) => graph.propagators.push(propagator),
                Reply::Host(host) => graph.hosts.push(host),
                _ => return Err(call.mistaken()),
            }
        }
        let mut wired =
            graph.propagators.iter().flat_map(|own| own.inputs.iter().chain(&own.outputs));
        if wired.all(|&cell| cell < graph.cells.len()) { Ok(graph) } else { Err(call.mistaken()) }
    }

    /// Up to 1,000 of a cell's elements, by their positions among those whose keys have `search` in them.
    #[doc(hidden)]
    pub async fn page(
        &self,
        cell: &str,
        search: &str,
        positions: Range<usize>,
    ) -> Result<Page, CallError> {
        let (cell, search) = (cell.to_owned(), search.to_owned());
        let request = Request::Page { cell, search, skip: positions.start, limit: positions.len() };
        let mut call = self.ask(&request).await?;
        match call.next().await? {
            Some(Reply::Page(page)) => Ok(page),
            _ => Err(call.mistaken()),
        }
    }

    /// The elements of a cell and then, with `follow`, each that changes.
    pub async fn watch(&self, cell: &str, follow: bool) -> Result<Elements, CallError> {
        self.ask(&Request::Watch { cell: cell.to_owned(), follow }).await.map(Elements)
    }

    /// Puts a request to the network's [service](propnet_runtime::hooks::Service).
    #[doc(hidden)]
    pub async fn call(&self, request: Vec<u8>) -> Result<Vec<u8>, CallError> {
        self.ask(&Request::Call(request.into())).await?.answer().await
    }

    /// Opens a connection for many calls to a service that the host [offers](crate::Host::offer).
    #[doc(hidden)]
    pub async fn session(&self, service: &str) -> Result<Session, CallError> {
        let mut call = self.ask(&Request::Session(service.to_owned())).await?;
        call.answer().await.map(|_| Session(call))
    }

    /// The host that is asked, and then the others that it knows of, by name.
    pub async fn hosts(&self) -> Result<Vec<HostInfo>, CallError> {
        let (mut call, mut hosts) = (self.ask(&Request::Hosts).await?, Vec::new());
        while let Some(Reply::Host(host)) = call.next().await? {
            hosts.push(host);
        }
        Ok(hosts)
    }

    /// As [`Host::shut_out`](crate::Host::shut_out), under this identity's grant. It waits a few
    /// seconds at most for the other hosts to hear.
    pub async fn shut_out(&self, name: &str) -> Result<Admission, CallError> {
        self.ask(&Request::ShutOut(name.to_owned())).await?.admission().await
    }

    /// Undoes [`shut_out`](Self::shut_out).
    pub async fn admit(&self, name: &str) -> Result<Admission, CallError> {
        self.ask(&Request::Admit(name.to_owned())).await?.admission().await
    }

    async fn ask(&self, request: &Request) -> Result<Call, CallError> {
        let address = self.address;
        let connect = async {
            let local = match address {
                _ if address.ip().is_loopback() => address.ip(),
                SocketAddr::V4(_) => Ipv4Addr::UNSPECIFIED.into(),
                SocketAddr::V6(_) => Ipv6Addr::UNSPECIFIED.into(),
            };
            let endpoint =
                Endpoint::client((local, 0).into()).map_err(|error| error.to_string())?;
            let connecting = endpoint
                .connect_with(self.config.clone(), address, "any")
                .map_err(|error| error.to_string())?;
            let connection =
                timeout(HANDSHAKE, connecting).await.map_err(|_| "it does not answer")?;
            let connection = connection.map_err(|error| explain(&error))?;
            let streams = connection.open_bi().await.map_err(|error| explain(&error))?;
            Ok(Call { connection, channel: Channel::new(streams, usize::MAX) })
        };
        let mut call = connect.await.map_err(|reason| CallError::Link { address, reason })?;
        // If the host stops reading, its reply says why. If the link is lost, reading finds that too.
        let _ = call.channel.send(request).await;
        Ok(call)
    }
}

struct Call {
    connection: Connection,
    channel: Channel,
}

impl Call {
    async fn next(&mut self) -> Result<Option<Reply>, CallError> {
        match self.channel.receive().await.map_err(|reason| self.lost(reason))? {
            Reply::Refused(refusal) => Err(refusal.into()),
            Reply::ShutOut(name) => Err(CallError::ShutOut(name)),
            Reply::Done => Ok(None),
            reply => Ok(Some(reply)),
        }
    }

    async fn answer(&mut self) -> Result<Vec<u8>, CallError> {
        let mut answer = Vec::new();
        while let Some(Reply::Answer(piece)) = self.next().await? {
            answer.extend(piece);
        }
        Ok(answer)
    }

    async fn admission(mut self) -> Result<Admission, CallError> {
        match self.next().await? {
            Some(Reply::Admission(admission)) => Ok(admission),
            _ => Err(self.mistaken()),
        }
    }

    fn mistaken(&self) -> CallError {
        self.lost("it answered another question".to_owned())
    }

    fn lost(&self, reason: String) -> CallError {
        let reason = self.connection.close_reason().map_or(reason, |error| explain(&error));
        CallError::Link { address: self.connection.remote_address(), reason }
    }
}

/// See [`Client::session`]. It is of no more use after an error, or a call that was cancelled.
#[doc(hidden)]
pub struct Session(Call);

impl Session {
    /// Puts one request of up to 16 MiB.
    pub async fn call(&mut self, request: &[u8]) -> Result<Vec<u8>, CallError> {
        // As in `ask`, the reply says what went wrong.
        let _ = self.0.channel.send(&Bytes::new(request)).await;
        self.0.answer().await
    }

    /// False once its connection is known to be lost.
    pub fn is_open(&self) -> bool {
        self.0.connection.close_reason().is_none()
    }
}

impl fmt::Debug for Session {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Session").field(&self.0.connection.remote_address()).finish()
    }
}

/// See [`Client::watch`].
pub struct Elements(Call);

impl Elements {
    /// The next element's key and whole value, each as JSON. A single cell's key is `null`, as is the
    /// value of an element that has lost it.
    pub async fn next(&mut self) -> Result<Option<(String, String)>, CallError> {
        Ok(match self.0.next().await? {
            Some(Reply::Element(key, value)) => Some((key, value)),
            _ => None,
        })
    }
}

impl fmt::Debug for Elements {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Elements").finish_non_exhaustive()
    }
}
