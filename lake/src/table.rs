//! A table at one version.

use std::collections::BTreeMap;
use std::sync::Arc;

use arrow::datatypes::{Schema, SchemaRef};
use datafusion::catalog::TableProvider;
use iceberg::spec::TableMetadata;
use propnet_catalog::{Stored, Version};

use crate::contents::Contents;
use crate::error::{Error, Result};
use crate::record::{Commit, TableRecord, table_key};
use crate::scan::{Numbering, Owner};
use crate::shape::{Origin, RETYPINGS, Recipe};
use crate::{Lake, Location, Scan, Shape, TableVersion};

/// A table at one version. It never changes; [`Lake::table`] gives a later one.
#[derive(Clone, Debug)]
pub struct Table {
    pub(crate) lake: Lake,
    pub(crate) id: u64,
    pub(crate) record: TableRecord,
    /// The version of its record, or for a table of the past, that of its commit.
    pub(crate) version: Version,
    pub(crate) folder: Location,
    /// The file that its metadata came from.
    pub(crate) pointer: Option<String>,
    state: Option<State>,
}

#[derive(Clone, Debug)]
struct State {
    metadata: Arc<TableMetadata>,
    shape: Shape,
    recipe: Arc<Recipe>,
    origins: Arc<[Origin]>,
}

impl State {
    fn of(metadata: Arc<TableMetadata>, shape: Shape) -> Result<Self> {
        let recipe = shape.recipe(&metadata)?;
        Ok(Self { origins: recipe.origins().into(), recipe: recipe.into(), metadata, shape })
    }
}

/// The answer of [`Table::detail`].
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Detail {
    /// Its Iceberg metadata file.
    pub metadata_location: Option<Location>,
    /// How many data files it has.
    pub files: u64,
    /// Their size.
    pub bytes: u64,
    /// How many rows it has.
    pub rows: u64,
    /// What it is partitioned by.
    pub partitioning: Vec<String>,
}

impl Table {
    pub(crate) async fn open(
        lake: Lake,
        id: u64,
        record: Stored<TableRecord>,
        pointer: Option<String>,
    ) -> Result<Self> {
        let folder = lake.folder_of(&record.value);
        let table = Self {
            lake,
            id,
            record: record.value,
            version: record.version,
            folder,
            pointer: None,
            state: None,
        };
        match pointer {
            Some(pointer) => table.pointing_at(pointer).await,
            None => Ok(table),
        }
    }

    pub(crate) fn unborn(
        lake: Lake,
        id: u64,
        record: TableRecord,
        version: Version,
        metadata: TableMetadata,
    ) -> Result<Self> {
        let folder = record.location.clone();
        Self { lake, id, record, version, folder, pointer: None, state: None }
            .with_metadata(metadata.into())
    }

    pub(crate) async fn pointing_at(&self, pointer: String) -> Result<Self> {
        let metadata = self.lake.read_metadata(&self.locate(&pointer)?).await?;
        Self { pointer: Some(pointer), ..self.clone() }.with_metadata(metadata)
    }

    pub(crate) fn with_metadata(self, metadata: Arc<TableMetadata>) -> Result<Self> {
        let shape = Shape::of(&metadata)?;
        Ok(Self { state: Some(State::of(metadata, shape)?), ..self })
    }

    /// Its id, which it keeps for good.
    pub fn id(&self) -> u64 {
        self.id
    }

    /// What tells it from the tables of all other catalogs.
    pub fn uuid(&self) -> Result<String> {
        Ok(self.metadata()?.uuid().to_string())
    }

    /// Its name, or its last.
    pub fn name(&self) -> &str {
        &self.record.name
    }

    /// A version of the catalog at which it was as it is here.
    pub fn version(&self) -> Version {
        self.version
    }

    /// Its folder.
    pub fn location(&self) -> &Location {
        &self.folder
    }

    /// Whether it has been dropped. Its files stay until they are vacuumed.
    pub fn is_dropped(&self) -> bool {
        self.record.dropped
    }

    /// Whether it has no files: it was dropped and vacuumed, or its first commit never came.
    pub fn is_gone(&self) -> bool {
        self.state.is_none()
    }

    /// Whether another engine has committed to it last. The rows that it wrote have no numbers.
    pub fn is_changed_by_others(&self) -> bool {
        self.pointer != self.record.metadata
    }

    /// Its columns.
    pub fn schema(&self) -> Result<SchemaRef> {
        Ok(Arc::new(Schema::new(Vec::from_iter(
            self.origins()?.iter().map(|origin| origin.field.clone()),
        ))))
    }

    /// A number for each of its columns, which outlasts a change of the column's name or place.
    pub fn column_ids(&self) -> Result<Vec<i32>> {
        Ok(self.origins()?.iter().map(|origin| origin.id.unwrap_or_default()).collect())
    }

    /// What names its columns as they are here.
    pub fn shape(&self) -> Result<Shape> {
        Ok(self.state()?.shape)
    }

    /// The same table, to be read and written with the columns that it had at another time.
    pub fn in_shape(&self, shape: Shape) -> Result<Self> {
        Ok(Self { state: Some(State::of(Arc::clone(self.metadata()?), shape)?), ..self.clone() })
    }

    /// Its properties.
    pub fn properties(&self) -> BTreeMap<&str, &str> {
        let all = self.state.iter().flat_map(|state| state.metadata.properties());
        all.filter(|(key, _)| *key != RETYPINGS)
            .map(|(key, value)| (key.as_str(), value.as_str()))
            .collect()
    }

    /// Whether files that were written for `earlier` can still be added to it.
    pub fn accepts_files_for(&self, earlier: &Self) -> bool {
        let layout = |table: &Self| {
            let state = table.state.as_ref()?;
            Some((
                table.id,
                table.record.sweeps,
                state.shape,
                state.metadata.default_partition_spec_id(),
            ))
        };
        !self.is_dropped() && !self.is_changed_by_others() && layout(self) == layout(earlier)
    }

    /// Its versions, the oldest first.
    pub async fn versions(&self) -> Result<Vec<TableVersion>> {
        Ok(self.commits().await?.into_iter().map(TableVersion::from).collect())
    }

    /// The table as it was at a version of the catalog.
    pub async fn at(&self, version: Version) -> Result<Self> {
        if version >= self.version {
            return Ok(self.clone());
        }
        let (commits, name) = (self.commits().await?, self.name());
        let Some(commit) = commits.iter().rfind(|commit| commit.created <= version) else {
            return Err(Error::refused(format!(
                "the table {name} was not there at version {version}; see SHOW VERSIONS"
            )));
        };
        let Some(pointer) = commit.value.metadata.clone() else {
            return Err(Error::refused(format!(
                "version {version} of {name} was removed by VACUUM or by a purge"
            )));
        };
        let mut past = self.pointing_at(pointer).await?;
        (past.version, past.record.metadata) = (commit.created, past.pointer.clone());
        Ok(past)
    }

    /// Its rows, as a table for DataFusion.
    pub async fn provider(&self) -> Result<Arc<dyn TableProvider>> {
        Ok(Arc::new(self.scan(0).await?))
    }

    /// Its rows. Where the scan gives a row's number, it adds `base` to it.
    pub async fn scan(&self, base: u64) -> Result<Scan> {
        let files = self
            .contents()
            .await?
            .data
            .into_iter()
            .map(|file| file.scanned(Numbering::Stored { base }));
        self.scan_of(files.collect())
    }

    /// Its size and layout.
    pub async fn detail(&self) -> Result<Detail> {
        let (metadata, files) = (self.metadata()?, self.contents().await?.data);
        let partitioning = metadata.default_partition_spec().fields().iter().map(|field| {
            let column =
                metadata.current_schema().name_by_field_id(field.source_id).unwrap_or_default();
            match field.transform {
                iceberg::spec::Transform::Identity => column.to_owned(),
                transform => format!("{transform}({column})"),
            }
        });
        Ok(Detail {
            metadata_location: self
                .pointer
                .as_deref()
                .map(|pointer| self.locate(pointer))
                .transpose()?,
            files: files.len() as u64,
            bytes: files.iter().map(|file| file.own.entry.file_size_in_bytes()).sum(),
            rows: files.iter().map(|file| file.live_rows()).sum(),
            partitioning: partitioning.collect(),
        })
    }

    pub(crate) fn scan_of(&self, files: Vec<crate::scan::ScanFile>) -> Result<Scan> {
        let State { recipe, origins, .. } = self.state()?;
        let table = Some((self.lake.clone(), self.id));
        let owner = Owner { recipe: Arc::clone(recipe), scope: self.cache_scope()?, table };
        Ok(Scan::new(self.lake.storage.clone(), Arc::clone(origins), files).owned_by(owner))
    }

    pub(crate) async fn contents(&self) -> Result<Contents> {
        Contents::read(&self.lake, self.metadata()?, &|path| self.locate(path)).await
    }

    pub(crate) async fn commits(&self) -> Result<Vec<Stored<Commit>>> {
        Ok(self.lake.catalog.list(&format!("{}/", table_key(self.id))).await?)
    }

    /// Where a file is that the table's metadata names. The table's folder may have moved since.
    pub(crate) fn locate(&self, path: &str) -> Result<Location> {
        let moved = path
            .split_once(&format!("/{}/", self.folder.name()))
            .filter(|_| self.record.in_warehouse);
        moved
            .map_or_else(|| Location::from_metadata(path), |(_, below)| Ok(self.folder.join(below)))
    }

    pub(crate) fn metadata(&self) -> Result<&Arc<TableMetadata>> {
        Ok(&self.state()?.metadata)
    }

    pub(crate) fn origins(&self) -> Result<&Arc<[Origin]>> {
        Ok(&self.state()?.origins)
    }

    fn state(&self) -> Result<&State> {
        self.state.as_ref().ok_or_else(|| {
            Error::refused(format!("the table {} was dropped, and its files are gone", self.name()))
        })
    }
}
