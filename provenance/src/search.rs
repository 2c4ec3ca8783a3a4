//! Search, on top of retraction.
//!
//! A choice is a source. When choices contradict, the contradiction's explanation says which of
//! them did. The search jumps back to the latest of those, and remembers the set, so that it never
//! makes them all again.

use std::collections::BTreeSet;

use foldhash::{HashMap, HashSet};
use propnet_runtime::hooks::{self, Inspector, Place, Right};
use propnet_runtime::lattice::Domain;
use propnet_runtime::{Cell, Denied, SettleError, Wait};

use crate::TracedNetwork;
use crate::derivations::Basis;

/// The prefix of all choices.
pub(crate) const CHOICE: &str = "choice";

/// A cell, by its position among the unknowns, and a number for it.
type Choice = (usize, u8);

impl TracedNetwork {
    /// Each way to give all of `unknowns` one number without a contradiction, as their numbers in
    /// order. An unknown that is empty may be any number.
    ///
    /// The network shows each solution until the next is asked for, and none once the search is
    /// dropped. It blocks the thread, settles this host alone, and is quickest on a network with no
    /// worker threads. Nothing else should write to the network meanwhile.
    pub fn search(&self, unknowns: impl IntoIterator<Item = Cell<Domain>>) -> Search<'_> {
        Search {
            network: self,
            prefix: format!("{CHOICE}/{:016x}", hooks::world(self).random()),
            unknowns: unknowns.into_iter().collect(),
            levels: Vec::new(),
            told: BTreeSet::new(),
            dead_ends: HashMap::default(),
            failure: None,
            tried: 0,
        }
    }
}

/// What has ended a search.
#[derive(Clone, Debug, thiserror::Error)]
#[non_exhaustive]
pub enum SearchError {
    /// The network did not settle, or had a fault.
    #[error(transparent)]
    Settle(#[from] SettleError),
    /// This host may not tell and retract the sources under `choice`.
    #[error(transparent)]
    Denied(#[from] Denied),
}

/// See [`TracedNetwork::search`].
#[derive(Debug)]
pub struct Search<'a> {
    network: &'a TracedNetwork,
    prefix: String,
    unknowns: Vec<Cell<Domain>>,
    levels: Vec<Level>,
    /// The choices that have been told before, and so need only be restored.
    told: BTreeSet<Choice>,
    /// The sets of choices that lead nowhere new, under each of their members.
    dead_ends: HashMap<Choice, Vec<BTreeSet<Choice>>>,
    /// The current choices that are to blame for the search having to go back.
    failure: Option<BTreeSet<Choice>>,
    tried: usize,
}

#[derive(Debug)]
struct Level {
    unknown: usize,
    chosen: Option<u8>,
    untried: Vec<u8>,
    /// The earlier choices that have ruled out its other numbers.
    blamed: BTreeSet<Choice>,
}

impl Search<'_> {
    /// How many choices have been made so far.
    pub fn tried(&self) -> usize {
        self.tried
    }

    fn advance(&mut self) -> Result<Option<Vec<u8>>, SearchError> {
        if self.failure.is_none() {
            [Right::Tell, Right::Retract]
                .into_iter()
                .try_for_each(|right| hooks::check_right(self.network, right, CHOICE))?;
        }
        loop {
            if let Some(failure) = self.failure.take()
                && !self.back_up(failure)
            {
                return Ok(None);
            }
            self.propagate()?;
            let conflict = hooks::inspect(self.network, |network| {
                let crossings = self.network.crossings(network).into_iter();
                crossings.map(|place| self.choices_under(place, network)).min_by_key(BTreeSet::len)
            });
            if let Some(blamed) = conflict {
                self.failure = Some(blamed);
                continue;
            }
            let domain = |&unknown| self.network.read(unknown).unwrap_or(Domain::ANY);
            let domains = Vec::from_iter(self.unknowns.iter().map(domain));
            let open = (0..domains.len()).filter(|&unknown| domains[unknown].count() > 1);
            let Some(unknown) = open.min_by_key(|&unknown| domains[unknown].count()) else {
                self.failure = Some(self.chosen().collect());
                return Ok(Some(domains.iter().filter_map(|domain| domain.value()).collect()));
            };
            let mut untried = Vec::from_iter(domains[unknown].iter());
            untried.reverse();
            let blamed = hooks::inspect(self.network, |network| {
                self.choices_under(network.locate(self.unknowns[unknown]), network)
            });
            self.levels.push(Level { unknown, chosen: None, untried, blamed });
            self.failure = self.choose_next();
        }
    }

    /// Settles, or stops at a contradiction before that has spread through the whole network.
    fn propagate(&self) -> Result<(), SettleError> {
        const FIRINGS_PER_LOOK: usize = 24;
        while (0..FIRINGS_PER_LOOK).all(|_| hooks::step(self.network, 0)) {
            if hooks::inspect(self.network, |network| !network.contradictions().is_empty()) {
                return Ok(());
            }
        }
        self.network.settle().locally().wait()
    }

    /// Takes choices back, up to the latest that is to blame and has an alternative, and makes that.
    /// Returns false if there is none.
    fn back_up(&mut self, mut failure: BTreeSet<Choice>) -> bool {
        self.remember(&failure);
        while let Some(mut level) = self.levels.pop() {
            let choice = level.chosen.take().map(|number| (level.unknown, number));
            choice.into_iter().for_each(|choice| self.retract(choice));
            if choice.is_some_and(|choice| failure.remove(&choice)) {
                level.blamed.append(&mut failure);
                self.levels.push(level);
                let Some(exhausted) = self.choose_next() else { return true };
                failure = exhausted;
                self.remember(&failure);
            }
        }
        self.failure = Some(failure);
        false
    }

    /// Makes the last level's next choice that is no known dead end. If there is none, gives the
    /// choices that are to blame for that.
    fn choose_next(&mut self) -> Option<BTreeSet<Choice>> {
        let earlier = BTreeSet::from_iter(self.chosen());
        let level = self.levels.last_mut()?;
        while let Some(number) = level.untried.pop() {
            let choice = (level.unknown, number);
            let mut known = self.dead_ends.get(&choice).into_iter().flatten();
            if let Some(dead_end) =
                known.find(|all| all.iter().all(|one| *one == choice || earlier.contains(one)))
            {
                level.blamed.extend(dead_end.iter().filter(|one| **one != choice));
                continue;
            }
            level.chosen = Some(number);
            self.assume(choice);
            return None;
        }
        Some(std::mem::take(&mut level.blamed))
    }

    /// One that takes all the current choices, as a solution does, cannot come up again.
    fn remember(&mut self, dead_end: &BTreeSet<Choice>) {
        if dead_end.len() == self.chosen().count() {
            return;
        }
        dead_end
            .iter()
            .for_each(|&choice| self.dead_ends.entry(choice).or_default().push(dead_end.clone()));
    }

    fn assume(&mut self, choice: Choice) {
        self.tried += 1;
        if self.told.insert(choice) {
            let told = self
                .network
                .source(self.source(choice))
                .tell(self.unknowns[choice.0], Domain::only(choice.1));
            told.expect("a host may tell its own choices");
        } else {
            self.network
                .restore(self.source(choice))
                .detach()
                .expect("a host may restore its own choices");
        }
    }

    fn retract(&self, choice: Choice) {
        self.network
            .retract(self.source(choice))
            .detach()
            .expect("a host may retract its own choices");
    }

    fn source(&self, (unknown, number): Choice) -> String {
        format!("{}/{unknown}/{number}", self.prefix)
    }

    fn chosen(&self) -> impl Iterator<Item = Choice> {
        self.levels.iter().filter_map(|level| Some((level.unknown, level.chosen?)))
    }

    /// The current choices that an element rests on: what `why` would list, without the words. One
    /// that rests on a stand-in may rest on any.
    fn choices_under(&self, place: Place, network: Inspector) -> BTreeSet<Choice> {
        let (writes, mut ledger) = (network.stamps(place), self.network.trace.tracer.ledger());
        let (mut seen, mut sources) = (HashSet::default(), Vec::new());
        for stamp in ledger.ancestry(&writes, |_, stamp| seen.insert(stamp)) {
            match ledger.get(stamp).basis {
                Basis::Unknown => return self.chosen().collect(),
                Basis::Told(source) if ledger.sources.stem(source).starts_with(&self.prefix) => {
                    sources.push(ledger.sources.path(source));
                }
                Basis::Told(_) | Basis::Derived => {}
            }
        }
        self.chosen().filter(|&choice| sources.contains(&self.source(choice))).collect()
    }
}

impl Iterator for Search<'_> {
    type Item = Result<Vec<u8>, SearchError>;

    fn next(&mut self) -> Option<Self::Item> {
        self.advance().inspect_err(|_| self.failure = Some(BTreeSet::new())).transpose()
    }
}

impl Drop for Search<'_> {
    fn drop(&mut self) {
        self.chosen().for_each(|choice| self.retract(choice));
    }
}
