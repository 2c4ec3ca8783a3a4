//! What is known of a column's values without reading them: for pruning, and for the planner.

use std::collections::HashSet;
use std::sync::Arc;

use arrow::array::{Array, ArrayRef, BooleanArray, UInt64Array};
use arrow::compute::cast;
use datafusion::common::pruning::PruningStatistics;
use datafusion::common::stats::Precision;
use datafusion::common::{Column, ColumnStatistics, ScalarValue, Statistics};
use iceberg::spec::ManifestEntry;
use parquet::arrow::arrow_reader::statistics::StatisticsConverter;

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
    fn bound(&self, origin: &Origin, end: End) -> Option<ScalarValue> {
        let kind = origin.field.data_type();
        let constant = self.constants.iter().find(|(name, _)| name == origin.field.name());
        match &self.bounds {
            _ if !origin.conversions.is_empty() => None,
            Bounds::Footer(footer) if footer.schema.index_of(origin.field.name()).is_ok() => {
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

/// A column whose values are read as they are stored, so that their bounds hold.
fn converter<'a>(footer: &'a Footer, origin: &Origin) -> Option<StatisticsConverter<'a>> {
    let (column, id) = origin.find(footer)?;
    let field = footer.schema.field(column);
    let is_as_stored = field.data_type() == origin.field.data_type()
        || field.data_type().is_integer() && origin.stored.is_integer();
    let schema = footer.parquet().file_metadata().schema_descr();
    (id == origin.id && origin.conversions.is_empty() && is_as_stored)
        .then(|| StatisticsConverter::try_new(field.name(), &footer.schema, schema).ok())?
        .map(|converter| converter.with_missing_null_counts_as_zero(false))
}

fn row_group_bounds(footer: &Footer, origin: &Origin, end: End) -> Option<ArrayRef> {
    let (converter, groups) = (converter(footer, origin)?, footer.parquet().row_groups());
    let bounds = if end == End::Least {
        converter.row_group_mins(groups)
    } else {
        converter.row_group_maxes(groups)
    };
    cast(&bounds.ok()?, origin.field.data_type()).ok()
}

fn row_group_nulls(footer: &Footer, origin: &Origin) -> Option<UInt64Array> {
    converter(footer, origin)?.row_group_null_counts(footer.parquet().row_groups()).ok()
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
            Self::RowGroups(_, footer) => footer.parquet().num_row_groups(),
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
                footer.parquet().row_groups().iter().map(|group| group.num_rows() as u64),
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
