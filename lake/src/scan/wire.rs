//! A scan in a physical plan, as another process is sent it. It names files, and has no keys to them.

use std::sync::Arc;

use arrow::datatypes::SchemaRef;
use datafusion::physical_expr::PhysicalExpr;
use datafusion::physical_optimizer::pruning::PruningPredicate;
use datafusion::physical_plan::ExecutionPlan;
use iceberg::spec::NestedFieldRef;
use roaring::RoaringTreemap;
use serde::{Deserialize, Serialize};

use super::exec::ScanExec;
use super::reader::{Part, Reader};
use super::{Numbering, Owner, Scan, ScanFile};
use crate::Storage;
use crate::column_cache::Scope;
use crate::error::{Error, Result};
use crate::file::Stored;
use crate::shape::{Recipe, Retyping};

const VERSION: u8 = 1;

/// A scan of a lake table, apart from its plan.
pub struct Parcel(Sent);

#[derive(Serialize, Deserialize)]
struct Sent {
    /// Those that are read, in their order. There is none for the rows' numbers.
    columns: Vec<Option<NestedFieldRef>>,
    numbers: String,
    retypings: Vec<Retyping>,
    files: Vec<SentFile>,
    partitions: Vec<Vec<Part>>,
    scope: Scope,
}

#[derive(Serialize, Deserialize)]
struct SentFile {
    stored: Stored,
    rows: u64,
    numbering: Numbering,
    deletes: Vec<Stored>,
    skipped: Vec<u8>,
}

/// The filter that a scan skips row groups by.
type Filter = Option<Arc<dyn PhysicalExpr>>;

impl Parcel {
    /// The bytes of a plan's node and its filter, if it is a scan of a lake table.
    pub fn pack(plan: &dyn ExecutionPlan) -> Option<(Vec<u8>, Filter)> {
        let ScanExec { reader, partitions, .. } = plan.downcast_ref()?;
        let (Owner { recipe, scope, .. }, mut files) = (reader.scan.owner.as_deref()?, Vec::new());
        let (mut partitions, mut last) = (partitions.clone(), None);
        for part in partitions.iter_mut().flatten() {
            if last.replace(part.file) != Some(part.file) {
                let ScanFile { stored, rows, numbering, deletes, skipped: own, .. } =
                    reader.scan.files[part.file].clone();
                let mut skipped = Vec::new();
                own.serialize_into(&mut skipped).ok()?;
                files.push(SentFile { stored, rows, numbering, deletes, skipped });
            }
            part.file = files.len() - 1;
        }
        let numbers = reader.scan.schema.fields().get(recipe.fields.len());
        let sent = Sent {
            columns: reader.columns.iter().map(|&at| recipe.fields.get(at).cloned()).collect(),
            numbers: numbers.map(|own| own.name().clone()).unwrap_or_default(),
            retypings: recipe.retypings.clone(),
            files,
            partitions,
            scope: *scope,
        };
        let mut bytes = vec![VERSION];
        serde_json::to_writer(&mut bytes, &sent).ok()?;
        Some((bytes, reader.pruning.as_ref().map(|own| Arc::clone(own.orig_expr()))))
    }

    /// Reads what [`pack`](Self::pack) has given.
    pub fn open(bytes: &[u8]) -> Result<Self> {
        let Some((&VERSION, json)) = bytes.split_first() else {
            return Err(Error::refused(
                "a scan is from another release; give all of a cluster the same",
            ));
        };
        let sent: Sent = serde_json::from_slice(json).map_err(Error::refused)?;
        match sent.partitions.iter().flatten().all(|part| part.file < sent.files.len()) {
            true => Ok(Self(sent)),
            false => Err(Error::refused("a scan is malformed")),
        }
    }

    /// The node again. `filter` gives its filter, for its columns.
    pub fn unpack(
        self,
        storage: &Storage,
        filter: impl FnOnce(&SchemaRef) -> Filter,
    ) -> Result<Arc<dyn ExecutionPlan>> {
        let Sent { columns, numbers, retypings, files, partitions, scope } = self.0;
        let files =
            files.into_iter().map(|SentFile { stored, rows, numbering, deletes, skipped }| {
                let skipped =
                    RoaringTreemap::deserialize_from(&skipped[..]).map_err(Error::refused)?;
                Ok(ScanFile { deletes, skipped, ..ScanFile::new(stored, rows, numbering) })
            });
        let (fields, mut next) = (Vec::from_iter(columns.iter().flatten().cloned()), 0..);
        let columns = columns.iter().map(|own| own.as_ref().and_then(|_| next.next()));
        let columns = columns.map(|own| own.unwrap_or(fields.len())).collect();
        let owner = Owner { recipe: Recipe { fields, retypings }.into(), scope, table: None };
        let scan = Scan::new(
            storage.clone(),
            owner.recipe.origins().into(),
            files.collect::<Result<_>>()?,
        );
        let mut reader = Reader::new(scan.owned_by(owner).numbered(&numbers), columns);
        reader.pruning = filter(&reader.schema)
            .and_then(|own| PruningPredicate::try_new(own, Arc::clone(&reader.schema)).ok());
        Ok(Arc::new(ScanExec::of_parts(reader, partitions)))
    }
}

impl std::fmt::Debug for Parcel {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Parcel").field("files", &self.0.files.len()).finish_non_exhaustive()
    }
}
