//! What a manifest says of a file that has been written.

use std::collections::HashMap;

use iceberg::spec::{
    DataContentType, DataFile, DataFileBuilder, DataFileFormat, Datum, PrimitiveType, Schema,
    Struct,
};
use parquet::file::metadata::ColumnChunkMetaData;
use parquet::file::statistics::Statistics;

use super::Finished;
use crate::error::{Error, Result};
use crate::types::ROW_ID_FIELD;

impl Finished {
    pub fn entry(
        &self,
        content: DataContentType,
        spec: i32,
        partition: &Struct,
    ) -> DataFileBuilder {
        let mut entry = DataFileBuilder::default();
        entry
            .content(content)
            .file_path(self.location.url().to_owned())
            .file_format(DataFileFormat::Parquet)
            .partition_spec_id(spec)
            .partition(partition.clone())
            .record_count(self.footer.file_metadata().num_rows() as u64)
            .file_size_in_bytes(self.size);
        entry
    }

    /// Its entry as a data file, with the size of every column and the bounds of those at the top level.
    pub fn data_file(&self, schema: &Schema, spec: i32, partition: &Struct) -> Result<DataFile> {
        let [mut sizes, mut values, mut nulls] = [(); 3].map(|()| HashMap::<i32, u64>::new());
        let [mut lower, mut upper] = [(); 2].map(|()| HashMap::new());
        for (leaf, column) in
            self.footer.file_metadata().schema_descr().columns().iter().enumerate()
        {
            let Some(id) = Some(column.self_type().get_basic_info())
                .filter(|info| info.has_id())
                .map(|info| info.id())
            else {
                continue;
            };
            let chunks =
                Vec::from_iter(self.footer.row_groups().iter().map(|group| group.column(leaf)));
            sizes.insert(id, chunks.iter().map(|chunk| chunk.compressed_size() as u64).sum());
            let kind = match schema.as_struct().field_by_id(id) {
                Some(field) => field.field_type.as_primitive_type(),
                None => (id == ROW_ID_FIELD).then_some(&PrimitiveType::Long),
            };
            let Some(kind) = kind else { continue };
            values.insert(id, chunks.iter().map(|chunk| chunk.num_values() as u64).sum());
            nulls.extend(
                chunks
                    .iter()
                    .map(|chunk| null_count(chunk))
                    .sum::<Option<u64>>()
                    .map(|count| (id, count)),
            );
            let filled =
                chunks.iter().filter(|chunk| null_count(chunk) != Some(chunk.num_values() as u64));
            let bounds: Option<Vec<_>> =
                filled.map(|chunk| bounds(chunk.statistics()?, kind)).collect();
            let widest = bounds.into_iter().flatten().reduce(|[least, most], [low, high]| {
                [if low < least { low } else { least }, if high > most { high } else { most }]
            });
            if let Some([least, most]) = widest {
                lower.insert(id, least);
                upper.insert(id, most);
            }
        }
        let mut entry = self.entry(DataContentType::Data, spec, partition);
        entry.column_sizes(sizes).value_counts(values).null_value_counts(nulls);
        entry.lower_bounds(lower).upper_bounds(upper).build().map_err(Error::refused)
    }
}

fn null_count(chunk: &ColumnChunkMetaData) -> Option<u64> {
    chunk.statistics()?.null_count_opt()
}

/// Parquet and Iceberg write bounds alike, but that Iceberg's decimals are always big-endian.
fn bounds(statistics: &Statistics, kind: &PrimitiveType) -> Option<[Datum; 2]> {
    let is_reversed = matches!(
        (kind, statistics),
        (PrimitiveType::Decimal { .. }, Statistics::Int32(_) | Statistics::Int64(_))
    );
    let datum = |bytes: &[u8]| {
        let mut bytes = bytes.to_vec();
        if is_reversed {
            bytes.reverse();
        }
        Datum::try_from_bytes(&bytes, kind.clone()).ok()
    };
    Some([datum(statistics.min_bytes_opt()?)?, datum(statistics.max_bytes_opt()?)?])
}
