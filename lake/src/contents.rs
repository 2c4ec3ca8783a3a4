//! The files of a snapshot.

use std::collections::HashMap;
use std::sync::Arc;

use futures::{StreamExt, TryStreamExt};
use iceberg::spec::{
    DataContentType, DataFile, DataFileFormat, Datum, Manifest, ManifestEntry, ManifestFile,
    ManifestList, PrimitiveLiteral, SnapshotRef, TableMetadata,
};

use crate::error::{Error, Result};
use crate::file::Stored;
use crate::scan::{Bounds, Numbering, ScanFile};
use crate::types::{DELETED_PATH_FIELD, ROW_ID_FIELD};
use crate::{Lake, Location};

/// How many small files are asked for at once.
pub(crate) const CONCURRENT_READS: usize = 16;

type Locate<'a> = &'a (dyn Fn(&str) -> Result<Location> + Sync);

#[derive(Default)]
pub(crate) struct Contents {
    pub manifests: Vec<(ManifestFile, Arc<Manifest>)>,
    /// In the order that they were added.
    pub data: Vec<Data>,
}

/// A data file, and the files that delete rows of it.
#[derive(Clone)]
pub(crate) struct Data {
    pub own: Listed,
    pub deletes: Vec<Listed>,
}

/// A file that a manifest lists.
#[derive(Clone, Debug)]
pub(crate) struct Listed {
    pub entry: Arc<ManifestEntry>,
    pub location: Location,
    pub spec: i32,
    sequence: i64,
}

impl Contents {
    pub async fn read(lake: &Lake, metadata: &TableMetadata, locate: Locate<'_>) -> Result<Self> {
        match metadata.current_snapshot() {
            Some(snapshot) => Self::of_snapshot(lake, metadata, snapshot, locate).await,
            None => Ok(Self::default()),
        }
    }

    pub async fn of_snapshot(
        lake: &Lake,
        metadata: &TableMetadata,
        snapshot: &SnapshotRef,
        locate: Locate<'_>,
    ) -> Result<Self> {
        let list = read_list(lake, metadata, locate(snapshot.manifest_list())?).await?;
        let has_files = snapshot
            .summary()
            .additional_properties
            .get("total-data-files")
            .is_some_and(|count| count != "0");
        if has_files && list.entries().is_empty() {
            return Err(Error::damaged(
                &locate(snapshot.manifest_list())?,
                "it lists no manifests",
            ));
        }
        let reads = Vec::from_iter(list.entries().iter().map(|file| async move {
            Ok::<_, Error>((file.clone(), read_manifest(lake, locate(&file.manifest_path)?).await?))
        }));
        let manifests: Vec<_> =
            futures::stream::iter(reads).buffered(CONCURRENT_READS).try_collect().await?;

        let (mut data, mut aimed, mut loose) =
            (Vec::new(), HashMap::<String, Vec<Listed>>::new(), Vec::new());
        for (file, manifest) in &manifests {
            // An Avro file that is cut between two blocks still decodes.
            let counts =
                [file.added_files_count, file.existing_files_count, file.deleted_files_count];
            if counts
                .into_iter()
                .sum::<Option<u32>>()
                .is_some_and(|count| count as usize > manifest.entries().len())
            {
                return Err(Error::damaged(&locate(&file.manifest_path)?, "it lacks entries"));
            }
            for entry in manifest.entries().iter().filter(|entry| entry.is_alive()) {
                let listed = Listed {
                    entry: Arc::clone(entry),
                    location: locate(entry.file_path())?,
                    spec: file.partition_spec_id,
                    sequence: entry.sequence_number().unwrap_or(file.sequence_number),
                };
                match (entry.content_type(), entry.file_format()) {
                    (DataContentType::Data, DataFileFormat::Parquet) => {
                        data.push(Data { own: listed, deletes: Vec::new() });
                    }
                    (DataContentType::PositionDeletes, DataFileFormat::Parquet) => {
                        match aim(entry.data_file()) {
                            Some(path) => aimed.entry(path).or_default().push(listed),
                            None => loose.push(listed),
                        }
                    }
                    _ => {
                        let cause = "only Parquet files of data or of position deletes can be read; \
                                     have the engine that wrote this one rewrite the table";
                        return Err(Error::file(&listed.location, cause));
                    }
                }
            }
        }
        for Data { own, deletes } in &mut data {
            let near =
                loose.iter().filter(|delete| delete.file().partition() == own.file().partition());
            let all = aimed.get(own.entry.file_path()).into_iter().flatten().chain(near);
            deletes.extend(all.filter(|delete| delete.sequence >= own.sequence).cloned());
        }
        data.sort_by_key(|file| (file.own.numbers().map(|(first, _)| first), file.own.sequence));
        Ok(Self { manifests, data })
    }
}

impl Data {
    /// It is exact for files of ours, since each has one file of deletes, and has it alone.
    pub fn live_rows(&self) -> u64 {
        let deleted: u64 = self.deletes.iter().map(|delete| delete.entry.record_count()).sum();
        self.own.entry.record_count().saturating_sub(deleted)
    }

    pub fn scanned(self, numbering: Numbering) -> ScanFile {
        let mut file = ScanFile::new(self.own.stored(), self.own.entry.record_count(), numbering);
        file.deletes = self.deletes.iter().map(Listed::stored).collect();
        file.bounds = Bounds::Manifest(self.own.entry);
        file
    }
}

impl Listed {
    pub fn file(&self) -> &DataFile {
        self.entry.data_file()
    }

    pub fn stored(&self) -> Stored {
        Stored::ours(self.location.clone(), self.entry.file_path(), self.entry.file_size_in_bytes())
    }

    pub fn numbers(&self) -> Option<(u64, u64)> {
        numbers(self.file())
    }
}

/// The least and the greatest number of a file's rows.
pub(crate) fn numbers(file: &DataFile) -> Option<(u64, u64)> {
    let bound = |bounds: &HashMap<i32, Datum>| match bounds.get(&ROW_ID_FIELD)?.literal() {
        &PrimitiveLiteral::Long(number) => Some(number as u64),
        _ => None,
    };
    bound(file.lower_bounds()).zip(bound(file.upper_bounds()))
}

/// The one data file that a file of deletes is for, if it says so.
fn aim(deletes: &DataFile) -> Option<String> {
    deletes.referenced_data_file().or_else(|| {
        let [least, most] = [deletes.lower_bounds(), deletes.upper_bounds()]
            .map(|bounds| bounds.get(&DELETED_PATH_FIELD));
        match least.filter(|_| least == most)?.literal() {
            PrimitiveLiteral::String(path) => Some(path.clone()),
            _ => None,
        }
    })
}

async fn read_list(
    lake: &Lake,
    metadata: &TableMetadata,
    location: Location,
) -> Result<Arc<ManifestList>> {
    let load = async {
        let avro = lake.storage.read(&location).await?;
        let list = ManifestList::parse_with_version(&avro, metadata.format_version());
        Ok((list.map_err(|error| Error::damaged(&location, error))?, avro.len() * 2))
    };
    lake.caches.lists.get(location.clone(), load).await
}

async fn read_manifest(lake: &Lake, location: Location) -> Result<Arc<Manifest>> {
    let load = async {
        let avro = lake.storage.read(&location).await?;
        Ok((
            Manifest::parse_avro(&avro).map_err(|error| Error::damaged(&location, error))?,
            avro.len() * 8,
        ))
    };
    lake.caches.manifests.get(location.clone(), load).await
}
