//! Planning a landing.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;

use arrow::datatypes::{Field, Schema, SchemaRef};
use datafusion::common::TableReference;
use parking_lot::Mutex;
use propnet_lake::Table;
use propnet_provenance::bulk::{Manner, Run, Write};

use super::inlet::{columns_of, scans};
use super::shape::{check_shape, check_steady, unique_columns};
use super::{Inlet, Intake, Landing, is_receipts};
use crate::bind::{Binder, Binding, Purpose};
use crate::dialect::{Statement, parse};
use crate::error::{Error, Result};
use crate::lineage::{Landed, Recipe, Rulings, Step};
use crate::part::{Home, Stream};
use crate::session::Session;
use crate::source::{Input, quoted, space_of};
use crate::stack::deeply;
use crate::write::{Job, Prepared, lineage_setting};

/// What to land, and where.
#[derive(Clone, Debug, Default)]
pub struct Order {
    /// The id of its query.
    pub id: String,
    /// A `SELECT`.
    pub query: String,
    /// The streams to read, whatever the catalog now says of those that the query names.
    pub streams: Vec<Stream>,
    /// If there are any, the query reads records with these columns, as `feed`, and not the stream's own.
    pub feed: Option<SchemaRef>,
    /// The id of the table.
    pub table: u64,
    /// What the query's relative paths start from.
    pub folder: Option<PathBuf>,
    /// What had been `SET` when it was written.
    pub settings: BTreeMap<String, String>,
}

/// What a query reads and gives.
#[derive(Clone, Debug)]
pub struct Shape {
    /// What it reads of each of its streams.
    pub intakes: Vec<Intake>,
    /// The columns of its rows.
    pub result: SchemaRef,
    /// Those of them that tell its rows apart, if any are known to.
    pub key: Option<Vec<String>>,
}

impl Order {
    /// Refuses a query that cannot be landed. The table is not looked at.
    pub async fn check(&self, home: &Home) -> Result<Shape> {
        deeply(Box::pin(async {
            let mut binder = self.binder(&self.applied(home.0.session().await?)).await?;
            let Statement::Query(query) = parse(&self.query)? else {
                return Err(Error::Syntax("only a query is landed".to_owned()));
            };
            let plan = binder.plan(query).await?;
            let passage = binder.passage(&plan, false)?;
            binder.clear(&passage).await?;
            let optimized = passage.plan;
            match self.feed.is_none() && binder.logs.iter().any(|log| log.key().is_some()) {
                true => check_steady(&plan)?,
                false => check_shape(&optimized)?,
            }
            let inlets = Inlet::all(&binder, &optimized)?;
            let key = inlets[0].intake.key.as_ref().and_then(|key| unique_columns(&optimized, key));
            let fields = plan.schema().fields().iter();
            let fields =
                fields.map(|field| Field::new(field.name(), field.data_type().clone(), true));
            Ok(Shape {
                intakes: inlets.into_iter().map(|inlet| inlet.intake).collect(),
                result: Arc::new(Schema::new(Vec::from_iter(fields))),
                key,
            })
        }))
        .await
    }

    fn applied(&self, mut session: Session) -> Session {
        (session.folder, session.settings) =
            (self.folder.as_deref().map(Arc::from), self.settings.clone());
        session
    }

    async fn binder(&self, session: &Session) -> Result<Binder> {
        let mut binder = Binder::new(&session.clone().with_text(&self.query), Purpose::Land)?;
        binder.pinned.clone_from(&self.streams);
        if let Some((schema, stream)) = self.feed.as_ref().zip(self.streams.first()) {
            binder.logs.push(Home::of(&session.engine).open(stream).await?);
            binder.datasets.insert(stream.url.clone());
            let mut input = Input::of_batches(&stream.url, Arc::clone(schema), []);
            input.hides_columns = true;
            binder.give(&TableReference::bare("feed"), Arc::new(input))?;
        }
        Ok(binder)
    }

    /// The statement that lands one piece of the stream.
    async fn statement(&self, session: &Session, table: &Table) -> Result<String> {
        if is_receipts(table) {
            return Ok(format!("CREATE TABLE messages AS {}", self.query));
        }
        let columns = self.check(&Home::of(&session.engine)).await?.result;
        let columns = Vec::from_iter(columns.fields().iter().map(|field| quoted(field.name())));
        Ok(format!("INSERT INTO {} ({}) {}", quoted(table.name()), columns.join(", "), self.query))
    }
}

impl Landing {
    /// Plans it, and loads its lookups.
    pub async fn prepare(home: &Home, order: &Order) -> Result<Self> {
        home.0.persist(|session| Box::pin(Self::prepare_in(order.applied(session), order))).await
    }

    async fn prepare_in(session: Session, order: &Order) -> Result<Self> {
        let table = session.engine.table_to_land_in(order.table).await?;
        // The first planning, for the columns' names, has given the warnings.
        let (sql, mut binder) = (
            order.statement(&session, &table).await?,
            order.binder(&session.clone().quiet()).await?,
        );
        let (statement, is_traced) = (parse(&sql)?, lineage_setting(table.properties())?);
        let prepared = plan(&statement, &mut binder, &table).await?;
        let (inlets, scans) = (Inlet::all(&binder, &prepared.plan)?, scans(&prepared.plan)?);
        // The table keeps the restrictions of its lookups from before it has any of their rows.
        let sources = if is_receipts(&table) {
            Vec::new()
        } else {
            prepared.sources(table.schema()?.fields().len())?
        };
        let bequest = binder.bequest(&table, &sources, false).await?;
        if !bequest.is_empty() {
            session.engine.catalog().commit(bequest).await?;
        }

        let mut run = Run::default();
        run.differences.clone_from(&binder.differences);
        let mut write = Write::new(space_of(table.id())?, Manner::Told, binder.reads.clone(), run);
        write.is_cumulative = inlets[0].intake.key.is_some();
        if write.is_cumulative && write.reads.iter().any(|read| read.space == write.space) {
            return Err(Error::refused("a query on a change log cannot read its own table"));
        }
        let mut step = Step::new(&session, &table, "land", write);
        (step.datasets, step.versions) = (binder.datasets.clone(), binder.versions.clone());
        step.landed = Some(Landed { query: order.id.clone(), ..Landed::default() });
        let recipe =
            Recipe { sql, bindings: binder.bindings.clone(), settings: session.settings.clone() };
        if is_traced && (is_receipts(&table) || order.feed.is_some()) {
            (step.write.manner, step.searched) =
                (crate::trace::manner(&prepared.plan)?, crate::trace::searched(&prepared.plan)?);
        } else if is_traced {
            step.describe(&prepared, &table)?;
            step.recipe = Some(recipe.clone());
        }

        let is_lookup = |name: &TableReference| {
            inlets.iter().all(|inlet| inlet.name != *name)
                && !matches!(binder.bindings.get(&name.to_quoted_string()), Some(Binding::View(_)))
        };
        let lookups =
            binder.given.iter().filter(|(name, _)| is_lookup(name)).map(|(name, rows)| {
                (
                    name.clone(),
                    Arc::clone(rows),
                    Vec::from_iter(scans.get(name).into_iter().flat_map(|own| columns_of(own))),
                )
            });
        let mut landing = Self {
            lookups: lookups.collect(),
            rulings: Rulings::load(&session.engine).await?,
            ruled: Mutex::default(),
            is_per_key: check_shape(&prepared.plan).is_ok(),
            memory: Mutex::default(),
            query: order.id.clone(),
            delivered: binder.delivered.clone(),
            watched: binder.watched.clone(),
            editions: binder.editions.clone(),
            table: Mutex::new(table),
            inlets,
            session,
            statement,
            recipe,
            step,
            is_traced,
        };
        landing.hold_lookups().await.map(|()| landing)
    }
}

pub(super) async fn plan(
    statement: &Statement,
    binder: &mut Binder,
    table: &Table,
) -> Result<Prepared> {
    let job = Job::of(statement).expect("it is a write");
    Ok(Prepared::new(job, binder, table.schema()?, None, true).await?.expect("it has a query"))
}
