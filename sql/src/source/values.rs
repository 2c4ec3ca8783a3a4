//! From the values of CSV and JSON files to arrays.

use std::sync::Arc;

use arrow::array::{
    ArrayRef, BooleanBuilder, Date32Builder, Decimal128Builder, Float64Builder, Int64Builder,
    ListArray, NullBufferBuilder, StringViewBuilder, StructArray,
};
use arrow::buffer::OffsetBuffer;
use arrow::compute::cast;
use arrow::datatypes::{DataType, Field, Fields, TimeUnit};
use arrow::error::ArrowError;
use propnet_files::table::{Column, Kind, Value};

pub(super) fn data_type(kind: &Kind) -> DataType {
    match *kind {
        Kind::Boolean => DataType::Boolean,
        Kind::Integer => DataType::Int64,
        Kind::Float => DataType::Float64,
        Kind::Decimal { scale } => DataType::Decimal128(38, scale as i8),
        Kind::Date => DataType::Date32,
        Kind::Timestamp { utc, nanos } => DataType::Timestamp(
            if nanos { TimeUnit::Nanosecond } else { TimeUnit::Microsecond },
            utc.then(|| "+00:00".into()),
        ),
        Kind::Text => DataType::Utf8View,
        Kind::List(ref item) => DataType::new_list(data_type(&item.kind), true),
        Kind::Struct(ref columns) => DataType::Struct(fields(columns)),
    }
}

fn fields(columns: &[Column]) -> Fields {
    columns.iter().map(|column| Field::new(&column.name, data_type(&column.kind), true)).collect()
}

/// Takes the values of one column.
pub(super) enum Builder {
    Boolean(BooleanBuilder),
    /// Also for timestamps, which get their type at the end.
    Integer(Int64Builder, DataType),
    Float(Float64Builder),
    Decimal(Decimal128Builder),
    Date(Date32Builder),
    Text(StringViewBuilder),
    List(Box<Self>, Vec<usize>, NullBufferBuilder),
    Struct(Vec<Self>, Fields, NullBufferBuilder),
}

impl Builder {
    pub fn new(kind: &Kind) -> Self {
        match kind {
            Kind::Boolean => Self::Boolean(BooleanBuilder::with_capacity(0)),
            Kind::Integer | Kind::Timestamp { .. } => {
                Self::Integer(Int64Builder::with_capacity(0), data_type(kind))
            }
            Kind::Float => Self::Float(Float64Builder::with_capacity(0)),
            Kind::Decimal { .. } => {
                Self::Decimal(Decimal128Builder::with_capacity(0).with_data_type(data_type(kind)))
            }
            Kind::Date => Self::Date(Date32Builder::with_capacity(0)),
            Kind::Text => Self::Text(StringViewBuilder::with_capacity(0)),
            Kind::List(item) => {
                Self::List(Self::new(&item.kind).into(), Vec::new(), NullBufferBuilder::new(0))
            }
            Kind::Struct(columns) => {
                let builders = columns.iter().map(|column| Self::new(&column.kind)).collect();
                Self::Struct(builders, fields(columns), NullBufferBuilder::new(0))
            }
        }
    }

    /// Adds a value of its kind, or a missing one, and gives about how many bytes that takes.
    pub fn push(&mut self, value: &Value) -> usize {
        match (self, value) {
            (Self::Boolean(builder), Value::Boolean(value)) => builder.append_value(*value),
            (Self::Integer(builder, _), Value::Integer(value) | Value::Timestamp(value)) => {
                builder.append_value(*value);
            }
            (Self::Float(builder), Value::Float(value)) => builder.append_value(*value),
            (Self::Decimal(builder), Value::Decimal(value)) => builder.append_value(*value),
            (Self::Date(builder), Value::Date(value)) => builder.append_value(*value),
            (Self::Text(builder), Value::Text(value)) => {
                builder.append_value(value);
                return 16 + value.len();
            }
            (Self::List(items, lengths, present), _) => {
                let values = if let Value::List(values) = value { &values[..] } else { &[] };
                lengths.push(values.len());
                present.append(matches!(value, Value::List(_)));
                return values.iter().map(|value| items.push(value)).sum();
            }
            (Self::Struct(builders, _, present), _) => {
                let values = if let Value::Struct(values) = value { &values[..] } else { &[] };
                present.append(matches!(value, Value::Struct(_)));
                return builders
                    .iter_mut()
                    .enumerate()
                    .map(|(at, builder)| builder.push(values.get(at).unwrap_or(&Value::Missing)))
                    .sum();
            }
            (Self::Boolean(builder), _) => builder.append_null(),
            (Self::Integer(builder, _), _) => builder.append_null(),
            (Self::Float(builder), _) => builder.append_null(),
            (Self::Decimal(builder), _) => builder.append_null(),
            (Self::Date(builder), _) => builder.append_null(),
            (Self::Text(builder), _) => builder.append_null(),
        }
        8
    }

    /// Gives what it has, and starts afresh.
    pub fn finish(&mut self) -> Result<ArrayRef, ArrowError> {
        Ok(match self {
            Self::Boolean(builder) => Arc::new(builder.finish()),
            Self::Integer(builder, kind) => cast(&builder.finish(), kind)?,
            Self::Float(builder) => Arc::new(builder.finish()),
            Self::Decimal(builder) => Arc::new(builder.finish()),
            Self::Date(builder) => Arc::new(builder.finish()),
            Self::Text(builder) => Arc::new(builder.finish()),
            Self::List(items, lengths, present) => {
                let (items, offsets) =
                    (items.finish()?, OffsetBuffer::from_lengths(lengths.drain(..)));
                Arc::new(ListArray::try_new(
                    Field::new_list_field(items.data_type().clone(), true).into(),
                    offsets,
                    items,
                    present.finish(),
                )?)
            }
            Self::Struct(builders, fields, present) => {
                let columns = builders.iter_mut().map(Self::finish).collect::<Result<_, _>>()?;
                Arc::new(StructArray::try_new(fields.clone(), columns, present.finish())?)
            }
        })
    }
}
