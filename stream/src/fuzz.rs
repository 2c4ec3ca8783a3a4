//! The decoders, for the fuzzer.

use std::sync::Arc;

use arrow::datatypes::Field;

use crate::avro::{Plan, Schema, first_misfit};
use crate::decode::{Column, Csv, Decoder, Fault};

/// Reads some bytes as Avro of one schema, as JSON and as CSV, into the columns of another. Whatever is
/// accepted or taken back must leave a sound batch.
pub fn read(writer: &str, reader: &str, bytes: &[u8]) {
    let (Ok(writer), Ok(reader)) = (Schema::parse([writer]), Schema::parse([reader])) else {
        return;
    };
    let Ok(columns) = reader.columns() else { return };
    first_misfit(&reader, &writer);
    let plan =
        Plan::new(Arc::new(writer), Arc::new(reader), &Vec::from_iter(0..columns.len()), &columns);
    let (mut row, mut count) =
        (Column::new(&Field::new_struct("", columns.clone(), false).into()), 0);
    let mut add = |read: &mut dyn FnMut(&mut Column) -> Result<(), Fault>| match read(&mut row) {
        Ok(()) => count += 1,
        Err(_) => row.truncate(count),
    };
    add(&mut |row| plan.read(bytes, row));
    add(&mut |row| Decoder::Json.read(bytes, None, row).unwrap());
    let (text, names) = (
        String::from_utf8_lossy(bytes),
        Vec::from_iter(columns.iter().map(|column| &**column.name())),
    );
    if let Some((header, line)) = text.split_once('\n')
        && let Some(mut csv) = Csv::under(header, bytes, &names, &names)
    {
        csv.length_of(line.as_bytes());
        add(&mut |row| csv.read(line, row));
    }
    add(&mut |row| plan.read(bytes, row));
    let batch = row.finish().unwrap();
    batch.to_data().validate_full().unwrap();
    assert_eq!(batch.len(), count);
}
