//! Writing a snapshot's manifests and their list.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use iceberg::io::FileIO;
use iceberg::spec::{
    DataContentType, DataFile, ManifestContentType, ManifestEntry, ManifestFile,
    ManifestListWriter, ManifestWriterBuilder, NestedField, Operation, PrimitiveType, Schema,
    Snapshot, Summary, Type,
};
use uuid::Uuid;

use crate::contents::Contents;
use crate::error::Result;
use crate::types::{DELETED_PATH_FIELD, ROW_ID, ROW_ID_FIELD};
use crate::{Location, Table};

/// Once there are this many manifests with fewer entries than that, they are merged.
const MANY_MANIFESTS: usize = 16;
const FEW_ENTRIES: usize = 500;

/// Makes the snapshot that follows a table's current one.
///
/// It lists no file as deleted, since a file's entry has values of its rows, which a purge must
/// leave nowhere.
pub(crate) struct Successor<'a> {
    pub table: &'a Table,
    pub contents: &'a Contents,
    pub added: &'a [DataFile],
    pub removed: &'a HashSet<String>,
}

impl Successor<'_> {
    pub async fn write(&self, operation: Operation, millis: i64) -> Result<Snapshot> {
        let metadata = self.table.metadata()?;
        let id = (Uuid::new_v4().as_u128() as i64) & i64::MAX;
        let small = self
            .contents
            .manifests
            .iter()
            .filter(|(_, manifest)| manifest.entries().len() < FEW_ENTRIES);
        let merges = small.count() >= MANY_MANIFESTS;
        let (mut manifests, mut carried, mut remaining) =
            (Vec::new(), Vec::new(), Vec::from_iter(self.added));
        for (file, manifest) in &self.contents.manifests {
            let entries = manifest.entries().iter();
            let kept = Vec::from_iter(
                entries
                    .filter(|entry| entry.is_alive() && !self.removed.contains(entry.file_path())),
            );
            remaining.extend(kept.iter().map(|entry| entry.data_file()));
            match kept.len() == manifest.entries().len() && !(merges && kept.len() < FEW_ENTRIES) {
                true => manifests.push(file.clone()),
                false => carried.extend(kept.into_iter().map(|entry| (file, entry))),
            }
        }
        for content in [ManifestContentType::Data, ManifestContentType::Deletes] {
            manifests.splice(0..0, self.write_manifest(id, content, &carried).await?);
        }

        let (sequence, parent) = (metadata.next_sequence_number(), metadata.current_snapshot_id());
        let (memory, location) =
            (FileIO::new_with_memory(), self.new_location(&format!("snap-{id}")));
        let mut list = ManifestListWriter::v2(
            memory.new_output(location.url())?.writer().await?,
            id,
            parent,
            sequence,
        );
        list.add_manifests(manifests.into_iter())?;
        list.close().await?;
        self.store(&memory, &location).await?;
        Ok(Snapshot::builder()
            .with_snapshot_id(id)
            .with_parent_snapshot_id(parent)
            .with_sequence_number(sequence)
            .with_timestamp_ms(millis)
            .with_manifest_list(location.url())
            .with_summary(Summary { operation, additional_properties: totals(&remaining) })
            .with_schema_id(metadata.current_schema_id())
            .build())
    }

    /// A table's partitions change only when all its files go, so all entries have the default spec.
    async fn write_manifest(
        &self,
        snapshot: i64,
        content: ManifestContentType,
        carried: &[(&ManifestFile, &Arc<ManifestEntry>)],
    ) -> Result<Option<ManifestFile>> {
        let belongs = |file: &DataFile| {
            (file.content_type() == DataContentType::Data) == (content == ManifestContentType::Data)
        };
        let added = Vec::from_iter(self.added.iter().filter(|file| belongs(file)));
        let carried =
            Vec::from_iter(carried.iter().filter(|(_, entry)| belongs(entry.data_file())));
        if added.is_empty() && carried.is_empty() {
            return Ok(None);
        }
        let (metadata, memory, location) =
            (self.table.metadata()?, FileIO::new_with_memory(), self.new_location("manifest"));
        let (schema, spec) =
            (with_hidden_columns(metadata.current_schema())?, metadata.default_partition_spec());
        let builder = ManifestWriterBuilder::new(
            memory.new_output(location.url())?,
            Some(snapshot),
            schema.into(),
            spec.as_ref().clone(),
        );
        let mut writer = if content == ManifestContentType::Data {
            builder.build_v2_data()
        } else {
            builder.build_v2_deletes()
        };
        for (file, entry) in carried {
            let (added_by, sequence) =
                (entry.snapshot_id.unwrap_or(file.added_snapshot_id), file.sequence_number);
            let sequences = [entry.sequence_number, entry.file_sequence_number]
                .map(|own| own.unwrap_or(sequence));
            writer.add_existing_file(
                entry.data_file().clone(),
                added_by,
                sequences[0],
                Some(sequences[1]),
            )?;
        }
        for file in added {
            writer.add_file(file.clone(), metadata.next_sequence_number())?;
        }
        let manifest = writer.write_manifest_file().await?;
        self.store(&memory, &location).await?;
        Ok(Some(manifest))
    }

    fn new_location(&self, kind: &str) -> Location {
        self.table.folder.join(&format!("metadata/{kind}-{}.avro", Uuid::new_v4().simple()))
    }

    async fn store(&self, memory: &FileIO, location: &Location) -> Result<()> {
        self.table
            .lake
            .storage
            .write(location, memory.new_input(location.url())?.read().await?)
            .await
    }
}

/// A manifest's bounds are decoded by the schema in its header, so that names the hidden columns too.
pub(crate) fn with_hidden_columns(schema: &Schema) -> Result<Schema> {
    let hidden = [
        (ROW_ID_FIELD, ROW_ID, PrimitiveType::Long),
        (DELETED_PATH_FIELD, "_row_id_file", PrimitiveType::String),
    ];
    let hidden = hidden
        .map(|(id, name, kind)| Arc::new(NestedField::optional(id, name, Type::Primitive(kind))));
    Ok(schema.clone().into_builder().with_fields(hidden).build()?)
}

fn totals(files: &[&DataFile]) -> HashMap<String, String> {
    let (data, deletes): (Vec<&DataFile>, _) =
        files.iter().partition(|file| file.content_type() == DataContentType::Data);
    let rows = |files: &[&DataFile]| files.iter().map(|file| file.record_count()).sum::<u64>();
    let totals = [
        ("total-data-files", data.len() as u64),
        ("total-delete-files", deletes.len() as u64),
        ("total-records", rows(&data)),
        ("total-position-deletes", rows(&deletes)),
        ("total-equality-deletes", 0),
        ("total-files-size", files.iter().map(|file| file.file_size_in_bytes()).sum()),
    ];
    totals.into_iter().map(|(key, total)| (key.to_owned(), total.to_string())).collect()
}
