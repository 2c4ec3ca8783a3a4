//! A value that the last writer sets.

use serde::{Deserialize, Serialize};

use super::{Datum, Lattice, Lexicographic, Once, Timestamp};

/// The value with the latest [`Timestamp`], whatever the order of arrival.
///
/// The value can change in any direction, so compute with it in a view and not in a propagator.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, Lattice)]
#[lattice(crate = crate, name = "register")]
#[serde(transparent)]
pub struct Register<T> {
    last: Lexicographic<Timestamp, Once<T>>,
}

impl<T: Datum> Register<T> {
    /// A write of `value` at a time read from a [`Clock`](super::Clock).
    pub fn new(written: Timestamp, value: T) -> Self {
        Self { last: Lexicographic { rank: written, value: Once::Value(value) } }
    }

    /// The last value written. `None` is a contradiction: two writes had one timestamp.
    pub fn get(&self) -> Option<&T> {
        self.last.value.get()
    }

    /// When and where it was written.
    pub fn written(&self) -> &Timestamp {
        &self.last.rank
    }
}
