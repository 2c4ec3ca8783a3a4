//! Types and constants as PostgreSQL takes them, whatever its settings.

use arrow::datatypes::{DataType, TimeUnit};
use arrow::util::display::array_value_to_string;
use datafusion::common::ScalarValue;
use jiff::Timestamp;

/// The days since 1970 on which a year has four digits, which both sides write alike.
const DAYS: std::ops::Range<i64> = -354_285..2_932_000;

/// The type that has the same values, in the same order unless it is text.
pub(super) fn type_of(kind: &DataType) -> Option<&'static str> {
    Some(match kind {
        DataType::Boolean => "boolean",
        DataType::Int32 => "int4",
        DataType::Int64 => "int8",
        DataType::Float32 => "float4",
        DataType::Float64 => "float8",
        DataType::Decimal128(_, 0..) => "numeric",
        DataType::Date32 => "date",
        DataType::Time64(TimeUnit::Microsecond) => "time",
        DataType::Timestamp(TimeUnit::Microsecond, None) => "timestamp",
        DataType::Timestamp(TimeUnit::Microsecond, Some(_)) => "timestamptz",
        DataType::Binary => "bytea",
        _ if kind.is_string() => "text",
        _ => return None,
    })
}

/// A constant, in quotes and with its type.
pub(super) fn constant(value: &ScalarValue) -> Option<String> {
    let kind = match value {
        ScalarValue::Null => return Some("NULL".to_owned()),
        _ => type_of(&value.data_type())?,
    };
    let text = match value {
        _ if value.is_null() => return Some(format!("NULL::{kind}")),
        ScalarValue::Date32(Some(days)) if !DAYS.contains(&i64::from(*days)) => return None,
        // It has its offset, which a type with no zone ignores.
        ScalarValue::TimestampMicrosecond(Some(micros), _)
            if DAYS.contains(&(micros / 86_400_000_000)) =>
        {
            Timestamp::from_microsecond(*micros).ok()?.to_string()
        }
        ScalarValue::TimestampMicrosecond(..) | ScalarValue::Binary(_) => return None,
        _ => array_value_to_string(&value.to_array().ok()?, 0).ok()?,
    };
    let escaped = text.replace('\\', "\\\\").replace('\'', "''");
    (!text.contains('\0')).then(|| format!("E'{escaped}'::{kind}"))
}
