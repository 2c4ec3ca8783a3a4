//! Taking writes out of a stamped cell, and filling the gap. All of it needs the network paused.

use indexmap::IndexMap;

use super::chains::Chains;
use super::contributors::Contributor;
use super::store::Store;
use super::writer::Writer;
use crate::hooks::{Stamp, WriterKey};
use crate::id::{Row, TaskId};
use crate::lattice::{Key, Lattice};

type Gone<'a> = &'a dyn Fn(Stamp) -> bool;

impl<K: Key, V: Lattice> Store<K, V> {
    /// Drops an element's writes whose stamps are `gone`.
    ///
    /// If it had any, what was told to it is merged again, its mirrors will ask their peers for it, and
    /// the propagators that should offer again are added to `again`.
    pub(super) fn forget(
        &self,
        row: Row,
        gone: Gone,
        again: &mut Vec<Contributor>,
        woken: &mut Vec<TaskId>,
    ) {
        let (mut writer, slot) = (self.writer(row.shard(), woken), row.slot());
        // An inbox may still hold a write that the element itself has since replaced.
        writer.listeners.inboxes_of(slot).for_each(|inbox| inbox.forget(row, gone));
        let shard = &mut *writer;
        let Some(stamped) = &mut shard.stamped else { return };
        let element = &mut shard.elements[slot].1;
        if !stamped.change(slot, element, |support, element| support.forget(element, gone)) {
            return;
        }
        again.extend(stamped.contributors.of(slot));
        let closures = self.writers.lock();
        again.extend(closures.iter().copied().map(Contributor::closure));

        writer.wake(slot);
        for inbox in writer.listeners.inboxes_of(slot) {
            inbox.push_whole(row);
            inbox.want(row);
        }
        writer.tell_again(slot, gone);
    }

    /// Merges into an element what was told to it, but for the stamps that are `gone`.
    pub(super) fn tell_again(&self, row: Row, gone: Gone, woken: &mut Vec<TaskId>) {
        self.writer(row.shard(), woken).tell_again(row.slot(), gone);
    }

    /// Folds together what one writer told one element, drops what has no writer, and visits every
    /// stamp that is still held.
    pub(super) fn compact(
        &self,
        writer_of: &dyn Fn(Stamp) -> Option<WriterKey>,
        held: &mut dyn FnMut(Stamp),
    ) {
        for (number, mut shard) in self.each_shard().enumerate() {
            let Some(stamped) = &mut shard.stamped else { break };
            let shrunk = |slot| {
                stamped
                    .unsaved
                    .iter_mut()
                    .for_each(|unsaved| unsaved.replaced(Row::new(number, slot)));
            };
            stamped.told = fold(&stamped.told, writer_of, shrunk);
            stamped.told.items().for_each(|(stamp, _)| held(*stamp));
            for slot in 0..shard.len() {
                shard.writes(slot).for_each(|(stamp, _)| held(stamp));
            }
            // An inbox on the whole cell is listed in every shard.
            let on_all = if number == 0 { shard.listeners.inboxes_on_all() } else { &[] };
            let inboxes = on_all.iter().chain(shard.listeners.inboxes_on_slots());
            inboxes.for_each(|inbox| inbox.visit_stamps(held));
        }
    }
}

impl<K, V: Lattice> Writer<'_, K, V> {
    fn tell_again(&mut self, slot: usize, gone: Gone) {
        let told = self.told(slot).filter(|(stamp, _)| !gone(*stamp));
        let told = Vec::from_iter(told.map(|(stamp, value)| (stamp, value.clone())));
        // Oldest first, so that of equal values the first keeps its place.
        for (stamp, value) in told.into_iter().rev() {
            self.merge(slot, value, || stamp);
        }
    }
}

/// Calls `shrunk` for each slot that is left with fewer inputs.
fn fold<V: Lattice>(
    told: &Chains<(Stamp, V)>,
    writer_of: &dyn Fn(Stamp) -> Option<WriterKey>,
    mut shrunk: impl FnMut(usize),
) -> Chains<(Stamp, V)> {
    let mut folded = Chains::default();
    let mut by_writer = IndexMap::<_, (Stamp, V), foldhash::fast::FixedState>::default();
    for slot in 0..told.slots() {
        let mut count = 0;
        for (stamp, value) in told.of(slot) {
            count += 1;
            let Some(writer) = writer_of(*stamp) else { continue };
            by_writer
                .entry(writer)
                .and_modify(|(_, all)| _ = all.merge(value))
                .or_insert_with(|| (*stamp, value.clone()));
        }
        if by_writer.len() < count {
            shrunk(slot);
        }
        while let Some((_, oldest)) = by_writer.pop() {
            folded.push(slot, oldest);
        }
    }
    folded
}
