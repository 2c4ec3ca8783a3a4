//! The mirror protocol, with no sockets and no clocks.
//!
//! A [`Node`] takes the bytes that arrive on each link, and gives those to send. A link is any
//! pair of ordered byte streams whose two ends know each other's names. [`Host`](crate::Host) puts
//! it on QUIC; a test can put it on two `Vec`s and break them at will.

mod census;
mod clocks;
pub(crate) mod frame;
mod link;
mod membership;
mod message;
mod mirrors;
mod node;
mod relay;
mod replication;
mod roster;
mod settlement;
mod wave;

pub use self::membership::Member;
pub use self::node::{LinkId, Node, Role};
pub use self::replication::Replication;
pub use self::roster::Standing;
pub use self::settlement::{Progress, Settlement};

/// Why a link must end. It does not affect the others.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum LinkError {
    /// The peer's frames have another version.
    #[error("protocol version {0} was received, and only version {VERSION} is spoken", VERSION = frame::VERSION)]
    Version(u8),
    /// The peer has passed a limit.
    #[error("over the limit of {limit} {what}")]
    #[non_exhaustive]
    TooLarge {
        /// What there was too much of.
        what: &'static str,
        /// How much there may be.
        limit: usize,
    },
    /// The peer's bytes are no message, or one that makes no sense here.
    #[error("a malformed frame: {0}")]
    Malformed(String),
    /// Both ends have one name.
    #[error("both hosts have the same name")]
    SameName,
    /// There is another link between the two hosts.
    #[error("another link between the two hosts has taken over")]
    Replaced,
    /// The peer, whose name this is, may not link.
    #[error("the host {0} has been shut out")]
    ShutOut(String),
    /// The link must be made again, under the new grants.
    #[error("the grants have changed")]
    Regranted,
}

impl LinkError {
    fn malformed(reason: impl ToString) -> Self {
        Self::Malformed(reason.to_string())
    }
}
