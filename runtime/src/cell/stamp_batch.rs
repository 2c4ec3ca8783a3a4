//! Merging a batch of offers into a stamped table, with the stamper held as briefly as can be.

use std::ops::Range;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};

use super::contributors::Contributor;
use super::offers::Offer;
use super::writer::Writer;
use crate::hooks::{Pen, Stamp, Stamper};
use crate::id::{CellId, Place, PropagatorId, Row};
use crate::lattice::{Key, Lattice};

/// What an offer came from.
pub(super) struct Grounds {
    pub used: Used,
    /// The rows, if they have not led to its key before.
    pub from: Option<[Row; 2]>,
}

pub(super) enum Used {
    Few([Option<Stamp>; 2]),
    /// A part of [`Citations::many`].
    Many(Range<u32>),
}

#[derive(Default)]
pub(super) struct Citations {
    /// The stamps of the next offer.
    pub next: Vec<Stamp>,
    many: Vec<Stamp>,
}

impl Citations {
    #[inline(always)]
    pub fn take(&mut self) -> Used {
        if self.next.len() <= 2 {
            return Used::Few([self.next.first().copied(), self.next.get(1).copied()]);
        }
        let start = self.many.len() as u32;
        self.many.append(&mut self.next);
        Used::Many(start..self.many.len() as u32)
    }

    pub fn clear(&mut self) {
        self.many.clear();
    }

    fn append(&self, used: Used, into: &mut Vec<Stamp>) {
        match used {
            Used::Few(stamps) => into.extend(stamps.into_iter().flatten()),
            Used::Many(part) => into.extend(&self.many[part.start as usize..part.end as usize]),
        }
    }
}

pub(super) struct StampBatch<'a, V> {
    stamper: &'a dyn Stamper,
    cell: CellId,
    by: PropagatorId,
    /// The stamps that every offer rests on.
    shared: &'a mut Vec<Stamp>,
    citations: &'a Citations,
    /// The elements that were empty and have taken an offer, and then the stamps for those.
    filled: Vec<(Row, [Option<Stamp>; 2])>,
    stamps: Vec<Stamp>,
    /// The other offers that have something new.
    pending: Vec<(usize, V, Used)>,
}

impl<'a, V: Lattice> StampBatch<'a, V> {
    pub fn new(
        stamper: &'a dyn Stamper,
        cell: CellId,
        by: PropagatorId,
        shared: &'a mut Vec<Stamp>,
        citations: &'a Citations,
    ) -> Self {
        let (filled, stamps, pending) = Default::default();
        Self { stamper, cell, by, shared, citations, filled, stamps, pending }
    }

    pub fn merge<K: Key>(
        &mut self,
        writer: &mut Writer<K, V>,
        offers: impl Iterator<Item = (Offer<K, V>, Grounds)>,
    ) {
        // An element that has been filled must get its stamp, even if a lattice panics after that.
        let sorted = catch_unwind(AssertUnwindSafe(|| self.sort_out(writer, offers)));
        if !(self.filled.is_empty() && self.pending.is_empty()) {
            self.stamper.with_pen(&mut |pen| self.stamp(writer, pen));
        }
        sorted.unwrap_or_else(|panic| resume_unwind(panic));
    }

    fn sort_out<K: Key>(
        &mut self,
        writer: &mut Writer<K, V>,
        offers: impl Iterator<Item = (Offer<K, V>, Grounds)>,
    ) {
        for (Offer { hash, key, value }, Grounds { used, from }) in offers {
            let slot = writer.locate(hash, key);
            if let Some(rows) = from {
                writer.contributed(slot, Contributor { by: self.by, rows });
            }
            match (value, writer.value(slot), used) {
                (None, ..) => {}
                (Some(value), Some(held), _) if held.covers(&value) => {}
                (Some(value), None, Used::Few(used)) if self.shared.is_empty() => {
                    self.filled.push((writer.row(slot), used));
                    writer.fill_unstamped(slot, value);
                }
                (Some(value), _, used) => self.pending.push((slot, value, used)),
            }
        }
    }

    fn stamp<K>(&mut self, writer: &mut Writer<K, V>, pen: &mut dyn Pen) {
        pen.derived_each(self.cell, self.by, &self.filled, &mut self.stamps);
        for ((row, _), stamp) in self.filled.drain(..).zip(self.stamps.drain(..)) {
            writer.stamped.iter_mut().for_each(|stamped| stamped.fill(row.slot(), stamp));
        }

        let Some(&(first, ..)) = self.pending.first() else { return };
        gather(pen, Place::new(self.cell, writer.row(first)), self.by, self.shared);
        let shared = self.shared.len();
        for (slot, value, used) in self.pending.drain(..) {
            let place = Place::new(self.cell, writer.row(slot));
            self.citations.append(used, self.shared);
            writer.merge(slot, value, || pen.derived(place, self.by, self.shared));
            self.shared.truncate(shared);
        }
    }
}

/// Replaces a firing's stamps by one, if they are too many to repeat for each of its writes.
pub(super) fn gather(pen: &mut dyn Pen, first: Place, by: PropagatorId, used: &mut Vec<Stamp>) {
    const FEW: usize = 16;
    if used.len() > FEW {
        *used = vec![pen.gathered(first, by, used)];
    }
}
