//! What a host, or someone who calls on it, may do.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::network::Network;

/// Something that can be granted, for a cell, a source or a host.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Right {
    /// To be sent a cell's keys and values.
    Read,
    /// To have one's writes to a cell taken.
    Write,
    /// To tell under a source's name.
    Tell,
    /// To take a source back, or restore it.
    Retract,
    /// To erase a retracted source for good.
    Purge,
    /// To shut a host out, or admit it again.
    Admit,
}

/// The rights of one host or caller.
pub trait Permit: Send + Sync + 'static {
    /// Whose they are.
    fn holder(&self) -> &str;

    /// Whether the holder has a right, for the cell or source with this name.
    fn allows(&self, right: Right, name: &str) -> bool;

    /// As [`allows`](Self::allows), with the refusal in words.
    fn check(&self, right: Right, name: &str) -> Result<(), Denied> {
        let verb = format!("{right:?}").to_lowercase();
        let denied = || Denied(format!("{} has no grant to {verb} {name:?}", self.holder()));
        self.allows(right, name).then_some(()).ok_or_else(denied)
    }
}

/// Something was refused for want of a grant.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error, Serialize, Deserialize)]
#[error("{0}")]
pub struct Denied(String);

impl Denied {
    /// A refusal in these words.
    #[doc(hidden)]
    pub fn new(reason: impl Into<String>) -> Self {
        Self(reason.into())
    }
}

/// Limits the sources that this host may tell and retract, from now on.
pub fn restrict(network: &Network, permit: Arc<dyn Permit>) {
    *network.core.permit.write() = Some(permit);
}

/// Checks one of this host's own rights. A host that is not [restricted](restrict) has all.
pub fn check_right(network: &Network, right: Right, name: &str) -> Result<(), Denied> {
    match &*network.core.permit.read() {
        Some(permit) if !permit.allows(right, name) => permit.check(right, name),
        _ => Ok(()),
    }
}

/// Why a caller got no answer.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error, Serialize, Deserialize)]
#[non_exhaustive]
pub enum Refusal {
    /// It lacks a grant.
    #[error(transparent)]
    Denied(#[from] Denied),
    /// What it asked for cannot be done, for this reason.
    #[error("{0}")]
    Failed(String),
}

/// Answers, in a format of its own, callers who do not have the network's types.
pub trait Service: Send + Sync + 'static {
    /// Answers one request. It may block.
    fn call(
        &self,
        network: &Network,
        caller: &dyn Permit,
        request: &[u8],
    ) -> Result<Vec<u8>, Refusal>;
}

/// The network's service, if it was [given one](super::Editor::serve).
pub fn service(network: &Network) -> Option<Arc<dyn Service>> {
    network.core.service.clone()
}
