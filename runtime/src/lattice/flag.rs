//! Flags that are raised and never lowered.

use serde::{Deserialize, Serialize};

use super::{Lattice, keep_higher};

/// False until anyone says true.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Flag(pub bool);

impl Lattice for Flag {
    fn name() -> String {
        "flag".into()
    }

    fn merge(&mut self, other: &Self) -> Option<Self> {
        keep_higher(self, other)
    }

    fn covers(&self, other: &Self) -> bool {
        self.0 >= other.0
    }

    fn bottom() -> Option<Self> {
        Some(Self(false))
    }
}

/// Sixty-four flags, one to a bit.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Flags(pub u64);

impl Lattice for Flags {
    fn name() -> String {
        "flags".into()
    }

    fn merge(&mut self, other: &Self) -> Option<Self> {
        let raised = other.0 & !self.0;
        self.0 |= raised;
        (raised != 0).then_some(Self(raised))
    }

    fn bottom() -> Option<Self> {
        Some(Self(0))
    }
}
