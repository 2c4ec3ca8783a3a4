//! Giving values another type without quietly changing them.

use arrow::array::{Array, ArrayRef, AsArray, BooleanArray, Scalar, StringArray};
use arrow::compute::kernels::cmp::{distinct, neq};
use arrow::compute::kernels::zip::zip;
use arrow::compute::{
    CastOptions, and, can_cast_types, cast, cast_with_options, is_not_null, is_null, or_kleene,
};
use arrow::datatypes::{DataType, Float32Type, Float64Type, TimeUnit};
use arrow::util::display::array_value_to_string;
use datafusion::common::nested_struct::cast_column;

use crate::error::{Error, Result};

const STRICT: CastOptions =
    CastOptions { safe: false, format_options: arrow::util::display::FormatOptions::new() };

/// Casts values to the type of the column that they are to be stored in.
///
/// # Errors
///
/// For a value that has no such form, or that would lose a part, such as a fraction or a time of day. Only
/// floats and decimals are rounded to each other.
pub fn assign(column: &str, values: &ArrayRef, kind: &DataType) -> Result<ArrayRef> {
    convert(column, values, kind, None)
}

/// As [`assign`]. With `on_error`, such a value becomes that text's value, or null.
pub(crate) fn convert(
    column: &str,
    values: &ArrayRef,
    kind: &DataType,
    on_error: Option<Option<&str>>,
) -> Result<ArrayRef> {
    let own = values.data_type();
    let refuse = |cause: &dyn std::fmt::Display| {
        Error::refused(format!("column {column:?} has the type {kind}: {cause}"))
    };
    if own == kind {
        return Ok(ArrayRef::clone(values));
    } else if kind.is_nested() {
        return cast_column(values, kind, &STRICT)
            .map_err(|error| refuse(&error.strip_backtrace()));
    } else if !can_cast_types(own, kind) {
        return Err(refuse(&format!("a value of the type {own} cannot be made into that")));
    }
    let converted = cast(values, kind).map_err(|error| refuse(&error))?;
    let failed = match (own, kind) {
        _ if may_lose_a_part(own, kind) => {
            distinct(&cast(&converted, own)?, &without_signed_zeros(values)?)?
        }
        (DataType::Float64, DataType::Float32) => BooleanArray::from_binary(
            values.as_primitive::<Float64Type>(),
            converted.as_primitive::<Float32Type>(),
            |wide, narrow| wide.is_finite() && narrow.is_infinite(),
        ),
        (_, DataType::Date32) if own.is_string() => {
            let moments = |values| cast(values, &DataType::Timestamp(TimeUnit::Microsecond, None));
            or_kleene(
                &neq(&moments(values)?, &moments(&converted)?)?,
                &became_null(values, &converted)?,
            )?
        }
        _ if converted.null_count() == values.logical_null_count() => return Ok(converted),
        _ => became_null(values, &converted)?,
    };
    match (first_true(&failed), on_error) {
        (None, _) => Ok(converted),
        (Some(_), Some(default)) => {
            Ok(zip(&failed, &Scalar::new(parse(default, kind)?), &converted)?)
        }
        (Some(row), None) => {
            let mut value = array_value_to_string(values, row)?;
            value.truncate(value.floor_char_boundary(160));
            let advice = match kind {
                DataType::Timestamp(..) if own.is_temporal() => {
                    "; use date_trunc('microsecond', …)"
                }
                _ => "",
            };
            Err(refuse(&format!("it cannot hold {value:?}{advice}")))
        }
    }
}

/// One value, from its text.
pub(crate) fn parse(text: Option<&str>, kind: &DataType) -> Result<ArrayRef> {
    cast_with_options(&StringArray::from(vec![text]), kind, &STRICT).map_err(|_| {
        Error::refused(format!("{:?} is no value of the type {kind}", text.unwrap_or_default()))
    })
}

pub(crate) fn first_true(flags: &BooleanArray) -> Option<usize> {
    flags.values().set_indices().find(|&row| flags.is_valid(row))
}

fn became_null(values: &ArrayRef, converted: &ArrayRef) -> Result<BooleanArray> {
    Ok(and(&is_not_null(values)?, &is_null(converted)?)?)
}

fn may_lose_a_part(from: &DataType, to: &DataType) -> bool {
    use DataType::{Boolean, Date32, Time64, Timestamp};
    match (from, to) {
        (Timestamp(from, _), Timestamp(to, _)) | (Time64(from), Time64(to)) => from > to,
        (Timestamp(..), Date32) => true,
        (_, Boolean) => from.is_numeric(),
        _ if from.is_integer() => to.is_floating(),
        _ => from.is_numeric() && to.is_integer(),
    }
}

/// Arrow tells −0 from 0, though nothing is lost between them. Adding 0 makes them one.
fn without_signed_zeros(values: &ArrayRef) -> Result<ArrayRef> {
    match values.data_type().is_floating() {
        true => Ok(arrow::compute::kernels::numeric::add(
            values,
            &Scalar::new(parse(Some("0"), values.data_type())?),
        )?),
        false => Ok(ArrayRef::clone(values)),
    }
}
