//! The tables that all queries land the records in which they set aside.

use std::sync::Arc;

use arrow::array::new_empty_array;
use arrow::datatypes::{DataType, Field, Schema, SchemaRef, TimeUnit};
use propnet_sql::Output;
use propnet_sql::part::{Log, OFFSET, PARTITION, TIMESTAMP};

use super::late;
use crate::Result;
use crate::decode::rejects_schema;
use crate::source::Source;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Aside {
    /// Those that cannot be decoded.
    Rejects,
    /// Those that no open window takes.
    Late,
}

impl Aside {
    pub(super) fn table(self) -> &'static str {
        match self {
            Self::Rejects => "system.rejects",
            Self::Late => "system.late",
        }
    }

    /// The table's columns.
    pub(super) fn schema(self) -> SchemaRef {
        Arc::new(Schema::new(Vec::from_iter(
            self.columns().map(|(name, kind)| Field::new(name, kind, true)),
        )))
    }

    /// What stands for the table until it has a row.
    pub fn empty(self) -> Result<Output> {
        Output::of_columns(self.columns().map(|(name, kind)| (name, new_empty_array(&kind))))
    }

    /// The columns of the records that are set aside of a stream.
    pub(super) fn feed(self, source: &Source) -> SchemaRef {
        match self {
            Self::Rejects => rejects_schema(),
            Self::Late => {
                Arc::new(Schema::new([&source.schema().fields()[..], &late::fields()].concat()))
            }
        }
    }

    /// What lands those, for the query with this name.
    pub(super) fn query(self, name: &str) -> String {
        let prefix = if self == Self::Late { late::PREFIX } else { "" };
        let columns = self.columns().map(|(column, _)| match column {
            "query" => format!("'{}' AS query", name.replace('\'', "''")),
            PARTITION | OFFSET | TIMESTAMP => column.to_owned(),
            _ => format!("{prefix}{column} AS \"{column}\""),
        });
        format!("SELECT {} FROM feed", Vec::from_iter(columns).join(", "))
    }

    fn columns(self) -> impl Iterator<Item = (&'static str, DataType)> {
        let time = || DataType::Timestamp(TimeUnit::Microsecond, Some("+00:00".into()));
        let position = [
            ("query", DataType::Utf8),
            ("source", DataType::Utf8),
            (PARTITION, DataType::Int32),
            (OFFSET, DataType::Int64),
            (TIMESTAMP, time()),
        ];
        let own = match self {
            Self::Rejects => vec![("reason", DataType::Utf8), ("bytes", DataType::Binary)],
            Self::Late => {
                vec![("time", time()), ("reason", DataType::Utf8), ("record", DataType::Utf8)]
            }
        };
        position.into_iter().chain(own)
    }
}
