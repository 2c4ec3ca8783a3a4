//! Looking into a running network from outside, without its types.
//!
//! A [`Client`] proves its name as a host does, and is held to that name's grants. But it is no
//! host: it mirrors nothing, and no `settle` waits for it.

mod client;
mod listing;
pub(crate) mod server;

pub use propnet_runtime::hooks::Refusal;
use quinn::{RecvStream, SendStream};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_bytes::ByteBuf;

pub use self::client::{CallError, Client, Elements, Session};
pub use self::listing::CellInfo;
#[doc(hidden)]
pub use self::listing::{ElementInfo, Graph, Page, PropagatorInfo};
use crate::protocol::{Standing, frame};

/// One host of a running network, as the host that was asked knows it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct HostInfo {
    /// Its name.
    pub name: String,
    /// Whether it belongs.
    pub standing: Standing,
    /// Whether the host that was asked has a link to it now. `None` for that host itself.
    pub linked: Option<bool>,
}

/// What came of shutting a name out, or admitting it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Admission {
    /// The name's standing before, if it had one.
    pub before: Option<Standing>,
    /// Its standing now, if it has one.
    pub after: Option<Standing>,
    /// Why some hosts may not have heard yet, in words. They will once they are linked.
    pub pending: Option<String>,
}

/// A connection carries one of these, and then replies until `Done` or a refusal.
#[derive(Debug, Serialize, Deserialize)]
enum Request {
    Cells,
    Watch {
        cell: String,
        follow: bool,
    },
    Call(ByteBuf),
    Hosts,
    ShutOut(String),
    Admit(String),
    /// Any number of calls follow, to the service of this name, each with its own replies.
    Session(String),
    Graph,
    Page {
        cell: String,
        search: String,
        skip: usize,
        limit: usize,
    },
}

#[derive(Debug, Serialize, Deserialize)]
enum Reply {
    Cell(CellInfo),
    /// A key and a value, each as JSON.
    Element(String, String),
    /// The next piece of the answer to a call.
    Answer(ByteBuf),
    Host(HostInfo),
    Name(String),
    Propagator(PropagatorInfo),
    Page(Page),
    Admission(Admission),
    Refused(Refusal),
    /// The caller, whose name this is, has been shut out.
    ShutOut(String),
    Done,
}

/// Framed MessagePack on a stream.
struct Channel {
    send: SendStream,
    receive: RecvStream,
    reader: frame::Reader,
    unread: Vec<u8>,
    position: usize,
    /// How many bytes have arrived in all, and how many may.
    received: usize,
    limit: usize,
}

impl Channel {
    fn new((send, receive): (SendStream, RecvStream), limit: usize) -> Self {
        let (reader, unread) = (frame::Reader::default(), Vec::new());
        Self { send, receive, reader, unread, position: 0, received: 0, limit }
    }

    async fn send(&mut self, message: &impl Serialize) -> Result<(), String> {
        let mut bytes = Vec::new();
        frame::write(
            &rmp_serde::to_vec_named(message).map_err(|error| error.to_string())?,
            &mut bytes,
        );
        self.send.write_all(&bytes).await.map_err(|error| error.to_string())
    }

    async fn receive<T: DeserializeOwned>(&mut self) -> Result<T, String> {
        loop {
            let mut bytes = &self.unread[self.position..];
            let message = self.reader.read(&mut bytes).map_err(|error| error.to_string())?;
            self.position = self.unread.len() - bytes.len();
            if let Some(message) = message {
                return frame::decode(&message).map_err(|error| error.to_string());
            }
            let chunk = self
                .receive
                .read_chunk(usize::MAX, true)
                .await
                .map_err(|error| error.to_string())?;
            (self.unread, self.position) = (chunk.ok_or("it ended its stream")?.bytes.into(), 0);
            self.received = self.received.saturating_add(self.unread.len());
            if self.received > self.limit {
                return Err(format!("it is over the limit of {} bytes", self.limit));
            }
        }
    }
}
