//! What a part may do with an engine.

use std::collections::BTreeMap;
use std::sync::Arc;

use arrow::datatypes::{DataType, SchemaRef};
use datafusion::catalog::TableProvider;
use propnet_catalog::{Catalog, Transaction};
use propnet_lake::{Entry, Location, Storage};
use propnet_provenance::bulk::Space;

use super::{Connection, Existing, Kind, Log, ROW, Stream};
use crate::bind::TARGET;
use crate::error::{Error, Result};
use crate::relation::Relation;
use crate::source::{Content, Format, Input, Opened, Source, visible};
use crate::{Engine, Output};

/// An engine, from the inside.
#[derive(Clone, Debug)]
pub struct Home(pub(crate) Engine);

impl Home {
    /// The inside of an engine.
    pub fn of(engine: &Engine) -> Self {
        Self(engine.clone())
    }

    /// Its catalog.
    pub fn catalog(&self) -> &Catalog {
        self.0.catalog()
    }

    /// Its files.
    pub fn storage(&self) -> &Storage {
        self.0.storage()
    }

    /// The name of its user.
    pub fn user(&self) -> &str {
        &self.0.0.user
    }

    /// What `SET` has changed.
    pub fn settings(&self) -> BTreeMap<String, String> {
        self.0.0.settings.lock().clone()
    }

    /// Tells its user something.
    pub fn warn(&self, warning: &str) {
        self.0.warn(warning);
    }

    /// Counts toward its progress.
    pub fn note_read(&self, rows: u64) {
        self.0.0.progress.read(0, rows);
    }

    /// The connections of a kind, with their names.
    pub async fn connections(&self, kind: Kind) -> Result<Vec<(String, Connection)>> {
        let all = self.catalog().list::<Connection>("").await?.into_iter();
        Ok(all.filter(|one| one.value.kind == kind).map(|one| (one.key, one.value)).collect())
    }

    /// Where a user's path or URL leads.
    pub async fn locate(&self, path: &str) -> Result<Location> {
        Ok(Location::parse(&Source::at(&self.0.session().await?, path)?.url)?)
    }

    /// The type that SQL writes so.
    pub async fn data_type(&self, sql: &str) -> Result<DataType> {
        self.0.session().await?.data_type(sql)
    }

    /// The stream with this name. It fails if something else has the name.
    pub async fn stream(&self, name: &str) -> Result<Option<Stream>> {
        let noun = match self.catalog().get::<Relation>(name).await?.map(|stored| stored.value) {
            Some(Relation::Stream(stream)) => return Ok(Some(stream)),
            Some(other) => other.noun(),
            None if self.0.lake().table(name).await?.is_some() => "a lake table",
            None => return Ok(None),
        };
        Err(Error::refused(format!("{name} is {noun}, and no stream")))
    }

    /// The streams, with their names.
    pub async fn streams(&self) -> Result<Vec<(String, Stream)>> {
        self.0.streams().await
    }

    /// Gives a stream a name, and says what it has done.
    pub async fn name_stream(
        &self,
        name: &str,
        existing: Existing,
        stream: Stream,
    ) -> Result<String> {
        self.0.create_relation(name, existing, &Relation::Stream(stream)).await
    }

    /// Removes a stream's name.
    pub async fn drop_stream(&self, name: &str) -> Result<()> {
        let mut transaction = Transaction::new();
        transaction.delete::<Relation>(name);
        Ok(self.catalog().commit(transaction).await.map(drop)?)
    }

    /// Opens a stream.
    pub async fn open(&self, stream: &Stream) -> Result<Arc<dyn Log>> {
        self.0.logs()?.open(self, stream).await
    }

    /// The space of a partition. `url` is its topic's or its file's, and `identity` tells it from any
    /// that has had or will have that URL and number.
    pub async fn space(&self, url: &str, number: i32, identity: &str) -> Result<Space> {
        let content = Content::Partition { number, identity: identity.to_owned() };
        Ok(self.0.note_editions(vec![(url.to_owned(), content, 0)]).await?[0].space)
    }

    /// The files that a URL names, but for hidden ones. There may be none.
    pub async fn files(&self, url: &str) -> Result<Vec<Entry>> {
        visible(&self.0.session().await?, &source(url, None)).await
    }

    /// The columns that `SELECT` would find in some files.
    pub async fn columns(
        &self,
        url: &str,
        format: &str,
        options: BTreeMap<String, String>,
    ) -> Result<SchemaRef> {
        Ok(self.whole(url, format, options).await?.schema())
    }

    /// The rows of a file in their order, with each one's number in a last column.
    pub async fn numbered_rows(
        &self,
        file: &Location,
        format: &str,
        options: BTreeMap<String, String>,
    ) -> Result<Output> {
        let input = self.whole(file.url(), format, options).await?;
        self.0
            .session()
            .await?
            .rows_of(&input, &format!("SELECT * FROM {TARGET} ORDER BY {ROW}"))
            .await
    }

    async fn whole(
        &self,
        url: &str,
        format: &str,
        options: BTreeMap<String, String>,
    ) -> Result<Input> {
        let rows =
            Opened::new(&self.0.session().await?, &Source { options, ..source(url, Some(format)) })
                .await?
                .plain()
                .await?;
        rows.downcast_ref::<Input>()
            .cloned()
            .ok_or_else(|| Error::refused(format!("{url} has no files")))
    }
}

fn source(url: &str, format: Option<&str>) -> Source {
    Source::new(url.to_owned(), format.and_then(Format::named))
}
