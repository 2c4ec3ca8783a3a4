//! A derivation for each stamp, in 16 to 28 bytes.
//!
//! A derivation holds no value and no key. Its parents are always older, so there is no cycle, and
//! each parent lists its uses, so that a retraction visits only what it touches.
//!
//! Provenance costs about as much time as it takes memory. So what derivations have in common is
//! kept once, as a [template](templates), and there is a list of [records](records) for each
//! number of parents.

mod records;
mod sweep;
mod templates;

use propnet_runtime::hooks::{Place, PropagatorId, Stamp};

use self::records::{Arena, Head, Input, Link, Narrow, Position, Target, Use, Wide};
pub(crate) use self::records::{FIRST_INPUT, input_after};
pub(crate) use self::sweep::Marks;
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
    Elsewhere(LabelId),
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
    /// Whether it is that of a single write, and so has a key and a value.
    pub fn is_one_write(&self) -> bool {
        !matches!(self.origin, Origin::Firing(_)) && self.basis != Basis::Unknown
    }
}

#[derive(Default)]
pub(crate) struct Derivations {
    templates: Templates,
    inputs: Arena<Input>,
    narrow: Arena<Narrow>,
    wide: Arena<Wide>,
    /// The parents of the wide ones, side by side, each with its child.
    wide_uses: Vec<(Use, Stamp)>,
}

impl Derivations {
    pub fn len(&self) -> usize {
        self.inputs.len() + self.narrow.len() + self.wide.len()
    }

    /// Their size, in units of about one. A closure over a large table has few derivations with
    /// many parents each, so those count too.
    pub fn weight(&self) -> usize {
        self.len() + self.wide_uses.len() / 4
    }

    /// Adds one that stands. Only one whose basis is `Derived` has parents.
    #[inline]
    pub fn add(&mut self, derivation: Derivation, parents: &[Stamp]) -> Stamp {
        let (head, record) = self.pack(derivation);
        if derivation.basis != Basis::Derived {
            return Position::Input(self.inputs.add(Input { head, record })).stamp();
        }
        let position = match parents.len() {
            ..=2 => Position::Narrow(self.narrow.add(Narrow { head, uses: [None; 2] })),
            _ => Position::Wide(self.wide.add(Wide { head, uses: 0..0 })),
        };
        self.link(position, parents);
        position.stamp()
    }

    pub fn get(&self, stamp: Stamp) -> Derivation {
        let head = self.head(stamp);
        let Template { cell, origin, basis } = self.templates.get(head.template());
        let basis = match (basis, Position::of(stamp)) {
            (Basis::Told(source), Position::Input(at)) => {
                Basis::Told(source.with_low_half(self.inputs[at].record))
            }
            _ => basis,
        };
        Derivation { place: cell.map(|cell| Place::new(cell, head.row)), origin, basis }
    }

    /// Changes a derivation's place or source.
    pub fn set(&mut self, stamp: Stamp, derivation: Derivation) {
        let (packed, record) = self.pack(derivation);
        let head = self.head_mut(stamp);
        head.row = packed.row;
        head.set_template(packed.template());
        if let Position::Input(at) = Position::of(stamp) {
            self.inputs[at].record = record;
        }
    }

    /// False if it rests on a retracted source.
    pub fn stands(&self, stamp: Stamp) -> bool {
        self.head(stamp).stands()
    }

    /// One that falls forgets its uses, which fall with it. A restore brings back only what was
    /// told; what was derived is derived again.
    pub fn set_stands(&mut self, stamp: Stamp, stands: bool) {
        let head = self.head_mut(stamp);
        head.set_stands(stands);
        head.last_use.take_if(|_| !stands);
    }

    pub fn parents(&self, stamp: Stamp) -> impl DoubleEndedIterator<Item = Stamp> {
        let (narrow, wide) = match Position::of(stamp) {
            Position::Input(_) => ([None; 2], &[][..]),
            Position::Narrow(at) => (self.narrow[at].uses, &[][..]),
            Position::Wide(at) => ([None; 2], &self.wide_uses[self.wide[at].range()]),
        };
        narrow.into_iter().flatten().chain(wide.iter().map(|used| used.0)).map(|used| used.parent)
    }

    pub fn children(&self, parent: Stamp) -> impl Iterator<Item = Stamp> {
        let follow = move |link: Link| match link.target() {
            Target::Narrow(narrow) => {
                let mut uses = self.narrow[narrow].uses.into_iter().flatten();
                let used = uses.find(|used| used.parent == parent);
                (used.expect("a use is listed by its parent"), Position::Narrow(narrow).stamp())
            }
            Target::WideUse(at) => self.wide_uses[at],
        };
        let last = self.head(parent).last_use.map(follow);
        std::iter::successors(last, move |(used, _)| used.previous.map(follow))
            .map(|(_, child)| child)
    }

    /// Every stamp that has been given. One that is free again has no place.
    pub fn stamps(&self) -> impl DoubleEndedIterator<Item = Stamp> + use<> {
        let inputs = self.inputs.positions().map(Position::Input);
        let narrow = self.narrow.positions().map(Position::Narrow);
        let wide = self.wide.positions().map(Position::Wide);
        inputs.chain(narrow).chain(wide).map(Position::stamp)
    }

    /// Sets a derivation's parents, and lists it among their uses.
    #[inline]
    fn link(&mut self, child: Position, parents: &[Stamp]) {
        match child {
            Position::Input(_) => {}
            Position::Narrow(at) => {
                // A list is followed by looking for its parent, so that must be there only once.
                let second = parents.get(1).filter(|&second| *second != parents[0]);
                let first = parents.first().map(|&parent| self.used(parent, Link::to_narrow(at)));
                let second = second.map(|&parent| self.used(parent, Link::to_narrow(at)));
                self.narrow[at].uses = [first, second];
            }
            Position::Wide(at) => {
                let start = self.wide_uses.len() as u32;
                for &parent in parents {
                    let used = self.used(parent, Link::to_wide_use(self.wide_uses.len()));
                    self.wide_uses.push((used, child.stamp()));
                }
                self.wide[at].uses = start..self.wide_uses.len() as u32;
            }
        }
    }

    #[inline]
    fn used(&mut self, parent: Stamp, by: Link) -> Use {
        Use { parent, previous: self.head_mut(parent).last_use.replace(by) }
    }

    /// A derivation's head, and the low half of its record's number.
    #[inline]
    fn pack(&mut self, Derivation { place, origin, basis }: Derivation) -> (Head, u32) {
        let (basis, record) = match basis {
            Basis::Told(source) => (Basis::Told(source.with_low_half(0)), source.low_half()),
            _ => (basis, 0),
        };
        let template = self.templates.id(Template { cell: place.map(Place::cell), origin, basis });
        (Head::new(template, place.map(Place::row).unwrap_or_default()), record)
    }

    fn head(&self, stamp: Stamp) -> &Head {
        match Position::of(stamp) {
            Position::Input(at) => &self.inputs[at].head,
            Position::Narrow(at) => &self.narrow[at].head,
            Position::Wide(at) => &self.wide[at].head,
        }
    }

    #[inline]
    fn head_mut(&mut self, stamp: Stamp) -> &mut Head {
        match Position::of(stamp) {
            Position::Input(at) => &mut self.inputs[at].head,
            Position::Narrow(at) => &mut self.narrow[at].head,
            Position::Wide(at) => &mut self.wide[at].head,
        }
    }
}
