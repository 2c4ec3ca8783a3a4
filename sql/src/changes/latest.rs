//! Which event is the latest of each key. It holds no values.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use arrow::array::{Array, AsArray, RecordBatch};
use arrow::datatypes::TimestampMicrosecondType;
use propnet_provenance::bulk::{Records, Space};

use super::Picks;
use crate::error::Result;
use crate::lineage::hashes;
use crate::part::{OP, TIMESTAMP, UNCHANGED};
use crate::source::stamps;

pub(crate) struct Latest {
    key: Vec<String>,
    /// By the hashes of their keys. A delete stays, since an earlier event may yet come by another partition.
    heads: HashMap<u128, Head>,
    truncate: Option<Rank>,
    /// The events that all of those rest on.
    needed: Records,
}

struct Head {
    rank: Rank,
    is_row: bool,
    loans: Box<[Loan]>,
}

#[derive(Clone, Copy)]
struct Rank {
    micros: Option<i64>,
    stamp: u64,
}

/// A value that an event leaves as it was, and the earlier event that has it.
#[derive(Clone)]
pub(super) struct Loan {
    pub column: Arc<str>,
    pub lender: u64,
    /// If it has none, the lender only shows that no event before it counts.
    pub has_value: bool,
}

/// What some events have changed.
#[derive(Default)]
pub(crate) struct Shift {
    /// The events whose rows are no more.
    pub gone: Vec<u64>,
    keys: HashSet<u128>,
    /// The first value that an event leaves as it was, with none known: its offset and its column.
    unknown: Option<(u64, Arc<str>)>,
}

impl Rank {
    /// Within a partition the offsets decide. Between partitions the times do, and else their order.
    fn follows(self, other: Self) -> bool {
        match Space::split(self.stamp).0 == Space::split(other.stamp).0 {
            true => self.stamp > other.stamp,
            false => (self.micros, self.stamp) > (other.micros, other.stamp),
        }
    }
}

impl Head {
    fn events(&self) -> impl Iterator<Item = u64> {
        self.loans.iter().map(|loan| loan.lender).chain([self.rank.stamp])
    }

    fn lend(&self, column: &str) -> Loan {
        let own =
            || Loan { column: column.into(), lender: self.rank.stamp, has_value: self.is_row };
        self.loans.iter().find(|loan| &*loan.column == column).cloned().unwrap_or_else(own)
    }

    fn retire(&self, needed: &mut Records, shift: &mut Shift) {
        self.events().for_each(|stamp| needed.remove(stamp));
        shift.gone.extend(self.is_row.then_some(self.rank.stamp));
    }
}

impl Latest {
    pub fn new(key: &[String]) -> Self {
        Self {
            key: key.to_vec(),
            heads: HashMap::new(),
            truncate: None,
            needed: Records::default(),
        }
    }

    pub fn needed(&self) -> &Records {
        &self.needed
    }

    pub fn add(&mut self, events: &RecordBatch, shift: &mut Shift) -> Result<()> {
        let keys =
            hashes(&Vec::from_iter(self.key.iter().map(|name| Arc::clone(&events[&**name]))))?;
        let (ops, unchanged) = (events[OP].as_string::<i32>(), events[UNCHANGED].as_list::<i32>());
        let (names, ends) = (unchanged.values().as_string::<i32>(), unchanged.value_offsets());
        let times = events[TIMESTAMP].as_primitive::<TimestampMicrosecondType>();
        for (row, (key, &stamp)) in keys.into_iter().zip(stamps(events)).enumerate() {
            let rank = Rank { micros: times.is_valid(row).then(|| times.value(row)), stamp };
            match ops.value(row) {
                _ if self.truncate.is_some_and(|truncate| !rank.follows(truncate)) => {}
                "t" => self.clear_before(rank, shift),
                op => {
                    let unchanged = (ends[row]..ends[row + 1]).map(|at| names.value(at as usize));
                    self.put(key, rank, op != "d", unchanged, shift);
                }
            }
        }
        Ok(())
    }

    /// All its rows.
    pub fn rows(&self) -> Picks {
        picks(self.heads.values())
    }

    /// Those of them that are new with a shift.
    pub fn rows_of(&self, shift: &Shift) -> Picks {
        picks(shift.keys.iter().filter_map(|key| self.heads.get(key)))
    }

    /// Whether it has an event with all its values for each key that has rested on a `lost` one `before`.
    pub fn makes_up_for(&self, before: &Self, lost: &Records) -> bool {
        let is_whole = |head: &Head| head.loans.iter().all(|loan| loan.has_value);
        let mut affected =
            before.heads.iter().filter(|(_, head)| head.events().any(|stamp| lost.contains(stamp)));
        before.truncate.is_none_or(|truncate| !lost.contains(truncate.stamp))
            && affected.all(|(key, _)| self.heads.get(key).is_some_and(is_whole))
    }

    fn put<'a>(
        &mut self,
        key: u128,
        rank: Rank,
        is_row: bool,
        unchanged: impl Iterator<Item = &'a str>,
        shift: &mut Shift,
    ) {
        let before = self.heads.get(&key);
        if before.is_some_and(|before| !rank.follows(before.rank)) {
            return;
        }
        let nothing = Head { rank, is_row: false, loans: Box::default() };
        let loans = unchanged.filter(|_| is_row).map(|name| before.unwrap_or(&nothing).lend(name));
        let head = Head { rank, is_row, loans: loans.collect() };
        if let Some(loan) = head.loans.iter().find(|loan| !loan.has_value) {
            shift.unknown.get_or_insert((Space::split(rank.stamp).1, Arc::clone(&loan.column)));
        }
        if let Some(before) = before {
            before.retire(&mut self.needed, shift);
        }
        head.events().for_each(|stamp| self.needed.insert(stamp));
        self.heads.insert(key, head);
        shift.keys.insert(key);
    }

    fn clear_before(&mut self, rank: Rank, shift: &mut Shift) {
        for (_, head) in self.heads.extract_if(|_, head| rank.follows(head.rank)) {
            head.retire(&mut self.needed, shift);
        }
        if let Some(before) = self.truncate.replace(rank) {
            self.needed.remove(before.stamp);
        }
        self.needed.insert(rank.stamp);
    }
}

impl Shift {
    /// What to tell the user of the stream with this name, if a value is not known.
    pub fn warning(&self, stream: &str) -> Option<String> {
        let (offset, column) = self.unknown.as_ref()?;
        Some(format!(
            "the event at offset {offset} of {stream} leaves {column} as it was, but no earlier value is known, so that is null"
        ))
    }
}

fn picks<'a>(heads: impl Iterator<Item = &'a Head>) -> Picks {
    Picks::new(heads.filter(|head| head.is_row).map(|head| (head.rank.stamp, &*head.loans)))
}
