//! Turning a blueprint into running cells and propagators.

use std::sync::atomic::{AtomicBool, AtomicU32, Ordering};
use std::sync::{Arc, OnceLock};

use foldhash::HashSet;

use super::core::{Core, LiveCell, LivePropagator};
use crate::blueprint::{Blueprint, CellSpec, Contents, Guard, PropagatorSpec};
use crate::cell::{Layout, Member};
use crate::error::BuildError;
use crate::id::{CellId, MAX_INDEX, PropagatorId, Row};
use crate::lattice::Flag;
use crate::propagator::{Firing, Kind, Setup, Socket, Wiring};
use crate::scheduler::Ticket;
use crate::scheduler::rank::{Graph, Rank};

/// How deep [`Blueprint::when`] may recurse.
const MAX_DEPTH: usize = 100_000;

/// How the propagators were last ranked.
#[derive(Default)]
pub(crate) struct Ranking {
    /// How many there were when all were last ranked together.
    complete: usize,
    highest: Rank,
}

impl Core {
    /// Adds what `build` describes, after passing it through the network's rewrites.
    pub fn grow<T>(
        &self,
        guard: Option<Guard>,
        build: impl FnOnce(&mut Blueprint) -> T,
    ) -> Result<T, BuildError> {
        if guard.is_some_and(|guard| guard.depth > MAX_DEPTH) {
            return Err(BuildError::TooLarge { what: "nested `when`s", limit: MAX_DEPTH });
        }
        let mut ranking = self.growth.lock();
        let mut plan = Blueprint::new(&self.name);
        (plan.first_cell, plan.guard) = (self.cells.count(), guard);
        let built = build(&mut plan);
        plan.guard = None;
        self.rewrites.iter().for_each(|rewrite| rewrite.apply(&mut plan));
        self.install(plan, &mut ranking)?;
        Ok(built)
    }

    pub fn install(&self, plan: Blueprint, ranking: &mut Ranking) -> Result<(), BuildError> {
        self.check(&plan)?;
        self.visit(|firing| {
            plan.cells.into_iter().for_each(|cell| self.add_cell(cell));
            let first = self.propagators.count();
            plan.propagators.into_iter().for_each(|spec| self.add_propagator(spec));
            self.rank(first, ranking);
            self.connect(first, firing);
        });
        plan.shared.iter().for_each(|&cell| self.share(cell));
        self.wake_links();
        Ok(())
    }

    fn check(&self, plan: &Blueprint) -> Result<(), BuildError> {
        if self.propagators.count() + plan.propagators.len() > MAX_INDEX {
            return Err(BuildError::TooLarge { what: "propagators", limit: MAX_INDEX });
        }
        if let Some(cell) = plan.cells.iter().find(|cell| cell.name.contains('#') && !cell.reserved)
        {
            return Err(BuildError::ReservedName(cell.name.to_string()));
        }
        let mut new = HashSet::default();
        let mut names = plan.cells.iter().map(|cell| &cell.name);
        match names.find(|&name| self.cell_names.contains(name) || !new.insert(name)) {
            Some(name) => Err(BuildError::DuplicateCell(name.to_string())),
            None => Ok(()),
        }
    }

    fn add_cell(&self, spec: CellSpec) {
        let id = CellId::new(self.cells.count(), &spec.name);
        let layout = |stamped| Layout { id, members: spec.members, stamped };
        let store = match spec.contents {
            Contents::Lattice { store, .. } => Some(store(layout(spec.companion.is_some()))),
            Contents::View { store } => Some(store(layout(false))),
            Contents::Companion { .. } => None,
        };
        self.cell_names.insert(Arc::clone(&spec.name));
        self.cells.push(LiveCell {
            id,
            spec,
            store,
            shared: AtomicBool::new(false),
            computed_by: OnceLock::new(),
        });
    }

    /// Its tickets start raised, so that nothing schedules it before it has a body.
    fn add_propagator(&self, spec: PropagatorSpec) {
        self.propagators.push(LivePropagator {
            kind: spec.recipe.kind(),
            spec,
            body: OnceLock::new(),
            ticket: Ticket::new(u64::MAX),
            rank: AtomicU32::default(),
            period: AtomicU32::default(),
            firings: AtomicU32::default(),
            running: AtomicBool::default(),
        });
    }

    /// Ranks the new propagators above the old. That can cost a few firings but no result, so all
    /// are ranked together again only when their number has doubled.
    fn rank(&self, first_new: usize, ranking: &mut Ranking) {
        let count = self.propagators.count();
        let first = if count >= 2 * ranking.complete { 0 } else { first_new };
        if first == 0 {
            *ranking = Ranking { complete: count, highest: Rank::URGENT };
        }
        for (id, rank) in (first..).zip(self.graph(first).ranks(ranking.highest)) {
            let propagator = &self.propagators[id];
            let rank = if propagator.kind == Kind::Upkeep { Rank::URGENT } else { rank };
            propagator.rank.store(rank.0, Ordering::Relaxed);
            ranking.highest = ranking.highest.max(rank);
        }
    }

    /// The propagators from `first` on, and the cells between them.
    pub(super) fn graph(&self, first: usize) -> Graph {
        Graph::new(self.propagators.count() - first, |index, wiring| {
            let spec = &self.propagators[first + index].spec;
            spec.recipe.wire(wiring);
            wiring.inputs.extend(spec.guard.map(|flag| Socket::member(flag, 0)));
        })
    }

    /// Gives the new propagators their bodies, and wakes each once.
    fn connect(&self, first: usize, firing: &mut Firing) {
        for id in (first..self.propagators.count()).map(|id| PropagatorId(id as u32)) {
            let LivePropagator { spec, kind, body, .. } = self.propagator(id);
            let setup = Setup { core: self, id, lanes: self.lanes_of(*kind) };
            body.get_or_init(|| Arc::clone(&spec.recipe).build(&setup));
            if let Some(flag) = spec.guard {
                let flag = self.store::<Member, Flag>(flag);
                self.tasks(id).for_each(|task| flag.wake_on_change(Some(Row(0)), task));
            }
            match kind {
                Kind::View => {
                    self.views.push(id);
                    let view = Wiring::of(&*spec.recipe).outputs[0].cell;
                    self.cell(view).computed_by.get_or_init(|| id);
                }
                Kind::Upkeep => _ = self.upkeep.set(id),
                _ => {}
            }
            self.propagator(id).ticket.lower_all();
            firing.woken.extend(self.tasks(id));
        }
    }

    fn share(&self, id: CellId) {
        let cell = self.cell(id);
        if self.any_lattice(id).is_some() && !cell.shared.swap(true, Ordering::Relaxed) {
            self.shared.push(id);
            cell.spec.followers.iter().for_each(|&follower| self.share(follower));
        }
    }
}
