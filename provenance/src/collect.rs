//! Dropping the derivations that nothing rests on.
//!
//! It is mark and sweep, in a pause, so that a firing counts no references. The next one is due
//! only after at least as many new derivations as this one had things to look at, which makes the
//! cost per write constant. What is in the [store](crate::archive) stays only if a cell holds it.

use propnet_runtime::hooks::{Paused, Stamp, WriterKey};

use crate::derivations::{Basis, Marks};
use crate::ledger::Ledger;

/// No ledger smaller than this is collected.
pub(crate) const SMALLEST: usize = 4096;

impl Ledger {
    pub fn is_due(&self) -> bool {
        self.derivations.weight() >= self.collect_at
    }

    pub fn collect(&mut self, network: &Paused) {
        let (before, elements) = (self.derivations.weight(), network.stamped_elements());
        // Up to two derivations for each element cost less to keep than to look through.
        if before < 2 * elements && self.tracing.ages.is_empty() {
            self.collect_at = (2 * elements).max(before + before / 2);
            return;
        }
        self.fold_old_inputs(network.inspector());
        let needed = self.mark(network);
        let keeps_all = self.tracing.history && self.archive.is_none();
        if !keeps_all && needed.count() < self.derivations.len() {
            self.sweep(&needed);
        }
        // A ledger that had little to drop is growing for good reason, and is left alone for longer.
        let after = self.derivations.weight();
        let growth = if after > before - before / 4 { 3 } else { 1 };
        self.collect_at = after + growth * after.max(elements).max(SMALLEST);
    }

    pub fn writer_of(&self, input: Stamp) -> WriterKey {
        match self.get(input).basis {
            Basis::Told(source) => source.key(),
            _ => unreachable!("only told values are folded"),
        }
    }

    /// The stamps that the cells and the history hold, and their ancestors as far as the store.
    fn mark(&self, network: &Paused) -> Marks {
        let (mut needed, mut stack) = (Marks::default(), Vec::new());
        let mut hold = |held| {
            stack.push(held);
            while let Some(stamp) = stack.pop() {
                if needed.insert(stamp) && !self.is_stored(stamp) {
                    stack.extend(self.parents(stamp));
                }
            }
        };
        // A trail has the inputs of its cell on disk, and offers them again when they are needed.
        let is_at_rest =
            |input| self.get(input).place.is_some_and(|at| self.tracing.has_trail(at.cell()));
        network.compact(&|input| (!is_at_rest(input)).then(|| self.writer_of(input)), &mut hold);
        if self.archive.is_some() {
            self.history.iter().copied().for_each(hold);
        }
        needed
    }

    fn sweep(&mut self, needed: &Marks) {
        let keep = |stamp| needed.contains(stamp);
        if let Some(archive) = &mut self.archive {
            archive.stored.intersect(needed);
            archive.cut.intersect(needed);
            let stamps = self.derivations.stamps().filter(|&stamp| keep(stamp));
            let orphans = stamps.filter(|&stamp| !self.derivations.parents(stamp).all(keep));
            for stamp in Vec::from_iter(orphans) {
                self.derivations.cut(stamp);
                archive.cut.insert(stamp);
            }
        }
        self.derivations.sweep(needed);
        self.sources.retain(keep);
        self.names.retain(keep);
        self.stand_ins.retain(keep);
        self.ageing.values_mut().for_each(|told| told.retain(|&(_, stamp)| keep(stamp)));
    }
}
