//! What the stored records would be, had some never been there.
//!
//! The writes are gone through in order, keeping for each space what was stored and what should have
//! been. A write whose inputs differ from those of its current run gets another: one that it has had
//! before, or one that its edges give, or else one that is worked out anew. A restore is the same with
//! fewer records retracted.

use std::collections::{BTreeMap, BTreeSet};
use std::io;

use super::history::walk;
use super::{Difference, Edges, History, Manner, Read, Records, Run, Shelf, Space};

/// What can work a write out again.
pub trait Worker: Shelf {
    /// What stops the whole correction.
    type Error: From<io::Error>;

    /// Runs the write at `position` on its inputs as they were stored, but for these differences. A
    /// record that comes out as in an earlier run should keep its stamp.
    fn run_again(
        &mut self,
        history: &History,
        position: usize,
        differences: &BTreeMap<usize, Difference>,
    ) -> Result<Rerun, Self::Error>;

    /// Records of the worker's runs that are retracted as they come.
    fn withheld(&self) -> &Records;
}

/// What came of running a write again.
#[derive(Debug)]
pub enum Rerun {
    /// It gave this.
    Gave(Run),
    /// It cannot be run, for this reason, as when an input has changed or gone.
    Impossible(String),
}

/// The answer of [`History::correct`].
#[derive(Debug, Default)]
#[non_exhaustive]
pub struct Correction {
    /// For each space that must change, what to remove from it and what to add.
    pub changes: BTreeMap<Space, Difference>,
    /// The records that are stored once that is done.
    pub stored: Records,
    /// The writes that have another current run, by position.
    pub revised: Vec<usize>,
    /// The writes that keep a run which no longer holds, each with the reason.
    pub impossible: Vec<(usize, String)>,
    /// The writes that have no edges, and whose inputs differ.
    pub untraced: Vec<usize>,
}

#[derive(Default)]
struct Timeline {
    stored: Records,
    wanted: Records,
    /// How the two differ, from each time on.
    differences: Vec<(u64, Difference)>,
}

impl History {
    /// Gives each write the run that holds without the `retracted` records, and says what that changes.
    pub fn correct<W: Worker>(
        &mut self,
        retracted: &Records,
        worker: &mut W,
    ) -> Result<Correction, W::Error> {
        let (mut correction, mut timelines) =
            (Correction::default(), BTreeMap::<Space, Timeline>::new());
        let ruled = BTreeSet::from_iter(retracted.spaces());
        for (position, relevant) in self.relevant().into_iter().enumerate() {
            let write = self.write(position);
            let difference = |read: &Read| match timelines.get(&read.space) {
                Some(timeline) => timeline.at(read.time),
                None => ruled
                    .contains(&read.space)
                    .then(|| Difference { lost: read.among(retracted), ..Difference::default() })
                    .filter(|difference| !difference.is_empty()),
            };
            let reads = write.reads.iter().enumerate();
            let differences =
                BTreeMap::from_iter(reads.filter_map(|(at, read)| Some((at, difference(read)?))));
            if relevant && differences != write.run().differences {
                self.revise(position, differences, worker, &mut correction)?;
            }

            let (time, write) = &self.writes[position];
            let timeline = timelines.entry(write.space).or_default();
            write.store(&mut timeline.stored);
            if write.manner != Manner::Correction {
                match (write.is_cumulative, write.current) {
                    (false, _) => write.apply(write.run(), &mut timeline.wanted),
                    (true, 0) => timeline.wanted = &timeline.stored | &write.withheld,
                    (true, _) => timeline.wanted.clone_from(&write.run().added),
                }
                timeline.wanted -= retracted;
                timeline.wanted -= worker.withheld();
            }
            timeline.note(*time);
        }
        for (space, timeline) in timelines {
            correction.changes.extend(timeline.at(u64::MAX).map(|difference| (space, difference)));
            correction.stored |= &timeline.wanted;
        }
        Ok(correction)
    }

    /// The records that a space would have had at a time, without the `retracted` ones. There is no
    /// answer if that takes running a write again.
    pub fn corrected(
        mut self,
        space: Space,
        time: u64,
        retracted: &Records,
        shelf: &dyn Shelf,
    ) -> io::Result<Option<Records>> {
        self.writes.retain(|(own, _)| *own <= time);
        let correction = self.correct(retracted, &mut Idle(shelf, Records::default()))?;
        Ok(correction.impossible.is_empty().then(|| correction.stored.within(space)))
    }

    fn revise<W: Worker>(
        &mut self,
        position: usize,
        differences: BTreeMap<usize, Difference>,
        worker: &mut W,
        correction: &mut Correction,
    ) -> Result<(), W::Error> {
        let write = self.write(position);
        if write.manner == Manner::Told {
            correction.untraced.push(position);
            return Ok(());
        }
        let known = write.runs.iter().position(|run| run.differences == differences);
        if known.is_none() {
            let run = match self.narrowed(position, &differences, worker)? {
                Some(run) => run,
                None => match worker.run_again(self, position, &differences)? {
                    Rerun::Gave(run) => run,
                    Rerun::Impossible(reason) => {
                        correction.impossible.push((position, reason));
                        return self.revise_in_part(position, &differences, worker, correction);
                    }
                },
            };
            self.writes[position].1.runs.push(Run { differences, ..run });
        }
        let write = &mut self.writes[position].1;
        write.current = known.unwrap_or(write.runs.len() - 1);
        correction.revised.push(position);
        Ok(())
    }

    /// A write that cannot be run again still follows the inputs that it is linear in.
    fn revise_in_part<W: Worker>(
        &mut self,
        position: usize,
        all: &BTreeMap<usize, Difference>,
        worker: &W,
        correction: &mut Correction,
    ) -> Result<(), W::Error> {
        let write = self.write(position);
        let each = write.reads.iter().enumerate().filter_map(|(at, read)| {
            let from = if read.is_linear { all } else { &write.run().differences };
            Some((at, from.get(&at)?.clone()))
        });
        let differences = BTreeMap::from_iter(each);
        if differences != write.run().differences
            && let Some(run) = self.narrowed(position, &differences, worker)?
        {
            let write = &mut self.writes[position].1;
            write.current = write.runs.len();
            write.runs.push(Run { differences, ..run });
            correction.revised.push(position);
        }
        Ok(())
    }

    /// A linear write that has only lost inputs since some run gives what of that run rests on none of them.
    fn narrowed(
        &self,
        position: usize,
        differences: &BTreeMap<usize, Difference>,
        shelf: &dyn Shelf,
    ) -> io::Result<Option<Run>> {
        let (write, none) = (self.write(position), Difference::default());
        if write.is_cumulative {
            return Ok(None);
        }
        let lost_since = |run: &Run| {
            let mut lost = BTreeMap::<Space, Records>::new();
            for (at, read) in write.reads.iter().enumerate() {
                let [then, now] =
                    [&run.differences, differences].map(|all| all.get(&at).unwrap_or(&none));
                if !(&now.gained - &then.gained).is_empty() || !(&then.lost - &now.lost).is_empty()
                {
                    return None;
                }
                // An edge does not say by which of two reads of one space a record came.
                let own = &(&now.lost - &then.lost) | &(&then.gained - &now.gained);
                if *lost.entry(read.space).or_insert_with(|| own.clone()) != own {
                    return None;
                }
            }
            Some(lost.values().fold(Records::default(), |all, own| &all | own))
        };
        let mut runs = [write.run()].into_iter().chain(write.runs.iter().rev());
        // No edge says which record of another input a record was removed for.
        let is_enough = |(run, lost): &(&Run, Records)| {
            let is_linear = |read: &Read| read.is_linear || read.among(lost).is_empty();
            (write.manner == Manner::Linear || write.reads.iter().all(is_linear))
                && (run.removed.is_empty() || write.reads.len() == 1)
        };
        let wider = runs.find_map(|run| Some((run, lost_since(run)?)).filter(is_enough));
        let Some((run, lost)) = wider else {
            return Ok(None);
        };
        let fallen = run
            .edges
            .as_ref()
            .map(|name| walk(shelf, write, name, |edges| edges.children(&lost)))
            .transpose()?;
        Ok(Some(Run { added: &run.added - &fallen.unwrap_or_default(), ..run.clone() }))
    }
}

/// A worker that runs nothing, and so withholds nothing.
struct Idle<'a>(&'a dyn Shelf, Records);

impl Shelf for Idle<'_> {
    fn open(&self, space: Space, name: &str) -> io::Result<Edges> {
        self.0.open(space, name)
    }

    fn describe(&self, space: Space, name: &str) -> String {
        self.0.describe(space, name)
    }
}

impl Worker for Idle<'_> {
    type Error = io::Error;

    fn run_again(
        &mut self,
        _: &History,
        _: usize,
        _: &BTreeMap<usize, Difference>,
    ) -> io::Result<Rerun> {
        Ok(Rerun::Impossible(String::new()))
    }

    fn withheld(&self) -> &Records {
        &self.1
    }
}

impl Timeline {
    fn at(&self, time: u64) -> Option<Difference> {
        let since = self.differences.partition_point(|(from, _)| *from <= time).checked_sub(1)?;
        Some(&self.differences[since].1).filter(|difference| !difference.is_empty()).cloned()
    }

    fn note(&mut self, time: u64) {
        let difference = Difference::between(&self.stored, &self.wanted);
        if self.differences.last().is_none_or(|(_, last)| *last != difference) {
            self.differences.push((time, difference));
        }
    }
}
