//! Making a block of some of a table's files.

use std::sync::Arc;

use arrow::array::AsArray;
use arrow::compute::cast;
use arrow::datatypes::{DataType, Int64Type};
use futures::{StreamExt, TryStreamExt, stream};
use roaring::RoaringTreemap;

use crate::contents::{CONCURRENT_READS, Data};
use crate::error::Result;
use crate::file::{Block, Finished, Footer, Selection, Stored};
use crate::scan::Numbering;
use crate::workload::Workload;
use crate::writer::FILE_BYTES;
use crate::{Location, Storage, Table};

/// A wide table's blocks have about so much for each column. With less, a request would fetch too little.
const COLUMN_BYTES: u64 = 1 << 20;
const MAX_BLOCK_BYTES: u64 = 1 << 30;

/// Writes blocks to one of a table's folders, laid out for the queries that have been recorded.
pub(crate) struct Packer {
    storage: Storage,
    folder: Location,
    workload: Workload,
    /// About how large a full block is.
    pub block_bytes: u64,
}

impl Table {
    pub(crate) async fn packer(&self, folder: &str) -> Result<Packer> {
        let columns = self.metadata()?.current_schema().as_struct().fields().len() as u64;
        Ok(Packer {
            storage: self.lake.storage.clone(),
            folder: self.folder.join(folder),
            workload: self.workload().await?,
            block_bytes: (columns * COLUMN_BYTES).clamp(FILE_BYTES as u64, MAX_BLOCK_BYTES),
        })
    }
}

impl Packer {
    /// How many of some files go into the next block. It is at least one.
    pub async fn count(&self, files: &[Stored]) -> Result<usize> {
        let ends = files.iter().scan(0, |end, file| {
            *end += file.size;
            Some(*end)
        });
        let full = self.block_bytes;
        let ends = Vec::from_iter(ends.take_while(|&end| end <= full + full / 8));
        // Fewer will do if their row groups can then be copied.
        let counts = (1..=ends.len()).rev().take_while(|count| ends[count - 1] >= full / 2);
        if ends.len() < files.len() && ends.len() <= Block::MAX_GROUPS {
            let footers = self.footers(&files[..ends.len()]).await?;
            let all = paired(files, &footers);
            if let Some(count) = counts.into_iter().find(|&count| Block::can_take(&all[..count])) {
                return Ok(count);
            }
        }
        Ok(ends.len().max(1))
    }

    /// Whether a file would be read better as a block of its own.
    pub async fn improves(&self, file: &Stored) -> Result<bool> {
        let footer = file.footer(&self.storage).await?;
        if footer.groups.len() > 1 && !footer.columns.is_block {
            return Ok(true);
        }
        Ok(!self.workload.is_empty()
            && self.workload.improves(&footer.spans().map_err(|error| file.failure(error))?))
    }

    /// A block with all the rows of some files that have the same columns, in their order.
    pub async fn concatenate(&self, files: &[Stored]) -> Result<Finished> {
        let block = match self.copied(files).await? {
            Some(block) => block,
            None => self.encoded(files, &RoaringTreemap::new()).await?,
        };
        self.store(block).await
    }

    /// A copy of a file, with its columns as they are, but for the rows at some positions. There is none
    /// if no rows are left.
    pub async fn copy_but(
        &self,
        file: &Stored,
        skipped: &RoaringTreemap,
    ) -> Result<Option<Finished>> {
        if skipped.len() >= file.footer(&self.storage).await?.rows() {
            return Ok(None);
        }
        self.store(self.encoded(std::slice::from_ref(file), skipped).await?).await.map(Some)
    }

    /// A block with the rows that are left of some files, in the columns that their table has now. The row
    /// groups are copied if the files `are_tidy` and allow that.
    pub async fn rewrite(&self, table: &Table, files: &[Data], are_tidy: bool) -> Result<Finished> {
        let stored = Vec::from_iter(files.iter().map(|data| data.own.stored()));
        if are_tidy && let Some(block) = self.copied(&stored).await? {
            return self.store(block).await;
        }
        let size =
            (files.iter().map(Data::live_rows).sum(), stored.iter().map(|own| own.size).sum());
        let scanned = files.iter().map(|data| data.clone().scanned(Numbering::Stored { base: 0 }));
        let schema = table.file_schema()?;
        let batches = table.scan_of(scanned.collect())?.numbered("").batches().map(|batch| {
            let batch = batch?;
            let numbers = cast(batch.column(batch.num_columns() - 1), &DataType::Int64)?;
            table.in_file_form(&batch, numbers.as_primitive::<Int64Type>().clone(), &schema)
        });
        let columns = (Arc::clone(&schema), Some(table.shape()?.last_field));
        self.store(Block::encoded(batches.boxed(), columns, size).await?).await
    }

    async fn copied(&self, files: &[Stored]) -> Result<Option<Block>> {
        if files.len() > Block::MAX_GROUPS {
            return Ok(None);
        }
        let footers = self.footers(files).await?;
        let all = paired(files, &footers);
        match Block::can_take(&all) {
            true => Block::copied(&all, &self.storage).await.map(Some),
            false => Ok(None),
        }
    }

    /// The positions to leave out are those of each file.
    async fn encoded(&self, files: &[Stored], skipped: &RoaringTreemap) -> Result<Block> {
        let (storage, mut size) = (&self.storage, (0, 0));
        for file in files {
            size =
                (size.0 + file.footer(storage).await?.rows() - skipped.len(), size.1 + file.size);
        }
        let batches = stream::iter(0..files.len()).then(|at| async move {
            let footer = files[at].footer(storage).await?;
            let (columns, skipped) = (footer.columns.all(), Some(skipped));
            files[at].read(storage, &footer, Selection { columns, skipped, ..Selection::default() })
        });
        let first = files[0].footer(storage).await?;
        let columns = (Arc::clone(&first.columns.schema), first.columns.last_field);
        Block::encoded(batches.try_flatten().boxed(), columns, size).await
    }

    async fn store(&self, block: Block) -> Result<Finished> {
        let order = self.workload.order(&block.spans());
        block.store(&order, &self.storage, &self.folder).await
    }

    async fn footers(&self, files: &[Stored]) -> Result<Vec<Arc<Footer>>> {
        let each = Vec::from_iter(files.iter().map(|file| file.footer(&self.storage)));
        stream::iter(each).buffered(CONCURRENT_READS).try_collect().await
    }
}

fn paired<'a>(files: &'a [Stored], footers: &'a [Arc<Footer>]) -> Vec<(&'a Stored, &'a Footer)> {
    files.iter().zip(footers.iter().map(|own| &**own)).collect()
}
