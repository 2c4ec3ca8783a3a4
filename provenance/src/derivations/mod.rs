//! A derivation for each stamp: 8 bytes for a numbered record, and 24 for the result of a join.
//!
//! A derivation holds no value and no key. Its parents are always older, so there is no cycle, and
//! each parent lists its uses, so that a retraction visits only what it touches.
//!
//! Provenance costs about as much time as it takes memory. So derivations are [columns] of small
//! numbers, and what they have in common is kept once, as a [template](templates).

mod columns;
mod marks;
mod position;
mod sweep;
mod templates;

use std::hint::black_box;
use std::ops::Range;

use propnet_runtime::hooks::{Place, PropagatorId, Row, Stamp};

use self::columns::{Columns, Common};
pub(crate) use self::marks::Marks;
pub(crate) use self::position::{FIRST_INPUT, input_after};
use self::position::{Link, List, Position};
pub(crate) use self::templates::TemplateId;
use self::templates::{Template, Templates};
use crate::names::LabelId;
use crate::sources::SourceRef;

/// A derivation without its parents, unpacked.
#[derive(Clone, Copy)]
pub(crate) struct Derivation {
    /// Where its write is or was. One that came only as an ancestor of a mirrored write has none.
    pub place: Option<Place>,
    pub origin: Origin,
    pub basis: Basis,
}

/// Where a write was made.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) enum Origin {
    Outside,
    Propagator(PropagatorId),
    /// It is no write, but what many writes of one firing share. Its place is that of the first.
    Firing(PropagatorId),
    /// On another host, or on this one and read back from its store.
    Elsewhere(LabelId),
    /// A [`Firing`](Self::Firing) that has been read back from the store.
    EarlierFiring(LabelId),
    /// On or beyond a peer, of whose label only the host counts.
    Peer(LabelId),
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) enum Basis {
    Told(SourceRef),
    /// It is a [stand-in](crate::stand_in) for writes anywhere in its place's cell.
    Unknown,
    Derived,
}

impl Derivation {
    pub fn row(&self) -> Row {
        self.place.map(Place::row).unwrap_or_default()
    }

    /// Whether it is what many writes of one firing share.
    pub fn gathers(&self) -> bool {
        matches!(self.origin, Origin::Firing(_) | Origin::EarlierFiring(_))
    }

    /// Whether it is that of a single write, and so has a key and a value.
    pub fn is_one_write(&self) -> bool {
        !self.gathers() && self.basis != Basis::Unknown
    }
}

#[derive(Clone, Copy)]
struct Use {
    parent: Stamp,
    /// The parent's use before this one.
    previous: Option<Link>,
}

#[derive(Default)]
pub(crate) struct Derivations {
    templates: Templates,
    lists: [Columns; List::ALL.len()],
    /// Those that rest on a retracted source.
    fallen: Marks,
    narrow: Vec<[Option<Use>; 2]>,
    /// The narrow ones that their parents do not list yet.
    unlinked: Vec<u32>,
    /// Each wide one's part of `wide_uses`, where a use comes with its child.
    wide: Vec<Range<u32>>,
    wide_uses: Vec<(Use, Stamp)>,
}

impl Derivations {
    pub fn len(&self) -> usize {
        self.lists.iter().map(Columns::len).sum()
    }

    /// Their size, in units of about one. A closure over a large table has few derivations with
    /// many parents each, so those count too.
    pub fn weight(&self) -> usize {
        self.len() + self.wide_uses.len() / 4
    }

    /// What derivations like this one share, whatever their rows and parents, and whatever the low
    /// half of their record's number.
    #[inline]
    pub fn template(&mut self, Derivation { place, origin, mut basis }: Derivation) -> TemplateId {
        if let Basis::Told(source) = &mut basis {
            *source = source.with_low_half(0);
        }
        self.templates.id(Template { cell: place.map(Place::cell), origin, basis })
    }

    /// Adds a told value or a stand-in.
    #[inline(always)]
    pub fn add_input(&mut self, template: TemplateId, row: Row, low_half: Option<u32>) -> Stamp {
        let columns = &mut self.lists[List::Inputs as usize];
        let at = columns.allocate();
        columns.set(at, Common::new(template, at, low_half), row);
        Position { list: List::Inputs, at }.stamp()
    }

    /// Adds a derived one. It is among its parents' [`children`](Self::children) only after the next
    /// [`link`](Self::link).
    #[inline(always)]
    pub fn add_narrow(
        &mut self,
        template: TemplateId,
        row: Row,
        parents: [Option<Stamp>; 2],
    ) -> Stamp {
        let columns = &mut self.lists[List::Narrow as usize];
        let at = columns.allocate();
        columns.set(at, Common::new(template, at, None), row);
        self.set_narrow(at, parents);
        Position { list: List::Narrow, at }.stamp()
    }

    #[inline(always)]
    fn set_narrow(&mut self, at: usize, [a, b]: [Option<Stamp>; 2]) {
        // A parent's uses are followed by looking for it, so it must be there only once.
        let uses =
            [a, b.filter(|_| a != b)].map(|parent| Some(Use { parent: parent?, previous: None }));
        put(&mut self.narrow, at, uses);
        self.unlinked.push(at as u32);
    }

    pub fn add_wide(&mut self, template: TemplateId, row: Row, parents: &[Stamp]) -> Stamp {
        let columns = &mut self.lists[List::Wide as usize];
        let at = columns.allocate();
        columns.set(at, Common::new(template, at, None), row);
        self.link_wide(at, parents.iter().copied());
        Position { list: List::Wide, at }.stamp()
    }

    /// Gives a derivation back the parents that it was cut from, or that it was added without.
    pub fn attach(&mut self, stamp: Stamp, parents: &[Stamp]) {
        match Position::of(stamp) {
            Position { list: List::Wide, at } => self.link_wide(at, parents.iter().copied()),
            Position { at, .. } => {
                self.set_narrow(at, [0, 1].map(|at| parents.get(at).copied()));
                self.link();
            }
        }
    }

    /// Lists the new derivations among their parents' uses. Each of those is a cache miss, and in
    /// a short loop that only reads, the misses overlap.
    pub fn link(&mut self) {
        let uses = self.unlinked.iter().flat_map(|&at| self.narrow[at as usize]).flatten();
        black_box(uses.filter(|used| last_use(&mut self.lists, used.parent).is_some()).count());
        for at in self.unlinked.drain(..).map(|at| at as usize) {
            for Use { parent, previous } in self.narrow[at].iter_mut().flatten() {
                *previous = last_use(&mut self.lists, *parent).replace(Link::new(List::Narrow, at));
            }
        }
    }

    pub fn get(&self, stamp: Stamp) -> Derivation {
        let Position { list, at } = Position::of(stamp);
        let columns = &self.lists[list as usize];
        let Common { template, offset } = columns.common(at);
        let Template { cell, origin, mut basis } = self.templates.get(template);
        if let Basis::Told(source) = &mut basis {
            *source = source.with_low_half(offset.wrapping_add(at as u32));
        }
        Derivation { place: cell.map(|cell| Place::new(cell, columns.rows[at])), origin, basis }
    }

    /// Changes a derivation's place or source.
    pub fn set(&mut self, stamp: Stamp, derivation: Derivation) {
        let (Position { list, at }, template) = (Position::of(stamp), self.template(derivation));
        let low_half = match derivation.basis {
            Basis::Told(source) => source.low_half(),
            _ => None,
        };
        self.lists[list as usize].set(at, Common::new(template, at, low_half), derivation.row());
    }

    /// False if it rests on a retracted source.
    #[inline]
    pub fn stands(&self, stamp: Stamp) -> bool {
        !self.fallen.contains(stamp)
    }

    /// It forgets its uses, which must fall with it.
    pub fn fall(&mut self, stamp: Stamp) {
        self.fallen.insert(stamp);
        *last_use(&mut self.lists, stamp) = None;
    }

    /// Only what was told is restored; what was derived is derived again.
    pub fn restore(&mut self, stamp: Stamp) {
        self.fallen.remove(stamp);
    }

    pub fn parents(&self, stamp: Stamp) -> impl DoubleEndedIterator<Item = Stamp> {
        let Position { list, at } = Position::of(stamp);
        let (narrow, wide) = match list {
            List::Inputs => ([None; 2], &[][..]),
            List::Narrow => (self.narrow[at], &[][..]),
            List::Wide => ([None; 2], &self.wide_uses[self.wide_range(at)]),
        };
        narrow.into_iter().flatten().chain(wide.iter().map(|used| used.0)).map(|used| used.parent)
    }

    pub fn children(&self, parent: Stamp) -> impl Iterator<Item = Stamp> {
        debug_assert!(self.unlinked.is_empty());
        let follow = move |link: Link| match link.target() {
            child @ Position { list: List::Narrow, at } => {
                let used = self.narrow[at].into_iter().flatten().find(|used| used.parent == parent);
                (used.expect("a parent lists only its own uses"), child.stamp())
            }
            Position { at, .. } => self.wide_uses[at],
        };
        let Position { list, at } = Position::of(parent);
        let last = self.lists[list as usize].last_use[at].map(follow);
        std::iter::successors(last, move |(used, _)| used.previous.map(follow))
            .map(|(_, child)| child)
    }

    /// The stamps that are not free.
    pub fn stamps(&self) -> impl Iterator<Item = Stamp> {
        List::ALL.into_iter().zip(&self.lists).flat_map(|(list, columns)| {
            let mut free = columns.free.iter().rev().peekable();
            (0..columns.rows.len())
                .filter(move |&at| free.next_if(|&&free| free as usize == at).is_none())
                .map(move |at| Position { list, at }.stamp())
        })
    }

    fn link_wide(&mut self, at: usize, parents: impl Iterator<Item = Stamp>) {
        let (start, child) = (self.wide_uses.len(), Position { list: List::Wide, at }.stamp());
        for parent in parents {
            let link = Link::new(List::Wide, self.wide_uses.len());
            let previous = last_use(&mut self.lists, parent).replace(link);
            self.wide_uses.push((Use { parent, previous }, child));
        }
        put(&mut self.wide, at, start as u32..self.wide_uses.len() as u32);
    }

    fn wide_range(&self, at: usize) -> Range<usize> {
        self.wide[at].start as usize..self.wide[at].end as usize
    }
}

#[inline]
fn last_use(lists: &mut [Columns; 3], stamp: Stamp) -> &mut Option<Link> {
    let Position { list, at } = Position::of(stamp);
    &mut lists[list as usize].last_use[at]
}

/// Sets an item of a column, or adds the next.
#[inline]
fn put<T>(column: &mut Vec<T>, at: usize, item: T) {
    match column.get_mut(at) {
        Some(old) => *old = item,
        None => column.push(item),
    }
}
