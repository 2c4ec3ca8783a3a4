//! Avro container files.

use std::io::{self, BufReader, Read};
use std::panic::{AssertUnwindSafe, catch_unwind};

use arrow::array::RecordBatch;
use arrow::datatypes::SchemaRef;
use arrow_avro::reader::ReaderBuilder;
use propnet_lake::Entry;

use super::bytes::Opener;
use super::survey::Surveyed;
use crate::error::{Error, Result};

pub(super) fn survey(opener: &Opener, file: &Entry) -> Result<Surveyed> {
    let mut rows = 0;
    let schema = read(opener, file, |batch| {
        rows += batch.num_rows() as u64;
        Ok(true)
    })?;
    Ok(Surveyed::Avro { schema, rows })
}

/// Passes on a file's batches for as long as `take` wants more, and gives their schema.
pub(super) fn read(
    opener: &Opener,
    file: &Entry,
    mut take: impl FnMut(RecordBatch) -> Result<bool>,
) -> Result<SchemaRef> {
    let damaged = |cause: &dyn std::fmt::Display| {
        Error::file(&file.location, format!("it is cut short or damaged, or is not Avro: {cause}"))
    };
    let mut bytes = Tail {
        bytes: opener.unpacked(file).map_err(|error| Error::file(&file.location, error))?,
        last: Vec::new(),
    };
    let decoding = AssertUnwindSafe(|| {
        let mut reader = ReaderBuilder::new()
            .with_batch_size(8192)
            .build(BufReader::new(&mut bytes))
            .map_err(|error| damaged(&error))?;
        let (schema, marker) = (reader.schema(), reader.avro_header().sync());
        while let Some(batch) = reader.next().transpose().map_err(|error| damaged(&error))? {
            if !take(batch)? {
                return Ok((schema, None));
            }
        }
        Ok::<_, Error>((schema, Some(marker)))
    });
    // The decoder panics at some kinds of damage, and takes a block that is cut short for the end.
    match catch_unwind(decoding).map_err(|_| damaged(&"it cannot be decoded"))?? {
        (_, Some(marker)) if bytes.last != marker => Err(damaged(&"its last block does not end")),
        (schema, _) => Ok(schema),
    }
}

/// Keeps the last 16 bytes, which in a whole file are the marker that ends each block.
struct Tail<R> {
    bytes: R,
    last: Vec<u8>,
}

impl<R: Read> Read for Tail<R> {
    fn read(&mut self, into: &mut [u8]) -> io::Result<usize> {
        let count = self.bytes.read(into)?;
        self.last.extend(&into[count.saturating_sub(16)..count]);
        self.last.drain(..self.last.len().saturating_sub(16));
        Ok(count)
    }
}
