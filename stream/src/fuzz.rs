//! The decoders, for the fuzzer.

use std::sync::Arc;

use arrow::datatypes::{Field, Fields};

use crate::avro::{Plan, Schema, first_misfit};
use crate::decode::{
    Changes, Column, Csv, Decoder, Fault, Projection, Record, columns_of_events, event_fields,
};

/// Reads some bytes as Avro of one schema, as JSON, as CSV and as an event, into the columns of another. Whatever is
/// accepted or taken back must leave a sound batch.
pub fn read(writer: &str, reader: &str, bytes: &[u8]) {
    let (Ok(writer), Ok(reader)) = (Schema::parse([writer]), Schema::parse([reader])) else {
        return;
    };
    let Ok(columns) = reader.columns() else { return };
    first_misfit(&reader, &writer);
    read_event(&writer, &reader, bytes);
    let plan =
        Plan::new(Arc::new(writer), Arc::new(reader), &Vec::from_iter(0..columns.len()), &columns);
    let (mut row, mut count) =
        (Column::new(&Field::new_struct("", columns.clone(), false).into()), 0);
    let mut add = |read: &mut dyn FnMut(&mut Column) -> Result<(), Fault>| match read(&mut row) {
        Ok(()) => count += 1,
        Err(_) => row.truncate(count),
    };
    add(&mut |row| plan.read(bytes, row));
    add(&mut |row| Decoder::Json.read(Record::of(bytes), row).unwrap());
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

/// Its first line is also the key of a tombstone.
fn read_event(writer: &Schema, reader: &Schema, bytes: &[u8]) {
    let (writer, reader) =
        (Arc::new(writer.clone().of_events()), Arc::new(reader.clone().of_rows()));
    let _ = (
        Plan::new(writer, Arc::clone(&reader), &[], &Fields::empty()).event(bytes),
        reader.json(bytes),
    );
    for rows in reader.columns().into_iter().chain([columns_of_events(&[bytes], None)]) {
        let key = Vec::from_iter(rows.first().map(|field| field.name().clone()));
        let columns = Fields::from_iter(rows.iter().cloned().chain(event_fields().map(Arc::new)));
        let mut row = Column::new(&Field::new_struct("", columns.clone(), false).into());
        let (schema, wanted) = (Arc::clone(&reader), (0..rows.len()).collect());
        let projection = Projection { schema, wanted, columns, guard: None, widening: None };
        let mut decoder =
            Decoder::Changes(Changes::new(&projection, None, (&rows, &key), None).into());
        let key = bytes.split(|&byte| byte == b'\n').next();
        for value in [Some(bytes), None, Some(bytes)] {
            let count = row.len();
            if decoder.read(Record { key, value, ..Record::default() }, &mut row).unwrap().is_err()
            {
                row.truncate(count);
            }
        }
        row.finish().unwrap().to_data().validate_full().unwrap();
    }
}
