//! Many small writes as one, so that a history grows with its records and not with its commits.

use std::io;

use super::edges::EdgeWriter;
use super::page::Page;
use super::records::FIRST_RECORD;
use super::{Difference, Edges, Read, Run, Write};

impl Write {
    /// Whether it only adds records, and has never been worked out anew.
    pub fn is_foldable(&self) -> bool {
        let first = &self.runs[0];
        !self.clears
            && first.removed.is_empty()
            && self.runs.iter().all(|run| run.edges == first.edges)
    }

    /// Whether two writes have read the same, but for the inputs that they have read a range of.
    pub fn reads_alike(&self, other: &Self) -> bool {
        self.manner == other.manner && self.whole_reads().eq(other.whole_reads())
    }

    /// Takes in a later write. Both must be [foldable](Self::is_foldable) and have
    /// [read alike](Self::reads_alike), and the caller [joins](Edges::concatenate) their edges.
    ///
    /// The runs that retractions have given them are dropped. The next correction finds those again.
    pub fn fold(&mut self, later: &Self) {
        self.runs.truncate(1);
        self.current = 0;
        let (run, more) = (&mut self.runs[0], &later.runs[0]);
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
