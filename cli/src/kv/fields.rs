//! Columns and records as rows, for commands and for SQL.

use std::sync::Once;
use std::time::SystemTime;

use jiff::Timestamp;
use propnet::kv::{Action, Column, Error, Record, Resource};
use serde_json::json;

use super::Outcome;
use crate::output::{Field, Format, Rows};

pub const OF_COLUMN: [&str; 8] =
    ["resource", "id", "name", "value", "version", "time", "revision", "expires"];

pub const OF_RECORD: [&str; 9] =
    ["version", "time", "accessor", "operation", "resource", "before", "value", "marker", "state"];

pub const OF_ACTION: [&str; 7] =
    ["version", "time", "accessor", "operation", "target", "id", "reason"];

pub enum Cell {
    Text(Option<String>),
    Time(Option<SystemTime>),
    Count(u64),
}

impl Cell {
    pub fn of(text: impl ToString) -> Self {
        Self::Text(Some(text.to_string()))
    }

    fn of_value(bytes: Option<&[u8]>) -> Self {
        static WARNING: Once = Once::new();
        if bytes.is_some_and(|bytes| str::from_utf8(bytes).is_err()) {
            WARNING.call_once(|| {
                eprintln!(
                    r"warning: a value that is not UTF-8 is shown as \x and its bytes in hex"
                );
            });
        }
        Self::Text(bytes.map(text_of))
    }
}

pub fn text_of(value: &[u8]) -> String {
    let hex = |_| value.iter().fold(r"\x".to_owned(), |text, byte| text + &format!("{byte:02x}"));
    str::from_utf8(value).map_or_else(hex, String::from)
}

pub fn last_name(resource: &Resource) -> Option<&str> {
    resource
        .column_name()
        .or(resource.row_key())
        .or(resource.family_name())
        .or(resource.keyspace_name())
}

pub fn of_column(Column { resource, value, version, revision, expires, .. }: &Column) -> [Cell; 8] {
    [
        Cell::of(resource),
        Cell::Text(resource.row_key().map(String::from)),
        Cell::Text(resource.column_name().map(String::from)),
        Cell::of_value(Some(value)),
        Cell::of(version),
        Cell::Time(Some(version.time())),
        Cell::Count(*revision),
        Cell::Time(*expires),
    ]
}

pub fn of_record(record: &Record) -> [Cell; 9] {
    [
        Cell::of(record.version),
        Cell::Time(Some(record.version.time())),
        Cell::Text(record.accessor.clone()),
        Cell::of(record.operation),
        Cell::of(&record.resource),
        Cell::of_value(record.before.as_deref()),
        Cell::of_value(record.value.as_deref()),
        Cell::Text(record.marker.clone()),
        Cell::Text(record.state.map(|state| state.to_string()).or_else(|| record.note.clone())),
    ]
}

pub fn of_action(
    Action { version, accessor, operation, target, id, reason, .. }: Action,
) -> [Cell; 7] {
    [
        Cell::of(version),
        Cell::Time(Some(version.time())),
        Cell::Text(accessor),
        Cell::of(operation),
        Cell::of(target),
        Cell::Text(id),
        Cell::Text(reason),
    ]
}

impl From<Cell> for Field {
    fn from(cell: Cell) -> Self {
        let shown = |time| Timestamp::try_from(time).ok().map(|time| format!("{time:.6}"));
        Self::from(match cell {
            Cell::Text(text) => json!(text),
            Cell::Time(time) => json!(time.and_then(shown)),
            Cell::Count(count) => json!(count),
        })
    }
}

/// A refusal comes before the header.
pub fn print<const N: usize>(
    format: Format,
    columns: [&str; N],
    rows: impl IntoIterator<Item = Result<[Cell; N], Error>>,
) -> Outcome {
    let mut rows = rows.into_iter();
    let first = rows.next().transpose()?;
    let mut out = Rows::new(format, columns)?;
    let mut rows = first.map(Ok).into_iter().chain(rows);
    let printed: Outcome = rows.try_for_each(|row| Ok(out.push(row?.map(Field::from))?));
    printed.and(out.flush().map_err(Into::into))
}
