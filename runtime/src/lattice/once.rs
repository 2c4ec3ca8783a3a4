//! A value that is written once.

use std::fmt;

use serde::{Deserialize, Serialize};

use super::{Datum, Invalid, Lattice, admit_datum, shape};

/// A value that may be told any number of times, so long as it is always the same.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Once<T> {
    /// The only value told.
    Value(T),
    /// Different values were told.
    Contradiction,
}

impl<T> Once<T> {
    /// The value, unless there is a contradiction.
    pub fn get(&self) -> Option<&T> {
        match self {
            Self::Value(value) => Some(value),
            Self::Contradiction => None,
        }
    }

    /// Applies any function to the value and passes a contradiction on, which is monotone.
    pub fn map<U>(&self, function: impl FnOnce(&T) -> U) -> Once<U> {
        self.get().map_or(Once::Contradiction, |value| Once::Value(function(value)))
    }
}

impl<T: Datum> Lattice for Once<T> {
    fn name() -> String {
        format!("once<{}>", shape::<T>())
    }

    fn merge(&mut self, other: &Self) -> Option<Self> {
        (!self.covers(other)).then(|| {
            *self = Self::Contradiction;
            Self::Contradiction
        })
    }

    fn covers(&self, other: &Self) -> bool {
        self.is_contradiction() || self == other
    }

    fn is_contradiction(&self) -> bool {
        matches!(self, Self::Contradiction)
    }

    fn admit(&mut self) -> Result<(), Invalid> {
        match self {
            Self::Value(value) => admit_datum(value),
            Self::Contradiction => Ok(()),
        }
    }
}

impl<T: fmt::Display> fmt::Display for Once<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Value(value) => value.fmt(f),
            Self::Contradiction => f.write_str("contradiction"),
        }
    }
}
