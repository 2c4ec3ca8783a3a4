//! The numbers by which one host knows the parts of its network.

use std::hash::BuildHasher;
use std::num::NonZeroU32;

/// How many partitions a large cell has, each with its own lock. A `u64` holds a bit for each.
pub(crate) const SHARDS: usize = 64;

const LOW_BITS: u32 = SHARDS.trailing_zeros();

/// How many slots a shard can have: what is left of a `u32` beside the shard's number.
pub(crate) const MAX_SLOTS: usize = 1 << (u32::BITS - LOW_BITS);

/// How many of a family's members lie side by side in one shard, to share cache lines.
pub(crate) const NEIGHBOURS: usize = 16;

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

/// The propagators of one network that share a name, a function's type and the types of their cells.
/// They are kept side by side, and called its members.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct PropagatorId(pub(crate) u32);

impl PropagatorId {
    pub(crate) fn index(self) -> usize {
        self.0 as usize
    }

    pub(crate) const fn task(self, index: usize) -> TaskId {
        TaskId { propagator: self, index: index as u32 }
    }
}

/// What the scheduler fires: one member of a propagator, or one lane of a keyed operator. An
/// operator has a lane per worker, each for a share of its input's shards.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct TaskId {
    pub(crate) propagator: PropagatorId,
    index: u32,
}

impl TaskId {
    #[inline]
    pub(crate) fn index(self) -> usize {
        self.index as usize
    }
}

/// An element's position in its cell: a shard, and a slot in that. It never changes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Row(pub(crate) u32);

impl Row {
    #[inline]
    pub(crate) fn new(shard: usize, slot: usize) -> Self {
        Self((slot << LOW_BITS | shard) as u32)
    }

    #[inline]
    pub(crate) fn of_member(member: u32) -> Self {
        let (block, within) = (member as usize / NEIGHBOURS, member as usize % NEIGHBOURS);
        Self::new(block % SHARDS, block / SHARDS * NEIGHBOURS + within)
    }

    /// The inverse of [`of_member`](Self::of_member).
    pub(crate) fn member(self) -> u32 {
        let (round, within) = (self.slot() / NEIGHBOURS, self.slot() % NEIGHBOURS);
        ((round * SHARDS + self.shard()) * NEIGHBOURS + within) as u32
    }

    #[inline]
    pub(crate) fn shard(self) -> usize {
        self.0 as usize % SHARDS
    }

    #[inline]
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

impl Place {
    /// The place with this [`cell`](Self::cell) and [`row`](Self::row).
    #[inline]
    pub fn new(cell: CellId, row: Row) -> Self {
        Self { cell, row }
    }

    /// The cell that the element is in.
    #[inline]
    pub fn cell(self) -> CellId {
        self.cell
    }

    /// Where it is in that cell.
    #[inline]
    pub fn row(self) -> Row {
        self.row
    }
}

/// The positions of the bits that are set, from the lowest.
pub(crate) fn bits(mut mask: u64) -> impl Iterator<Item = usize> {
    std::iter::from_fn(move || {
        let bit = (mask != 0).then(|| mask.trailing_zeros() as usize)?;
        mask &= mask - 1;
        Some(bit)
    })
}

/// The positions of the bits that are set, from `first` on and then from the lowest.
pub(crate) fn bits_from(mask: u64, first: usize) -> impl Iterator<Item = usize> {
    bits(mask.rotate_right(first as u32)).map(move |bit| (bit + first) % SHARDS)
}
