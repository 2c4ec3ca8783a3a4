//! Reading a file of a stream as a query would, from its start.

use std::time::Instant;

use arrow::array::{ArrayRef, AsArray, BooleanArray, RecordBatch, new_null_array};
use arrow::compute::filter_record_batch;
use arrow::datatypes::{Fields, UInt64Type};
use futures::TryStreamExt;
use propnet_lake::{Entry, assign};
use propnet_sql::Error;

use super::lines::Reached;
use super::{Desk, Mark, Source};
use crate::Result;
use crate::chunk::Chunk;
use crate::decode::Builder;
use crate::settings::Format;

pub(super) struct Whole<'a> {
    pub source: &'a Source,
    pub desk: &'a Desk,
    pub file: &'a Entry,
    pub columns: &'a Fields,
    /// The number of the record to stop at.
    pub end: u64,
}

impl Whole<'_> {
    /// Until the file `is_settled`, a fault in it may only mean that it is being written.
    pub fn read(
        &self,
        mark: &mut Mark,
        builder: &mut Builder,
        is_settled: bool,
    ) -> Result<Reached> {
        let (desk, since) = (self.desk, Instant::now());
        if !is_settled && self.source.format == Format::Csv && self.file.location.path().is_some() {
            // Half a line of CSV would pass for a whole one.
            return Ok(Reached::OpenLine);
        }
        // The last chunk gets the mark, so each waits for the next.
        let mut last = None;
        let outcome = self.each_chunk(builder, |chunk| {
            last.replace(chunk).into_iter().for_each(|earlier| desk.hand_on(earlier, since));
        });
        if outcome.is_ok() {
            *mark = Mark::after(desk, self.file)?;
        }
        if let Some(mut chunk) = last {
            chunk.mark = Some(*mark);
            desk.hand_on(chunk, since);
        }
        match (outcome, builder.end()) {
            (Err(error), _) if !is_of_content(&error) => return Err(error),
            (Err(_), _) if !is_settled => return Ok(Reached::OpenLine),
            // The whole file is rejected as record 0, which no file has. So its own can still come once it is mended.
            (Err(error), 0) => {
                builder.add(0, None, &[], |_| Ok(Err(error.to_string().into())))?;
                builder.finish()?.into_iter().for_each(|chunk| desk.hand_on(chunk, since));
            }
            (Ok(()), _) | (_, 1) => {}
            (Err(error), _) => return Err(Error::Refused(error.to_string())),
        }
        Ok(Reached::End)
    }

    fn each_chunk(&self, builder: &mut Builder, mut take: impl FnMut(Chunk)) -> Result<()> {
        let (Desk { home, runtime, .. }, format) = (self.desk, self.source.format.name());
        let mut batches = runtime.block_on(home.numbered_rows(
            &self.file.location,
            format,
            self.source.text_options(),
        ))?;
        while self.desk.is_wanted()
            && let Some(batch) = runtime.block_on(batches.try_next())?
        {
            self.chunk(&batch, builder)?.into_iter().for_each(&mut take);
        }
        Ok(())
    }

    fn chunk(&self, batch: &RecordBatch, builder: &mut Builder) -> Result<Option<Chunk>> {
        let all = &self.source.columns;
        if !all.is_empty() && all.iter().all(|column| self.find(batch, column.name()).is_none()) {
            return Err(Error::Refused(format!(
                "{} has none of the stream's columns",
                self.file.location
            )));
        }
        let [from, to] = [builder.end(), self.end]
            .map(|bound| numbers(batch).partition_point(|&number| number < bound));
        let mut batch = batch.slice(from, to.max(from) - from);
        if self.fitted(&batch).is_err() {
            let mut fits = Vec::new();
            for (row, &number) in numbers(&batch).iter().enumerate() {
                let misfit = self.fitted(&batch.slice(row, 1)).err();
                fits.push(misfit.is_none());
                misfit.map_or(Ok(()), |error| {
                    builder.add(number, None, &[], |_| Ok(Err(error.to_string().into())))
                })?;
            }
            batch = filter_record_batch(&batch, &BooleanArray::from(fits))?;
        }
        builder.finish_with(numbers(&batch), self.fitted(&batch)?)
    }

    fn fitted(&self, batch: &RecordBatch) -> Result<Vec<ArrayRef>> {
        let each = self.columns.iter().map(|column| match self.find(batch, column.name()) {
            Some(at) => Ok(assign(column.name(), batch.column(at), column.data_type())?),
            None => Ok(new_null_array(column.data_type(), batch.num_rows())),
        });
        each.collect()
    }

    /// The file's column for one of the stream's: by its name, or by its position if there is no header.
    fn find(&self, batch: &RecordBatch, name: &str) -> Option<usize> {
        let schema = batch.schema_ref();
        let alike = || schema.fields().iter().position(|own| own.name().eq_ignore_ascii_case(name));
        let unnamed =
            || schema.index_of(&format!("column_{}", self.source.columns.find(name)?.0 + 1)).ok();
        schema.index_of(name).ok().or_else(alike).or_else(unnamed)
    }
}

fn numbers(batch: &RecordBatch) -> &[u64] {
    batch.column(batch.num_columns() - 1).as_primitive::<UInt64Type>().values()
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
