//! What can go wrong in building, telling and settling.

use std::fmt;
use std::time::Duration;

use crate::durable::StoreError;
use crate::fault::Fault;
use crate::hooks::Denied;
use crate::lattice::Invalid;

/// A blueprint could not be started, or added to a running network. Nothing of it was.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum BuildError {
    /// Hosts match cells by name, so a name must be unique.
    #[error("two cells are named \"{0}\"; give each a name of its own")]
    DuplicateCell(String),
    /// Grants treat a name with `#` as that of a part of another cell.
    #[error("a cell cannot be named \"{0}\"; `#` is kept for the cells that a rewrite adds")]
    ReservedName(String),
    /// The network would pass one of its stated limits.
    #[error("a network can have at most {limit} {what}")]
    TooLarge {
        /// What there is too much of.
        what: &'static str,
        /// How much there may be.
        limit: usize,
    },
    /// The operating system gave no thread.
    #[error("cannot start a worker thread: {0}")]
    Thread(#[source] std::io::Error),
    /// The store could not be opened, or does not suit the blueprint.
    #[error(transparent)]
    Store(#[from] StoreError),
}

/// A name that is no source. A source is a path: segments with `/` between them, none empty.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0:?} is not a source; write a path with no empty segment, such as noaa/JFK/11769")]
pub struct SourceError(String);

impl SourceError {
    /// Checks the name of a source, or of a prefix of sources.
    ///
    /// # Errors
    ///
    /// If it has an empty segment.
    pub fn check(source: &str) -> Result<(), Self> {
        if source.split('/').any(str::is_empty) { Err(Self(source.to_owned())) } else { Ok(()) }
    }
}

/// Something could not be told. Nothing of that call was.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum TellError {
    /// The source's name is no path.
    #[error(transparent)]
    Source(#[from] SourceError),
    /// This host may not speak for the source.
    #[error(transparent)]
    Denied(#[from] Denied),
    /// The lattice refused a value.
    #[error("{writer} cannot tell cell \"{cell}\" that value: {reason}")]
    #[non_exhaustive]
    Value {
        /// The source, with the record's number if it has one.
        writer: String,
        /// The cell's name.
        cell: String,
        /// What is wrong with the value.
        reason: Invalid,
    },
    /// A key and its value are too large to cross a link, and the cell is mirrored.
    #[error(
        "{writer} cannot tell cell \"{cell}\" an element of {bytes} bytes; the limit for a mirrored cell is {limit}, so spread it over a table"
    )]
    #[non_exhaustive]
    TooLarge {
        /// The source, with the record's number if it has one.
        writer: String,
        /// The cell's name.
        cell: String,
        /// Their size as MessagePack.
        bytes: usize,
        /// The most that they may have.
        limit: usize,
    },
    /// Other hosts were to keep the input, and it cannot be sent to them.
    #[error("what is told to cell \"{cell}\" cannot be kept on other hosts: {reason}")]
    #[non_exhaustive]
    NotReplicable {
        /// The cell's name.
        cell: String,
        /// The cause.
        reason: String,
    },
}

/// An input is not known to be on as many hosts as were asked for. It is in its cell all the same.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum ReplicaError {
    /// This host's own store could not be written.
    #[error(transparent)]
    Store(#[from] StoreError),
    /// The network is not linked to any other.
    #[error("the input cannot be kept on other hosts, since the network has no host")]
    NoHost,
    /// Too few hosts have confirmed it in time.
    #[error(
        "the input is not on {hosts} hosts after {waited:?}; of the others, [{}] have confirmed it, and one counts only if it mirrors the cell with all grants",
        List(peers, ", ")
    )]
    #[non_exhaustive]
    Deadline {
        /// The deadline.
        waited: Duration,
        /// How many were asked for.
        hosts: usize,
        /// The others that have confirmed it.
        peers: Vec<String>,
    },
}

/// A network did not settle, or some of it failed on the way.
#[derive(Clone, Debug, thiserror::Error)]
#[non_exhaustive]
pub enum SettleError {
    /// The network has settled, but without the work of these propagators.
    #[error("{}", List(.0, "; "))]
    Faults(Vec<Fault>),
    /// The network goes on, and can be waited for again.
    #[error("not settled after {waited:?}: {outstanding}")]
    #[non_exhaustive]
    Deadline {
        /// The deadline.
        waited: Duration,
        /// What the network was waiting for.
        outstanding: Outstanding,
    },
    /// This host has settled, but its store could not be written.
    #[error(transparent)]
    Store(#[from] StoreError),
}

/// What keeps a network from settling.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Outstanding {
    /// Some of the propagators and links that are at work, in words.
    pub busy: Vec<String>,
    /// The hosts that no chain of links leads to. Also one whose link to another host is down, if
    /// the other ways between the two do not carry all their cells.
    pub out_of_reach: Vec<String>,
}

impl fmt::Display for Outstanding {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (busy, absent) = (List(&self.busy, ", "), List(&self.out_of_reach, ", "));
        match (self.busy.is_empty(), self.out_of_reach.is_empty()) {
            (true, true) => f.write_str("writes keep coming"),
            (false, true) => write!(f, "still busy: {busy}"),
            (true, false) => write!(f, "out of reach: {absent}"),
            (false, false) => write!(f, "still busy: {busy}; out of reach: {absent}"),
        }
    }
}

/// The first items of a list with a separator, and how many more there are.
pub(crate) struct List<'a, T>(pub &'a [T], pub &'static str);

impl<T: fmt::Display> fmt::Display for List<'_, T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        const SHOWN: usize = 12;
        let Self(items, separator) = *self;
        for (position, item) in items.iter().take(SHOWN).enumerate() {
            write!(f, "{}{item}", if position == 0 { "" } else { separator })?;
        }
        match items.len().saturating_sub(SHOWN) {
            0 => Ok(()),
            more => write!(f, "{separator}and {more} more"),
        }
    }
}
