//! Dropping the derivations that nothing rests on.
//!
//! It is mark and sweep, in a pause, so that a firing counts no references. The next one is due
//! only after at least as many new derivations as this one had things to look at, which makes the
//! cost per write constant.

use propnet_runtime::hooks::{Paused, Stamp};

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
        self.fold_old_inputs();
        let needed = self.mark(network);
        if !self.tracing.history && needed.count() < self.derivations.len() {
            self.sweep(&needed);
        }
        // A ledger that had little to drop is growing for good reason, and is left alone for longer.
        let after = self.derivations.weight();
        let growth = if after > before - before / 4 { 3 } else { 1 };
        self.collect_at = after + growth * after.max(elements).max(SMALLEST);
    }

    /// The stamps that the cells hold, and their ancestors.
    fn mark(&self, network: &Paused) -> Marks {
        let writer_of = |stamp: Stamp| match self.get(stamp).basis {
            Basis::Told(source) => source.key(),
            _ => unreachable!("only told values are folded"),
        };
        let (mut needed, mut stack) = (Marks::default(), Vec::new());
        network.compact(&writer_of, &mut |held| {
            stack.push(held);
            while let Some(stamp) = stack.pop() {
                if needed.insert(stamp) {
                    stack.extend(self.parents(stamp));
                }
            }
        });
        needed
    }

    fn sweep(&mut self, needed: &Marks) {
        let keep = |stamp| needed.contains(stamp);
        self.derivations.sweep(needed);
        self.sources.retain(keep);
        self.names.retain(keep);
        self.stand_ins.retain(keep);
        self.ageing.values_mut().for_each(|told| told.retain(|&(_, stamp)| keep(stamp)));
        self.collections += 1;
    }
}
