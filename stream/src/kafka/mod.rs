//! Kafka, through librdkafka.

mod address;
mod client;
mod fetch;
mod group;
mod identity;
mod read;
mod send;
mod topic;

pub(crate) use self::address::{Address, default_connection};
pub(crate) use self::client::Cluster;
pub(crate) use self::group::Member;
pub(crate) use self::send::{Proof, Sender};
pub(crate) use self::topic::Topic;
