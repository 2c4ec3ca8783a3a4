//! Turning a blueprint into running cells and propagators.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, OnceLock};

use foldhash::HashSet;

use super::Core;
use super::live::{LiveCell, LivePropagator};
use super::ranking::Ranking;
use crate::blueprint::{Blueprint, CellSpec, Contents, Guard};
use crate::cell::{Layout, Member};
use crate::error::BuildError;
use crate::id::{CellId, PropagatorId, Row};
use crate::lattice::Flag;
use crate::propagator::{Firing, Kind, Setup, Wiring};

/// How deep [`Blueprint::when`] may recurse.
const MAX_DEPTH: usize = 100_000;

const MAX_PROPAGATORS: usize = 1 << 26;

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
        let count = ranking.count + plan.propagator_count();
        self.check(&plan, count)?;
        ranking.count = count;
        let loaded = self.visit(|firing| {
            let cells = Vec::from_iter(plan.cells.into_iter().map(|cell| self.add_cell(cell)));
            let loaded = self.durable.get().map_or(Ok(()), |durable| {
                cells.into_iter().try_for_each(|cell| durable.attach(cell, firing))
            });
            let first = self.propagators.count();
            for spec in plan.propagators {
                self.propagators.push(LivePropagator::new(spec, self.lanes()));
            }
            self.rank(first, ranking);
            self.connect(first, firing);
            loaded
        });
        plan.shared.iter().for_each(|&cell| self.share(cell));
        self.wake_links();
        Ok(loaded?)
    }

    fn check(&self, plan: &Blueprint, propagators: usize) -> Result<(), BuildError> {
        if propagators > MAX_PROPAGATORS {
            return Err(BuildError::TooLarge { what: "propagators", limit: MAX_PROPAGATORS });
        }
        if let Some(cell) = plan.cells.iter().find(|cell| cell.name.contains('#') && !cell.reserved)
        {
            return Err(BuildError::ReservedName(cell.name.to_string()));
        }
        if let Some(durable) = self.durable.get() {
            let spec_of = |id: CellId| &plan.cells[id.index() - plan.first_cell];
            for cell in
                plan.cells.iter().filter(|cell| matches!(cell.contents, Contents::Lattice { .. }))
            {
                durable.check(&cell.name, cell.signature_with(spec_of))?;
            }
        }
        let mut new = HashSet::default();
        let mut names = plan.cells.iter().map(|cell| &cell.name);
        match names.find(|&name| self.cell_names.contains(name) || !new.insert(name)) {
            Some(name) => Err(BuildError::DuplicateCell(name.to_string())),
            None => Ok(()),
        }
    }

    fn add_cell(&self, spec: CellSpec) -> CellId {
        let id = CellId::new(self.cells.count(), &spec.name);
        let layout = |stamped| Layout { id, members: spec.members, stamped };
        let store = match spec.contents {
            Contents::Lattice { store, .. } => Some(store(layout(spec.companion.is_some()))),
            Contents::View { store } => Some(store(layout(false))),
            Contents::Companion { .. } | Contents::Fed { .. } => None,
        };
        self.cell_names.insert(Arc::clone(&spec.name));
        self.cells.push(LiveCell {
            id,
            spec,
            store,
            shared: AtomicBool::new(false),
            computed_by: OnceLock::new(),
        });
        id
    }

    /// Gives the new propagators their bodies, and wakes those that may have work.
    fn connect(&self, first: usize, firing: &mut Firing) {
        for id in (first..self.propagators.count()).map(|id| PropagatorId(id as u32)) {
            let LivePropagator { spec, kind, body, tasks, .. } = self.propagator(id);
            let ids = (0..tasks.len()).map(|index| id.task(index));
            let setup = Setup { core: self, id, lanes: tasks.len() };
            let body = body.get_or_init(|| Arc::clone(&spec.recipe).build(&setup));
            if let Some(flag) = spec.guard {
                let flag = self.store::<Member, Flag>(flag);
                ids.clone().for_each(|task| _ = flag.wake_on_change(Some(Row(0)), task));
            }
            match kind {
                Kind::View => {
                    self.views.push(id);
                    let view = Wiring::of(&*spec.recipe, 0).outputs[0].cell;
                    self.cell(view).computed_by.get_or_init(|| id);
                }
                Kind::Upkeep => _ = self.upkeep.set(id),
                _ => {}
            }
            tasks.iter().for_each(|task| task.ticket.lower());
            firing.woken.extend(ids.filter(|&task| body.connect(task)));
        }
    }

    fn share(&self, id: CellId) {
        let cell = self.cell(id);
        let is_merged = self.any_lattice(id).is_some() || cell.spec.feed().is_some();
        if is_merged && !cell.shared.swap(true, Ordering::Relaxed) {
            self.shared.push(id);
            cell.spec.followers.iter().for_each(|&follower| self.share(follower));
        }
    }
}
