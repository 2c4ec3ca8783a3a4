//! Which event is the latest of each key. It holds no values.

use std::sync::Arc;

use arrow::array::{Array, AsArray, RecordBatch};
use arrow::datatypes::TimestampMicrosecondType;
use foldhash::{HashMap, HashSet};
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

/// A value that an event leaves as it was.
#[derive(Clone)]
struct Loan {
    column: Arc<str>,
    /// The latest event that has set it, and whether that has a row. A delete shows that none before it counts.
    lender: Option<(Rank, bool)>,
}

/// What some events have changed.
#[derive(Default)]
pub(crate) struct Shift {
    /// The events whose rows are no more, or are to be made again.
    pub gone: Vec<u64>,
    keys: HashSet<u128>,
    /// Whether any of their rows has a value of an earlier event.
    has_loans: bool,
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

impl Loan {
    /// The event that has its value.
    fn source(&self) -> Option<u64> {
        self.lender.filter(|&(_, is_row)| is_row).map(|(rank, _)| rank.stamp)
    }
}

impl Head {
    fn events(&self) -> impl Iterator<Item = u64> {
        let lenders = self.loans.iter().filter_map(|loan| Some(loan.lender?.0.stamp));
        lenders.chain([self.rank.stamp])
    }

    fn lender(&self, column: &str) -> Option<(Rank, bool)> {
        let loan = self.loans.iter().find(|loan| &*loan.column == column);
        loan.map_or(Some((self.rank, self.is_row)), |loan| loan.lender)
    }

    /// The later of two, with the values that the earlier has for it. Their order of arrival makes no difference.
    fn merged(self, other: Self) -> Self {
        let (mut later, earlier) =
            if self.rank.follows(other.rank) { (self, other) } else { (other, self) };
        for Loan { column, lender } in &mut later.loans {
            let offered = earlier.lender(column);
            *lender = offered
                .filter(|(new, _)| lender.is_none_or(|(own, _)| new.follows(own)))
                .or(*lender);
        }
        later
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
            heads: HashMap::default(),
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
                    let loans = unchanged.map(|name| Loan { column: name.into(), lender: None });
                    self.put(key, Head { rank, is_row: op != "d", loans: loans.collect() }, shift);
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

    /// Whether nothing can be missing between its events and the `lost` ones that they stand in for: each is
    /// `present` in the stream, or has had the same part `before`.
    pub fn makes_up_for(&self, before: &Self, lost: &Records, present: &Records) -> bool {
        let is_sure = |now: Option<Rank>, then: Option<Rank>| {
            now.is_some_and(|now| {
                present.contains(now.stamp) || then.is_some_and(|then| then.stamp == now.stamp)
            })
        };
        let stands_in = |now: &Head, then: &Head| {
            let lender = |head: &Head, loan: &Loan| Some(head.lender(&loan.column)?.0);
            is_sure(Some(now.rank), Some(then.rank))
                && now.loans.iter().all(|loan| is_sure(lender(now, loan), lender(then, loan)))
        };
        let mut affected =
            before.heads.iter().filter(|(_, head)| head.events().any(|stamp| lost.contains(stamp)));
        before.truncate.is_none_or(|truncate| !lost.contains(truncate.stamp))
            && affected
                .all(|(key, then)| self.heads.get(key).is_some_and(|now| stands_in(now, then)))
    }

    /// What to tell the user of the stream with this name, if a row that is new with a shift lacks a value.
    pub fn warning(&self, shift: &Shift, stream: &str) -> Option<String> {
        let heads =
            shift.keys.iter().take_while(|_| shift.has_loans).filter_map(|key| self.heads.get(key));
        let unknown = heads.filter_map(|head| {
            Some((head.rank.stamp, &head.loans.iter().find(|loan| loan.source().is_none())?.column))
        });
        let (stamp, column) = unknown.min()?;
        Some(format!(
            "the event at offset {} of {stream} leaves {column} as it was, but no earlier value is known, so that is null",
            Space::split(stamp).1
        ))
    }

    fn put(&mut self, key: u128, mut head: Head, shift: &mut Shift) {
        if let Some(before) = self.heads.remove(&key) {
            before.retire(&mut self.needed, shift);
            head = head.merged(before);
        }
        head.events().for_each(|stamp| self.needed.insert(stamp));
        shift.has_loans |= !head.loans.is_empty();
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

fn picks<'a>(heads: impl Iterator<Item = &'a Head>) -> Picks {
    Picks::new(heads.filter(|head| head.is_row).map(|head| {
        let loans =
            head.loans.iter().filter_map(|loan| Some((Arc::clone(&loan.column), loan.source()?)));
        (head.rank.stamp, loans.collect())
    }))
}
