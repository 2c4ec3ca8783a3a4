//! The provenance cells of one host.
//!
//! A derivation's parents are in other cells than its own, so all are kept together, each with the
//! place of its write.

use std::collections::VecDeque;

use propnet_runtime::hooks::{Place, Row, Stamp, Verdict};

use crate::Tracing;
use crate::archive::Archive;
use crate::derivations::{Basis, Derivation, Derivations, Origin, TemplateId};
use crate::fold::Ageing;
use crate::names::Names;
use crate::ruling::Rulings;
use crate::sources::{SourceRef, Sources};
use crate::stand_in::StandIns;

pub(crate) struct Ledger {
    pub derivations: Derivations,
    /// With history, this host's writes in the order made, but for those that are in the store.
    pub history: VecDeque<Stamp>,
    pub archive: Option<Archive>,
    /// The weight at which unneeded derivations are next dropped.
    pub collect_at: usize,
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
            history: VecDeque::new(),
            archive: None,
            collect_at: crate::collect::SMALLEST,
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

    /// Adds an input that has no place here yet.
    pub fn add_told(&mut self, origin: Origin, source: &str, record: Option<u64>) -> Stamp {
        let source = self.sources.intern(source, record);
        let derivation = Derivation { place: None, origin, basis: Basis::Told(source) };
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
        stamp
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
        if place.is_some() { self.remember(stamp) } else { stamp }
    }

    /// Every write to this host passes through here.
    #[inline]
    pub fn remember(&mut self, stamp: Stamp) -> Stamp {
        if self.tracing.history {
            self.history.push_back(stamp);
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

    /// What to do with an input.
    #[inline]
    pub fn verdict(&self, input: Stamp, source: SourceRef) -> Verdict {
        match self.stands(input) {
            true => Verdict::Merge,
            false if self.is_purged(source) => Verdict::Discard,
            false => Verdict::Keep,
        }
    }

    /// The writes that were read for one, also where its firing has gathered them.
    pub fn reads(&mut self, write: Stamp) -> StampSet {
        self.recall(write);
        let gathered = Vec::from_iter(self.parents(write).filter(|&read| self.get(read).gathers()));
        gathered.iter().for_each(|&firing| self.recall(firing));
        let gathered = gathered.into_iter().flat_map(|firing| self.parents(firing));
        gathered.chain(self.parents(write)).collect()
    }

    /// `roots` and their ancestors, each after its parents. It goes only where `enter` returns
    /// true, which it must do at most once for a stamp.
    pub fn ancestry(
        &mut self,
        roots: &[Stamp],
        mut enter: impl FnMut(&Self, Stamp) -> bool,
    ) -> Vec<Stamp> {
        // A stack of our own, since a chain may be a million long.
        let mut stack: Vec<_> = roots.iter().rev().map(|&root| (root, false)).collect();
        let mut found = Vec::new();
        while let Some((stamp, entered)) = stack.pop() {
            if entered {
                found.push(stamp);
            } else if enter(self, stamp) {
                self.recall(stamp);
                stack.push((stamp, true));
                stack.extend(self.parents(stamp).rev().map(|parent| (parent, false)));
            }
        }
        found
    }
}
