//! The values of Kafka messages, with the marks that a registry's clients put on them.
//!
//! Such a value starts with the byte 0 and its schema's id in four bytes. Or else it is bare, and a
//! header has those five bytes, or the byte 1 and the schema's GUID.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use arrow::datatypes::Fields;
use propnet_sql::Error;
use serde_json::Value;
use tokio::runtime::Handle;
use uuid::Uuid;

use super::{Changes, Column, Decoded, Fault, Scalar, Widening, read_json};
use crate::Result;
use crate::avro::{Plan, Schema, misfit_of_fields};
use crate::registry::{SchemaId, Schemas};
use crate::settings::Incompatible;

/// Past this many schemas, all are forgotten, since garbage can name any number of them.
const REMEMBERED: usize = 10_000;
/// One that is not in the registry may be there after this.
const MISSED_FOR: Duration = Duration::from_secs(1);

/// The columns to read of a stream.
#[derive(Clone)]
pub(crate) struct Projection {
    pub schema: Arc<Schema>,
    /// The positions of its fields, and their columns. Those of a change log are followed by an event's own.
    pub wanted: Vec<usize>,
    pub columns: Fields,
    /// For a query that runs on: the fields that any schema must fit which has come since it was written,
    /// and what to do if one does not.
    pub guard: Option<(Vec<usize>, Incompatible)>,
    /// It is there if that query takes the columns that are new.
    pub widening: Option<Widening>,
}

/// The bytes of a message or of a line.
#[derive(Clone, Copy, Default)]
pub(crate) struct Record<'a> {
    pub key: Option<&'a [u8]>,
    pub value: Option<&'a [u8]>,
    /// The headers that name the schemas of its value and of its key.
    pub schema: Option<&'a [u8]>,
    pub key_schema: Option<&'a [u8]>,
}

pub(crate) enum Decoder {
    /// It only counts records.
    Blind,
    /// It puts their values in one column, and their keys in another.
    Raw,
    Json,
    Avro(Box<Avro>),
    Changes(Box<Changes>),
}

pub(crate) struct Avro {
    projection: Projection,
    schemas: Schemas,
    /// The ids of the schemas that the reader's has come after, and its own.
    known: Vec<u32>,
    plans: HashMap<SchemaId, Decoded<Arc<Plan>>>,
    latest: Option<(SchemaId, Decoded<Arc<Plan>>)>,
    /// Since when it remembers a schema that it cannot use.
    missed: Option<Instant>,
    /// The schemas of keys, or none for what only looks like an id.
    keys: HashMap<SchemaId, Option<Schema>>,
    runtime: Handle,
}

impl<'a> Record<'a> {
    pub fn of(value: &'a [u8]) -> Self {
        Self { value: Some(value), ..Self::default() }
    }
}

impl Decoder {
    /// Adds a record to a column of them, unless it has nothing to add, or says why it is rejected. It may
    /// block, and it fails if the stream cannot go on.
    pub fn read(&mut self, record: Record, row: &mut Column) -> Result<Decoded> {
        Ok(match (self, record.value) {
            (Self::Changes(changes), _) => changes.read(record, row)?,
            (Self::Blind, _) | (_, None) => Ok(()),
            (Self::Raw, Some(value)) => row.push_parts(|parts| {
                parts[0].push(Scalar::Bytes(unframed(value)))?;
                parts[1].push(record.key.map_or(Scalar::Null, Scalar::Bytes))
            }),
            (Self::Json, Some(value)) => read_json(unframed(value), row),
            (Self::Avro(avro), Some(value)) => {
                avro.plan_for(value, record.schema)?.and_then(|(plan, body)| plan.read(body, row))
            }
        })
    }
}

/// JSON, without the mark that it may have.
pub(super) fn unframed(value: &[u8]) -> &[u8] {
    if let [0, _, _, _, _, json @ ..] = value { json } else { value }
}

/// The schema that some bytes or their header name, and the Avro that follows.
fn framed<'a>(bytes: &'a [u8], header: Option<&[u8]>) -> Decoded<(SchemaId, &'a [u8])> {
    match (header, bytes) {
        (Some([0, a, b, c, d]), body) | (None, [0, a, b, c, d, body @ ..]) => {
            Ok((SchemaId::Number(u32::from_be_bytes([*a, *b, *c, *d])), body))
        }
        (Some([1, guid @ ..]), body) if let Ok(guid) = Uuid::from_slice(guid) => {
            Ok((SchemaId::Guid(guid), body))
        }
        (Some(_), _) => Err("its header __value_schema_id names no schema".into()),
        (None, _) => Err("it does not start with the byte 0 and a schema's id".into()),
    }
}

impl Avro {
    pub fn new(projection: &Projection, schemas: &Schemas, known: &[u32]) -> Self {
        Self {
            projection: projection.clone(),
            schemas: schemas.clone(),
            known: known.to_vec(),
            plans: HashMap::new(),
            latest: None,
            missed: None,
            keys: HashMap::new(),
            runtime: Handle::current(),
        }
    }

    /// How to read a value, and its bytes without their mark.
    pub(super) fn plan_for<'a>(
        &mut self,
        value: &'a [u8],
        header: Option<&[u8]>,
    ) -> Result<Decoded<(&Arc<Plan>, &'a [u8])>> {
        Ok(match framed(value, header) {
            Ok((id, body)) => {
                self.plan(id)?.as_ref().map(|plan| (plan, body)).map_err(Fault::clone)
            }
            Err(fault) => Err(fault),
        })
    }

    /// A key as JSON, if it is in Avro.
    pub(super) fn json_of(&mut self, key: &[u8], header: Option<&[u8]>) -> Result<Option<Value>> {
        let Ok((id, body)) = framed(key, header) else { return Ok(None) };
        if !self.keys.contains_key(&id) {
            let schema = match self.runtime.block_on(self.schemas.find(id))? {
                Some(found) => self.runtime.block_on(self.schemas.avro(&found.body))?.ok(),
                None => None,
            };
            if self.keys.len() >= REMEMBERED {
                self.keys.clear();
            }
            self.keys.insert(id, schema);
        }
        Ok(self.keys[&id].as_ref().and_then(|schema| schema.json(body).ok()))
    }

    fn plan(&mut self, id: SchemaId) -> Result<&Decoded<Arc<Plan>>> {
        if self.missed.take_if(|since| since.elapsed() > MISSED_FOR).is_some() {
            self.plans.retain(|_, plan| plan.is_ok());
            self.latest = None;
        }
        if self.latest.as_ref().is_none_or(|(latest, _)| *latest != id) {
            if !self.plans.contains_key(&id) {
                let plan = self.runtime.block_on(self.planned(id))?.map(Arc::new);
                self.missed = self.missed.or(plan.is_err().then(Instant::now));
                if self.plans.len() >= REMEMBERED {
                    self.plans.clear();
                }
                self.plans.insert(id, plan);
            }
            self.latest = None;
        }
        Ok(&self.latest.get_or_insert_with(|| (id, self.plans[&id].clone())).1)
    }

    async fn planned(&self, id: SchemaId) -> Result<Decoded<Plan>> {
        let Some(registered) = self.schemas.find(id).await? else {
            return Ok(Err(format!("its schema, {id}, is not in the registry").into()));
        };
        let Projection { schema, wanted, columns, guard, widening } = &self.projection;
        let writer = match self.schemas.avro(&registered.body).await? {
            Ok(writer) => writer.like(schema),
            Err(cause) => {
                return Ok(Err(format!("its schema, {id}, cannot be used: {cause}").into()));
            }
        };
        let is_known = registered.id.is_some_and(|id| self.known.contains(&id));
        if let Some((fields, answer)) = guard.as_ref().filter(|_| !is_known)
            && let Some(misfit) = misfit_of_fields(schema, &writer, fields)
        {
            let cause = format!("its schema, {id}, does not fit the query: {misfit}");
            return match answer {
                Incompatible::Reject => Ok(Err(cause.into())),
                _ => Err(Error::Refused(format!(
                    "{cause}; reword the query, and it goes on from here"
                ))),
            };
        }
        if let Some((widening, id)) = widening.as_ref().zip(registered.id)
            && !is_known
            && writer.has_more_than(schema)
        {
            let ids = Vec::from_iter(self.known.iter().chain([&id]).map(u32::to_string));
            return Err(widening.ask_for("schema_ids", ids.join(",")));
        }
        Ok(Ok(Plan::new(Arc::new(writer), Arc::clone(schema), wanted, columns)))
    }
}
