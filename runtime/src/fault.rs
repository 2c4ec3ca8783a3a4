//! A propagator that did not do its work.

use std::any::Any;

use crate::error::List;
use crate::lattice::Invalid;

/// A propagator that panicked, failed or would not stop. The rest of the network goes on.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("propagator \"{propagator}\" {kind}")]
#[non_exhaustive]
pub struct Fault {
    /// The propagator's name.
    pub propagator: String,
    /// What happened to it.
    pub kind: FaultKind,
}

/// What happened to a propagator.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum FaultKind {
    /// It panicked, with this message.
    #[error("panicked: {0}")]
    Panicked(String),
    /// It returned this error.
    #[error("failed: {0}")]
    Failed(String),
    /// Its output's lattice refused what it gave.
    #[error("gave a value that its output refuses: {0}")]
    Refused(Invalid),
    /// It used up the [firing budget](crate::Options::firing_budget), and was halted.
    #[error("was halted after {firings} firings; its cycle does not converge: {}", List(.cycle, ", "))]
    #[non_exhaustive]
    Diverged {
        /// The budget.
        firings: u32,
        /// The names of the propagators on cycles with it, and its own.
        cycle: Vec<String>,
    },
}

pub(crate) fn panic_message(payload: &(dyn Any + Send)) -> String {
    let text = payload.downcast_ref::<&str>().copied();
    text.or_else(|| payload.downcast_ref::<String>().map(String::as_str))
        .unwrap_or("no message")
        .to_owned()
}
