//! From Arrow's columns to rows that can be printed.

use std::sync::Arc;

use propnet_sql::arrow::array::{Array, ArrayRef, RecordBatch};
use propnet_sql::arrow::compute::cast;
use propnet_sql::arrow::datatypes::{self, DataType};
use propnet_sql::arrow::error::ArrowError;
use propnet_sql::arrow::json::writer::{EncoderOptions, make_encoder};
use propnet_sql::arrow::util::display::{ArrayFormatter, FormatOptions};

use crate::failure::Failure;
use crate::output::{Field, Rows};

pub fn print(batch: &RecordBatch, out: &mut Rows) -> Result<(), Failure> {
    Ok(rows(batch)?.into_iter().try_for_each(|row| out.push(row))?)
}

pub fn rows(batch: &RecordBatch) -> Result<Vec<Vec<Field>>, propnet_sql::Error> {
    let columns = batch.columns().iter().map(|column| fields(column).map(Vec::into_iter));
    let mut columns = columns.collect::<Result<Vec<_>, _>>()?;
    Ok((0..batch.num_rows())
        .map(|_| columns.iter_mut().filter_map(Iterator::next).collect())
        .collect())
}

fn fields(column: &ArrayRef) -> Result<Vec<Field>, ArrowError> {
    let kind = column.data_type();
    if let DataType::Dictionary(_, values) = kind {
        return fields(&cast(column, values)?);
    }
    let nulls = column.logical_nulls();
    let each = |value: &mut dyn FnMut(usize) -> Result<Field, ArrowError>| {
        let is_null = |row| nulls.as_ref().is_some_and(|nulls| nulls.is_null(row));
        (0..column.len())
            .map(|row| if is_null(row) { Ok(Field::Null) } else { value(row) })
            .collect()
    };
    let field = Arc::new(datatypes::Field::new("", kind.clone(), true));
    let options = EncoderOptions::default().with_explicit_nulls(true);
    // What JSON cannot hold, such as a map whose keys are numbers, is printed as text.
    if kind.is_nested()
        && let Ok(mut encoder) = make_encoder(&field, column, &options)
    {
        return each(&mut |row| {
            let mut json = Vec::new();
            encoder.encode(row, &mut json);
            Ok(Field::Json(String::from_utf8_lossy(&json).into_owned()))
        });
    }
    let formatter = ArrayFormatter::try_new(column, &FormatOptions::new())?;
    each(&mut |row| {
        let text = formatter.value(row).try_to_string()?;
        // JSON has no NaN and no infinity.
        let is_number = kind.is_numeric() && text.ends_with(|last: char| last.is_ascii_digit());
        Ok(if is_number || *kind == DataType::Boolean {
            Field::Json(text)
        } else {
            Field::Text(text)
        })
    })
}
