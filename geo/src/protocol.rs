//! What a site's host is asked, in a session of `net`. A message is a byte with the version, and MessagePack.

use std::collections::BTreeMap;
use std::net::SocketAddr;

use propnet_sql::Error;
use propnet_sql::part::deep;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use uuid::Uuid;

use crate::Result;
use crate::plan::Plan;
use crate::policy::Change;

pub(crate) const SERVICE: &str = "sites";
const VERSION: u8 = 1;
/// An operator or a call takes three levels, and a statement may have a thousand of them in a row.
const MAX_DEPTH: usize = 4096;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) enum Request {
    About {
        site: String,
        question: Question,
    },
    /// Has the host judge a plan, check its groups and wait. The answer is the UDP port of its network.
    Prepare {
        id: Uuid,
        plan: Plan,
    },
    /// Has it run its part. It fetches from the hosts with these names.
    Start {
        id: Uuid,
        addresses: BTreeMap<String, SocketAddr>,
    },
    /// Keeps a query alive. It is answered when that fails, or else after a second.
    Watch {
        id: Uuid,
    },
    End {
        id: Uuid,
    },
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) enum Question {
    Greeting,
    Table(String),
    Book,
    Change(Change),
    Changes,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Greeting {
    pub host: Option<String>,
    pub location: String,
    pub tables: Vec<String>,
}

/// Each answer is a `Result` with this for its error.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) enum Failure {
    Denied(String),
    Unavailable(String),
    Other(String),
}

pub(crate) fn encode(message: &impl Serialize) -> Result<Vec<u8>> {
    let mut bytes = vec![VERSION];
    deep(|| rmp_serde::encode::write_named(&mut bytes, message))
        .map_err(|error| Error::Refused(error.to_string()))?;
    Ok(bytes)
}

pub(crate) fn decode<T: DeserializeOwned>(bytes: &[u8]) -> Result<T> {
    let Some((&VERSION, rest)) = bytes.split_first() else {
        return Err(Error::Refused(
            "the two ends speak different versions of the protocol for sites; upgrade the older"
                .to_owned(),
        ));
    };
    let mut reader = rmp_serde::Deserializer::from_read_ref(rest);
    reader.set_max_depth(MAX_DEPTH);
    deep(|| T::deserialize(&mut reader))
        .map_err(|error| Error::Refused(format!("a message is malformed: {error}")))
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        match error {
            Error::Denied(cause) => Self::Denied(cause),
            Error::Unavailable(cause) => Self::Unavailable(cause),
            other => Self::Other(other.to_string()),
        }
    }
}

impl From<Failure> for Error {
    fn from(failure: Failure) -> Self {
        match failure {
            Failure::Denied(cause) => Self::Denied(cause),
            Failure::Unavailable(cause) => Self::Unavailable(cause),
            Failure::Other(cause) => Self::Refused(cause),
        }
    }
}
