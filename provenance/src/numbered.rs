//! The stamps of what one source has told, by the number of its record.

use std::collections::BTreeSet;

use propnet_runtime::hooks::Stamp;

use crate::derivations::{FIRST_INPUT, input_after};

#[derive(Default)]
pub(crate) struct Numbered {
    /// Those that came in order, which a file's do, and a tree for the rest.
    in_order: Vec<Run>,
    others: BTreeSet<(u64, Stamp)>,
}

/// Records that follow each other, with stamps that do too.
struct Run {
    first: u64,
    stamp: Stamp,
    len: u32,
}

impl Run {
    fn last(&self) -> u64 {
        self.first + u64::from(self.len - 1)
    }

    fn from(&self, record: u64) -> impl Iterator<Item = (u64, Stamp)> + use<> {
        let Self { first, stamp, len } = *self;
        let steps = record.saturating_sub(first) as u32..len;
        steps.map(move |step| (first + u64::from(step), input_after(stamp, step)))
    }
}

impl Numbered {
    pub fn is_empty(&self) -> bool {
        self.in_order.is_empty() && self.others.is_empty()
    }

    #[inline]
    pub fn add(&mut self, record: u64, stamp: Stamp) {
        match self.in_order.last_mut() {
            Some(run) if run.last() > record => _ = self.others.insert((record, stamp)),
            Some(run) if record - run.last() == 1 && input_after(run.stamp, run.len) == stamp => {
                run.len += 1;
            }
            _ => self.in_order.push(Run { first: record, stamp, len: 1 }),
        }
    }

    /// The stamps of the records from `first` to `last`, both included.
    pub fn stamps(&self, first: u64, last: u64) -> impl Iterator<Item = Stamp> {
        let is_within = move |&(record, _): &(u64, Stamp)| record <= last;
        let runs = &self.in_order[self.in_order.partition_point(|run| run.last() < first)..];
        let in_order = runs.iter().flat_map(move |run| run.from(first)).take_while(is_within);
        let others = self.others.range((first, FIRST_INPUT)..).copied().take_while(is_within);
        in_order.chain(others).map(|(_, stamp)| stamp)
    }

    pub fn retain(&mut self, keep: impl Fn(Stamp) -> bool) {
        self.others.retain(|&(_, stamp)| keep(stamp));
        let in_order = std::mem::take(&mut self.in_order).into_iter().flat_map(|run| run.from(0));
        in_order
            .filter(|&(_, stamp)| keep(stamp))
            .for_each(|(record, stamp)| self.add(record, stamp));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn records_are_found_as_in_a_plain_list_whatever_their_order_and_gaps() {
        let mut random = fastrand::Rng::with_seed(1);
        for start in [0, u64::MAX - 150] {
            let (mut records, mut plain, mut record) = (Numbered::default(), Vec::new(), start);
            for step in (0..400).filter(|step| step % 37 != 0) {
                record = match random.u8(..10) {
                    0 => record.saturating_sub(random.u64(..3)),
                    1 => record.saturating_add(3),
                    _ => record.saturating_add(1),
                };
                records.add(record, input_after(FIRST_INPUT, step));
                plain.push((record, input_after(FIRST_INPUT, step)));
            }
            assert!(start != 0 || records.in_order.len() < plain.len() / 2);
            for divisor in [u32::MAX, 7, 3] {
                let keep = |stamp: Stamp| !stamp.0.get().is_multiple_of(divisor);
                records.retain(keep);
                plain.retain(|&(_, stamp)| keep(stamp));
                for first in (0..500).map(|step| start.saturating_add(step)) {
                    let wanted = first..=first.saturating_add(random.u64(..4));
                    let expected = plain.iter().filter(|(record, _)| wanted.contains(record));
                    let mut found = Vec::from_iter(records.stamps(first, *wanted.end()));
                    found.sort();
                    assert_eq!(found, Vec::from_iter(expected.map(|&(_, stamp)| stamp)));
                }
            }
        }
    }
}
