//! Where records came from and what rests on them, through any number of writes.

use std::collections::{BTreeMap, BTreeSet};
use std::io;

use super::{Edges, Manner, Read, Records, Run, Space, Write};

/// Where files of edges are kept.
pub trait Shelf {
    /// Opens one that belongs to a write to this space.
    fn open(&self, space: Space, name: &str) -> io::Result<Edges>;

    /// What to call it in a message.
    fn describe(&self, space: Space, name: &str) -> String;
}

/// Writes, each with its time. A write reads only what was written before it.
#[derive(Clone, Debug, Default)]
pub struct History {
    pub(super) writes: Vec<(u64, Write)>,
}

/// The answer of [`History::why`].
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Origins {
    /// The original records: those that were told, and those of spaces that are never written to.
    pub records: Records,
    /// The writes that lie between, by position.
    pub writes: Vec<usize>,
}

impl History {
    /// A history of writes that are in the order of their times.
    pub fn new(writes: impl IntoIterator<Item = (u64, Write)>) -> Self {
        Self { writes: writes.into_iter().collect() }
    }

    /// The write at a position.
    pub fn write(&self, position: usize) -> &Write {
        &self.writes[position].1
    }

    /// The time of the write at a position.
    pub fn time(&self, position: usize) -> u64 {
        self.writes[position].0
    }

    /// The original records that some records were made from.
    pub fn why(&self, records: &Records, shelf: &dyn Shelf) -> io::Result<Origins> {
        self.walk_back(records, shelf, |_, _, _| {})
    }

    /// As [`why`](Self::why). On its way it calls `visit` with each write's position, the records that it
    /// has made, and those that it has made them from.
    pub fn walk_back(
        &self,
        records: &Records,
        shelf: &dyn Shelf,
        mut visit: impl FnMut(usize, Records, Records),
    ) -> io::Result<Origins> {
        let mut origins = Origins { records: records.clone(), writes: Vec::new() };
        for (position, (_, write)) in self.writes.iter().enumerate().rev() {
            for (run, own) in write.accounts() {
                let asked = &own & &origins.records;
                if let Some(name) = run.edges.as_ref().filter(|_| !asked.is_empty()) {
                    origins.records -= &(&asked - &run.told);
                    let parents = walk(shelf, write, name, |edges| edges.parents(&asked))?;
                    origins.records |= &parents;
                    origins.writes.push(position);
                    visit(position, asked, parents);
                }
            }
        }
        Ok(origins)
    }

    /// The forms that some records had before they were replaced by these.
    pub fn earlier_forms(&self, records: &Records, shelf: &dyn Shelf) -> io::Result<Records> {
        let mut forms = Records::default();
        for (_, write) in self.writes.iter().rev() {
            for (run, own) in write.accounts().filter(|(run, _)| !run.removed.is_empty()) {
                let asked = &(&own & records) | &(&own & &forms);
                if let Some(name) = run.edges.as_ref().filter(|_| !asked.is_empty()) {
                    forms |= &walk(shelf, write, name, |edges| edges.replaced(&asked))?;
                }
            }
        }
        Ok(forms)
    }

    /// Some records, and all that any run has made from them, stored or not.
    pub fn resting_on(&self, records: &Records, shelf: &dyn Shelf) -> io::Result<Records> {
        let mut reached = records.clone();
        let mut spaces = BTreeSet::from_iter(reached.spaces());
        for (_, write) in &self.writes {
            let is_reached = |read: &Read| {
                spaces.contains(&read.space)
                    && (read.rows.is_none() || !read.among(&reached).is_empty())
            };
            if !write.reads.iter().any(is_reached) {
                continue;
            }
            for (run, own) in write.accounts() {
                if let Some(name) = &run.edges {
                    let children =
                        &walk(shelf, write, name, |edges| edges.children(&reached))? & &own;
                    spaces.extend(children.spaces());
                    reached |= &children;
                }
            }
        }
        Ok(reached)
    }

    /// The records that were stored in a space at a time.
    pub fn stored(&self, space: Space, time: u64) -> Records {
        let mut stored = Records::default();
        let until = self.writes.iter().take_while(|(own, _)| *own <= time);
        until
            .filter(|(_, write)| write.space == space)
            .for_each(|(_, write)| write.store(&mut stored));
        stored
    }

    /// The runs that have made the records that were stored in a space at a time, each with just those.
    pub fn runs_behind(&self, space: Space, time: u64) -> Vec<Run> {
        let (mut open, mut runs) = (self.stored(space, time), Vec::new());
        let writes = self.writes.iter().rev().map(|(_, write)| write);
        for write in writes.filter(|own| own.space == space && own.manner != Manner::Correction) {
            for (run, own) in write.accounts() {
                let added = &own & &open;
                open -= &added;
                if !added.is_empty() {
                    runs.push(Run { added, edges: run.edges.clone(), ..Run::default() });
                }
            }
        }
        runs
    }

    /// The records that a restore could bring back to a space: all that some run has added and no
    /// current run has removed.
    pub fn restorable(&self, space: Space) -> Records {
        let mut records = Records::default();
        for (_, write) in self.writes.iter().filter(|(_, write)| write.space == space) {
            if write.manner != Manner::Correction {
                write.apply(write.run(), &mut records);
                write.runs.iter().for_each(|run| records |= &run.added);
            }
        }
        records
    }

    /// For each write, whether anything that is stored now can depend on it.
    pub fn relevant(&self) -> Vec<bool> {
        // The times at which each space is read, but for those that one write has answered alone.
        let mut open = BTreeMap::<Space, BTreeSet<u64>>::new();
        let mut relevant = Vec::from_iter(self.writes.iter().rev().map(|(time, write)| {
            let times = open.entry(write.space).or_insert_with(|| BTreeSet::from([u64::MAX]));
            let is_read = times.last().is_some_and(|last| last >= time);
            if write.clears || write.is_cumulative {
                times.split_off(time);
            }
            for read in write.reads.iter().filter(|_| is_read && write.manner != Manner::Told) {
                open.entry(read.space)
                    .or_insert_with(|| BTreeSet::from([u64::MAX]))
                    .insert(read.time);
            }
            is_read
        }));
        relevant.reverse();
        relevant
    }
}

pub(super) fn walk(
    shelf: &dyn Shelf,
    write: &Write,
    name: &str,
    walk: impl FnOnce(&Edges) -> io::Result<Records>,
) -> io::Result<Records> {
    let named = |error: io::Error| {
        io::Error::new(error.kind(), format!("{}: {error}", shelf.describe(write.space, name)))
    };
    shelf.open(write.space, name).and_then(|edges| walk(&edges)).map_err(named)
}
