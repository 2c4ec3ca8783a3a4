//! What the catalog holds of each write.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::time::Duration;

use propnet_catalog::{Record, Stored, Transaction, Version};
use propnet_lake::{Shape, Table};
use propnet_provenance::bulk::{History, Records, Space, Write};
use serde::{Deserialize, Serialize};
use uuid::Uuid;

use crate::Engine;
use crate::bind::Binding;
use crate::error::Result;
use crate::session::{Session, now};
use crate::show::type_name;
use crate::source::space_of;
use crate::trace::ColumnLineage;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Step {
    pub id: Uuid,
    pub write: Write,
    pub operation: String,
    /// The table's name, and its columns with their types, as they were.
    pub table: String,
    pub columns: Vec<(String, String)>,
    pub shape: Option<Shape>,
    pub started: u64,
    pub ended: u64,
    /// The names of the tables that it read, and the URLs of the sources.
    pub datasets: BTreeSet<String>,
    /// Those of them in which a row may rest on finding nothing.
    pub searched: BTreeSet<String>,
    pub lineage: Option<ColumnLineage>,
    pub recipe: Option<Recipe>,
    /// The versions of the lake tables that it read.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub versions: BTreeMap<String, u64>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub landed: Option<Landed>,
}

/// What a step has that lands some records of a stream.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Landed {
    /// The id of its query.
    pub query: String,
    pub records: u64,
    /// Its file with the records' times, beside the edges.
    pub times: Option<String>,
    /// If later steps have been folded into it, the version of the last.
    pub until: u64,
    /// For a query that keeps records and reads them again: the offsets that are new in this step, by the
    /// URL of their stream.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub arrived: Option<BTreeMap<String, Records>>,
}

impl Record for Step {
    const KIND: &str = "step";
}

/// All that it takes to run a write again.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Recipe {
    pub sql: String,
    pub bindings: BTreeMap<String, Binding>,
    pub settings: BTreeMap<String, String>,
}

impl Step {
    pub fn new(session: &Session, table: &Table, operation: &str, write: Write) -> Self {
        let schema = table.schema().ok();
        let fields = schema.iter().flat_map(|schema| schema.fields());
        Self {
            id: Uuid::new_v4(),
            write,
            operation: operation.to_owned(),
            table: table.name().to_owned(),
            columns: fields
                .map(|field| (field.name().clone(), type_name(field.data_type())))
                .collect(),
            shape: table.shape().ok(),
            started: session.micros,
            ended: 0,
            datasets: BTreeSet::new(),
            searched: BTreeSet::new(),
            lineage: None,
            recipe: None,
            versions: BTreeMap::new(),
            landed: None,
        }
    }

    /// Whether it is of a query that keeps records: one with windows, or on a change log.
    pub fn reads_again(&self) -> bool {
        self.landed.as_ref().is_some_and(|landed| landed.arrived.is_some())
    }

    pub fn closes_windows(&self) -> bool {
        self.reads_again() && !self.write.is_cumulative
    }

    pub fn key(&self) -> String {
        format!("{}{}", prefix(self.write.space), self.id)
    }

    /// The names of its files in the table's folder.
    fn attachments(&self) -> impl Iterator<Item = String> {
        let edges = self.write.runs.iter().filter_map(|run| run.edges.clone());
        edges.chain(self.landed.as_ref().and_then(|landed| landed.times.clone()))
    }

    pub fn put(&mut self, transaction: &mut Transaction) {
        if self.ended == 0 {
            self.ended = now();
        }
        transaction.put(&self.key(), self);
    }
}

fn prefix(space: Space) -> String {
    format!("{:08}/", space.number())
}

/// Steps in the order of their commits.
#[derive(Clone)]
pub(crate) struct Steps {
    /// They have all that were committed up to this.
    pub version: Version,
    pub steps: Vec<Step>,
    /// Their writes, at the same positions.
    pub history: History,
    times: Vec<Version>,
    /// The version that has last written each.
    pub written: Vec<Version>,
}

impl Steps {
    pub async fn all(engine: &Engine) -> Result<Self> {
        let version = engine.catalog().version().await?;
        Ok(Self::of(version, engine.catalog().list("").await?))
    }

    /// Those of one table, and of all that it was made from.
    pub async fn upstream(engine: &Engine, space: Space) -> Result<Self> {
        let version = engine.catalog().version().await?;
        let (mut seen, mut open, mut found) = (BTreeSet::from([space]), vec![space], Vec::new());
        while let Some(space) = open.pop() {
            let steps = engine.catalog().list::<Step>(&prefix(space)).await?;
            let tables =
                steps.iter().flat_map(|step| &step.value.write.reads).filter(|read| read.time > 0);
            open.extend(tables.map(|read| read.space).filter(|&space| seen.insert(space)));
            found.extend(steps);
        }
        Ok(Self::of(version, found))
    }

    fn of(version: Version, mut stored: Vec<Stored<Step>>) -> Self {
        stored.sort_by_key(|step| step.created);
        let history =
            History::new(stored.iter().map(|step| (step.created.0, step.value.write.clone())));
        let written = stored.iter().map(|step| step.version).collect();
        let (times, steps) = stored.into_iter().map(|step| (step.created, step.value)).unzip();
        Self { version, steps, history, times, written }
    }

    /// Some spaces, and the tables that have been written from them, through any number of steps.
    pub fn downstream(&self, spaces: impl IntoIterator<Item = Space>) -> BTreeSet<Space> {
        let mut reached = BTreeSet::from_iter(spaces);
        for Step { write, .. } in &self.steps {
            if write.reads.iter().any(|read| reached.contains(&read.space)) {
                reached.insert(write.space);
            }
        }
        reached
    }

    /// The files of edges that a table's steps have.
    pub fn attachments(&self, space: Space) -> HashSet<String> {
        let own = self.steps.iter().filter(|step| step.write.space == space);
        own.flat_map(Step::attachments).collect()
    }

    /// Drops a table's first steps, as far as they were all cleared away longer ago than `age` and
    /// nothing has read what they wrote. Gives the files of edges of the others.
    pub fn drop_unneeded(
        &self,
        table: &Table,
        age: Duration,
        transaction: &mut Transaction,
    ) -> Result<HashSet<String>> {
        let (space, cutoff) = (
            space_of(table.id())?,
            now().saturating_sub(age.as_micros().try_into().unwrap_or(u64::MAX)),
        );
        let own = Vec::from_iter(
            self.steps.iter().zip(&self.times).filter(|(step, _)| step.write.space == space),
        );
        // The times of the reads that matter: those by other tables, and those by its own steps that stay.
        let reads = |step: &Step| {
            Vec::from_iter(
                step.write.reads.iter().filter(|read| read.space == space).map(|read| read.time),
            )
        };
        let others = self.steps.iter().filter(|step| step.write.space != space);
        let mut earliest = others.flat_map(reads).min().unwrap_or(u64::MAX);
        let mut first_kept = 0;
        for (at, (step, time)) in own.iter().enumerate().rev() {
            earliest = reads(step).into_iter().fold(earliest, u64::min);
            if step.write.clears && step.ended <= cutoff && time.0 <= earliest {
                first_kept = at;
                break;
            }
        }
        if first_kept > 0 {
            transaction.expect_none_after::<Step>(self.version);
        }
        own[..first_kept].iter().for_each(|(step, _)| _ = transaction.delete::<Step>(&step.key()));
        Ok(own[first_kept..].iter().flat_map(|(step, _)| step.attachments()).collect())
    }
}
