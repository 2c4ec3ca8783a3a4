//! The numbers by which one host knows the parts of its network.

use std::hash::BuildHasher;
use std::num::NonZeroU32;

/// How many partitions a large cell has, each with its own lock. A `u64` holds a bit for each.
pub(crate) const SHARDS: usize = 64;

const LOW_BITS: u32 = SHARDS.trailing_zeros();

/// What is left of a `u32` beside a shard's or a lane's number.
pub(crate) const MAX_INDEX: usize = 1 << (u32::BITS - LOW_BITS);

/// A cell, family, table or view of one network.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct CellId {
    index: u32,
    /// A hash of its name, which gives away an id that is used with an unlike network.
    check: NonZeroU32,
}

impl CellId {
    pub(crate) fn new(index: usize, name: &str) -> Self {
        let hash = foldhash::quality::FixedState::default().hash_one(name);
        Self { index: index as u32, check: NonZeroU32::new(hash as u32).unwrap_or(NonZeroU32::MIN) }
    }

    pub(crate) fn index(self) -> usize {
        self.index as usize
    }
}

/// A propagator of one network.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct PropagatorId(pub(crate) u32);

impl PropagatorId {
    pub(crate) fn index(self) -> usize {
        self.0 as usize
    }

    pub(crate) fn task(self, lane: usize) -> TaskId {
        TaskId(self.0 << LOW_BITS | lane as u32)
    }
}

/// What the scheduler fires: one lane of a propagator. A keyed operator has a lane per worker,
/// each for a share of its input's shards; any other propagator has one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct TaskId(u32);

impl TaskId {
    pub(crate) fn propagator(self) -> PropagatorId {
        PropagatorId(self.0 >> LOW_BITS)
    }

    pub(crate) fn lane(self) -> usize {
        self.0 as usize % SHARDS
    }
}

/// An element's position in its cell: a shard, and a slot in that. It never changes. The row of a
/// family's member is the member's index.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Row(pub(crate) u32);

impl Row {
    pub(crate) fn new(shard: usize, slot: usize) -> Self {
        Self((slot << LOW_BITS | shard) as u32)
    }

    pub(crate) fn shard(self) -> usize {
        self.0 as usize % SHARDS
    }

    pub(crate) fn slot(self) -> usize {
        self.0 as usize / SHARDS
    }
}

/// One element of one network: a cell, a member of a family, or a key of a table or view.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Place {
    pub(crate) cell: CellId,
    pub(crate) row: Row,
}

/// The positions of the bits that are set, from the lowest.
pub(crate) fn bits(mut mask: u64) -> impl Iterator<Item = usize> {
    std::iter::from_fn(move || {
        let bit = (mask != 0).then(|| mask.trailing_zeros() as usize)?;
        mask &= mask - 1;
        Some(bit)
    })
}
