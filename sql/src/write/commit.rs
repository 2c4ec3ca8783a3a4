//! A write from its statement to its commit.
//!
//! Writes are serializable. One that only appends runs beside any others, and takes the table's turn
//! just to commit. Any other has the turn throughout. Whatever the turns, a commit fails if what it
//! rests on has changed, and then the statement starts over.

use std::sync::Arc;

use arrow::datatypes::{Field, Schema};
use propnet_catalog::Transaction;
use propnet_lake::{Change, Definition, Location, Table, Written};
use propnet_provenance::bulk::{Manner, Run, Write};

use super::{Job, Prepared, lineage_setting};
use crate::Engine;
use crate::bind::{Binder, Purpose};
use crate::dialect::{CreateTable, Existing};
use crate::error::{Error, Result};
use crate::landing::Keeper;
use crate::lineage::{Recipe, Ruling, Rulings, Step};
use crate::output::counted;
use crate::relation::Relation;
use crate::session::Session;
use crate::source::{Content, space_of};
use crate::trace::{ColumnLineage, manner, searched};

/// A write that has run, and of which nothing is visible yet.
struct Pending {
    table: Table,
    step: Step,
    written: Option<Written>,
    /// It passes the restrictions of its sources on.
    transaction: Transaction,
}

impl Engine {
    pub(crate) async fn write(&self, job: Job<'_>, text: &str) -> Result<String> {
        let name = &job.table()?;
        if name.starts_with("system.") {
            self.check_admin(&format!("changing {name}"))?;
        }
        let appends = job.only_appends(name);
        let _turn = if appends { None } else { Some(self.turn_at(name).await?) };
        self.persist(|session| async move {
            let session = session.with_text(text);
            match Box::pin(session.run_write(job, name, text)).await {
                Ok(Some(pending)) => Box::pin(session.commit_write(pending, appends)).await,
                Ok(None) => Ok(format!("{name} is there already")),
                Err(Error::Lake(propnet_lake::Error::FormerType(_))) => {
                    self.optimize_now(&self.lake_table(name).await?).await?;
                    Err(Error::CONFLICT)
                }
                Err(error) => Err(error),
            }
        })
        .await
    }
}

impl Session {
    async fn run_write(&self, job: Job<'_>, name: &str, text: &str) -> Result<Option<Pending>> {
        let (before, traced) = match job {
            Job::Edit(_) => {
                let table = self.engine.table_to_change(name).await?;
                let traced = lineage_setting(table.properties())?;
                (Some(table), traced)
            }
            Job::Create(create) => {
                let (table, relation) = (
                    self.engine.lake().table(name).await?,
                    self.engine.catalog().get::<Relation>(name).await?,
                );
                match (create.existing, &table, relation) {
                    (_, None, None) | (Existing::Replace, _, None) => {}
                    (Existing::Keep, ..) => return Ok(None),
                    (_, _, Some(relation)) => {
                        return Err(Error::refused(format!(
                            "{name} is {} already; drop it first",
                            relation.value.noun()
                        )));
                    }
                    _ => {
                        return Err(Error::refused(format!(
                            "there is a table {name} already; say CREATE OR REPLACE, or INSERT INTO"
                        )));
                    }
                }
                (
                    table,
                    lineage_setting(
                        create.options.iter().map(|(key, value)| (key.as_str(), value.as_str())),
                    )?,
                )
            }
        };
        if let Some(table) = &before {
            self.engine.check_unkept(table).await?;
        }
        let mut binder = Binder::new(self, Purpose::Write { traced })?;
        let schema =
            before.as_ref().map_or_else(|| Ok(Arc::new(Schema::empty())), Table::schema)?;
        let prepared = Prepared::new(job, &mut binder, schema, before.as_ref(), traced).await?;
        let (table, operation) = match (job, before) {
            (Job::Create(create), Some(before)) => (
                before.redefined(&self.definition(create, prepared.as_ref(), Some(&before))?)?,
                "replace",
            ),
            (Job::Create(create), None) => (
                self.engine
                    .lake()
                    .create(name, &self.definition(create, prepared.as_ref(), None)?)
                    .await?,
                "create",
            ),
            (Job::Edit(_), before) => (before.ok_or(Error::CONFLICT)?, job.operation()),
        };

        let mut write =
            Write::new(space_of(table.id())?, Manner::Told, binder.reads.clone(), Run::default());
        write.clears = job.clears();
        let mut step = Step::new(self, &table, operation, write);
        (step.datasets, step.versions) = (binder.datasets.clone(), binder.versions.clone());
        let Some(prepared) = prepared else {
            return Ok(Some(Pending {
                table,
                step,
                written: None,
                transaction: Transaction::new(),
            }));
        };
        let sources = prepared.sources(table.schema()?.fields().len())?;
        let transaction = binder.bequest(&table, &sources, job.clears()).await?;
        // What reads nothing is an original record, and its statement, which has its values, is not kept.
        let traced = traced && !binder.reads.is_empty();
        let (mut landed, journal) = prepared.run(&binder, &table, Table::writer, traced).await?;
        if let Some(journal) = journal {
            for edition in binder
                .editions
                .iter()
                .filter(|edition| matches!(edition.content, Content::Bytes { .. }))
            {
                self.engine.find_again(edition).await?;
            }
            if !landed.run.added.is_empty() {
                landed.run.edges = Some(
                    self.engine.shelve(table.location(), move |file| journal.finish(file)).await?,
                );
            }
            step.describe(&prepared, &table)?;
            step.recipe = Some(Recipe {
                sql: text.to_owned(),
                bindings: binder.bindings,
                settings: self.settings.clone(),
            });
        }
        landed.run.differences = binder.differences;
        step.write.runs = vec![landed.run];
        Ok(Some(Pending { table, step, written: Some(landed.written), transaction }))
    }

    fn definition(
        &self,
        create: &CreateTable,
        query: Option<&Prepared>,
        before: Option<&Table>,
    ) -> Result<Definition> {
        let declared = create.columns.iter().map(|column| {
            Ok(Field::new(&column.name, self.data_type(&column.kind)?, !column.required))
        });
        let fields = match query.filter(|_| create.columns.is_empty()) {
            Some(query) => query
                .plan
                .schema()
                .fields()
                .iter()
                .map(|field| Field::new(field.name(), field.data_type().clone(), true))
                .collect(),
            None => declared.collect::<Result<Vec<_>>>()?,
        };
        let mut definition = Definition::new(Schema::new(fields).into());
        (definition.partitioning, definition.properties) =
            (create.partitioning.clone(), create.options.clone());
        definition.location = create
            .location
            .as_ref()
            .map(|location| Location::parse(&self.engine.0.connections.resolve(location)))
            .transpose()?;
        match before.zip(definition.location.as_ref()) {
            Some((before, location)) if before.location() != location => {
                Err(Error::refused(format!(
                    "{} is at {}, and stays there when it is replaced",
                    before.name(),
                    before.location()
                )))
            }
            _ => Ok(definition),
        }
    }

    async fn commit_write(
        &self,
        Pending { mut table, mut step, written, mut transaction }: Pending,
        appends: bool,
    ) -> Result<String> {
        let (engine, space, run) = (&self.engine, step.write.space, step.write.run().clone());
        let staged = written.as_slice();
        transaction.expect_none_after::<Ruling>(self.version);
        transaction.expect::<Keeper>(&Keeper::key(table.id()), None);
        let mut rulings = Rulings::load(engine).await?;
        step.write.withheld =
            rulings.withhold_new(self, &table, &run.added, staged, &mut transaction).await?;
        let _turn = if appends { Some(engine.turn_at(table.name()).await?) } else { None };
        if appends {
            let latest = engine.lake().table_by_id(table.id()).await?;
            table =
                latest.filter(|latest| latest.accepts_files_for(&table)).ok_or(Error::CONFLICT)?;
        }
        if table.version() > self.version && step.write.reads.iter().any(|read| read.space == space)
        {
            return Err(Error::CONFLICT);
        }

        let mut change = table.change(&step.operation).await?;
        let removed = if step.write.clears { change.clear() } else { run.removed.len() };
        change.remove(&run.removed.rows(space)).await?;
        let (kept, withheld) = (&run.added - &step.write.withheld, step.write.withheld.rows(space));
        step.fill(&mut change, staged, &rulings).await?;
        if step.operation == "create" {
            transaction.expect::<Relation>(table.name(), None);
        }
        step.put(&mut transaction);
        transaction.append(change.prepare().await?);
        let version = engine.commit(transaction).await?;
        if let Err(error) = engine.replicate(&table).await {
            self.warn(format!("the change has not reached PostgreSQL yet: {error}"));
        }
        if let Some(written) = written.filter(|_| !withheld.is_empty()) {
            self.warn(format!(
                "a standing retraction keeps {} out of {}",
                counted(withheld.len(), "row"),
                table.name()
            ));
            engine.discard(&table, &written).await;
        }
        Ok(format!(
            "{} {}: {} added, {removed} removed, version {version}",
            step.operation,
            table.name(),
            counted(kept.len(), "row")
        ))
    }
}

impl Step {
    /// Notes how its rows follow from what it reads.
    pub fn describe(&mut self, prepared: &Prepared, table: &Table) -> Result<()> {
        let mut lineage = ColumnLineage::of(&prepared.plan);
        let sources = prepared.sources(table.schema()?.fields().len())?.into_iter();
        lineage.columns = sources
            .map(|at| at.map(|at| lineage.columns[at].clone()).unwrap_or_default())
            .collect();
        (self.write.manner, self.searched, self.lineage) =
            (manner(&prepared.plan)?, searched(&prepared.plan)?, Some(lineage));
        Ok(())
    }

    /// Adds its rows to a change. Those that are withheld go to the reserve, unless they are purged.
    pub async fn fill(
        &self,
        change: &mut Change,
        staged: &[Written],
        rulings: &Rulings,
    ) -> Result<()> {
        let Write { space, withheld, .. } = &self.write;
        match staged {
            [written] if withheld.is_empty() => change.add(written)?,
            _ => {
                change.reserve(&(withheld - &rulings.purged()).rows(*space), staged).await?;
                change
                    .bring_back(&(&self.write.run().added - withheld).rows(*space), staged)
                    .await?;
            }
        }
        Ok(())
    }
}

impl Engine {
    /// Removes files that nothing refers to. Where that fails, a vacuum will.
    pub(crate) async fn discard(&self, table: &Table, written: &Written) {
        if let Err(error) = table.discard(written).await {
            tracing::debug!("{error}");
        }
    }
}
