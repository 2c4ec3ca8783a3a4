//! Making, changing and dropping what the catalog names.

use propnet_catalog::{Record, Sharing, Transaction};
use propnet_lake::{Alteration, Table};
use propnet_provenance::bulk::{Manner, Run, Write};

use crate::Engine;
use crate::bind::{Binder, Purpose};
use crate::connection::Connection;
use crate::dialect::{Action, CreateTable, Existing, Kind, Statement, parse};
use crate::error::{Error, Result};
use crate::lineage::Step;
use crate::part::Stream;
use crate::relation::Relation;
use crate::session::Session;
use crate::source::{Format, Opened, Source, space_of};
use crate::write::lineage_setting;

impl CreateTable {
    /// Whether it names what is there already, and makes no lake table.
    pub fn is_external(&self) -> bool {
        match self.format.as_deref() {
            Some("iceberg") => {
                self.location.is_some() && self.columns.is_empty() && self.query.is_none()
            }
            Some(_) => true,
            None => self.columns.is_empty() && self.query.is_none(),
        }
    }
}

impl Engine {
    pub(crate) async fn create_external(&self, table: &CreateTable) -> Result<String> {
        let (Some(location), None) = (&table.location, &table.query) else {
            return Err(Error::Syntax(
                "a lake table has columns or AS SELECT, and no USING; a table over files has USING and LOCATION; COPY … TO writes files".to_owned(),
            ));
        };
        let session = self.session().await?;
        let mut source = Source::at(&session, location)?;
        if let Some(name) = &table.format {
            let known = Format::named(name)
                .filter(|format| (*format == Format::Postgres) == source.format.is_some());
            source.format = Some(known.ok_or_else(|| Error::refused("files are read USING csv, json, avro, parquet or iceberg, and a postgresql:// table USING postgres"))?);
        }
        source.options.clone_from(&table.options);
        source.columns =
            table.columns.iter().map(|column| (column.name.clone(), column.kind.clone())).collect();
        source.text_options()?;
        let opened = Opened::new(&session, &source).await?;
        if opened.source.format > Some(Format::Json)
            && !(source.options.is_empty() && source.columns.is_empty())
        {
            return Err(Error::refused(
                "only csv and json files take columns and options; the others describe themselves",
            ));
        }
        opened.plain().await?;
        self.create_relation(&table.name, table.existing, &Relation::External(source)).await
    }

    pub(crate) async fn create_view(
        &self,
        name: &str,
        existing: Existing,
        sql: &str,
    ) -> Result<String> {
        if let Statement::Query(query) = parse(sql)? {
            Binder::new(&self.session().await?, Purpose::Query)?.plan(query).await?;
        }
        self.create_relation(name, existing, &Relation::View(sql.to_owned())).await
    }

    pub(crate) async fn create_connection(
        &self,
        name: &str,
        existing: Existing,
        connection: &Connection,
    ) -> Result<String> {
        self.create_record(name, existing, connection, "connection").await
    }

    pub(crate) async fn create_relation(
        &self,
        name: &str,
        existing: Existing,
        relation: &Relation,
    ) -> Result<String> {
        let _turn = self.turn_at(name).await?;
        match self.lake().table(name).await? {
            Some(_) if existing == Existing::Keep => Ok(format!("{name} is there already")),
            Some(_) => {
                Err(Error::refused(format!("there is a lake table {name} already; drop it first")))
            }
            None => self.create_record(name, existing, relation, "table or view").await,
        }
    }

    async fn create_record<R: Record>(
        &self,
        name: &str,
        existing: Existing,
        record: &R,
        noun: &str,
    ) -> Result<String> {
        let mut transaction = Transaction::new();
        if existing != Existing::Replace {
            transaction.expect::<R>(name, None);
        }
        transaction.put(name, record);
        match self.catalog().commit(transaction).await {
            Err(propnet_catalog::Error::Conflict) if existing == Existing::Keep => {
                Ok(format!("{name} is there already"))
            }
            Err(propnet_catalog::Error::Conflict) => Err(Error::refused(format!(
                "there is a {noun} {name} already; say CREATE OR REPLACE"
            ))),
            outcome => Ok(outcome.map(|_| format!("created {name}"))?),
        }
    }

    pub(crate) async fn drop_all(
        &self,
        kind: Kind,
        names: &[String],
        if_exists: bool,
    ) -> Result<String> {
        let _turn = self.turn_to_commit(Sharing::Shared).await?;
        self.persist(|session| async move {
            let mut transaction = Transaction::new();
            for name in std::collections::BTreeSet::from_iter(names) {
                if !self.drop_one(&session, kind, name, &mut transaction).await? && !if_exists {
                    return Err(Error::refused(format!(
                        "there is no {} {name}",
                        format!("{kind:?}").to_lowercase()
                    )));
                }
            }
            if !transaction.is_empty() {
                self.catalog().commit(transaction).await?;
            }
            Ok(format!("dropped {}", names.join(", ")))
        })
        .await
    }

    async fn drop_one(
        &self,
        session: &Session,
        kind: Kind,
        name: &str,
        transaction: &mut Transaction,
    ) -> Result<bool> {
        if kind == Kind::Connection {
            transaction.delete::<Connection>(name);
            return Ok(self.catalog().get::<Connection>(name).await?.is_some());
        }
        if let Some(relation) = self.catalog().get::<Relation>(name).await? {
            if matches!(relation.value, Relation::View(_)) != (kind == Kind::View) {
                return Err(Error::refused(format!("{name} is {}", relation.value.noun())));
            }
            transaction.delete::<Relation>(name);
            return Ok(true);
        }
        let Some(table) = self.table_named(name).await?.filter(|_| kind == Kind::Table) else {
            return Ok(false);
        };
        let mut change = table.change("drop").await?;
        change.clear();
        change.drop_table();
        let mut write = Write::new(space_of(table.id())?, Manner::Told, Vec::new(), Run::default());
        write.clears = true;
        Step::new(session, &table, "drop", write).put(transaction);
        transaction.append(change.prepare().await?);
        Ok(true)
    }

    pub(crate) async fn alter(&self, name: &str, actions: &[Action]) -> Result<String> {
        let _turn = self.turn_at(name).await?;
        self.persist(|session| async move {
            if let Some(stored) = self.catalog().get::<Relation>(name).await?
                && let Relation::Stream(stream) = stored.value
            {
                let mut transaction = Transaction::new();
                let altered = Relation::Stream(self.altered(stream, actions)?);
                transaction.expect::<Relation>(name, Some(stored.version)).put(name, &altered);
                return Ok(self
                    .catalog()
                    .commit(transaction)
                    .await
                    .map(|_| format!("altered {name}"))?);
            }
            let before = self.table_to_change(name).await?;
            let (mut table, mut new_name) = (before.clone(), None);
            for action in actions {
                if let Action::Rename(_) | Action::Plain(Alteration::Rename(..)) = action {
                    self.check_unkept(&table).await?;
                }
                if let Action::Retype { column, on_error: None, .. } = action
                    && self.border().is_some()
                    && let Some(column) = former_name(column, &table, &before)
                {
                    session.clear_column(name, &column).await?;
                }
                match (action, alteration(&session, &table, action)?) {
                    (Action::Rename(new), _) => new_name = Some(new),
                    (_, Some(alteration)) => table = table.altered(&alteration).await?,
                    (_, None) => {}
                }
            }
            let (mut change, mut transaction) = (table.change("alter").await?, Transaction::new());
            if let Some(new) = new_name {
                if self.lake().table(new).await?.is_some()
                    || self.catalog().get::<Relation>(new).await?.is_some()
                {
                    return Err(Error::refused(format!("there is a table or view {new} already")));
                }
                transaction.expect::<Relation>(new, None);
                change.rename(new);
            }
            transaction.append(change.prepare().await?);
            Ok(format!("altered {name}, version {}", self.commit(transaction).await?))
        })
        .await
    }

    fn altered(&self, mut stream: Stream, actions: &[Action]) -> Result<Stream> {
        for action in actions {
            match action {
                Action::Plain(Alteration::Property(key, Some(value))) => {
                    _ = stream.options.insert(key.clone(), value.clone());
                }
                Action::Plain(Alteration::Property(key, None)) => _ = stream.options.remove(key),
                _ => {
                    return Err(Error::refused(
                        "of a stream, only the properties can be altered; say CREATE OR REPLACE STREAM",
                    ));
                }
            }
        }
        self.logs()?.check(&stream).map(|()| stream)
    }
}

/// What a column was called `before` the statement's other actions, unless it is new.
fn former_name(column: &str, table: &Table, before: &Table) -> Option<String> {
    let id = table.column_ids().ok()?[table.schema().ok()?.index_of(column).ok()?];
    let at = before.column_ids().ok()?.iter().position(|own| *own == id)?;
    Some(before.schema().ok()?.field(at).name().clone())
}

fn alteration(session: &Session, table: &Table, action: &Action) -> Result<Option<Alteration>> {
    let has = |column: &str| table.schema().is_ok_and(|schema| schema.index_of(column).is_ok());
    Ok(Some(match action {
        Action::Add { column, .. } if column.required => {
            return Err(Error::refused(
                "a new column is null in the rows that are there, so it cannot be NOT NULL",
            ));
        }
        Action::Add { column, if_missing: true } if has(&column.name) => return Ok(None),
        Action::Add { column, .. } => {
            Alteration::Add(column.name.clone(), session.data_type(&column.kind)?)
        }
        Action::Drop { column, if_exists: true } if !has(column) => return Ok(None),
        Action::Drop { column, .. } => Alteration::Drop(column.clone()),
        Action::Retype { column, kind, on_error } => Alteration::Retype {
            column: column.clone(),
            to: session.data_type(kind)?,
            on_error: on_error.clone(),
        },
        Action::Plain(alteration) => {
            if let Alteration::Property(key, Some(value)) = alteration {
                lineage_setting([(key.as_str(), value.as_str())])?;
            }
            alteration.clone()
        }
        Action::Rename(_) => return Ok(None),
    }))
}
