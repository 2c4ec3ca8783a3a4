//! Rows as the JSON that PostgreSQL's `json_populate_recordset` takes.
//!
//! That reads each value as it would a literal of its column's type, so nothing is cut short or rounded
//! that an `INSERT` would refuse. Numbers keep all their digits.

use arrow::array::{Array, ArrayRef, AsArray, RecordBatch};
use arrow::datatypes::DataType;
use arrow::util::display::{ArrayFormatter, FormatOptions};
use serde::de::IgnoredAny;
use serde_json::Value;

use crate::error::Result;

/// One that both a lake table and its replica have.
#[derive(Clone)]
pub(super) struct Column {
    pub name: String,
    /// Whether the replica has JSON there, which the lake table has as text.
    pub is_json: bool,
}

/// An object with these columns for each row.
pub(super) fn objects(batch: &RecordBatch, columns: &[Column]) -> Result<Vec<String>> {
    let each = columns.iter().map(|own| Ok((&*own.name, texts(&batch[&*own.name], own.is_json)?)));
    let members = each.collect::<Result<Vec<_>>>()?;
    Ok((0..batch.num_rows()).map(|row| object(&members, row)).collect())
}

fn object(members: &[(&str, Vec<String>)], row: usize) -> String {
    let each = members.iter().map(|(name, values)| format!("{}:{}", string(name), values[row]));
    format!("{{{}}}", Vec::from_iter(each).join(","))
}

fn texts(values: &ArrayRef, is_json: bool) -> Result<Vec<String>> {
    let each = |text: &dyn Fn(usize) -> Result<String>| {
        let or_null = |row| if values.is_null(row) { Ok("null".to_owned()) } else { text(row) };
        (0..values.len()).map(or_null).collect()
    };
    match values.data_type() {
        DataType::List(_) => each(&|row| {
            Ok(format!("[{}]", texts(&values.as_list::<i32>().value(row), is_json)?.join(",")))
        }),
        DataType::Struct(fields) => {
            let parts = fields.iter().zip(values.as_struct().columns());
            let parts = parts.map(|(field, part)| Ok((&**field.name(), texts(part, false)?)));
            let parts = parts.collect::<Result<Vec<_>>>()?;
            each(&|row| Ok(object(&parts, row)))
        }
        DataType::Map(..) => each(&|row| {
            let pairs = values.as_map().value(row);
            let (keys, items) = (texts(pairs.column(0), false)?, texts(pairs.column(1), false)?);
            let pairs = keys.into_iter().zip(items).map(|(key, item)| {
                format!("{}:{item}", if key.starts_with('"') { key } else { string(&key) })
            });
            Ok(format!("{{{}}}", Vec::from_iter(pairs).join(",")))
        }),
        kind => {
            let formatter = ArrayFormatter::try_new(values, &FormatOptions::default())?;
            let may_be_bare =
                kind.is_numeric() || *kind == DataType::Boolean || is_json && kind.is_string();
            each(&|row| {
                Ok(match formatter.value(row).try_to_string()? {
                    text if kind.is_binary() => string(&format!("\\x{text}")),
                    text if may_be_bare && serde_json::from_str::<IgnoredAny>(&text).is_ok() => {
                        text
                    }
                    text => string(&text),
                })
            })
        }
    }
}

fn string(text: &str) -> String {
    Value::from(text).to_string()
}
