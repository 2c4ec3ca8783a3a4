//! Dropping the derivations that nothing rests on.
//!
//! It is mark and sweep, in a pause, so that a firing counts no references. The next one is due
//! only after at least as many new derivations as this one had things to look at, which makes the
//! cost per write constant.

use propnet_runtime::hooks::{Paused, Stamp};

use crate::ledger::{Basis, Ledger, index_of, stamp_at};

/// No ledger smaller than this is collected.
pub(crate) const SMALLEST: usize = 4096;

impl Ledger {
    pub fn is_due(&self) -> bool {
        self.weight() >= self.collect_at
    }

    /// A closure over a large table has few derivations with many parents each, so those count too.
    fn weight(&self) -> usize {
        self.len() + self.uses.len() / 4
    }

    pub fn collect(&mut self, network: &Paused) {
        self.fold_old_inputs();
        let writer_of = |stamp: Stamp| match self[stamp].basis {
            Basis::Told(source) => source.key(),
            _ => unreachable!("only told values are folded"),
        };
        let (mut needed, mut stack) =
            (vec![self.tracing.history; self.derivations.len()], Vec::new());
        let elements = network.compact(&writer_of, &mut |held| {
            stack.push(held);
            while let Some(stamp) = stack.pop() {
                if !std::mem::replace(&mut needed[index_of(stamp)], true) {
                    stack.extend(self.parents(stamp));
                }
            }
        });

        let before = self.weight();
        if needed.iter().filter(|&&needed| needed).count() < self.len() {
            self.sweep(&needed);
        }
        // A ledger that had little to drop is growing for good reason, and is left alone for longer.
        let growth = if self.weight() > before - before / 4 { 3 } else { 1 };
        self.collect_at = self.weight() + growth * self.weight().max(elements).max(SMALLEST);
    }

    fn sweep(&mut self, needed: &[bool]) {
        let uses = std::mem::take(&mut self.uses);
        self.derivations.iter_mut().for_each(|derivation| derivation.last_use = None);
        self.free.clear();
        for (index, &needed) in needed.iter().enumerate().rev() {
            let stamp = stamp_at(index);
            match self[stamp].basis {
                _ if !needed => {
                    self[stamp].place = None;
                    self.free.push(stamp);
                }
                Basis::Told(_) | Basis::Unknown => {}
                basis => self.link(stamp, basis.within(&uses).iter().map(|used| used.parent)),
            }
        }
        self.sources.retain(|stamp| needed[index_of(stamp)]);
        self.names.retain(|stamp| needed[index_of(stamp)]);
        self.stand_ins.retain(|stamp| needed[index_of(stamp)]);
        self.ageing
            .values_mut()
            .for_each(|told| told.retain(|&(_, stamp)| needed[index_of(stamp)]));
        self.collections += 1;
    }
}
