//! Runs an example's network in several processes, linked by QUIC on loopback.
//!
//! The command starts itself again for each host, and gives that its part of the input and its
//! orders on standard input. It is no host itself: results go only from host to host.

mod child;
mod cluster;
mod command;

use propnet::provenance::{Explanation, TracedNetwork};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize, Serializer};

pub use self::cluster::{Cluster, Run};
pub use self::command::{main, print, read_csv, segment, source, warn_of_lookalikes};

pub type Result<T> = std::result::Result<T, Box<dyn std::error::Error>>;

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
    pub fn serialize_sources<S: Serializer>(
        &self,
        serializer: S,
    ) -> std::result::Result<S::Ok, S::Error> {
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
