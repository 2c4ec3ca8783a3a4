//! Finding what each name in a statement stands for, and noting that so that it can be run again.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::sync::Arc;

use datafusion::catalog::{
    CatalogProvider, MemoryCatalogProvider, MemoryCatalogProviderList, MemorySchemaProvider,
    SchemaProvider, TableProvider,
};
use datafusion::common::{ResolvedTableReference, TableReference};
use datafusion::datasource::ViewTable;
use datafusion::execution::SessionState;
use datafusion::logical_expr::LogicalPlan;
use datafusion::sql::parser::Statement as Planned;
use futures::FutureExt;
use futures::future::BoxFuture;
use propnet_files::table::Column;
use propnet_lake::{Shape, Table};
use propnet_provenance::bulk::{Difference, Read, Space};
use serde::{Deserialize, Serialize};

use crate::connection::Kind;
use crate::deliver::Delivered;
use crate::dialect::{Statement, TableName, check_plan, hide_columns, parse};
use crate::error::{Error, Result};
use crate::landing::Watched;
use crate::lineage::Rulings;
use crate::part::{Clearance, Extent, Home, Log, Stream};
use crate::relation::Relation;
use crate::replica::has_replica;
use crate::session::{LOCATION, Session};
use crate::source::{Bounds, Edition, Excerpt, Held, Input, Opened, Source, space_of};
use crate::window::{Grid, Windows};

/// What the rows that a statement changes are called in the query that is made of it. They come with their stamps.
pub(crate) const TARGET: &str = "_propnet_target";

const MAX_VIEW_DEPTH: usize = 32;

/// What a name stood for.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Binding {
    Table {
        read: Read,
        shape: Shape,
    },
    Source {
        source: Source,
        editions: Vec<Space>,
    },
    Stream(Excerpt),
    View(String),
    /// A table of a site, as the statement names it.
    Site(String),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Purpose {
    Query,
    Write {
        traced: bool,
    },
    /// The records of its stream are yet to come.
    Land,
    /// Every name has been [given](Binder::give), or is among the bindings as a view.
    Again,
}

pub(crate) struct Binder {
    pub session: Session,
    pub purpose: Purpose,
    pub state: SessionState,
    rulings: Option<Rulings>,
    /// How many views it is within.
    pub depth: usize,
    /// The columns of CSV and JSON files.
    columns: Vec<Column>,
    pub bindings: BTreeMap<String, Binding>,
    pub reads: Vec<Read>,
    pub differences: BTreeMap<usize, Difference>,
    /// The names of the tables that are read, and the URLs of the sources.
    pub datasets: BTreeSet<String>,
    pub editions: Vec<Edition>,
    /// The versions of the lake tables among them.
    pub versions: BTreeMap<String, u64>,
    pub given: Vec<(TableReference, Arc<dyn TableProvider>)>,
    /// The names that stand for streams.
    hiding: HashSet<String>,
    /// Those that are paths, URLs, or tables of a connection.
    pub outside: HashSet<ResolvedTableReference>,
    /// For a landing: the definitions to use for its streams, those that it has opened, and what may change under it.
    pub pinned: Vec<Stream>,
    pub logs: Vec<Arc<dyn Log>>,
    pub watched: Vec<Watched>,
    /// The lake tables that it has opened, each with whether that is at a past version.
    pub tables: Vec<(Arc<dyn TableProvider>, Table, bool)>,
    pub clearance: Option<Arc<dyn Clearance>>,
    pub delivered: Delivered,
}

impl Binder {
    pub fn new(session: &Session, purpose: Purpose) -> Result<Self> {
        let mut state = session.state()?;
        state.register_catalog_list(Arc::new(MemoryCatalogProviderList::new()));
        let (columns, bindings, reads, differences, datasets, editions) = Default::default();
        let (versions, given, hiding, pinned, logs, watched) = Default::default();
        Ok(Self {
            session: session.clone(),
            purpose,
            state,
            rulings: None,
            depth: 0,
            columns,
            bindings,
            reads,
            differences,
            datasets,
            editions,
            versions,
            given,
            hiding,
            outside: HashSet::new(),
            pinned,
            logs,
            watched,
            tables: Vec::new(),
            clearance: None,
            delivered: Vec::new(),
        })
    }

    /// Plans a statement, having bound the names in it.
    pub fn plan(&mut self, mut statement: Planned) -> BoxFuture<'_, Result<LogicalPlan>> {
        async move {
            for reference in self.state.resolve_table_references(&statement)? {
                if self.outside.contains(&resolved(&reference)) {
                    self.note_outside(&reference)?;
                }
                if !self.schema_of(&reference)?.table_exist(reference.table())
                    && let Some(provider) = self.bind(&reference).await?
                {
                    self.give(&reference, provider)?;
                }
            }
            hide_columns(&mut statement, &self.hiding);
            let plan = self.state.statement_to_plan(statement).await;
            let plan = plan.map_err(|error| self.explained(error.into()))?;
            check_plan(&plan).map(|()| plan)
        }
        .boxed()
    }

    /// Makes a name stand for these rows.
    pub fn give(
        &mut self,
        reference: &TableReference,
        provider: Arc<dyn TableProvider>,
    ) -> Result<()> {
        self.columns.extend(
            provider.downcast_ref::<Input>().into_iter().flat_map(Input::text_columns).cloned(),
        );
        if provider.downcast_ref::<Input>().is_some_and(|input| input.hides_columns)
            && reference.table() != TARGET
        {
            self.hiding.insert(reference.table().to_owned());
        }
        self.given.push((reference.clone(), Arc::clone(&provider)));
        self.schema_of(reference)?.register_table(reference.table().to_owned(), provider)?;
        Ok(())
    }

    /// Makes [`TARGET`] stand for a table's rows.
    pub async fn target(&mut self, table: &Table) -> Result<()> {
        let input = self.table(TARGET, table, false).await?;
        let rows = self.opened(input.stamped(), table, false);
        self.give(&TableReference::bare(TARGET), rows)
    }

    /// An error that may come of taking a column for a number or a date, with why it is text.
    pub fn explained(&self, error: Error) -> Error {
        match error {
            Error::Query(cause) if cause.contains("Utf8") || cause.contains("string") => {
                let named =
                    self.columns.iter().filter(|column| self.session.mentions(&column.name));
                Error::Query(
                    named
                        .filter_map(|column| column.reason.as_ref())
                        .take(3)
                        .fold(cause, |cause, reason| format!("{cause}\n{reason}")),
                )
            }
            other => other,
        }
    }

    /// What the files that have been bound leave open.
    pub fn doubts(&self) -> impl Iterator<Item = &String> {
        self.columns.iter().filter_map(|column| column.doubt.as_ref())
    }

    fn schema_of(&self, reference: &TableReference) -> Result<Arc<dyn SchemaProvider>> {
        let (catalogs, resolved) = (self.state.catalog_list(), resolved(reference));
        let catalog = catalogs.catalog(&resolved.catalog).unwrap_or_else(|| {
            let catalog: Arc<dyn CatalogProvider> = Arc::new(MemoryCatalogProvider::new());
            catalogs.register_catalog(resolved.catalog.to_string(), Arc::clone(&catalog));
            catalog
        });
        if let Some(schema) = catalog.schema(&resolved.schema) {
            return Ok(schema);
        }
        let schema: Arc<dyn SchemaProvider> = Arc::new(MemorySchemaProvider::new());
        catalog.register_schema(&resolved.schema, Arc::clone(&schema))?;
        Ok(schema)
    }

    /// There is nothing to bind for a table function.
    async fn bind(&mut self, reference: &TableReference) -> Result<Option<Arc<dyn TableProvider>>> {
        let (key, engine) = (reference.to_quoted_string(), self.session.engine.clone());
        let TableName { name, as_of, grid } = TableName::decode(reference.table());
        let is_function = self.state.table_functions().contains_key(&name);
        if self.purpose == Purpose::Again {
            return match self.bindings.get(&key).cloned() {
                Some(Binding::View(sql)) => self.view(&key, sql).await.map(Some),
                _ if is_function => Ok(None),
                _ => Err(Error::refused(format!("{reference} is no longer as it was"))),
            };
        }
        let is_server = |name| engine.0.connections.get(name, Kind::Postgres).is_some();
        let source = match (reference.catalog(), reference.schema()) {
            (None, None) if name.starts_with("kafka://") => {
                self.note_outside(reference)?;
                return self.stream(key, engine.stream_at(&name).await?, grid).await.map(Some);
            }
            _ if grid.is_some() => {
                let stream = Home::of(&engine).stream(&name).await?.ok_or_else(|| {
                    Error::refused(format!("there is no stream {name}, and only streams have windows; see CREATE STREAM"))
                })?;
                return self.stream(key, stream, grid).await.map(Some);
            }
            (None, None | Some("public")) => {
                let table = engine.table_named(&name).await?;
                if let Some(table) = table.filter(|own| !has_replica(own) || as_of.is_some()) {
                    let table = self
                        .session
                        .version_of(table, as_of.as_ref(), self.purpose != Purpose::Query)
                        .await?;
                    let input = self.table(&key, &table, as_of.is_some()).await?;
                    return Ok(Some(self.opened(input, &table, as_of.is_some())));
                }
                match engine.catalog().get::<Relation>(&name).await?.map(|stored| stored.value) {
                    Some(_) if as_of.is_some() => {
                        return Err(Error::refused(format!(
                            "{name} is no lake table, and has no versions"
                        )));
                    }
                    Some(Relation::View(sql)) => return self.view(&key, sql).await.map(Some),
                    Some(Relation::Stream(stream)) => {
                        return self.stream(key, stream, None).await.map(Some);
                    }
                    Some(Relation::External(source)) => source,
                    None if name.contains(['/', '.']) => {
                        self.note_outside(reference)?;
                        Source::at(&self.session, &name)?
                    }
                    None if is_function => return Ok(None),
                    None if let Some(rows) =
                        self.at_site(&key, None, reference.table()).await? =>
                    {
                        return Ok(Some(rows));
                    }
                    None => {
                        return Err(Error::refused(format!(
                            "there is no table {name}; see SHOW TABLES, or put a path in quotes"
                        )));
                    }
                }
            }
            (None, Some("system")) => {
                return match engine.lake().table(&format!("system.{name}")).await? {
                    Some(table) => Ok(Some(Arc::new(self.table(&key, &table, false).await?))),
                    None => self.session.system_table(&name).await.map(Some),
                };
            }
            (None, Some(site))
                if let Some(rows) = self.at_site(&key, Some(site), reference.table()).await? =>
            {
                return Ok(Some(rows));
            }
            (None, Some(server)) if is_server(server) => {
                self.note_outside(reference)?;
                Source::at(&self.session, &format!("postgresql://{server}/{name}"))?
            }
            (Some(server), Some(schema)) if is_server(server) => {
                self.note_outside(reference)?;
                Source::at(&self.session, &format!("postgresql://{server}/{schema}.{name}"))?
            }
            (Some(part), Some(schema))
                if let Some(source) =
                    Source::attached(&self.session, [part, schema, &name]).await? =>
            {
                if as_of.is_some() {
                    return Err(Error::refused(format!(
                        "{part}.{schema}.{name} is no lake table, and has no versions"
                    )));
                }
                source
            }
            _ => {
                return Err(Error::refused(format!(
                    "there is no table {reference}; if that is a file, write '{reference}'"
                )));
            }
        };
        self.source(key, &source).await.map(Some)
    }

    async fn at_site(
        &mut self,
        key: &str,
        site: Option<&str>,
        name: &str,
    ) -> Result<Option<Arc<dyn TableProvider>>> {
        let engine = &self.session.engine;
        let Some(border) = engine.border() else { return Ok(None) };
        let location = self.session.settings.get(LOCATION).map(String::as_str);
        let Some(rows) = border.table(&Home::of(engine), site, name, location).await? else {
            return Ok(None);
        };
        self.bindings.insert(key.to_owned(), Binding::Site(key.to_owned()));
        self.watched.push(Watched::Site);
        Ok(Some(rows))
    }

    pub fn opened(&mut self, input: Input, table: &Table, is_past: bool) -> Arc<dyn TableProvider> {
        Arc::clone(&self.tables.push_mut((Arc::new(input), table.clone(), is_past)).0)
    }

    async fn view(&mut self, key: &str, sql: String) -> Result<Arc<dyn TableProvider>> {
        let Statement::Query(query) = parse(&sql)? else {
            return Err(Error::refused(format!("the view {key} is no query")));
        };
        if self.depth == MAX_VIEW_DEPTH {
            return Err(Error::refused(format!(
                "the view {key} reads itself, or views are nested more than 32 deep"
            )));
        }
        self.depth += 1;
        let plan = self.plan(query).await?;
        self.depth -= 1;
        self.bindings.insert(key.to_owned(), Binding::View(sql));
        Ok(Arc::new(ViewTable::new(plan, None)))
    }

    async fn table(&mut self, key: &str, table: &Table, is_past: bool) -> Result<Input> {
        let space = space_of(table.id())?;
        let read = Read::new(space, table.version().0);
        let corrected = match self.purpose {
            _ if !is_past => None,
            Purpose::Query => self.session.warn_of_retractions(table).await.map(|()| None)?,
            _ => self.session.corrected_past(table).await?,
        };
        let (scan, difference) = match corrected {
            Some(corrected) => corrected,
            None => (table.scan(space.stamp(0)).await?, Difference::default()),
        };
        self.note(read, difference);
        self.bindings.insert(key.to_owned(), Binding::Table { read, shape: table.shape()? });
        self.datasets.insert(table.name().to_owned());
        self.versions.insert(table.name().to_owned(), read.time);
        self.watched.extend((!is_past).then(|| Watched::table(table)));
        Ok(Input::of_scan(table.name(), scan))
    }

    pub async fn source(&mut self, key: String, source: &Source) -> Result<Arc<dyn TableProvider>> {
        let opened = Opened::new(&self.session, source).await?;
        let source = opened.source.clone();
        self.datasets.insert(source.url.clone());
        self.watched.push(Watched::Source(source.clone(), opened.mark()));
        let rulings = match &mut self.rulings {
            Some(rulings) => rulings,
            none => none.insert(Rulings::load(&self.session.engine).await?),
        };
        if !matches!(self.purpose, Purpose::Write { traced: true } | Purpose::Land)
            && !opened.urls().iter().any(|url| rulings.cover(url))
        {
            return opened.plain().await;
        }
        let (input, editions) = opened.stamped().await?;
        let withheld = rulings.withheld(&self.session, &input, &editions).await?;
        for edition in &editions {
            let mut difference = Difference::default();
            difference.lost = withheld.within(edition.space);
            self.note(Read::new(edition.space, 0), difference);
        }
        self.bindings.insert(
            key,
            Binding::Source {
                source,
                editions: editions.iter().map(|edition| edition.space).collect(),
            },
        );
        self.editions.extend(editions);
        Ok(Arc::new(input.without(&withheld)))
    }

    async fn stream(
        &mut self,
        key: String,
        stream: Stream,
        grid: Option<Grid>,
    ) -> Result<Arc<dyn TableProvider>> {
        let definition = self.pinned.get(self.logs.len()).unwrap_or(&stream);
        let log = Home::of(&self.session.engine).open(definition).await?;
        if log.key().is_some() && grid.is_some() {
            return Err(Error::refused(
                "a change log has no windows, since its rows change; GROUP BY needs none there",
            ));
        }
        let windows = grid.map(|grid| Windows::of(&*log, grid)).transpose()?;
        let (stream, mut bounds) = (log.stream().clone(), None);
        self.datasets.insert(stream.url.clone());
        if self.purpose == (Purpose::Write { traced: true }) {
            let Bounds { extents, withheld } =
                bounds.insert(Bounds::now(&self.session, &log).await?);
            for read in extents.iter().map(Extent::read) {
                let mut difference = Difference::default();
                difference.lost = read.among(withheld);
                self.note(read, difference);
            }
            let (held, windows) =
                (Held::Records(log.present(extents).await?.len()), windows.clone());
            let excerpt = Excerpt { stream, extents: extents.clone(), held, windows };
            self.bindings.insert(key, Binding::Stream(excerpt));
        }
        let log = self.logs.push_mut(log);
        Ok(Arc::new(match &windows {
            Some(windows) => Input::of_windows(&self.session, log, bounds, windows, None)?,
            None => Input::of_stream(&self.session, log, bounds),
        }))
    }

    pub fn note(&mut self, read: Read, difference: Difference) {
        if !difference.is_empty() {
            self.differences.insert(self.reads.len(), difference);
        }
        self.reads.push(read);
    }
}

pub(crate) fn resolved(reference: &TableReference) -> ResolvedTableReference {
    reference.clone().resolve("datafusion", "public")
}
