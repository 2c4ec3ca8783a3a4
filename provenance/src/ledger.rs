//! The provenance cells of one host.
//!
//! A derivation's parents are in other cells than its own, so all are kept together, each with the
//! place of its write.

use propnet_runtime::hooks::{Place, Row, Stamp};

use crate::Tracing;
use crate::derivations::{Basis, Derivation, Derivations, Origin, TemplateId};
use crate::fold::Ageing;
use crate::names::Names;
use crate::ruling::Rulings;
use crate::sources::{SourceRef, Sources};
use crate::stand_in::StandIns;

pub(crate) struct Ledger {
    pub derivations: Derivations,
    /// With history, every stamp in the order given.
    history: Vec<Stamp>,
    /// The weight at which unneeded derivations are next dropped, and how often they have been.
    pub collect_at: usize,
    pub collections: u64,
    pub sources: Sources,
    pub rulings: Rulings,
    pub names: Names,
    pub tracing: Tracing,
    pub stand_ins: StandIns,
    pub ageing: Ageing,
}

pub(crate) type StampSet = indexmap::IndexSet<Stamp, foldhash::fast::FixedState>;

impl Ledger {
    pub fn new(tracing: Tracing) -> Self {
        Self {
            derivations: Derivations::default(),
            history: Vec::new(),
            collect_at: crate::collect::SMALLEST,
            collections: 0,
            sources: Sources::default(),
            rulings: Rulings::default(),
            names: Names::default(),
            tracing,
            stand_ins: StandIns::default(),
            ageing: Ageing::default(),
        }
    }

    pub fn get(&self, stamp: Stamp) -> Derivation {
        self.derivations.get(stamp)
    }

    pub fn stands(&self, stamp: Stamp) -> bool {
        self.derivations.stands(stamp)
    }

    pub fn parents(&self, stamp: Stamp) -> impl DoubleEndedIterator<Item = Stamp> {
        self.derivations.parents(stamp)
    }

    pub fn add_told(
        &mut self,
        place: Option<Place>,
        origin: Origin,
        source: &str,
        record: Option<u64>,
    ) -> Stamp {
        let source = self.sources.intern(source, record);
        let derivation = Derivation { place, origin, basis: Basis::Told(source) };
        let template = self.derivations.template(derivation);
        self.add_told_like(template, derivation.row(), source)
    }

    #[inline]
    pub fn add_told_like(&mut self, template: TemplateId, row: Row, source: SourceRef) -> Stamp {
        let stamp = self.derivations.add_input(template, row, source.low_half());
        if !self.source_stands(source) {
            self.derivations.fall(stamp);
        }
        self.sources.add_stamp(source, stamp);
        self.remember(stamp)
    }

    #[inline]
    pub fn add_derived(
        &mut self,
        place: Option<Place>,
        origin: Origin,
        parents: &[Stamp],
    ) -> Stamp {
        let derivation = Derivation { place, origin, basis: Basis::Derived };
        let (template, row) = (self.derivations.template(derivation), derivation.row());
        let stamp = match parents.len() {
            ..=2 => self.derivations.add_narrow(
                template,
                row,
                [0, 1].map(|at| parents.get(at).copied()),
            ),
            _ => self.derivations.add_wide(template, row, parents),
        };
        self.remember(stamp)
    }

    /// Every new stamp passes through here.
    #[inline]
    pub fn remember(&mut self, stamp: Stamp) -> Stamp {
        if self.tracing.history {
            self.history.push(stamp);
        }
        stamp
    }

    /// Whether a derivation can be that of a write to `place`, which becomes its place if it has none.
    pub fn place_at(&mut self, stamp: Stamp, place: Place) -> bool {
        let derivation = self.get(stamp);
        let Some(own) = derivation.place else {
            self.derivations.set(stamp, Derivation { place: Some(place), ..derivation });
            return true;
        };
        own == place || derivation.basis == Basis::Unknown && own.cell() == place.cell()
    }

    #[inline]
    pub fn source_stands(&self, source: SourceRef) -> bool {
        self.rulings.is_empty() || self.rulings.let_stand(&self.sources.path(source))
    }

    /// The writes that were read for one, also where its firing has gathered them.
    pub fn reads(&self, write: Stamp) -> StampSet {
        let gathered = self
            .parents(write)
            .filter(|&parent| matches!(self.get(parent).origin, Origin::Firing(_)));
        gathered.flat_map(|firing| self.parents(firing)).chain(self.parents(write)).collect()
    }

    /// Oldest first, if history is kept.
    pub fn writes_to(&self, place: Place) -> Vec<Stamp> {
        let is_there = |stamp: &Stamp| {
            let derivation = self.get(*stamp);
            derivation.place == Some(place) && derivation.is_one_write()
        };
        match self.tracing.history {
            true => self.history.iter().copied().filter(is_there).collect(),
            false => self.derivations.stamps().filter(is_there).collect(),
        }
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
            found.extend(self.derivations.children(stamp).filter(|&child| self.stands(child)));
            next += 1;
        }
        found
    }
}
