//! Looking into a running network from outside, without its types.
//!
//! A [`Client`] proves its name as a host does, and is held to that name's grants. But it is no
//! host: it mirrors nothing, and no `settle` waits for it.

mod client;
pub(crate) mod server;

use propnet_runtime::hooks::Refusal;
use quinn::{RecvStream, SendStream};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_bytes::ByteBuf;

pub use self::client::{CallError, Client, Elements};
use crate::protocol::frame;

/// One cell, family, table or view of a running network.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct CellInfo {
    /// Its name.
    pub name: String,
    /// What it holds.
    pub lattice: String,
    /// Whether the host mirrors it.
    pub mirrored: bool,
    /// How many of its elements have a value, if the caller may read them.
    pub elements: Option<usize>,
    /// How many of those are contradictions.
    pub contradictions: Option<usize>,
}

/// A connection carries one of these, and then replies until `Done` or `Refused`.
#[derive(Debug, Serialize, Deserialize)]
enum Request {
    Cells,
    Watch { cell: String, follow: bool },
    Call(ByteBuf),
}

#[derive(Debug, Serialize, Deserialize)]
enum Reply {
    Cell(CellInfo),
    /// A key and a value, each as JSON.
    Element(String, String),
    /// The next piece of the answer to a call.
    Answer(ByteBuf),
    Refused(Refusal),
    Done,
}

/// Framed MessagePack on a stream.
struct Channel {
    send: SendStream,
    receive: RecvStream,
    reader: frame::Reader,
    unread: Vec<u8>,
    position: usize,
}

impl Channel {
    fn new((send, receive): (SendStream, RecvStream)) -> Self {
        Self { send, receive, reader: frame::Reader::default(), unread: Vec::new(), position: 0 }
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
        }
    }
}
