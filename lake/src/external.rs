//! Iceberg tables that other engines keep.

use std::sync::Arc;

use iceberg::spec::{Literal, TableMetadata, Transform};

use crate::contents::{Contents, Data};
use crate::error::{Error, Result};
use crate::scan::{Numbering, ScanFile};
use crate::types::{arrow_type, scalar};
use crate::{Entry, Lake, Location, Scan, Shape};

const SUFFIX: &str = ".metadata.json";

/// An Iceberg table outside the catalog, which is only ever read.
#[derive(Clone, Debug)]
pub struct External {
    lake: Lake,
    location: Location,
    metadata: Arc<TableMetadata>,
}

impl External {
    /// The latest metadata file among the files of a folder, if that is an Iceberg table's.
    pub fn metadata_among<'a>(folder: &Location, files: &'a [Entry]) -> Option<&'a Entry> {
        let own = files.iter().filter(|file| {
            let below = file.location.below(folder).unwrap_or_default();
            file.location.name().ends_with(SUFFIX)
                && (below.is_empty() || below.starts_with("metadata/"))
        });
        own.max_by_key(|file| {
            let digits = file.location.name().trim_start_matches('v').split(['-', '.']).next();
            (digits.and_then(|digits| digits.parse::<u64>().ok()), file.modified)
        })
    }

    /// Opens the table that a metadata file describes.
    pub async fn open(lake: &Lake, metadata: &Location) -> Result<Self> {
        Ok(Self {
            lake: lake.clone(),
            location: metadata.clone(),
            metadata: lake.read_metadata(metadata).await?,
        })
    }

    /// The ids of its current snapshot and of its schema.
    pub fn state(&self) -> (Option<i64>, i32) {
        (self.metadata.current_snapshot_id(), self.metadata.current_schema_id())
    }

    /// Its rows in some [state](Self::state), numbered from `first` in the order that their files were added.
    pub async fn scan(
        &self,
        (snapshot, schema): (Option<i64>, i32),
        mut first: u64,
    ) -> Result<Scan> {
        let origins = Shape { schema, ..Shape::of(&self.metadata)? }.origins(&self.metadata)?;
        let mut data = Vec::new();
        if let Some(id) = snapshot {
            let snapshot = self.metadata.snapshot_by_id(id);
            let snapshot = snapshot.ok_or_else(|| {
                Error::file(&self.location, format!("its snapshot {id} has expired"))
            })?;
            data = Contents::of_snapshot(&self.lake, &self.metadata, snapshot, &|path| {
                self.locate(path)
            })
            .await?
            .data;
        }
        let files = data.into_iter().map(|data| {
            let file = ScanFile {
                constants: self.identities(&data),
                ..data.scanned(Numbering::Counted { first })
            };
            first += file.rows;
            file
        });
        Ok(Scan::new(self.lake.storage.clone(), origins.into(), files.collect()))
    }

    /// A table that was copied elsewhere still names its files where they were.
    fn locate(&self, path: &str) -> Result<Location> {
        let folder = self.location.url().rsplit_once("/metadata/").map(|(folder, _)| folder);
        match folder.zip(path.strip_prefix(self.metadata.location().trim_end_matches('/'))) {
            Some((folder, below)) if below.starts_with('/') => {
                Location::from_metadata(&format!("{folder}{below}"))
            }
            _ => Location::from_metadata(path),
        }
    }

    /// The values of the columns that a file is partitioned by, which files that came from Hive lack.
    fn identities(&self, data: &Data) -> Vec<(String, datafusion::common::ScalarValue)> {
        let fields = self
            .metadata
            .partition_spec_by_id(data.own.spec)
            .into_iter()
            .flat_map(|spec| spec.fields());
        let values = fields.zip(data.own.file().partition().iter()).filter_map(|(field, value)| {
            let column = self.metadata.current_schema().field_by_id(field.source_id)?;
            match (field.transform, value?) {
                (Transform::Identity, Literal::Primitive(value)) => {
                    Some((column.name.clone(), scalar(value, &arrow_type(&column.field_type))?))
                }
                _ => None,
            }
        });
        values.collect()
    }
}
