//! Reading the files of a stream as they come and grow, on a thread of its own.
//!
//! Plain lines of JSON or CSV are read on from where they were left. Any other file is read whole, as a
//! query would read it, and again if it grows.

use std::collections::{BTreeMap, BTreeSet};
use std::time::{Duration, Instant};

use arrow::array::{AsArray, RecordBatch, new_null_array};
use arrow::datatypes::{Fields, UInt64Type};
use futures::TryStreamExt;
use propnet_lake::{Entry, assign};
use propnet_sql::Error;

use super::lines::{BOM, Lines, Reached, as_text};
use super::{Desk, Mark, Origin, Partition, Source, Stretch};
use crate::Result;
use crate::chunk::Chunk;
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
            if !reading.read(files.get_mut(&number).expect("it has been given"))? {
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
        let mut builder = Builder::new(&partition, file.next, self.columns);
        let reached = match self.layout(entry)? {
            _ if entry.size < file.mark.byte => Reached::Change,
            Layout::Whole => self.read_whole(entry, file, &mut builder, is_settled)?,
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
                .read(is_settled)?
            }
        };
        file.next = builder.end();
        match (reached, &*self.source.origin) {
            (Reached::Change, Origin::Files(folder)) => {
                desk.runtime.block_on(folder.note_replaced(&desk.home, &partition))?;
                Err(propnet_catalog::Error::Conflict.into())
            }
            // One that has gone on growing has its last line finished by a later reading.
            (Reached::OpenLine, _) => Ok(is_old),
            _ => Ok(true),
        }
    }

    fn layout(&self, file: &Entry) -> Result<Layout> {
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
            _ if is_packed || is_wide || first.contains(&b'\r') => Layout::Whole,
            Format::Json if !first.trim_ascii().starts_with(b"[") && first.trim_ascii() != b"{" => {
                Layout::Lines(None)
            }
            Format::Csv => {
                let [all, wanted] = [&self.source.columns, self.columns]
                    .map(|columns| Vec::from_iter(columns.iter().map(|column| &**column.name())));
                Csv::under(&as_text(first), &all, &wanted)
                    .map_or(Layout::Whole, |csv| Layout::Lines(Some((csv, number))))
            }
            _ => Layout::Whole,
        })
    }

    fn read_whole(
        &self,
        entry: &Entry,
        file: &mut File,
        builder: &mut Builder,
        is_settled: bool,
    ) -> Result<Reached> {
        let (desk, since) = (self.desk, Instant::now());
        if !is_settled
            && matches!(self.source.format, Format::Csv)
            && entry.location.path().is_some()
        {
            // Half a line of CSV would pass for a whole one.
            return Ok(Reached::OpenLine);
        }
        // The last chunk gets the mark, so each waits for the next.
        let mut last = None;
        let mut reading = || {
            let mut batches = desk
                .runtime
                .block_on(desk.home.numbered_rows(&entry.location, self.source.format.name()))?;
            while desk.is_wanted()
                && let Some(batch) = desk.runtime.block_on(batches.try_next())?
            {
                if let Some(earlier) =
                    self.chunk(&batch, builder, file.end)?.and_then(|chunk| last.replace(chunk))
                {
                    desk.hand_on(earlier, since);
                }
            }
            Ok::<_, Error>(())
        };
        let outcome = reading();
        match outcome {
            Ok(()) => file.mark = Mark::after(entry),
            Err(_) if !is_settled => {}
            // No record has the number 0, so the file's own can still come once it is mended.
            Err(error) if is_of_content(&error) && builder.end() == 0 => {
                builder.add(0, None, &[], |_| Ok(Err(error.to_string().into())))?;
                builder.finish()?.into_iter().for_each(|chunk| desk.hand_on(chunk, since));
                return Ok(Reached::End);
            }
            Err(error) if is_of_content(&error) => {
                return Err(Error::Refused(format!("{}: {error}", entry.location)));
            }
            Err(error) => return Err(error),
        }
        if let Some(mut chunk) = last {
            chunk.mark = Some(file.mark);
            desk.hand_on(chunk, since);
        }
        Ok(if file.mark.byte == entry.size { Reached::End } else { Reached::OpenLine })
    }

    fn chunk(&self, batch: &RecordBatch, builder: &mut Builder, end: u64) -> Result<Option<Chunk>> {
        let numbers = batch.column(batch.num_columns() - 1).as_primitive::<UInt64Type>().values();
        let [from, to] =
            [builder.end(), end].map(|bound| numbers.partition_point(|&number| number < bound));
        let (batch, numbers) =
            (batch.slice(from, to.max(from) - from), &numbers[from..to.max(from)]);
        let columns = self.columns.iter().map(|column| {
            let alike = || {
                batch
                    .schema_ref()
                    .fields()
                    .iter()
                    .position(|own| own.name().eq_ignore_ascii_case(column.name()))
            };
            match batch.schema_ref().index_of(column.name()).ok().or_else(alike) {
                Some(at) => Ok(assign(column.name(), batch.column(at), column.data_type())?),
                None => Ok(new_null_array(column.data_type(), batch.num_rows())),
            }
        });
        builder.finish_with(numbers, columns.collect::<Result<_>>()?)
    }
}

/// Whether an error would come again for as long as the file stays as it is.
fn is_of_content(error: &Error) -> bool {
    match error {
        Error::Text(_)
        | Error::Query(_)
        | Error::Refused(_)
        | Error::Lake(propnet_lake::Error::Refused(_)) => true,
        Error::Lake(error) => error.is_damage(),
        _ => false,
    }
}
