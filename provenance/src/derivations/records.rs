//! How a derivation lies in memory, and how a stamp leads to it.

use std::num::NonZeroU32;
use std::ops::{Index, IndexMut, Range};

use propnet_runtime::hooks::{Row, Stamp};

use super::templates::TemplateId;

/// The low bits of a stamp say which list it is in, and the others where.
const LIST_BITS: u32 = 2;

/// The least stamp of a told value or a stand-in.
pub(crate) const FIRST_INPUT: Stamp = Stamp(NonZeroU32::MIN);

/// The stamp that comes `steps` after that of a told value, if they are given in a row.
pub(crate) fn input_after(stamp: Stamp, steps: u32) -> Stamp {
    Stamp(stamp.0.saturating_add(steps << LIST_BITS))
}

#[derive(Clone, Copy)]
pub(super) enum Position {
    Input(usize),
    Narrow(usize),
    Wide(usize),
}

impl Position {
    #[inline]
    pub fn of(stamp: Stamp) -> Self {
        match split(stamp.0) {
            (at, 1) => Self::Input(at),
            (at, 2) => Self::Narrow(at),
            (at, _) => Self::Wide(at),
        }
    }

    #[inline]
    pub fn stamp(self) -> Stamp {
        Stamp(match self {
            Self::Input(at) => join(at, 1),
            Self::Narrow(at) => join(at, 2),
            Self::Wide(at) => join(at, 3),
        })
    }
}

/// Leads to a [`Use`]: in a narrow derivation, or among those of the wide ones.
#[derive(Clone, Copy)]
pub(super) struct Link(NonZeroU32);

impl Link {
    #[inline]
    pub fn to_narrow(at: usize) -> Self {
        Self(join(at, 2))
    }

    pub fn to_wide_use(at: usize) -> Self {
        Self(join(at, 3))
    }

    pub fn target(self) -> Target {
        match split(self.0) {
            (at, 2) => Target::Narrow(at),
            (at, _) => Target::WideUse(at),
        }
    }
}

pub(super) enum Target {
    Narrow(usize),
    WideUse(usize),
}

#[inline]
fn join(at: usize, list: usize) -> NonZeroU32 {
    let number = u32::try_from(at << LIST_BITS | list).ok().and_then(NonZeroU32::new);
    number.expect("a host keeps fewer than 2^30 derivations of one kind, and as many uses of them")
}

#[inline]
fn split(number: NonZeroU32) -> (usize, u32) {
    ((number.get() >> LIST_BITS) as usize, number.get() % (1 << LIST_BITS))
}

/// What every derivation has.
pub(super) struct Head {
    /// Its template, and [`FALLEN`](Self::FALLEN).
    word: u32,
    pub row: Row,
    pub last_use: Option<Link>,
}

impl Head {
    const FALLEN: u32 = 1 << 31;

    pub fn new(template: TemplateId, row: Row) -> Self {
        Self { word: template.0, row, last_use: None }
    }

    pub fn template(&self) -> TemplateId {
        TemplateId(self.word & !Self::FALLEN)
    }

    pub fn set_template(&mut self, template: TemplateId) {
        self.word = self.word & Self::FALLEN | template.0;
    }

    pub fn stands(&self) -> bool {
        self.word & Self::FALLEN == 0
    }

    pub fn set_stands(&mut self, stands: bool) {
        self.word = self.template().0 | if stands { 0 } else { Self::FALLEN };
    }
}

/// A told value or a stand-in.
pub(super) struct Input {
    pub head: Head,
    pub record: u32,
}

/// One with up to two parents, as a join's has.
pub(super) struct Narrow {
    pub head: Head,
    pub uses: [Option<Use>; 2],
}

pub(super) struct Wide {
    pub head: Head,
    pub uses: Range<u32>,
}

impl Wide {
    pub fn range(&self) -> Range<usize> {
        self.uses.start as usize..self.uses.end as usize
    }
}

#[derive(Clone, Copy)]
pub(super) struct Use {
    pub parent: Stamp,
    /// The parent's use before this one.
    pub previous: Option<Link>,
}

const _: () = assert!(size_of::<Input>() == 16 && size_of::<Narrow>() == 28);

/// A list whose positions can be given again.
pub(super) struct Arena<T> {
    items: Vec<T>,
    /// The last is given first.
    pub free: Vec<u32>,
}

impl<T> Arena<T> {
    pub fn len(&self) -> usize {
        self.items.len() - self.free.len()
    }

    /// All of them, also the free ones.
    pub fn positions(&self) -> Range<usize> {
        0..self.items.len()
    }

    #[inline]
    pub fn add(&mut self, item: T) -> usize {
        if let Some(at) = self.free.pop() {
            self.items[at as usize] = item;
            return at as usize;
        }
        self.items.push(item);
        self.items.len() - 1
    }
}

impl<T> Default for Arena<T> {
    fn default() -> Self {
        Self { items: Vec::new(), free: Vec::new() }
    }
}

impl<T> Index<usize> for Arena<T> {
    type Output = T;

    fn index(&self, at: usize) -> &T {
        &self.items[at]
    }
}

impl<T> IndexMut<usize> for Arena<T> {
    fn index_mut(&mut self, at: usize) -> &mut T {
        &mut self.items[at]
    }
}
