//! How to read one writer's records into a reader's columns.
//!
//! It follows Avro's rules for names, aliases, defaults and symbols, and goes further where those give
//! up, since a stream keeps its old records when its schema breaks with them: a field with no default
//! is null, and any value is taken that fits its column without loss.

use std::sync::Arc;

use arrow::datatypes::{DataType, Fields};
use serde_json::Value;

use super::event::Event;
use super::schema::Type;
use super::wire::Wire;
use super::{Schema, default};
use crate::decode::{Column, Fault, Scalar};

/// Each branch of a writer's union gets steps of its own.
const MAX_STEPS: usize = 1 << 20;

pub(crate) struct Plan {
    writer: Arc<Schema>,
    reader: Arc<Schema>,
    row: Members,
}

/// What to do with a value. Its types are the writer's.
enum Step {
    Scalar(Type),
    /// What each of the writer's symbols becomes.
    Symbols(Vec<Result<String, Fault>>),
    Union(Vec<Self>),
    Array(Box<Self>),
    Map(Box<Self>),
    Record(Members),
    Json(Type),
    Misfit(Fault),
}

struct Members {
    written: Vec<Member>,
    absent: Vec<Absent>,
}

enum Member {
    Skipped(Type),
    /// It goes to the column at this position.
    Read(usize, Step),
}

/// A column that the writer lacks, and its default: the bytes, and how to read them by the reader's types.
struct Absent(usize, Option<(Vec<u8>, Step)>);

struct Planner<'a> {
    writer: &'a Schema,
    reader: &'a Schema,
    steps: &'a mut usize,
}

impl Plan {
    /// A plan for some of the reader's fields, by their positions, and the columns that they have.
    pub fn new(
        writer: Arc<Schema>,
        reader: Arc<Schema>,
        wanted: &[usize],
        columns: &Fields,
    ) -> Self {
        let row = Planner { writer: &writer, reader: &reader, steps: &mut 0 }
            .record(writer.row, reader.row, wanted, columns);
        Self { writer, reader, row }
    }

    /// Adds a record to a column of those columns. After a fault, that may have a part of it.
    pub fn read(&self, bytes: &[u8], row: &mut Column) -> Result<(), Fault> {
        row.push_parts(|parts| self.fill(bytes, parts))
    }

    /// The same for those columns themselves.
    pub fn fill(&self, bytes: &[u8], columns: &mut [Column]) -> Result<(), Fault> {
        let mut wire = Wire::new(bytes);
        self.members(&self.row, &self.writer, &mut wire, columns).and_then(|()| wire.end())
    }

    /// Finds the records in an event of a change log.
    pub fn event<'a>(&self, bytes: &'a [u8]) -> Result<Event<'a>, Fault> {
        self.writer.event(bytes)
    }

    fn members(
        &self,
        Members { written, absent }: &Members,
        schema: &Schema,
        wire: &mut Wire,
        parts: &mut [Column],
    ) -> Result<(), Fault> {
        for member in written {
            match member {
                Member::Skipped(kind) => wire.skip(schema, kind, 0)?,
                &Member::Read(at, ref step) => {
                    self.run(step, schema, wire, &mut parts[at])
                        .map_err(|fault| fault.within(&parts[at]))?;
                }
            }
        }
        absent.iter().try_for_each(|Absent(at, default)| match default {
            Some((bytes, step)) => {
                self.run(step, &self.reader, &mut Wire::new(bytes), &mut parts[*at])
            }
            None => parts[*at].push(Scalar::Null),
        })
    }

    fn run(
        &self,
        step: &Step,
        schema: &Schema,
        wire: &mut Wire,
        column: &mut Column,
    ) -> Result<(), Fault> {
        match step {
            Step::Scalar(kind) => column.push(wire.scalar(kind)?),
            Step::Symbols(symbols) => {
                column.push(Scalar::Text(wire.choice(symbols)?.as_ref().map_err(Fault::clone)?))
            }
            Step::Union(branches) => self.run(wire.choice(branches)?, schema, wire, column),
            Step::Array(item) => column
                .push_parts(|parts| wire.each(|wire| self.run(item, schema, wire, &mut parts[0]))),
            Step::Map(item) => column.push_parts(|parts| {
                wire.each(|wire| {
                    parts[0].push(Scalar::Text(wire.text()?))?;
                    self.run(item, schema, wire, &mut parts[1])
                })
            }),
            Step::Record(record) => {
                column.push_parts(|parts| self.members(record, schema, wire, parts))
            }
            Step::Json(kind) => match wire.json(schema, kind, 0)? {
                Value::String(text) => column.push(Scalar::Text(&text)),
                other => column.push(Scalar::Text(&other.to_string())),
            },
            Step::Misfit(fault) => Err(fault.clone()),
        }
    }
}

impl Planner<'_> {
    fn step(&mut self, written: &Type, read: &Type, column: &DataType) -> Step {
        *self.steps += 1;
        let read = read.without_null();
        match (written, read, column) {
            _ if *self.steps > MAX_STEPS => Step::Misfit("its schema has too many branches".into()),
            (Type::Union(branches), ..) => {
                Step::Union(branches.iter().map(|branch| self.step(branch, read, column)).collect())
            }
            (Type::Array(written), Type::Array(read), DataType::List(item)) => {
                Step::Array(self.step(written, read, item.data_type()).into())
            }
            (Type::Map(written), Type::Map(read), DataType::Map(entries, _))
                if let DataType::Struct(pair) = entries.data_type() =>
            {
                Step::Map(self.step(written, read, pair[1].data_type()).into())
            }
            (&Type::Record(written), &Type::Record(read), DataType::Struct(columns)) => {
                Step::Record(self.record(written, read, &Vec::from_iter(0..columns.len()), columns))
            }
            (Type::Array(_) | Type::Map(_) | Type::Record(_), ..) if column.is_string() => {
                Step::Json(written.clone())
            }
            (Type::Array(_) | Type::Map(_) | Type::Record(_), ..) => {
                Step::Misfit(format!("it is written as {written}, and read as {read}").into())
            }
            (Type::Enum(written), Type::Enum(read), _) => {
                let each = written.all.iter().map(|symbol| {
                    let known =
                        read.all.contains(symbol).then_some(symbol).or(read.default.as_ref());
                    known.cloned().ok_or_else(|| {
                        format!("it is {symbol}, which its reader does not know").into()
                    })
                });
                Step::Symbols(each.collect())
            }
            // Where only one side has a logical type, the reader's counts.
            _ if read.stored() == *written || written.stored() == *read => {
                Step::Scalar(read.clone())
            }
            _ => Step::Scalar(written.clone()),
        }
    }

    fn record(
        &mut self,
        written: usize,
        read: usize,
        wanted: &[usize],
        columns: &Fields,
    ) -> Members {
        let (written, read) = (&self.writer.records[written], &self.reader.records[read]);
        let mut members =
            Vec::from_iter(written.fields.iter().map(|field| Member::Skipped(field.kind.clone())));
        let (sources, mut absent) = (written.sources_for(read), Vec::new());
        *self.steps += members.len();
        for (at, (&field, column)) in wanted.iter().zip(columns).enumerate() {
            let (source, field, column) = (sources[field], &read.fields[field], column.data_type());
            if let Some(source) = source {
                members[source] =
                    Member::Read(at, self.step(&written.fields[source].kind, &field.kind, column));
            } else {
                let bytes = field
                    .default
                    .as_ref()
                    .and_then(|value| default::encode(self.reader, &field.kind, value));
                let mut own =
                    Planner { writer: self.reader, reader: self.reader, steps: self.steps };
                absent.push(Absent(
                    at,
                    bytes.map(|bytes| (bytes, own.step(&field.kind, &field.kind, column))),
                ));
            }
        }
        Members { written: members, absent }
    }
}
