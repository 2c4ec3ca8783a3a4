//! The answer to why.

use std::sync::Arc;

use indexmap::IndexSet;
use propnet_runtime::hooks::{Inspector, Place};
use serde::{Deserialize, Serialize};

/// How an element came by its value. It displays as a tree, cut short if that is large.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Explanation {
    /// The element that was asked about.
    pub subject: Finding,
    /// The steps that make up its value, as positions in `steps`. An empty element has none.
    pub roots: Vec<usize>,
    /// Those steps and all that they rest on. Each comes after those that it rests on.
    pub steps: Vec<Step>,
    /// Where the subject is, if it is one element.
    pub(crate) place: Option<Place>,
}

impl Explanation {
    /// The sources that the value rests on, each once, in the order in which they come into it.
    ///
    /// These alone would give the value again, though one of them may be spare.
    pub fn sources(&self) -> Vec<&str> {
        Vec::from_iter(IndexSet::<_>::from_iter(
            self.steps.iter().filter_map(|step| step.cause.source()),
        ))
    }

    /// Whether it leads all the way to real sources. If not, some of those are stand-ins.
    pub fn is_whole(&self) -> bool {
        !self.steps.iter().any(|step| matches!(step.cause, Cause::Unknown { .. }))
    }
}

/// An element, and what this host finds there, in words.
///
/// Provenance holds no keys and no values, so these come from the cell.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Finding {
    /// The name of the cell or view.
    pub cell: Arc<str>,
    /// The key, or the index in a family. A single cell has none, nor has a write that this host
    /// knows only as the ancestor of another.
    pub key: Option<String>,
    /// The value, if this host still holds it.
    pub value: Option<String>,
}

impl Finding {
    pub(crate) fn at(place: Place, network: Inspector) -> Self {
        let cell = Arc::clone(network.cell_name(place.cell()));
        Self { cell, key: network.key(place), value: network.value(place) }
    }
}

/// One write to a cell, or one result of a view.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Step {
    /// What was written, and where to.
    pub written: Finding,
    /// The host on which it was, if that has a name.
    pub host: Option<Arc<str>>,
    /// What it follows from.
    pub cause: Cause,
    /// Whether it rests on a source that was then retracted. Only a history has such steps.
    pub retracted: bool,
}

/// What a [`Step`] follows from. `from` has positions in [`Explanation::steps`].
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub enum Cause {
    /// It was told.
    #[non_exhaustive]
    Told {
        /// By whom.
        source: String,
    },
    /// Its derivation is not known here: it is in an untraced cell, or came without one.
    #[non_exhaustive]
    Unknown {
        /// The stand-in, `via/HOST`.
        source: String,
    },
    /// A propagator wrote it.
    #[non_exhaustive]
    Derived {
        /// The propagator's name.
        propagator: Arc<str>,
        /// The writes that it read.
        from: Vec<usize>,
    },
    /// A view shows it.
    #[non_exhaustive]
    Viewed {
        /// The writes and results that it read.
        from: Vec<usize>,
        /// The cells in which it found nothing more. It rests on that too.
        searched: Vec<Arc<str>>,
    },
}

impl Cause {
    /// The source that told it, or the stand-in for one.
    pub fn source(&self) -> Option<&str> {
        match self {
            Self::Told { source } | Self::Unknown { source } => Some(source),
            _ => None,
        }
    }

    /// The steps that it rests on directly.
    pub fn from(&self) -> &[usize] {
        match self {
            Self::Told { .. } | Self::Unknown { .. } => &[],
            Self::Derived { from, .. } | Self::Viewed { from, .. } => from,
        }
    }
}
