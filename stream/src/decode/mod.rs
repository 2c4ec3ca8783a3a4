//! From the bytes of records to batches. A record that cannot be decoded costs no other anything.

mod builder;
mod change;
mod column;
mod connect;
mod csv;
mod event;
mod infer;
mod json;
mod key;
mod message;
mod scalar;
mod survey;

use std::fmt;

pub(crate) use self::builder::{Builder, hidden_fields, rejects_schema};
pub(crate) use self::change::{Changes, Widening, event_fields, is_reserved};
pub(crate) use self::column::{Column, LENIENT};
pub(crate) use self::connect::Logical;
pub(crate) use self::csv::Csv;
pub(crate) use self::infer::{columns_in_json, columns_of_json_schema, fitted};
pub(crate) use self::json::is_whole_json;
use self::json::read_json;
pub(crate) use self::key::{KEY, fields_of_key};
pub(crate) use self::message::{Avro, Decoder, Projection, Record};
pub(crate) use self::scalar::Scalar;
pub(crate) use self::survey::columns_of_events;

type Decoded<T = ()> = Result<T, Fault>;

/// Why a record cannot be decoded.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Fault(Box<(String, String)>);

impl Fault {
    /// Whether it is about the column with this name, or a part of that.
    fn is_of(&self, column: &str) -> bool {
        self.0.0.strip_prefix(column).is_some_and(|rest| rest.is_empty() || rest.starts_with('.'))
    }

    /// The same, as it is seen from the record that has this column.
    pub fn within(mut self, column: &Column) -> Self {
        let (path, _) = &mut *self.0;
        *path = format!("{}{}{path}", column.name(), if path.is_empty() { "" } else { "." });
        self
    }
}

impl From<String> for Fault {
    fn from(cause: String) -> Self {
        Self(Box::new((String::new(), cause)))
    }
}

impl From<&str> for Fault {
    fn from(cause: &str) -> Self {
        cause.to_owned().into()
    }
}

impl fmt::Display for Fault {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &*self.0 {
            (path, cause) if path.is_empty() => f.write_str(cause),
            (path, cause) => write!(f, "field {path}: {cause}"),
        }
    }
}
