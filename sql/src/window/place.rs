//! Giving records their places among windows.

use std::sync::Arc;

use arrow::array::{ArrayRef, AsArray, Int64Array, RecordBatch};
use arrow::compute::cast;
use arrow::datatypes::{DataType, Field, Int64Type, Schema, SchemaRef, TimeUnit};
use serde::{Deserialize, Serialize};

use super::grid::FARTHEST;
use super::{END, Grid, START};
use crate::error::{Error, Result};
use crate::part::Log;
use crate::show::type_name;
use crate::source::shown;

/// The column with a record's place, an `Int64`. It is null if the record has no time.
pub const PLACE: &str = "_propnet_place";

/// The windows of one stream.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Windows {
    /// Where they start and end.
    pub grid: Grid,
    /// The column with the records' times, unless they count rows.
    pub(crate) time: Option<String>,
}

impl Windows {
    pub(crate) fn of(log: &dyn Log, grid: Grid) -> Result<Self> {
        let name = shown(&log.stream().url);
        let untimed = || {
            Error::refused(format!(
                "the records of {name} have no times; name the column that has them, as in CREATE STREAM … OPTIONS (time 'created')"
            ))
        };
        let time = if grid.counts_rows() { None } else { Some(log.time().ok_or_else(untimed)?) };
        let windows = Self { grid, time: time.map(str::to_owned) };
        windows.schema(log).map(|_| windows)
    }

    /// The columns of the windows' table: the stream's, and then the bounds.
    pub(crate) fn schema(&self, log: &dyn Log) -> Result<SchemaRef> {
        let (own, name) = (log.schema(), shown(&log.stream().url));
        if let Some(taken) = [START, END].into_iter().find(|bound| own.index_of(bound).is_ok()) {
            return Err(Error::refused(format!(
                "{name} has a column {taken} of its own, so it cannot have windows; declare its columns without that"
            )));
        }
        let kind = match &self.time {
            None => DataType::Int64,
            Some(time) => {
                let kind = own.field_with_name(time).map(Field::data_type).map_err(|_| {
                    Error::refused(format!(
                        "{name} has no column {time:?}, which its option time names"
                    ))
                })?;
                as_time(kind).ok_or_else(|| {
                    Error::refused(format!(
                        "the time of {name} is {time}, which is {}; it must be a TIMESTAMP, a DATE, text, or a whole number of milliseconds",
                        type_name(kind)
                    ))
                })?
            }
        };
        let bounds = [START, END].map(|bound| Arc::new(Field::new(bound, kind.clone(), true)));
        Ok(Arc::new(Schema::new([&own.fields()[..], &bounds].concat())))
    }

    /// The places of some records of one partition, which has had so many before them.
    pub fn places(&self, records: &RecordBatch, before: i64) -> Result<Int64Array> {
        let Some(time) = &self.time else {
            return Ok(Int64Array::from_iter_values(before..before + records.num_rows() as i64));
        };
        let times = records.column_by_name(time).ok_or(Error::CONFLICT)?;
        let (numbers, micros) = match as_time(times.data_type()) {
            Some(kind) if !times.data_type().is_integer() => (cast(times, &kind)?, 1),
            _ => (ArrayRef::clone(times), 1000),
        };
        let numbers = cast(&numbers, &DataType::Int64)?;
        Ok(numbers.as_primitive::<Int64Type>().unary_opt(|number| {
            number.checked_mul(micros).filter(|place| (-FARTHEST..FARTHEST).contains(place))
        }))
    }

    /// The same records, with those as the column [`PLACE`].
    pub fn placed(&self, records: &RecordBatch, before: i64) -> Result<RecordBatch> {
        let field = Arc::new(Field::new(PLACE, DataType::Int64, true));
        let places: ArrayRef = Arc::new(self.places(records, before)?);
        let schema = Schema::new([&records.schema_ref().fields()[..], &[field]].concat());
        Ok(RecordBatch::try_new(schema.into(), [records.columns(), &[places]].concat())?)
    }
}

/// The type of the times that a column stands for, if it can stand for any.
fn as_time(kind: &DataType) -> Option<DataType> {
    let zone = match kind {
        DataType::Timestamp(_, zone) => zone.clone(),
        DataType::Date32 => None,
        _ if kind.is_integer() || kind.is_string() => Some("+00:00".into()),
        _ => return None,
    };
    Some(DataType::Timestamp(TimeUnit::Microsecond, zone))
}
