//! The table that a query lands in.

use std::collections::BTreeMap;
use std::sync::Arc;

use arrow::datatypes::{DataType, Field, Schema, SchemaRef};
use propnet_lake::{Alteration, Definition, Location, Table};
use propnet_provenance::bulk::{Manner, Run, Write};

use crate::Engine;
use crate::dialect::{Action, Kind};
use crate::error::{Error, Result};
use crate::lineage::{Step, Steps};
use crate::part::{Home, OFFSET, PARTITION};
use crate::relation::Relation;
use crate::replica::REPLICA;
use crate::session::Session;
use crate::source::{normal_url, space_of};
use crate::write::lineage_setting;

/// Why what a table of receipts stands for is never corrected.
pub(crate) const SENT: &str = "a topic keeps the messages that it has been sent";

/// Whether a table stands for a topic, with a row that has the position of each message sent to it.
pub(crate) fn is_receipts(table: &Table) -> bool {
    table.name().starts_with("kafka://")
}

impl Home {
    /// Whether a query has ever landed the stream with this URL in a table.
    pub async fn has_landed(&self, table: u64, stream: &str) -> Result<bool> {
        let space = space_of(table)?;
        let steps = Steps::upstream(&self.0, space).await?.steps;
        Ok(steps.iter().any(|step| {
            step.write.space == space && step.landed.is_some() && step.datasets.contains(stream)
        }))
    }

    /// The table with a name, at a path, for a topic's receipts or for a replica. It is made with these properties
    /// if it is missing, and is given those of the columns that it lacks.
    pub async fn target(
        &self,
        name: &str,
        columns: &SchemaRef,
        properties: &BTreeMap<String, String>,
    ) -> Result<Table> {
        lineage_setting(properties.iter().map(|(key, value)| (&**key, &**value)))?;
        let mut definition = Definition::new(Arc::clone(columns));
        definition.properties.clone_from(properties);
        if name.starts_with("kafka://") {
            let fields = [(PARTITION, DataType::Int32), (OFFSET, DataType::Int64)];
            definition.schema = Arc::new(Schema::new(
                fields.map(|(name, kind)| Field::new(name, kind, true)).to_vec(),
            ));
        } else if name.contains('/')
            && !name.starts_with(REPLICA)
            && self.0.lake().table(name).await?.is_none()
        {
            definition.location = Some(self.locate(name).await?);
        }
        let name = definition.location.as_ref().map_or(name, Location::url);
        if name.len() > 255 {
            return Err(Error::refused(
                "a table's name, which is its URL, has up to 255 bytes; CREATE TABLE … LOCATION names it",
            ));
        }
        let is_new = self.0.lake().table(name).await?.is_none();
        let table = {
            let _turn = if is_new { Some(self.0.turn_at(name).await?) } else { None };
            self.0.persist(|session| Box::pin(found_or_made(session, name, &definition))).await?
        };
        let own = table.schema()?;
        let alterations = definition.schema.fields().iter().filter_map(|field| {
            let (column, to) = (field.name().clone(), field.data_type().clone());
            match (own.field_with_name(&column).ok().map(Field::data_type), &to) {
                (None, _) => Some(Alteration::Add(column, to)),
                (Some(DataType::Int32), DataType::Int64)
                | (Some(DataType::Float32), DataType::Float64) => {
                    Some(Alteration::Retype { column, to, on_error: None })
                }
                _ => None,
            }
        });
        let actions = Vec::from_iter(alterations.map(Action::Plain));
        if !actions.is_empty() {
            self.0.alter(name, &actions).await?;
            self.warn(&format!("{name} has been given the columns that the query needs"));
        }
        // A replica that cannot be made is refused at once, and leaves nothing behind.
        if is_new && let Err(error) = self.0.replicate(&table).await {
            return self.0.drop_all(Kind::Table, &[name.to_owned()], true).await.and(Err(error));
        }
        Ok(table)
    }

    /// The one URL for a table of PostgreSQL, from what follows the scheme in any.
    pub async fn postgres_url(&self, rest: &str) -> Result<String> {
        normal_url(&self.0.session().await?.engine, rest)
    }

    /// Brings a table's replica in PostgreSQL up to date, if it has one.
    pub async fn replicate(&self, table: &Table) -> Result<()> {
        self.0.replicate(table).await
    }
}

async fn found_or_made(session: Session, name: &str, definition: &Definition) -> Result<Table> {
    let engine = &session.engine;
    if let Some(table) = engine.lake().table(name).await? {
        return Ok(table);
    } else if let Some(relation) = engine.catalog().get::<Relation>(name).await? {
        let noun = relation.value.noun();
        return Err(Error::refused(format!(
            "{name} is {noun}; a query lands in a lake table, postgresql://CONNECTION/TABLE or kafka://CONNECTION/TOPIC"
        )));
    }
    let table = engine.lake().create(name, definition).await?;
    let mut write = Write::new(space_of(table.id())?, Manner::Told, Vec::new(), Run::default());
    write.clears = true;
    let mut transaction = table.change("create").await?.prepare().await?;
    Step::new(&session, &table, "create", write).put(transaction.expect::<Relation>(name, None));
    engine.commit(transaction).await.map(|_| table)
}

impl Engine {
    pub(super) async fn table_to_land_in(&self, id: u64) -> Result<Table> {
        match self.lake().table_by_id(id).await? {
            Some(table) if table.is_dropped() => Err(Error::refused(format!(
                "the table {} has been dropped; CREATE OR REPLACE QUERY makes it anew",
                table.name()
            ))),
            Some(table) if table.is_changed_by_others() => Err(self.adopt(&table).await),
            table => table.ok_or_else(|| {
                Error::refused(format!("the catalog has lost the table with the id {id}"))
            }),
        }
    }
}
