//! One change to a set of records, and each time that it has been worked out.

use std::collections::BTreeMap;
use std::ops::Range;

use serde::{Deserialize, Serialize};

use super::{Records, Space};

/// One change to the records of a space, such as a statement makes to a table.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Write {
    /// What it changed.
    pub space: Space,
    /// How its records follow from what it read.
    pub manner: Manner,
    /// What it read.
    pub reads: Vec<Read>,
    /// Whether it removed all records before it added its own.
    pub clears: bool,
    /// Whether all that its space holds after it follows from its own reads. Its first run then has only
    /// what had to change for that, and any other run has all the records.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_cumulative: bool,
    /// What it gave when it was made, and then what it gives under each later state of its inputs.
    pub runs: Vec<Run>,
    /// The run that holds now.
    pub current: usize,
    /// The records of its first run that were retracted as they came, and so were never stored.
    pub withheld: Records,
}

/// How a write's records follow from what it read.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Manner {
    /// They follow from nothing that is known, so they are original records.
    Told,
    /// Each is there just as long as all that it was made from is, as with filters and inner joins.
    Linear,
    /// In any way, as with sums and outer joins. Other inputs call for another run.
    General,
    /// It only brought the stored records into line with the other writes' runs.
    Correction,
}

/// An input of a write.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Read {
    /// Whose records they are.
    pub space: Space,
    /// The time of the last write to it that was seen, or 0 for a space that is never written to.
    pub time: u64,
    /// The numbers of the first record and of the one after the last, if it read only those between.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub rows: Option<(u64, u64)>,
    /// Whether the write is [linear](Manner::Linear) in this input, whatever it is in the others.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_linear: bool,
}

/// How some records differ from those that were stored.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Difference {
    /// Those that were stored and are left out.
    pub lost: Records,
    /// Those that were not stored.
    pub gained: Records,
}

/// What a write gives for one state of its inputs.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Run {
    /// By position among the write's reads, for those where there is any.
    pub differences: BTreeMap<usize, Difference>,
    /// The records that it adds.
    pub added: Records,
    /// Those of them that were made from nothing, such as a statement's own values, and so are original.
    pub told: Records,
    /// The records that it removes.
    pub removed: Records,
    /// Its file of edges, by the name that the [`Shelf`](super::Shelf) knows.
    pub edges: Option<String>,
}

impl Write {
    /// A write that has had one run.
    pub fn new(space: Space, manner: Manner, reads: Vec<Read>, run: Run) -> Self {
        Self {
            space,
            manner,
            reads,
            clears: false,
            is_cumulative: false,
            runs: vec![run],
            current: 0,
            withheld: Records::default(),
        }
    }

    /// The run that holds now.
    pub fn run(&self) -> &Run {
        &self.runs[self.current]
    }

    /// Its runs, each with the records that it accounts for: the current one for all of its own, and
    /// then the others, from the latest on, for those that are left.
    pub(super) fn accounts(&self) -> impl Iterator<Item = (&Run, Records)> {
        let mut claimed = Records::default();
        [self.run()].into_iter().chain(self.runs.iter().rev()).filter_map(move |run| {
            let own = &run.added - &claimed;
            claimed |= &own;
            (!own.is_empty()).then_some((run, own))
        })
    }

    /// Changes `stored` as the write did when it was made.
    pub(super) fn store(&self, stored: &mut Records) {
        self.apply(&self.runs[0], stored);
        *stored -= &self.withheld;
    }

    pub(super) fn apply(&self, run: &Run, records: &mut Records) {
        if self.clears {
            *records = Records::default();
        }
        *records -= &run.removed;
        *records |= &run.added;
    }
}

impl Read {
    /// A read of a space as it was at a time.
    pub fn new(space: Space, time: u64) -> Self {
        Self { space, time, rows: None, is_linear: false }
    }

    /// A read of some of the records of a space that is never written to.
    pub fn of_rows(space: Space, rows: Range<u64>) -> Self {
        Self { rows: Some((rows.start, rows.end)), ..Self::new(space, 0) }
    }

    /// Those of some records that it may have read.
    pub fn among(&self, records: &Records) -> Records {
        match self.rows {
            Some((start, end)) => records & &self.space.range(start..end),
            None => records.within(self.space),
        }
    }
}

impl Difference {
    /// How `wanted` differs from `stored`.
    pub fn between(stored: &Records, wanted: &Records) -> Self {
        Self { lost: stored - wanted, gained: wanted - stored }
    }

    /// Whether there is none.
    pub fn is_empty(&self) -> bool {
        self.lost.is_empty() && self.gained.is_empty()
    }
}
