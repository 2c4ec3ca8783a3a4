//! Reading the files of a stream as they come and grow, on a thread of its own.
//!
//! Plain lines of JSON or CSV are read on from where they were left. Any other file is read whole, as a
//! query would read it, and again if it grows.

use std::collections::{BTreeMap, BTreeSet};
use std::time::{Duration, Instant};

use arrow::datatypes::Fields;
use propnet_lake::Entry;

use super::changes::not_lines;
use super::lines::{BOM, Lines, Reached, as_text};
use super::whole::Whole;
use super::{Desk, Mark, Origin, Partition, Source, Stretch};
use crate::Result;
use crate::decode::{Builder, Csv, Decoder};
use crate::settings::Format;

/// A file that has not changed for this long is taken to be finished: by a query that runs on, and by
/// a statement that someone waits for.
const SETTLED: Duration = Duration::from_secs(60);
const SETTLED_SOON: Duration = Duration::from_secs(1);
/// How much of a file shows how to read it.
const START_BYTES: u64 = 64 << 10;

struct Reading<'a> {
    source: &'a Source,
    desk: &'a Desk,
    decoder: Decoder,
    columns: &'a Fields,
}

struct File {
    partition: Partition,
    /// The number of the next record, and of the one to stop at.
    next: u64,
    end: u64,
    mark: Mark,
    /// When it was last seen to change.
    changed: Instant,
}

enum Layout {
    Lines(Option<(Csv, u64)>),
    Whole,
}

pub(super) fn read(source: &Source, desk: &Desk, decoder: Decoder, columns: &Fields) -> Result<()> {
    let mut reading = Reading { source, desk, decoder, columns };
    let (mut files, mut unfinished, mut patience) =
        (BTreeMap::<i32, File>::new(), BTreeSet::new(), Duration::ZERO);
    while desk.is_wanted() {
        for Stretch { partition, offsets, mark } in desk.take(patience) {
            unfinished.insert(partition.number);
            let new = || File {
                partition: partition.clone(),
                next: offsets.start,
                end: offsets.end,
                mark: mark.unwrap_or_default(),
                changed: Instant::now(),
            };
            let file = files.entry(partition.number).or_insert_with(new);
            (file.partition, file.changed) = (partition, Instant::now());
        }
        for number in std::mem::take(&mut unfinished) {
            let file = files.get_mut(&number).expect("it has been given");
            if reading.read(file)? {
                desk.note_end(&file.partition, file.next);
            } else {
                unfinished.insert(number);
            }
        }
        if unfinished.is_empty() && !desk.follows {
            break;
        }
        patience = SETTLED_SOON / 2;
    }
    Ok(())
}

impl Reading<'_> {
    /// Says whether it has read all that the file has.
    fn read(&mut self, file: &mut File) -> Result<bool> {
        let (desk, partition) = (self.desk, file.partition.clone());
        let Some(entry) = partition.file.as_ref().filter(|entry| entry.size != file.mark.byte)
        else {
            return Ok(true);
        };
        let age = entry.modified.elapsed().unwrap_or_default().max(file.changed.elapsed());
        let is_old = age >= if desk.follows { SETTLED } else { SETTLED_SOON };
        let is_settled = is_old
            && desk.runtime.block_on(desk.home.storage().list(&entry.location))?.first()
                == Some(entry);
        // A file that is followed by itself is there to grow.
        let is_only_file = desk.follows && entry.location.url() == self.source.stream.url;
        let mut builder = Builder::new(&partition, file.next, self.columns);
        let reached = match self.layout(entry, file.mark.byte == 0)? {
            _ if entry.size < file.mark.byte => Reached::Change,
            Layout::Whole
                if self.source.is_changelog && !matches!(self.decoder, Decoder::Blind) =>
            {
                return Err(not_lines(&entry.location));
            }
            Layout::Whole if !file.mark.holds(desk, entry)? => Reached::Change,
            Layout::Whole => {
                let whole = Whole {
                    source: self.source,
                    desk,
                    file: entry,
                    columns: self.columns,
                    end: file.end,
                };
                whole.read(&mut file.mark, &mut builder, is_settled)?
            }
            Layout::Lines(csv) => {
                let (mark, decoder) = (&mut file.mark, &mut self.decoder);
                Lines {
                    desk,
                    file: entry,
                    mark,
                    builder: &mut builder,
                    decoder,
                    csv,
                    end: file.end,
                }
                .read(is_settled && !is_only_file)?
            }
        };
        file.next = builder.end();
        match (reached, &*self.source.origin) {
            (Reached::Change, Origin::Files(folder)) => {
                desk.runtime.block_on(folder.note_replaced(&desk.home, &partition))?;
                Err(propnet_catalog::Error::Conflict.into())
            }
            // One that has gone on growing has its last line finished by a later reading.
            (Reached::OpenLine, _) => {
                if is_settled && !matches!(self.decoder, Decoder::Blind | Decoder::Raw) {
                    desk.home.warn(&format!(
                        "the last line of {} has no end, and is left until it has one",
                        entry.location
                    ));
                }
                Ok(is_old)
            }
            _ => Ok(true),
        }
    }

    fn layout(&self, file: &Entry, is_new: bool) -> Result<Layout> {
        let start = self.desk.runtime.block_on(
            self.desk.home.storage().read_range(&file.location, 0..file.size.min(START_BYTES)),
        )?;
        let is_packed = matches!(
            start[..],
            [0x1f, 0x8b, ..]
                | [0x28, 0xb5, 0x2f, 0xfd, ..]
                | [b'B', b'Z', b'h', b'1'..=b'9', ..]
                | [0xfd, b'7', ..]
        );
        let is_wide = start.iter().take(4).any(|&byte| byte == 0);
        let lines = start
            .strip_prefix(BOM)
            .unwrap_or(&start)
            .split(|&byte| byte == b'\n')
            .map(<[u8]>::trim_ascii_end);
        let (first, number) = lines.zip(1..).find(|(line, _)| !line.is_empty()).unwrap_or_default();
        Ok(match self.source.format {
            _ if is_packed
                || is_wide
                || first.contains(&b'\r')
                || !self.source.text_options().is_empty() =>
            {
                Layout::Whole
            }
            Format::Json
                if !matches!(first.trim_ascii(), b"{" | b"[" | [b'[', b'{' | b' ', ..]) =>
            {
                Layout::Lines(None)
            }
            Format::Csv => {
                let [all, wanted] = [&self.source.columns, self.columns]
                    .map(|columns| Vec::from_iter(columns.iter().map(|column| &**column.name())));
                let lines = &start[..start
                    .iter()
                    .rposition(|&byte| byte == b'\n')
                    .filter(|_| file.size > START_BYTES)
                    .unwrap_or(start.len())];
                let Some(csv) = Csv::under(&as_text(first), lines, &all, &wanted) else {
                    return Ok(Layout::Whole);
                };
                for at in csv.missing().filter(|_| is_new) {
                    self.desk.home.warn(&format!(
                        "{} has no column {}, so that is null",
                        file.location, wanted[at]
                    ));
                }
                Layout::Lines(Some((csv, number)))
            }
            _ => Layout::Whole,
        })
    }
}
