//! Taking writes back.

use std::fmt;
use std::sync::atomic::Ordering;

use super::{Inspector, Stamp, WriterKey};
use crate::cell::{AnyLattice, Contributor};
use crate::id::Place;
use crate::network::Network;
use crate::propagator::Firing;

/// Runs `change` while nothing fires and nothing is told. Cells stay readable. `change` must not
/// write to the network in any other way.
pub fn pause<T>(network: &Network, change: impl FnOnce(&mut Paused) -> T) -> T {
    network.core.visit_alone(|firing| change(&mut Paused { firing }))
}

/// See [`pause`].
pub struct Paused<'a, 'b> {
    pub(crate) firing: &'a mut Firing<'b>,
}

impl<'b> Paused<'_, 'b> {
    /// Looks at the paused network.
    pub fn inspector(&self) -> Inspector<'b> {
        self.firing.core.inspector()
    }

    /// Drops the writes at `places` whose stamps are `gone`.
    ///
    /// Each element that loses one is filled again: at once from what was told to it, and after the
    /// pause by its propagators and its peers. No other element is worked on.
    pub fn forget(
        &mut self,
        places: impl IntoIterator<Item = Place>,
        gone: &dyn Fn(Stamp) -> bool,
    ) {
        let Firing { core, woken, .. } = &mut *self.firing;
        // A closure that failed on one part of a delta has lost the rest of that delta too.
        let failed = std::mem::take(&mut core.faults.lock().failed);
        let mut again = Vec::from_iter(failed.into_iter().map(Contributor::closure));
        for Place { cell, row } in places {
            core.any_lattice(cell)
                .into_iter()
                .for_each(|store| store.forget(row, gone, &mut again, woken));
        }
        again.sort_unstable();
        again.dedup();
        for contributor in again {
            let body = core.propagator(contributor.by).body.get();
            woken.extend(body.map(|body| contributor.by.task(body.again(contributor.rows))));
        }
        // A halted cycle may have lost what drove it.
        core.period.fetch_add(1, Ordering::Relaxed);
        woken.extend(core.faults.lock().halted.iter());
    }

    /// Merges again what was told to `places`, but for the stamps that are `gone`.
    pub fn tell_again(
        &mut self,
        places: impl IntoIterator<Item = Place>,
        gone: &dyn Fn(Stamp) -> bool,
    ) {
        let Firing { core, woken, .. } = &mut *self.firing;
        for Place { cell, row } in places {
            core.any_lattice(cell).into_iter().for_each(|store| store.tell_again(row, gone, woken));
        }
    }

    /// Brings every view up to date with the cells as they are, so that none outlasts a forgotten write.
    pub fn refresh_views(&mut self) {
        let core = self.firing.core;
        let mut woken = foldhash::HashSet::default();
        let mut seen = 0;
        for (_, &id) in &core.views {
            woken.extend(self.firing.woken[seen..].iter().map(|task| task.propagator));
            seen = self.firing.woken.len();
            let view = core.propagator(id);
            if view.tasks[0].ticket.is_raised() || woken.contains(&id) {
                self.firing.fire(id.task(0), view);
            }
        }
    }

    /// Calls `held` for every stamp that a cell or its readers still hold. Before that, the values
    /// told to one element under stamps with the same key are folded into the newest, and those
    /// with no key are erased.
    pub fn compact(
        &self,
        writer_of: &dyn Fn(Stamp) -> Option<WriterKey>,
        held: &mut dyn FnMut(Stamp),
    ) {
        self.stamped_stores().for_each(|store| store.compact(writer_of, held));
    }

    /// How many elements [`compact`](Self::compact) would look at.
    pub fn stamped_elements(&self) -> usize {
        self.stamped_stores().map(|store| store.slots()).sum()
    }

    fn stamped_stores(&self) -> impl Iterator<Item = &dyn AnyLattice> {
        let cells = self.firing.core.cells.iter().map(|(_, cell)| cell);
        let stamped = cells.filter(|cell| cell.spec.companion.is_some());
        stamped.filter_map(|cell| cell.store.as_ref()?.lattice.as_deref())
    }

    /// Sets a number that stands for all that this host has forgotten. Stamped writes cross a link
    /// only between hosts whose epochs are equal.
    pub fn set_epoch(&self, epoch: u64) {
        self.firing.core.epoch.store(epoch, Ordering::Release);
        self.firing.core.wake_links();
        self.firing.core.mark();
    }
}

impl fmt::Debug for Paused<'_, '_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Paused").field(&self.firing.core.name).finish()
    }
}
