//! Packing files into blocks, without their deleted rows and former columns.

use std::collections::HashMap;
use std::sync::Arc;

use crate::contents::Data;
use crate::error::Result;
use crate::shape::{Retyping, retypings};
use crate::types::{FieldIds, ROW_ID_FIELD};
use crate::{Change, Table};

/// The answer of [`Table::optimize`].
#[derive(Debug)]
#[non_exhaustive]
pub struct Optimized {
    /// The change, unless there is nothing to gain.
    pub change: Option<Change>,
    /// How many data files it replaces.
    pub files: u64,
}

impl Table {
    /// Rewrites what is worth it. Rows keep their numbers, and converted columns get their new type in storage.
    pub async fn optimize(&self) -> Result<Optimized> {
        let table = self.with_conversions_stored()?;
        let is_retyped = table.shape()? != self.shape()?;
        let mut change = table.change("optimize").await?;
        change.only_rewrites = true;

        let schema = Arc::clone(table.metadata()?.current_schema());
        let is_untidy = |data: &Data| {
            let mut fields = data.own.file().column_sizes().keys();
            is_retyped
                || !data.deletes.is_empty()
                || data.own.location.url() != data.own.entry.file_path()
                || fields.any(|&id| id != ROW_ID_FIELD && schema.field_by_id(id).is_none())
        };
        let (packer, mut partitions) = (table.packer("data").await?, HashMap::<_, Vec<_>>::new());
        for data in &change.contents.data {
            let needs_it = is_untidy(data) || packer.improves(&data.own.stored()).await?;
            if needs_it || data.own.entry.file_size_in_bytes() < packer.block_bytes / 3 {
                let partition = (data.own.spec, data.own.file().partition().clone());
                partitions.entry(partition).or_default().push((data.clone(), needs_it));
            }
        }
        let mut count = 0;
        for ((spec, partition), mut left) in partitions {
            let mut stored = Vec::from_iter(left.iter().map(|(data, _)| data.own.stored()));
            while !left.is_empty() {
                let length = packer.count(&stored).await?;
                let (files, needs): (Vec<_>, Vec<_>) = left.drain(..length).unzip();
                stored.drain(..length);
                if needs == [false] {
                    continue;
                }
                count += length as u64;
                files.iter().for_each(|data| change.remove_file(data));
                if files.iter().any(|data| data.live_rows() > 0) {
                    let block =
                        packer.rewrite(&table, &files, !files.iter().any(is_untidy)).await?;
                    change.added.push(block.data_file(&schema, spec, &partition)?);
                }
            }
        }
        Ok(Optimized { change: (count > 0 || is_retyped).then_some(change), files: count })
    }

    fn with_conversions_stored(&self) -> Result<Self> {
        let metadata = self.metadata()?;
        let (mut fields, mut retypings) =
            (metadata.current_schema().as_struct().fields().to_vec(), retypings(metadata)?);
        let mut ids = FieldIds(metadata.last_column_id());
        for (field, origin) in fields.iter_mut().zip(self.origins()?.iter()) {
            if !origin.conversions.is_empty() {
                let moved = ids.column(&origin.field)?;
                retypings.push(Retyping::Move {
                    from: field.id,
                    stored: (*field.field_type).clone(),
                    to: moved.id,
                });
                *field = moved;
            }
        }
        self.with_columns(fields, &retypings)
    }
}
