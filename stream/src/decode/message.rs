//! The values of Kafka messages, with the marks that a registry's clients put on them.
//!
//! Such a value starts with the byte 0 and its schema's id in four bytes. Or else it is bare, and a
//! header has those five bytes, or the byte 1 and the schema's GUID.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use arrow::datatypes::Fields;
use propnet_sql::Error;
use tokio::runtime::Handle;
use uuid::Uuid;

use super::{Column, Fault, Scalar, read_json};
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
    /// The positions of its fields, and their columns.
    pub wanted: Vec<usize>,
    pub columns: Fields,
    /// For a query that runs on: the fields that any schema must fit which has come since it was written,
    /// and what to do if one does not.
    pub guard: Option<(Vec<usize>, Incompatible)>,
}

pub(crate) enum Decoder {
    /// It only counts records.
    Blind,
    /// It puts their bytes in the one column.
    Raw,
    Json,
    Avro(Box<Avro>),
}

pub(crate) struct Avro {
    projection: Projection,
    schemas: Schemas,
    /// The ids of the schemas that the reader's has come after, and its own.
    known: Vec<u32>,
    plans: HashMap<SchemaId, Arc<std::result::Result<Plan, Fault>>>,
    latest: Option<(SchemaId, Arc<std::result::Result<Plan, Fault>>)>,
    /// Since when it remembers a schema that it cannot use.
    missed: Option<Instant>,
    runtime: Handle,
}

impl Decoder {
    pub fn avro(projection: &Projection, schemas: &Schemas, known: &[u32]) -> Self {
        let (projection, schemas, known) = (projection.clone(), schemas.clone(), known.to_vec());
        Self::Avro(Box::new(Avro {
            projection,
            schemas,
            known,
            plans: HashMap::new(),
            latest: None,
            missed: None,
            runtime: Handle::current(),
        }))
    }

    /// Adds a value to a column of records, or says why that record is rejected. It may block, and it
    /// fails if the stream cannot go on.
    pub fn read(
        &mut self,
        value: &[u8],
        header: Option<&[u8]>,
        row: &mut Column,
    ) -> Result<std::result::Result<(), Fault>> {
        let avro = match self {
            Self::Avro(avro) => avro,
            Self::Raw => {
                return Ok(row.push_parts(|parts| parts[0].push(Scalar::Bytes(unframed(value)))));
            }
            Self::Json | Self::Blind => return Ok(read_json(unframed(value), row)),
        };
        let (id, body) = match (header, value) {
            (Some([0, a, b, c, d]), body) | (None, [0, a, b, c, d, body @ ..]) => {
                (SchemaId::Number(u32::from_be_bytes([*a, *b, *c, *d])), body)
            }
            (Some([1, guid @ ..]), body) if let Ok(guid) = Uuid::from_slice(guid) => {
                (SchemaId::Guid(guid), body)
            }
            (Some(_), _) => return Ok(Err("its header __value_schema_id names no schema".into())),
            (None, _) => {
                return Ok(Err("it does not start with the byte 0 and a schema's id".into()));
            }
        };
        Ok(avro.plan(id)?.as_ref().map_err(Fault::clone).and_then(|plan| plan.read(body, row)))
    }
}

/// JSON, without the mark that it may have.
fn unframed(value: &[u8]) -> &[u8] {
    if let [0, _, _, _, _, json @ ..] = value { json } else { value }
}

impl Avro {
    fn plan(&mut self, id: SchemaId) -> Result<&std::result::Result<Plan, Fault>> {
        if self.missed.take_if(|since| since.elapsed() > MISSED_FOR).is_some() {
            self.plans.retain(|_, plan| plan.is_ok());
            self.latest = None;
        }
        let plan = match self.latest.take() {
            Some((latest, plan)) if latest == id => plan,
            _ if let Some(plan) = self.plans.get(&id) => Arc::clone(plan),
            _ => {
                let plan = Arc::new(self.runtime.block_on(self.planned(id))?);
                self.missed = self.missed.or(plan.is_err().then(Instant::now));
                if self.plans.len() >= REMEMBERED {
                    self.plans.clear();
                }
                Arc::clone(self.plans.entry(id).or_insert(plan))
            }
        };
        Ok(&self.latest.insert((id, plan)).1)
    }

    async fn planned(&self, id: SchemaId) -> Result<std::result::Result<Plan, Fault>> {
        let Some(registered) = self.schemas.find(id).await? else {
            return Ok(Err(format!("its schema, {id}, is not in the registry").into()));
        };
        let writer = match self.schemas.avro(&registered.body).await? {
            Ok(writer) => writer,
            Err(cause) => {
                return Ok(Err(format!("its schema, {id}, cannot be used: {cause}").into()));
            }
        };
        let Projection { schema, wanted, columns, guard } = &self.projection;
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
        Ok(Ok(Plan::new(Arc::new(writer), Arc::clone(schema), wanted, columns)))
    }
}
