//! What is known of a column's values without reading them: for pruning, and for the planner.

use std::collections::HashSet;
use std::sync::Arc;

use arrow::array::{Array, ArrayRef, BooleanArray, UInt64Array};
use arrow::compute::cast;
use arrow::datatypes::Schema;
use datafusion::common::pruning::PruningStatistics;
use datafusion::common::stats::Precision;
use datafusion::common::{Column, ColumnStatistics, ScalarValue, Statistics};
use iceberg::spec::ManifestEntry;
use parquet::arrow::arrow_reader::statistics::StatisticsConverter;
use parquet::file::metadata::RowGroupMetaData;

use super::{Scan, ScanFile};
use crate::file::Footer;
use crate::shape::Origin;
use crate::types::scalar;

/// Where a file's bounds are to be had.
#[derive(Clone, Debug)]
pub(crate) enum Bounds {
    Manifest(Arc<ManifestEntry>),
    Footer(Arc<Footer>),
    Unknown,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum End {
    Least,
    Most,
}

/// Some files of a scan, or the row groups of one.
pub(super) enum Containers<'a> {
    Files(&'a Scan),
    RowGroups(&'a Scan, &'a Footer),
}

impl ScanFile {
    /// About how many bytes some of its columns have.
    pub(super) fn bytes_of(&self, origins: &[Origin], columns: &[usize]) -> u64 {
        let Bounds::Manifest(entry) = &self.bounds else { return self.stored.size };
        let sizes = entry.data_file().column_sizes();
        columns.iter().filter_map(|&column| sizes.get(&origins.get(column)?.id?)).sum()
    }

    fn bound(&self, origin: &Origin, end: End) -> Option<ScalarValue> {
        let kind = origin.field.data_type();
        let constant = self.constants.iter().find(|(name, _)| name == origin.field.name());
        match &self.bounds {
            _ if !origin.conversions.is_empty() => None,
            Bounds::Footer(footer)
                if footer.columns.schema.index_of(origin.field.name()).is_ok() =>
            {
                let each =
                    row_group_bounds(footer, origin, end).filter(|each| each.null_count() == 0)?;
                let each =
                    (0..each.len()).filter_map(|at| ScalarValue::try_from_array(&each, at).ok());
                each.reduce(|one, other| end.outer(one, other))
            }
            _ if let Some((_, value)) = constant => value.cast_to(kind).ok(),
            Bounds::Manifest(entry) => {
                let file = entry.data_file();
                let bounds =
                    if end == End::Least { file.lower_bounds() } else { file.upper_bounds() };
                scalar(bounds.get(&origin.id?)?.literal(), kind)
            }
            _ => None,
        }
    }

    fn null_count(&self, origin: &Origin) -> Option<u64> {
        match &self.bounds {
            _ if !origin.conversions.is_empty() => None,
            Bounds::Manifest(entry) => {
                entry.data_file().null_value_counts().get(&origin.id?).copied()
            }
            Bounds::Footer(footer) => row_group_nulls(footer, origin)?.iter().sum(),
            Bounds::Unknown => None,
        }
    }
}

impl End {
    fn outer(self, one: ScalarValue, other: ScalarValue) -> ScalarValue {
        if (other < one) == (self == Self::Least) { other } else { one }
    }
}

/// Gives what a file's row groups say of a column, if its values are read as they are stored.
fn statistics<T>(
    footer: &Footer,
    origin: &Origin,
    read: impl FnOnce(StatisticsConverter, &[RowGroupMetaData]) -> parquet::errors::Result<T>,
) -> Option<T> {
    let (column, id) = origin.find(footer)?;
    let field = footer.columns.schema.field(column);
    let is_as_stored = field.data_type() == origin.field.data_type()
        || field.data_type().is_integer() && origin.stored.is_integer();
    if id != origin.id || !origin.conversions.is_empty() || !is_as_stored {
        return None;
    }
    let excerpt = footer.excerpt(&[column]).ok()?;
    let (schema, stored) =
        (Schema::new(excerpt.fields), excerpt.parquet.file_metadata().schema_descr());
    let converter = StatisticsConverter::try_new(field.name(), &schema, stored).ok()?;
    read(converter.with_missing_null_counts_as_zero(false), excerpt.parquet.row_groups()).ok()
}

fn row_group_bounds(footer: &Footer, origin: &Origin, end: End) -> Option<ArrayRef> {
    let bounds = statistics(footer, origin, |converter, groups| match end {
        End::Least => converter.row_group_mins(groups),
        End::Most => converter.row_group_maxes(groups),
    });
    cast(&bounds?, origin.field.data_type()).ok()
}

fn row_group_nulls(footer: &Footer, origin: &Origin) -> Option<UInt64Array> {
    statistics(footer, origin, |converter, groups| converter.row_group_null_counts(groups))
}

impl Containers<'_> {
    fn origin(&self, column: &Column) -> Option<&Origin> {
        let (Self::Files(scan) | Self::RowGroups(scan, _)) = self;
        scan.origins.iter().find(|origin| {
            *origin.field.name() == column.name && !origin.field.data_type().is_nested()
        })
    }

    fn bounds(&self, column: &Column, end: End) -> Option<ArrayRef> {
        // Bounds leave out NaN, which queries take to be beyond every number.
        let origin =
            self.origin(column).filter(|origin| !origin.field.data_type().is_floating())?;
        match self {
            Self::RowGroups(_, footer) => row_group_bounds(footer, origin, end),
            Self::Files(scan) => {
                let unknown = ScalarValue::try_from(origin.field.data_type()).ok()?;
                let each = scan
                    .files
                    .iter()
                    .map(|file| file.bound(origin, end).unwrap_or_else(|| unknown.clone()));
                ScalarValue::iter_to_array(each).ok()
            }
        }
    }
}

impl PruningStatistics for Containers<'_> {
    fn min_values(&self, column: &Column) -> Option<ArrayRef> {
        self.bounds(column, End::Least)
    }

    fn max_values(&self, column: &Column) -> Option<ArrayRef> {
        self.bounds(column, End::Most)
    }

    fn num_containers(&self) -> usize {
        match self {
            Self::Files(scan) => scan.files.len(),
            Self::RowGroups(_, footer) => footer.groups.len(),
        }
    }

    fn null_counts(&self, column: &Column) -> Option<ArrayRef> {
        let origin = self.origin(column)?;
        Some(Arc::new(match self {
            Self::Files(scan) => scan.files.iter().map(|file| file.null_count(origin)).collect(),
            Self::RowGroups(_, footer) => row_group_nulls(footer, origin)?,
        }))
    }

    fn row_counts(&self) -> Option<ArrayRef> {
        Some(Arc::new(match self {
            Self::Files(scan) => {
                UInt64Array::from_iter_values(scan.files.iter().map(|file| file.rows))
            }
            Self::RowGroups(_, footer) => UInt64Array::from_iter_values(
                footer.groups.iter().map(|rows| rows.end - rows.start),
            ),
        }))
    }

    fn contained(&self, _: &Column, _: &HashSet<ScalarValue>) -> Option<BooleanArray> {
        None
    }
}

impl Scan {
    /// Estimates for some columns of some files. Only the number of rows can be exact.
    pub(super) fn estimate(&self, columns: &[usize], files: &[&ScanFile]) -> Statistics {
        fn inexact<T: std::fmt::Debug + Clone + Eq + PartialOrd>(value: Option<T>) -> Precision<T> {
            value.map_or(Precision::Absent, Precision::Inexact)
        }
        let rows = files.iter().map(|file| file.rows - file.skipped.len()).sum::<u64>() as usize;
        let column_statistics = columns.iter().map(|&column| {
            let Some(origin) =
                self.origins.get(column).filter(|origin| !origin.field.data_type().is_nested())
            else {
                return ColumnStatistics::new_unknown();
            };
            let bound = |end: End| {
                let each: Option<Vec<_>> =
                    files.iter().map(|file| file.bound(origin, end)).collect();
                each?
                    .into_iter()
                    .reduce(|one, other| end.outer(one, other))
                    .filter(|value| !value.is_null())
            };
            let nulls = files.iter().map(|file| file.null_count(origin)).sum::<Option<u64>>();
            ColumnStatistics::new_unknown()
                .with_min_value(inexact(bound(End::Least)))
                .with_max_value(inexact(bound(End::Most)))
                .with_null_count(inexact(nulls.map(|nulls| nulls as usize)))
        });
        // The numbers are left out, so that a query has the same joins with them as without.
        let fields = columns
            .iter()
            .filter_map(|&column| self.origins.get(column))
            .map(|origin| &origin.field);
        let width: usize =
            fields.map(|field| field.data_type().primitive_width().unwrap_or(32)).sum();
        Statistics {
            num_rows: if files.iter().all(|file| file.deletes.is_empty()) {
                Precision::Exact(rows)
            } else {
                Precision::Inexact(rows)
            },
            total_byte_size: Precision::Inexact(rows * width),
            column_statistics: column_statistics.collect(),
        }
    }
}
