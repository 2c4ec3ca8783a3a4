//! How a stamp leads to its derivation.

use std::num::NonZeroU32;

use propnet_runtime::hooks::Stamp;

/// The low bits of a stamp say which list it is in, and the others where.
const LIST_BITS: u32 = 2;

/// The least stamp of a told value or a stand-in.
pub(crate) const FIRST_INPUT: Stamp = Stamp(NonZeroU32::MIN);

/// The stamp that comes `steps` after that of a told value, if they are given in a row.
pub(crate) fn input_after(stamp: Stamp, steps: u32) -> Stamp {
    Stamp(stamp.0.saturating_add(steps << LIST_BITS))
}

/// Derivations are listed by how many parents they have.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum List {
    /// Told values and stand-ins have none.
    Inputs,
    /// Up to two, as a join's have.
    Narrow,
    Wide,
}

impl List {
    pub const ALL: [Self; 3] = [Self::Inputs, Self::Narrow, Self::Wide];
}

#[derive(Clone, Copy)]
pub(super) struct Position {
    pub list: List,
    pub at: usize,
}

impl Position {
    #[inline]
    pub fn of(Stamp(number): Stamp) -> Self {
        let list = match number.get() % (1 << LIST_BITS) {
            1 => List::Inputs,
            2 => List::Narrow,
            _ => List::Wide,
        };
        Self { list, at: (number.get() >> LIST_BITS) as usize }
    }

    #[inline]
    pub fn stamp(self) -> Stamp {
        let number = u32::try_from(self.at << LIST_BITS | (self.list as usize + 1));
        let number = number.ok().and_then(NonZeroU32::new);
        Stamp(number.expect("a host keeps under 2^30 derivations of one kind, and as many uses"))
    }
}

/// Leads to one use of a parent: to the narrow derivation that has it, or to its place among the
/// uses of all the wide ones.
#[derive(Clone, Copy)]
pub(super) struct Link(Stamp);

impl Link {
    #[inline]
    pub fn new(list: List, at: usize) -> Self {
        Self(Position { list, at }.stamp())
    }

    pub fn target(self) -> Position {
        Position::of(self.0)
    }
}
