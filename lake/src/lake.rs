//! The tables of a catalog.

use std::sync::Arc;

use iceberg::spec::{Manifest, ManifestList, TableMetadata};
use propnet_catalog::{Catalog, Stored, Transaction, Version};
use uuid::Uuid;

use crate::cache::Cache;
use crate::error::{Error, Result};
use crate::record::{Name, TableRecord, table_key};
use crate::workload::Seen;
use crate::{Definition, Location, Storage, Table};

/// The tables of a catalog. Clones share their caches.
///
/// Each method, here and on a [`Table`], fails if the catalog or a file cannot be read or written.
#[derive(Clone, Debug)]
pub struct Lake {
    pub(crate) catalog: Catalog,
    pub(crate) storage: Storage,
    warehouse: Location,
    movable: bool,
    pub(crate) caches: Arc<Caches>,
}

#[derive(Default)]
pub(crate) struct Caches {
    pub metadata: Cache<Location, TableMetadata>,
    pub lists: Cache<Location, ManifestList>,
    pub manifests: Cache<Location, Manifest>,
    pub seen: Seen,
}

impl Lake {
    /// The catalog's sequence that table ids come from. Others may take numbers from it too.
    pub const IDS: &str = "id";

    /// A lake whose new tables get a folder in `warehouse`.
    pub fn new(catalog: Catalog, storage: Storage, warehouse: Location) -> Self {
        Self { catalog, storage, warehouse, movable: false, caches: Arc::default() }
    }

    /// Says that the catalog and the warehouse are moved and copied together, so that tables are to
    /// be found in this warehouse, whichever they were made in.
    #[must_use]
    pub fn movable(self) -> Self {
        Self { movable: true, ..self }
    }

    /// Its catalog.
    pub fn catalog(&self) -> &Catalog {
        &self.catalog
    }

    /// Its storage.
    pub fn storage(&self) -> &Storage {
        &self.storage
    }

    /// The table with this name, as it is now.
    pub async fn table(&self, name: &str) -> Result<Option<Table>> {
        match self.catalog.get::<Name>(name).await? {
            Some(Stored { value: Name(id), .. }) => self.table_by_id(id).await,
            None => Ok(None),
        }
    }

    /// The table with this id, as it is now, even if it has been dropped.
    pub async fn table_by_id(&self, id: u64) -> Result<Option<Table>> {
        loop {
            let Some(record) = self.catalog.get::<TableRecord>(&table_key(id)).await? else {
                return Ok(None);
            };
            let pointer = match record.value.dropped || record.value.metadata.is_none() {
                true => record.value.metadata.clone(),
                false => self.catalog.pointer(&record.value.name).await?,
            };
            // The two differ if another engine has moved the pointer, or a writer has come between the reads.
            if pointer == record.value.metadata
                || self.record_version(id).await? == Some(record.version)
            {
                return Table::open(self.clone(), id, record, pointer).await.map(Some);
            }
        }
    }

    /// The names of the tables, sorted.
    pub async fn names(&self) -> Result<Vec<String>> {
        Ok(self.catalog.list::<Name>("").await?.into_iter().map(|name| name.key).collect())
    }

    /// The ids of all tables, also of those that were dropped or never finished.
    pub async fn ids(&self) -> Result<Vec<u64>> {
        let records = self.catalog.list::<TableRecord>("").await?;
        Ok(records.iter().filter_map(|record| record.key.parse().ok()).collect())
    }

    /// The name and the folder of the table with this id, which are known without reading its files.
    pub async fn identify(&self, id: u64) -> Result<Option<(String, Location)>> {
        let record = self.catalog.get::<TableRecord>(&table_key(id)).await?;
        Ok(record.map(|Stored { value, .. }| (value.name.clone(), self.folder_of(&value))))
    }

    /// A table that is not there until its first [change](Table::change) commits. Its folder is noted at
    /// once, so that what a killed writer leaves there can be found.
    pub async fn create(&self, name: &str, definition: &Definition) -> Result<Table> {
        let location = match &definition.location {
            Some(chosen) => self.vacant(chosen).await?,
            None => {
                let plain = name
                    .chars()
                    .take(40)
                    .map(|one| if one.is_ascii_alphanumeric() { one } else { '_' });
                let unique = Uuid::new_v4().simple().to_string();
                self.warehouse.join(&format!("{}-{}", String::from_iter(plain), &unique[..12]))
            }
        };
        let metadata = definition.metadata(&location)?;
        let id = self.catalog.reserve(Self::IDS, 1).await?;
        let record = TableRecord {
            name: name.to_owned(),
            dropped: false,
            location,
            in_warehouse: self.movable && definition.location.is_none(),
            metadata: None,
            commits: 0,
            sweeps: 0,
            purges: 0,
            reserve: Vec::new(),
        };
        let mut noting = Transaction::new();
        noting.put(&table_key(id), &record);
        let version = self.catalog.commit(noting).await?;
        Table::unborn(self.clone(), id, record, version, metadata)
    }

    pub(crate) fn folder_of(&self, record: &TableRecord) -> Location {
        match self.movable && record.in_warehouse {
            true => self.warehouse.join(record.location.name()),
            false => record.location.clone(),
        }
    }

    /// A vacuum removes what it does not know from a table's folder, so no folder may serve twice.
    async fn vacant(&self, folder: &Location) -> Result<Location> {
        let mut is_abandoned = false;
        for Stored { value: other, .. } in self.catalog.list::<TableRecord>("").await? {
            let own = self.folder_of(&other);
            if other.commits == 0 && own == *folder {
                is_abandoned = true;
            } else if other.metadata.is_some()
                && (own.below(folder).is_some() || folder.below(&own).is_some())
            {
                let advice = if other.dropped {
                    "; it is dropped, so VACUUM RETAIN 0 HOURS frees it"
                } else {
                    ""
                };
                return Err(Error::file(
                    folder,
                    format!("it overlaps the folder of the table {}{advice}", other.name),
                ));
            }
        }
        match is_abandoned || self.storage.list(folder).await?.is_empty() {
            true => Ok(folder.clone()),
            false => Err(Error::file(
                folder,
                "a new table needs an empty folder; to read what is there, say USING and its format",
            )),
        }
    }

    async fn record_version(&self, id: u64) -> Result<Option<Version>> {
        Ok(self.catalog.get::<TableRecord>(&table_key(id)).await?.map(|record| record.version))
    }

    pub(crate) async fn read_metadata(&self, location: &Location) -> Result<Arc<TableMetadata>> {
        let load = async {
            let json = self.storage.read(location).await?;
            let metadata =
                serde_json::from_slice(&json).map_err(|error| Error::damaged(location, error))?;
            Ok((metadata, json.len() * 2))
        };
        self.caches.metadata.get(location.clone(), load).await
    }
}

impl std::fmt::Debug for Caches {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Caches").finish_non_exhaustive()
    }
}
