//! The provenance cells of one host: a derivation for each stamp.
//!
//! A derivation's parents are in other cells than its own, so all are kept together, each with the
//! place of its write. It holds no value and no key. Its parents are always older, so there is no
//! cycle, and each parent lists its uses, so that a retraction visits only what it touches.

use std::num::NonZeroU32;
use std::ops::{Index, IndexMut};

use propnet_runtime::hooks::{Place, PropagatorId, Stamp};

use crate::Tracing;
use crate::fold::Ageing;
use crate::names::{LabelId, Names};
use crate::ruling::Rulings;
use crate::sources::{SourceRef, Sources};
use crate::stand_in::StandIns;

pub(crate) struct Ledger {
    pub derivations: Vec<Derivation>,
    /// Each derivation's parents, side by side.
    pub uses: Vec<Use>,
    /// The stamps that can be given again.
    pub free: Vec<Stamp>,
    /// The size at which unneeded derivations are next dropped, and how often they have been.
    pub collect_at: usize,
    pub collections: u64,
    pub sources: Sources,
    pub rulings: Rulings,
    pub names: Names,
    pub tracing: Tracing,
    pub stand_ins: StandIns,
    pub ageing: Ageing,
}

pub(crate) struct Derivation {
    /// Where its write is or was. One that came only as an ancestor of a mirrored write has none.
    pub place: Option<Place>,
    pub origin: Origin,
    pub basis: Basis,
    pub last_use: UseId,
    /// False if it rests on a retracted source. A restore brings back only what was told; what was
    /// derived is derived again.
    pub stands: bool,
}

/// Where a write was made.
#[derive(Clone, Copy)]
pub(crate) enum Origin {
    Outside,
    Propagator(PropagatorId),
    /// It is no write, but what many writes of one firing share. Its place is that of the first.
    Firing(PropagatorId),
    Elsewhere(LabelId),
    /// On or beyond a peer, of whose label only the host counts.
    Peer(LabelId),
}

#[derive(Clone, Copy)]
pub(crate) enum Basis {
    Told(SourceRef),
    /// It is a [stand-in](crate::stand_in) for writes anywhere in its place's cell.
    Unknown,
    /// A range of [`Ledger::uses`].
    Derived {
        start: u32,
        len: u32,
    },
}

/// The position of a [`Use`], counted from one.
pub(crate) type UseId = Option<NonZeroU32>;

#[derive(Clone, Copy)]
pub(crate) struct Use {
    pub parent: Stamp,
    child: Stamp,
    /// The parent's use before this one.
    previous: UseId,
}

impl Ledger {
    pub fn new(tracing: Tracing) -> Self {
        Self {
            derivations: Vec::new(),
            uses: Vec::new(),
            free: Vec::new(),
            collect_at: crate::collect::SMALLEST,
            collections: 0,
            sources: Sources::default(),
            rulings: Rulings::default(),
            names: Names::new(),
            tracing,
            stand_ins: StandIns::default(),
            ageing: Ageing::default(),
        }
    }

    pub fn len(&self) -> usize {
        self.derivations.len() - self.free.len()
    }

    pub fn add_told(
        &mut self,
        place: Option<Place>,
        origin: Origin,
        source: &str,
        record: Option<u64>,
    ) -> Stamp {
        let source = self.sources.intern(source, record);
        let stands = self.source_stands(source);
        let stamp = self.add(Derivation {
            place,
            origin,
            basis: Basis::Told(source),
            last_use: None,
            stands,
        });
        self.sources.add_stamp(source, stamp);
        stamp
    }

    pub fn add_derived(
        &mut self,
        place: Option<Place>,
        origin: Origin,
        parents: &[Stamp],
    ) -> Stamp {
        let basis = Basis::Derived { start: 0, len: 0 };
        let stamp = self.add(Derivation { place, origin, basis, last_use: None, stands: true });
        self.link(stamp, parents.iter().copied());
        stamp
    }

    pub fn add(&mut self, derivation: Derivation) -> Stamp {
        if let Some(stamp) = self.free.pop() {
            self[stamp] = derivation;
            return stamp;
        }
        self.derivations.push(derivation);
        stamp_at(self.derivations.len() - 1)
    }

    /// Sets a derivation's parents.
    pub fn link(&mut self, child: Stamp, parents: impl Iterator<Item = Stamp>) {
        let start = self.uses.len() as u32;
        for parent in parents {
            let id = Some(counted_from_one(self.uses.len()));
            let previous = std::mem::replace(&mut self[parent].last_use, id);
            self.uses.push(Use { parent, child, previous });
        }
        self[child].basis = Basis::Derived { start, len: self.uses.len() as u32 - start };
    }

    pub fn source_stands(&self, source: SourceRef) -> bool {
        self.rulings.is_empty() || self.rulings.let_stand(&self.sources.path(source))
    }

    pub fn parents(&self, stamp: Stamp) -> impl DoubleEndedIterator<Item = Stamp> {
        self[stamp].basis.within(&self.uses).iter().map(|used| used.parent)
    }

    /// The writes that were read for one, also where its firing has gathered them.
    pub fn reads(&self, write: Stamp) -> StampSet {
        let gathered =
            self.parents(write).filter(|&parent| matches!(self[parent].origin, Origin::Firing(_)));
        gathered.flat_map(|firing| self.parents(firing)).chain(self.parents(write)).collect()
    }

    pub fn writes_to(&self, place: Place) -> Vec<Stamp> {
        let stamps = (0..self.derivations.len()).map(stamp_at);
        stamps
            .filter(|&stamp| self[stamp].place == Some(place) && self[stamp].is_one_write())
            .collect()
    }

    pub fn children(&self, stamp: Stamp) -> impl Iterator<Item = Stamp> {
        let at = |id: UseId| id.map(|id| &self.uses[id.get() as usize - 1]);
        std::iter::successors(at(self[stamp].last_use), move |used| at(used.previous))
            .map(|used| used.child)
    }

    /// Calls `visit` for `roots` and their ancestors, each after its parents. It goes only where
    /// `enter` returns true, which it must do at most once for a stamp.
    pub fn walk_back(
        &self,
        roots: &[Stamp],
        mut enter: impl FnMut(Stamp) -> bool,
        mut visit: impl FnMut(Stamp),
    ) {
        // A stack of our own, since a chain may be a million long.
        let mut stack: Vec<_> = roots.iter().rev().map(|&root| (root, false)).collect();
        while let Some((stamp, entered)) = stack.pop() {
            if entered {
                visit(stamp);
            } else if enter(stamp) {
                stack.push((stamp, true));
                stack.extend(self.parents(stamp).rev().map(|parent| (parent, false)));
            }
        }
    }

    /// `roots`, and all that stands and rests on them, each once.
    pub fn resting_on(&self, roots: impl IntoIterator<Item = Stamp>) -> StampSet {
        let mut found = StampSet::from_iter(roots);
        let mut next = 0;
        while let Some(&stamp) = found.get_index(next) {
            found.extend(self.children(stamp).filter(|&child| self[child].stands));
            next += 1;
        }
        found
    }
}

pub(crate) type StampSet = indexmap::IndexSet<Stamp, foldhash::fast::FixedState>;

impl Basis {
    pub fn within(self, uses: &[Use]) -> &[Use] {
        match self {
            Self::Told(_) | Self::Unknown => &[],
            Self::Derived { start, len } => &uses[start as usize..][..len as usize],
        }
    }
}

pub(crate) fn index_of(stamp: Stamp) -> usize {
    stamp.0.get() as usize - 1
}

pub(crate) fn stamp_at(index: usize) -> Stamp {
    Stamp(counted_from_one(index))
}

fn counted_from_one(index: usize) -> NonZeroU32 {
    let number = u32::try_from(index + 1).ok().and_then(NonZeroU32::new);
    number.expect("a host keeps fewer than 2^32 derivations, and as many uses of them")
}

impl Index<Stamp> for Ledger {
    type Output = Derivation;

    fn index(&self, stamp: Stamp) -> &Derivation {
        &self.derivations[index_of(stamp)]
    }
}

impl IndexMut<Stamp> for Ledger {
    fn index_mut(&mut self, stamp: Stamp) -> &mut Derivation {
        &mut self.derivations[index_of(stamp)]
    }
}

impl Derivation {
    /// Whether it is that of a single write, and so has a key and a value.
    pub fn is_one_write(&self) -> bool {
        !matches!(self.origin, Origin::Firing(_)) && !matches!(self.basis, Basis::Unknown)
    }

    /// Whether it can be that of a write to `place`, which becomes its place if it has none.
    pub fn is_at(&mut self, place: Place) -> bool {
        let own = *self.place.get_or_insert(place);
        own == place || matches!(self.basis, Basis::Unknown) && own.cell() == place.cell()
    }
}
