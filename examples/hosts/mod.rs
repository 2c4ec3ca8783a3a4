//! Runs an example's network in several processes, linked by QUIC on loopback.
//!
//! The command starts itself again for each host, and gives that its part of the input and its
//! orders on standard input. It is no host itself: results go only from host to host. A host
//! that dies is started again with its part, and gets the rest from its peers.

mod child;
mod cluster;
mod command;
mod process;

use propnet::provenance::{Explanation, TracedNetwork};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize, Serializer};

pub use self::cluster::{Cluster, Run};
pub use self::command::{main, print, read_csv, segment, source, warn_of_lookalikes};

pub type Result<T, E = Box<dyn std::error::Error>> = std::result::Result<T, E>;

/// What each host of an example does.
pub trait Program: Sized {
    /// One host's part of the input.
    type Part: Serialize + DeserializeOwned;
    /// One host's copy of the results.
    type Results: Serialize + DeserializeOwned + PartialEq + Default;
    /// Which result to explain.
    type Question: Serialize + DeserializeOwned;

    /// Starts the network, and tells it the host's part.
    fn start(part: Self::Part) -> Result<(TracedNetwork, Self)>;

    fn results(&self, network: &TracedNetwork) -> Self::Results;

    fn explain(&self, network: &TracedNetwork, question: Self::Question) -> Explanation;
}

/// An explanation, as a host reports it.
#[derive(Default, Serialize, Deserialize)]
pub struct Why {
    pub sources: Vec<String>,
    pub tree: String,
}

impl Why {
    /// In a command's JSON, an explanation is its sources.
    pub fn serialize_sources<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.sources.serialize(serializer)
    }
}

#[derive(Serialize, Deserialize)]
#[serde(bound = "")]
enum Order<P: Program> {
    Dial(Vec<(String, std::net::SocketAddr)>),
    Settle,
    Retract(String),
    Results,
    Explain(P::Question),
}

/// A host answers a failure too, and goes on. So its process ends only with the command, or by dying.
type Answer<T> = Result<T, String>;
