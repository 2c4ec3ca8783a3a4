//! Who has made an offer to each element of a shard, and can make it again.

use super::chains::Chains;
use crate::id::{PropagatorId, Row, TaskId};

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Contributor {
    pub by: PropagatorId,
    /// For a keyed operator, the rows of its inputs that lead here. For a closure, which member.
    pub rows: [Row; 2],
}

impl Contributor {
    pub fn closure(task: TaskId) -> Self {
        Self { by: task.propagator, rows: [Row(task.index() as u32); 2] }
    }

    pub fn member_in(rows: [Row; 2]) -> usize {
        rows[0].0 as usize
    }
}

#[derive(Default)]
pub(super) struct Contributors {
    rows: Chains<[Row; 2]>,
    /// Where in `rows` each stretch from one propagator starts.
    stretches: Vec<(u32, PropagatorId)>,
}

impl Contributors {
    #[inline(always)]
    pub fn push(&mut self, slot: usize, Contributor { by, rows }: Contributor) {
        let position = self.rows.push(slot, rows);
        if self.stretches.last().is_none_or(|&(_, last)| last != by) {
            self.stretches.push((position, by));
        }
    }

    pub fn is_empty(&self) -> bool {
        self.stretches.is_empty()
    }

    #[inline]
    pub fn has_any(&self, slot: usize) -> bool {
        self.rows.has_any(slot)
    }

    pub fn of(&self, slot: usize) -> impl Iterator<Item = Contributor> {
        self.rows.positioned(slot).map(|(position, &rows)| {
            let next = self.stretches.partition_point(|&(start, _)| start <= position);
            Contributor { by: self.stretches[next - 1].1, rows }
        })
    }
}
