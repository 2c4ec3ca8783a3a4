//! The events of a change log in Avro, and the schema of their rows.

use serde_json::Value;

use super::Schema;
use super::schema::{Field, Type};
use super::wire::Wire;
use crate::decode::{Fault, Scalar};

/// The fields that say what a flattened event does.
pub(crate) const FLAT_OP: &str = "__op";
pub(crate) const DELETED: &str = "__deleted";

/// An event's parts. One with no envelope is its own row `after`.
#[derive(Default)]
pub(crate) struct Event<'a> {
    pub op: Option<String>,
    pub is_deleted: bool,
    pub before: Option<&'a [u8]>,
    pub after: Option<&'a [u8]>,
}

impl Schema {
    /// Whether it is that of Debezium's envelope, or of anything that is wrapped with its own schema.
    pub fn is_of_wrappers(&self) -> bool {
        let has = |name| self.field(self.row, name).is_some();
        let is_row = |name| {
            self.field(self.row, name)
                .is_some_and(|own| matches!(own.kind.without_null(), Type::Record(_)))
        };
        has("op") && (is_row("after") || is_row("before")) || has("schema") && has("payload")
    }

    /// The same as a writer of events: its columns are those of their rows.
    pub fn of_events(mut self) -> Self {
        self.event = Some(self.row);
        let after = self.field(self.row, "op").and(self.field(self.row, "after"));
        if let Some(&Type::Record(row)) = after.map(|field| field.kind.without_null()) {
            self.row = row;
        }
        self
    }

    /// The same as a reader of those rows, to which the marks of a flattened event are no columns.
    pub fn of_rows(self) -> Self {
        let mut schema = self.of_events();
        let mut row = schema.records[schema.row].clone();
        row.fields.retain(|field| !is_mark(field));
        schema.row = schema.records.len();
        schema.records.push(row);
        schema
    }

    /// The same as a writer for a reader: of events, if that reads those.
    pub fn like(self, reader: &Self) -> Self {
        if reader.event.is_some() { self.of_events() } else { self }
    }

    /// Whether its rows have a field that a reader's lack.
    pub fn has_more_than(&self, reader: &Self) -> bool {
        let written = &self.records[self.row];
        let read = written.sources_for(&reader.records[reader.row]);
        written
            .fields
            .iter()
            .enumerate()
            .any(|(at, field)| !is_mark(field) && !read.contains(&Some(at)))
    }

    /// Those of its root, if that is a record.
    pub fn field_names(&self) -> Vec<String> {
        let &Type::Record(root) = self.root.without_null() else { return Vec::new() };
        self.records[root].fields.iter().map(|field| field.name.clone()).collect()
    }

    /// A whole value, as JSON.
    pub fn json(&self, bytes: &[u8]) -> Result<Value, Fault> {
        let mut wire = Wire::new(bytes);
        wire.json(self, &self.root, 0).and_then(|json| wire.end().map(|()| json))
    }

    /// Finds the parts of an event.
    pub(super) fn event<'a>(&self, bytes: &'a [u8]) -> Result<Event<'a>, Fault> {
        let (mut wire, record) = (Wire::new(bytes), self.event.unwrap_or(self.row));
        let is_envelope = record != self.row;
        let mut event = Event { after: (!is_envelope).then_some(bytes), ..Event::default() };
        for Field { name, kind, .. } in &self.records[record].fields {
            let kind = if let Type::Union(branches) = kind { wire.choice(branches)? } else { kind };
            let start = wire.rest();
            wire.skip(self, kind, 0)?;
            let value = &start[..start.len() - wire.rest().len()];
            let is_row = is_envelope && *kind == Type::Record(self.row);
            match &**name {
                "before" if is_row => event.before = Some(value),
                "after" if is_row => event.after = Some(value),
                DELETED if !is_envelope => {
                    event.is_deleted = Wire::new(value).scalar(kind)?.boolean() == Some(true);
                }
                name if name == if is_envelope { "op" } else { FLAT_OP }
                    && let Scalar::Text(op) = Wire::new(value).scalar(kind)? =>
                {
                    event.op = Some(op.to_owned());
                }
                _ => {}
            }
        }
        wire.end().map(|()| event)
    }

    fn field(&self, record: usize, name: &str) -> Option<&Field> {
        self.records[record].fields.iter().find(|field| field.name == name)
    }
}

fn is_mark(field: &Field) -> bool {
    [FLAT_OP, DELETED].contains(&&*field.name)
}
