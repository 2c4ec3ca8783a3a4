//! Planning a landing.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;
use std::sync::Arc;

use arrow::datatypes::{Field, Schema, SchemaRef};
use datafusion::common::TableReference;
use parking_lot::Mutex;
use propnet_lake::Table;
use propnet_provenance::bulk::{Manner, Run, Write};

use super::shape::{check_shape, columns_read};
use super::{Landing, is_receipts};
use crate::bind::{Binder, Binding, Purpose};
use crate::dialect::{Statement, columns_in, parse};
use crate::error::{Error, Result};
use crate::lineage::{Landed, Recipe, Rulings, Step};
use crate::part::{HIDDEN, Home, Stream};
use crate::session::Session;
use crate::source::{Input, space_of};
use crate::stack::deeply;
use crate::write::{Job, Prepared, lineage_setting};

/// What to land, and where.
#[derive(Clone, Debug, Default)]
pub struct Order {
    /// The id of its query.
    pub id: String,
    /// A `SELECT`.
    pub query: String,
    /// The stream to read, whatever the catalog now says of the one that the query names.
    pub stream: Option<Stream>,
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
    /// Its stream, with the columns that it has now.
    pub stream: Stream,
    /// Those of them that it reads.
    pub columns: Vec<String>,
    /// The columns of its rows.
    pub result: SchemaRef,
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
            let (feed, _) = feed_of(&binder)?;
            let optimized =
                binder.state.optimize(&plan).map_err(|error| binder.explained(error.into()))?;
            check_shape(&optimized)?;
            let columns = columns_read(&optimized)?.remove(&feed).into_iter().flatten().collect();
            let fields = plan.schema().fields().iter();
            let fields =
                fields.map(|field| Field::new(field.name(), field.data_type().clone(), true));
            Ok(Shape {
                stream: binder.logs[0].stream().clone(),
                columns,
                result: Arc::new(Schema::new(Vec::from_iter(fields))),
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
        binder.pinned.clone_from(&self.stream);
        if let Some((schema, stream)) = self.feed.as_ref().zip(self.stream.as_ref()) {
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
        let quoted = |name: &str| format!("\"{}\"", name.replace('"', "\"\""));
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
        let (feed, mut read) = (feed_of(&binder)?, columns_read(&prepared.plan)?);

        let mut run = Run::default();
        run.differences.clone_from(&binder.differences);
        let write = Write::new(space_of(table.id())?, Manner::Told, binder.reads.clone(), run);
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

        let mut columns = read.remove(&feed.0).unwrap_or_default();
        columns.retain(|column| !HIDDEN.contains(&&**column));
        let is_lookup = |name: &TableReference| {
            *name != feed.0
                && !matches!(binder.bindings.get(&name.to_quoted_string()), Some(Binding::View(_)))
        };
        let lookups =
            binder.given.iter().filter(|(name, _)| is_lookup(name)).map(|(name, rows)| {
                (
                    name.clone(),
                    Arc::clone(rows),
                    Vec::from_iter(read.remove(name).unwrap_or_default()),
                )
            });
        let mut landing = Self {
            lookups: lookups.collect(),
            rulings: Rulings::load(&session.engine).await?,
            has_columns: order.feed.is_none(),
            log: Arc::clone(&binder.logs[0]),
            columns: columns.into_iter().collect(),
            watched: binder.watched.clone(),
            editions: binder.editions.clone(),
            table: Mutex::new(table),
            feed,
            session,
            statement,
            recipe,
            step,
            is_traced,
        };
        landing.hold_lookups().await.map(|()| landing)
    }

    /// The stream's columns that the query does not read, and that a standing retraction does.
    pub fn columns_ruled_on(&self) -> Result<Vec<String>> {
        let mut names = BTreeSet::new();
        for predicate in self.rulings.conditions_on(&self.stream().url) {
            names.extend(columns_in(predicate)?);
        }
        let schema = self.log.schema();
        names.retain(|name| {
            schema.index_of(name).is_ok()
                && !HIDDEN.contains(&&**name)
                && !self.columns.contains(name)
        });
        Ok(names.into_iter().collect())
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

/// The one stream that a binder has met.
fn feed_of(binder: &Binder) -> Result<(TableReference, Input)> {
    let inputs = binder
        .given
        .iter()
        .filter_map(|(name, rows)| Some((name.clone(), rows.downcast_ref::<Input>()?.clone())));
    match &Vec::from_iter(inputs.filter(|(_, input)| input.hides_columns))[..] {
        [only] => Ok(only.clone()),
        [] => Err(Error::refused(
            "EMIT INTO lands a stream, and this query reads none; see CREATE STREAM, or say CREATE TABLE … AS",
        )),
        _ => Err(Error::refused(
            "a query lands one stream, and looks rows up in tables; land the other in a table first",
        )),
    }
}
