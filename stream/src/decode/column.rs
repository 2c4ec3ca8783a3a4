//! The values of a column as they come. Unlike Arrow's builders, it can take back half a record.

use std::borrow::Cow;
use std::io::Write;
use std::mem::take;
use std::sync::Arc;

use arrow::array::{
    ArrayRef, AsArray, BinaryArray, BooleanArray, Decimal128Array, Float64Array, Int64Array,
    ListArray, MapArray, NullBufferBuilder, StringArray, StructArray,
};
use arrow::buffer::OffsetBuffer;
use arrow::compute::cast;
use arrow::datatypes::{DataType, Decimal128Type, DecimalType, Field, FieldRef, TimeUnit};
use arrow::error::ArrowError;
use propnet_sql::part::{HIDDEN, type_name};

use super::{Fault, Scalar};

/// The key, in its field's metadata, of a column for whose sake no record is rejected.
pub(crate) const LENIENT: &str = "propnet.lenient";

pub(crate) struct Column {
    field: FieldRef,
    is_lenient: bool,
    present: NullBufferBuilder,
    values: Values,
    /// A record's fields, a list's items, or a map's keys and values.
    parts: Vec<Self>,
}

enum Values {
    /// Also truths, dates and times.
    Integers(Vec<i64>),
    Floats(Vec<f64>),
    Decimals(Vec<i128>),
    /// Where each ends, and all of them.
    Bytes(Vec<i32>, Vec<u8>),
    /// Where each ends among its parts.
    Lists(Vec<i32>),
    Records,
}

impl Column {
    pub fn new(field: &FieldRef) -> Self {
        Self::within(field, false)
    }

    fn within(field: &FieldRef, is_lenient: bool) -> Self {
        let is_lenient = is_lenient || field.metadata().contains_key(LENIENT);
        let (values, parts) = match field.data_type() {
            DataType::Float32 | DataType::Float64 => (Values::Floats(Vec::new()), &[][..]),
            DataType::Decimal128(..) => (Values::Decimals(Vec::new()), &[][..]),
            DataType::Utf8 | DataType::Utf8View | DataType::Binary => {
                (Values::Bytes(Vec::new(), Vec::new()), &[][..])
            }
            DataType::List(item) => (Values::Lists(Vec::new()), std::slice::from_ref(item)),
            DataType::Map(entries, _) if let DataType::Struct(pair) = entries.data_type() => {
                (Values::Lists(Vec::new()), &pair[..])
            }
            DataType::Struct(fields) => (Values::Records, &fields[..]),
            _ => (Values::Integers(Vec::new()), &[][..]),
        };
        Self {
            field: Arc::clone(field),
            present: NullBufferBuilder::new(0),
            values,
            parts: parts.iter().map(|part| Self::within(part, is_lenient)).collect(),
            is_lenient,
        }
    }

    pub fn name(&self) -> &str {
        self.field.name()
    }

    /// What records call it. That is its name, unless a hidden column has taken that.
    pub fn key(&self) -> &str {
        self.name().strip_suffix('_').filter(|own| HIDDEN.contains(own)).unwrap_or(self.name())
    }

    pub fn kind(&self) -> &DataType {
        self.field.data_type()
    }

    pub fn len(&self) -> usize {
        self.present.len()
    }

    /// A record's fields, for values that [`push_parts`](Self::push_parts) then completes.
    pub fn parts(&mut self) -> &mut [Self] {
        &mut self.parts
    }

    /// Adds a value, if it fits without loss.
    pub fn push(&mut self, value: Scalar) -> Result<(), Fault> {
        if value == Scalar::Null {
            self.push_null();
            return Ok(());
        }
        let kind = self.field.data_type();
        let fits = match (&mut self.values, kind) {
            (Values::Integers(all), _) => integer(value, kind).map(|value| all.push(value)),
            (Values::Floats(all), _) => {
                let fits = |value: &f64| {
                    *kind == DataType::Float64 || (*value as f32).is_finite() == value.is_finite()
                };
                value.float().filter(fits).map(|value| all.push(value))
            }
            (Values::Decimals(all), &DataType::Decimal128(precision, scale)) => {
                let digits = value.digits(scale as u8).filter(|&digits| {
                    Decimal128Type::is_valid_decimal_precision(digits, precision)
                });
                digits.map(|digits| all.push(digits))
            }
            (Values::Bytes(ends, all), _) => {
                match value {
                    Scalar::Text(text) => all.extend_from_slice(text.as_bytes()),
                    Scalar::Bytes(bytes)
                        if *kind == DataType::Binary || str::from_utf8(bytes).is_ok() =>
                    {
                        all.extend_from_slice(bytes);
                    }
                    Scalar::Bytes(_) => return Err("its bytes are not UTF-8".into()),
                    other => _ = write!(all, "{other}"),
                }
                all.len().try_into().ok().map(|end| ends.push(end))
            }
            _ => None,
        };
        match fits {
            Some(()) => self.present.append_non_null(),
            None => self.refuse(&value.to_string())?,
        }
        Ok(())
    }

    /// Adds a record, a list or a map, whose parts `fill` adds.
    pub fn push_parts(
        &mut self,
        fill: impl FnOnce(&mut [Self]) -> Result<(), Fault>,
    ) -> Result<(), Fault> {
        fill(&mut self.parts)?;
        if let Values::Lists(ends) = &mut self.values {
            ends.push(self.parts[0].len().try_into().map_err(|_| "it has too many items")?);
        }
        self.present.append_non_null();
        Ok(())
    }

    /// Says why it cannot take the value that is written so, or adds a null if it is [`LENIENT`].
    pub fn refuse(&mut self, value: &str) -> Result<(), Fault> {
        if self.is_lenient {
            self.push_null();
            return Ok(());
        }
        let kind = match self.kind() {
            DataType::Timestamp(..) => {
                "a time, as in 2026-01-31T12:00:00Z, or milliseconds since 1970 from 1973 on"
                    .to_owned()
            }
            DataType::Struct(_) | DataType::Map(..) => "an object".to_owned(),
            DataType::List(_) => "an array".to_owned(),
            other => format!("of the type {}", type_name(other)),
        };
        Err(format!("{:?} is not {kind}", &value[..value.floor_char_boundary(60)]).into())
    }

    /// Its last value as bytes, unless that is null. For a list or a map, they are those of its items or keys.
    pub fn last(&self) -> Option<Cow<'_, [u8]>> {
        self.bytes_at(self.len().checked_sub(1)?)
    }

    /// Takes back its last value.
    pub fn pop(&mut self) {
        self.truncate(self.len().saturating_sub(1));
    }

    fn bytes_at(&self, at: usize) -> Option<Cow<'_, [u8]>> {
        let within =
            |ends: &[i32]| at.checked_sub(1).map_or(0, |at| ends[at] as usize)..ends[at] as usize;
        self.present.is_valid(at).then(|| match &self.values {
            Values::Integers(all) => all[at].to_le_bytes().to_vec().into(),
            Values::Floats(all) => all[at].to_le_bytes().to_vec().into(),
            Values::Decimals(all) => all[at].to_le_bytes().to_vec().into(),
            Values::Bytes(ends, all) => Cow::Borrowed(&all[within(ends)]),
            Values::Lists(ends) => {
                Vec::from_iter(within(ends).filter_map(|at| self.parts[0].bytes_at(at)))
                    .concat()
                    .into()
            }
            Values::Records => {
                Vec::from_iter(self.parts.iter().filter_map(|part| part.bytes_at(at)))
                    .concat()
                    .into()
            }
        })
    }

    /// Keeps only so many values.
    pub fn truncate(&mut self, length: usize) {
        self.present.truncate(length);
        let end = |ends: &mut Vec<i32>| {
            ends.truncate(length);
            ends.last().map_or(0, |&end| end as usize)
        };
        match &mut self.values {
            Values::Integers(all) => all.truncate(length),
            Values::Floats(all) => all.truncate(length),
            Values::Decimals(all) => all.truncate(length),
            Values::Bytes(ends, all) => all.truncate(end(ends)),
            Values::Lists(ends) => self.parts.iter_mut().for_each(|part| part.truncate(end(ends))),
            Values::Records => self.parts.iter_mut().for_each(|part| part.truncate(length)),
        }
    }

    /// Gives what it has, and starts afresh.
    pub fn finish(&mut self) -> Result<ArrayRef, ArrowError> {
        let (length, kind, present) = (self.len(), self.field.data_type(), self.present.finish());
        let mut parts = self.parts.iter_mut().map(Self::finish).collect::<Result<Vec<_>, _>>()?;
        let offsets = |ends: &mut Vec<i32>| {
            OffsetBuffer::new([0].into_iter().chain(ends.drain(..)).collect())
        };
        Ok(match (&mut self.values, kind) {
            (Values::Integers(all), DataType::Boolean) => Arc::new(BooleanArray::new(
                all.drain(..).map(|value| value != 0).collect(),
                present,
            )),
            (Values::Integers(all), _) => cast(&Int64Array::new(take(all).into(), present), kind)?,
            (Values::Floats(all), _) => cast(&Float64Array::new(take(all).into(), present), kind)?,
            (Values::Decimals(all), _) => Arc::new(
                Decimal128Array::new(take(all).into(), present).with_data_type(kind.clone()),
            ),
            (Values::Bytes(ends, all), DataType::Binary) => {
                Arc::new(BinaryArray::try_new(offsets(ends), take(all).into(), present)?)
            }
            (Values::Bytes(ends, all), _) => {
                cast(&StringArray::try_new(offsets(ends), take(all).into(), present)?, kind)?
            }
            (Values::Lists(ends), DataType::List(item)) => Arc::new(ListArray::try_new(
                Arc::clone(item),
                offsets(ends),
                parts.remove(0),
                present,
            )?),
            (Values::Lists(ends), DataType::Map(entries, _)) => {
                let pairs = records(entries, parts[0].len(), parts, None)?;
                Arc::new(MapArray::try_new(
                    Arc::clone(entries),
                    offsets(ends),
                    pairs.as_struct().clone(),
                    present,
                    false,
                )?)
            }
            _ => records(&self.field, length, parts, present)?,
        })
    }

    fn push_null(&mut self) {
        self.present.append_null();
        match &mut self.values {
            Values::Integers(all) => all.push(0),
            Values::Floats(all) => all.push(0.0),
            Values::Decimals(all) => all.push(0),
            Values::Bytes(ends, _) | Values::Lists(ends) => {
                ends.push(ends.last().copied().unwrap_or(0));
            }
            Values::Records => self.parts.iter_mut().for_each(Self::push_null),
        }
    }
}

fn integer(value: Scalar, kind: &DataType) -> Option<i64> {
    let is_narrow = |value: &i64| i32::try_from(*value).is_ok();
    match kind {
        DataType::Int64 => value.integer(),
        DataType::Int32 => value.integer().filter(is_narrow),
        DataType::Boolean => value.boolean().map(i64::from),
        DataType::Date32 => value.days().filter(is_narrow),
        DataType::Time64(_) => value.micros_of_day(),
        DataType::Timestamp(TimeUnit::Nanosecond, _) => value.instant(1),
        _ => value.instant(1000),
    }
}

fn records(
    field: &Field,
    length: usize,
    parts: Vec<ArrayRef>,
    present: Option<arrow::buffer::NullBuffer>,
) -> Result<ArrayRef, ArrowError> {
    let fields = if let DataType::Struct(fields) = field.data_type() {
        fields.clone()
    } else {
        Default::default()
    };
    Ok(Arc::new(StructArray::try_new_with_length(fields, parts, present, length)?))
}
