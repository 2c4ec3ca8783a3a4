//! Many small writes as one, so that a history grows with its records and not with its commits.

use std::io;

use foldhash::HashMap;

use super::edges::EdgeWriter;
use super::page::Page;
use super::records::FIRST_RECORD;
use super::{Difference, Edges, Read, Records, Run, Write};

impl Write {
    /// Whether it only adds records or is cumulative, and has never been worked out anew.
    pub fn is_foldable(&self) -> bool {
        let first = &self.runs[0];
        if self.is_cumulative {
            return self.runs.len() == 1 && self.withheld.is_empty();
        }
        !self.clears
            && first.removed.is_empty()
            && self.runs.iter().all(|run| run.edges == first.edges)
    }

    /// Whether two writes have read the same, but for the inputs that they have read a range of.
    pub fn reads_alike(&self, other: &Self) -> bool {
        (self.manner, self.is_cumulative) == (other.manner, other.is_cumulative)
            && self.whole_reads().eq(other.whole_reads())
    }

    /// Takes in a later write. Both must be [foldable](Self::is_foldable) and have
    /// [read alike](Self::reads_alike), and the caller [joins](Edges::concatenate) their edges.
    ///
    /// The runs that retractions have given them are dropped. The next correction finds those again.
    pub fn fold(&mut self, later: &Self) {
        self.runs.truncate(1);
        self.current = 0;
        let (run, more) = (&mut self.runs[0], &later.runs[0]);
        if self.is_cumulative {
            run.removed |= &(&more.removed - &run.added);
            run.added = &(&run.added - &more.removed) | &more.added;
            run.told = &(&run.told | &more.told) & &run.added;
            run.differences.clone_from(&more.differences);
            return self.reads.clone_from(&later.reads);
        }
        for (from, read) in later.reads.iter().enumerate() {
            let Some((start, end)) = read.rows else { continue };
            let at =
                self.reads.iter().position(|own| own.space == read.space).unwrap_or_else(|| {
                    self.reads.push(*read);
                    self.reads.len() - 1
                });
            let Read { rows, is_linear, .. } = &mut self.reads[at];
            *is_linear &= read.is_linear;
            *rows = rows.map(|(first, last)| (first.min(start), last.max(end)));
            if let Some(difference) = more.differences.get(&from) {
                run.differences.entry(at).or_default().lost |= &difference.lost;
            }
        }
        run.added |= &more.added;
        run.told |= &more.told;
        self.withheld |= &later.withheld;
    }

    fn whole_reads(&self) -> impl Iterator<Item = (&Read, Option<&Difference>)> {
        let Run { differences, .. } = &self.runs[0];
        let whole = self.reads.iter().enumerate().filter(|(_, read)| read.rows.is_none());
        whole.map(|(at, read)| (read, differences.get(&at)))
    }
}

impl Edges {
    /// The edges that some records rest on, in memory.
    ///
    /// # Errors
    ///
    /// If it cannot be read.
    pub fn only(&self, records: &Records) -> io::Result<Self> {
        // The partial results that are needed are numbered anew, so that the others take no room.
        let (mut numbers, mut bytes) = (HashMap::<u64, u64>::default(), Vec::new());
        let (mut cursor, mut writer) = (self.cursor(), EdgeWriter::new(&mut bytes));
        for summary in &self.pages {
            for (made, used) in cursor.read(summary)?.pairs().rev() {
                let made = match made {
                    FIRST_RECORD.. => records.contains(made).then_some(made),
                    _ => numbers.get(&made).copied(),
                };
                let (Some(made), next) = (made, numbers.len() as u64) else { continue };
                let used = match used {
                    FIRST_RECORD.. => used,
                    _ => *numbers.entry(used).or_insert(next),
                };
                writer.prepend(&[made], &[used], summary.replaces)?;
            }
        }
        writer.finish(numbers.len() as u64)?;
        Self::open(bytes)
    }

    /// Writes the edges of several firings, of which none has read what another made, as those of one.
    ///
    /// # Errors
    ///
    /// If a part cannot be opened or read, or `file` fails.
    pub fn concatenate(
        parts: impl DoubleEndedIterator<Item = io::Result<Self>>,
        file: impl io::Write,
    ) -> io::Result<()> {
        let (mut writer, mut partial_results) = (EdgeWriter::new(file), 0);
        for part in parts.rev() {
            let part = part?;
            let mut cursor = part.cursor();
            for summary in &part.pages {
                let Page { made, used, replaces } = cursor.read(summary)?;
                let stamps = made.iter_mut().chain(used.iter_mut());
                stamps
                    .filter(|stamp| **stamp < FIRST_RECORD)
                    .for_each(|stamp| *stamp += partial_results);
                writer.prepend(made, used, *replaces)?;
            }
            partial_results += part.partial_results;
        }
        writer.finish(partial_results)
    }
}
