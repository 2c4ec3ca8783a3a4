//! A pair in which the first part decides.

use std::cmp::Ordering;

use serde::{Deserialize, Serialize};

use super::{Datum, Invalid, Lattice, admit_datum, keep_higher, shape, signature};

/// A value with a rank. A higher rank replaces a lower one; at equal ranks the values merge.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Lexicographic<R, L> {
    /// A version, a round or a priority. It must be totally ordered.
    pub rank: R,
    /// What is known at that rank.
    pub value: L,
}

impl<R: Datum + PartialOrd, L: Lattice> Lattice for Lexicographic<R, L> {
    fn name() -> String {
        format!("lexicographic<{}, {}>", shape::<R>(), signature::<L>())
    }

    fn merge(&mut self, other: &Self) -> Option<Self> {
        if self.rank != other.rank {
            return keep_higher(self, other);
        }
        self.value.merge(&other.value).map(|value| Self { rank: other.rank.clone(), value })
    }

    fn covers(&self, other: &Self) -> bool {
        match self.rank.partial_cmp(&other.rank) {
            Some(Ordering::Equal) => self.value.covers(&other.value),
            order => order == Some(Ordering::Greater),
        }
    }

    fn is_contradiction(&self) -> bool {
        self.value.is_contradiction()
    }

    fn admit(&mut self) -> Result<(), Invalid> {
        admit_datum(&mut self.rank)?;
        self.value.admit()
    }

    fn size(&self) -> usize {
        self.value.size()
    }
}
