//! Between Arrow's types and Iceberg's.

use std::collections::HashMap;
use std::sync::Arc;

use arrow::datatypes::{DataType, Field, FieldRef, TimeUnit};
use datafusion::common::ScalarValue;
use iceberg::spec::{
    ListType, MapType, NestedField, NestedFieldRef, PrimitiveLiteral, PrimitiveType, StructType,
    Type,
};
use parquet::arrow::PARQUET_FIELD_ID_META_KEY;

use crate::error::{Error, Result};

const UTC: &str = "+00:00";

/// The column that holds a row's number. Its name and id are those that Iceberg sets aside for that.
pub(crate) const ROW_ID: &str = "_row_id";
pub(crate) const ROW_ID_FIELD: i32 = 2_147_483_540;

/// The columns of a file of position deletes.
pub(crate) const DELETED_PATH_FIELD: i32 = 2_147_483_546;
pub(crate) const DELETED_POSITION_FIELD: i32 = 2_147_483_545;

/// Hands out field ids, after the one that it holds.
pub(crate) struct FieldIds(pub i32);

impl FieldIds {
    pub fn next(&mut self) -> i32 {
        self.0 += 1;
        self.0
    }

    /// The column that stores an Arrow field's values.
    pub fn column(&mut self, field: &Field) -> Result<NestedFieldRef> {
        let (id, kind) = (self.next(), self.stored_type(field.name(), field.data_type())?);
        Ok(Arc::new(NestedField::new(id, field.name(), kind, !field.is_nullable())))
    }

    pub fn stored_type(&mut self, column: &str, kind: &DataType) -> Result<Type> {
        use DataType as A;
        Ok(Type::Primitive(match kind {
            A::Boolean => PrimitiveType::Boolean,
            A::Int8 | A::Int16 | A::Int32 | A::UInt8 | A::UInt16 => PrimitiveType::Int,
            A::Int64 | A::UInt32 | A::UInt64 => PrimitiveType::Long,
            A::Float16 | A::Float32 => PrimitiveType::Float,
            A::Float64 => PrimitiveType::Double,
            &(A::Decimal32(precision @ ..=38, scale @ 0..)
            | A::Decimal64(precision @ ..=38, scale @ 0..)
            | A::Decimal128(precision @ ..=38, scale @ 0..)
            | A::Decimal256(precision @ ..=38, scale @ 0..)) => PrimitiveType::Decimal {
                precision: precision.into(),
                scale: scale.unsigned_abs().into(),
            },
            A::Date32 | A::Date64 => PrimitiveType::Date,
            A::Time32(_) | A::Time64(_) => PrimitiveType::Time,
            A::Timestamp(_, None) => PrimitiveType::Timestamp,
            A::Timestamp(_, Some(_)) => PrimitiveType::Timestamptz,
            A::Null | A::Utf8 | A::LargeUtf8 | A::Utf8View => PrimitiveType::String,
            A::Binary | A::LargeBinary | A::BinaryView | A::FixedSizeBinary(_) => {
                PrimitiveType::Binary
            }
            A::Dictionary(_, values) => return self.stored_type(column, values),
            A::List(item) | A::LargeList(item) | A::FixedSizeList(item, _) => {
                let (id, kind) = (self.next(), self.stored_type(column, item.data_type())?);
                return Ok(Type::List(ListType::new(
                    NestedField::list_element(id, kind, false).into(),
                )));
            }
            A::Struct(fields) if !fields.is_empty() => {
                let fields = fields
                    .iter()
                    .map(|field| self.column(&field.as_ref().clone().with_nullable(true)));
                return Ok(Type::Struct(StructType::new(fields.collect::<Result<_>>()?)));
            }
            A::Map(entries, _)
                if let A::Struct(pair) = entries.data_type()
                    && let [key, value] = &pair[..] =>
            {
                let (key_id, key) = (self.next(), self.stored_type(column, key.data_type())?);
                let (value_id, value) = (self.next(), self.stored_type(column, value.data_type())?);
                return Ok(Type::Map(MapType::optional(key_id, key, value_id, value)));
            }
            _ => {
                return Err(Error::refused(format!(
                    "column {column:?} has the type {kind}, which an Iceberg table cannot hold; cast it to a number or to text"
                )));
            }
        }))
    }
}

/// A column as queries see it.
pub(crate) fn arrow_field(field: &NestedField) -> Field {
    Field::new(&field.name, arrow_type(&field.field_type), !field.required)
}

/// A type as queries see it.
pub(crate) fn arrow_type(kind: &Type) -> DataType {
    match kind {
        Type::Primitive(PrimitiveType::String) => DataType::Utf8View,
        _ => nested_type(kind, false),
    }
}

/// A column as it is written, with the ids of its fields.
pub(crate) fn file_field(field: &NestedField) -> Field {
    let kind = if field.field_type.is_primitive() {
        arrow_type(&field.field_type)
    } else {
        nested_type(&field.field_type, true)
    };
    with_id(Field::new(&field.name, kind, !field.required), field.id)
}

pub(crate) fn with_id(field: Field, id: i32) -> Field {
    field.with_metadata(HashMap::from([(PARQUET_FIELD_ID_META_KEY.to_owned(), id.to_string())]))
}

fn nested_type(kind: &Type, ids: bool) -> DataType {
    let child = |field: &NestedField, name: &str| -> FieldRef {
        let plain = Field::new(name, nested_type(&field.field_type, ids), !field.required);
        Arc::new(if ids { with_id(plain, field.id) } else { plain })
    };
    match kind {
        Type::Primitive(primitive) => primitive_type(primitive),
        Type::List(list) => {
            DataType::List(child(&list.element_field, if ids { "element" } else { "item" }))
        }
        Type::Struct(fields) => DataType::Struct(
            fields.fields().iter().map(|field| child(field, &field.name)).collect(),
        ),
        Type::Map(map) => {
            let pair = DataType::Struct(
                [child(&map.key_field, "key"), child(&map.value_field, "value")].into(),
            );
            DataType::Map(
                Field::new(if ids { "key_value" } else { "entries" }, pair, false).into(),
                false,
            )
        }
        Type::Variant(_) => DataType::Binary,
    }
}

pub(crate) fn primitive_type(kind: &PrimitiveType) -> DataType {
    match *kind {
        PrimitiveType::Boolean => DataType::Boolean,
        PrimitiveType::Int => DataType::Int32,
        PrimitiveType::Long => DataType::Int64,
        PrimitiveType::Float => DataType::Float32,
        PrimitiveType::Double => DataType::Float64,
        PrimitiveType::Decimal { precision, scale } => {
            DataType::Decimal128(precision as u8, scale as i8)
        }
        PrimitiveType::Date => DataType::Date32,
        PrimitiveType::Time => DataType::Time64(TimeUnit::Microsecond),
        PrimitiveType::Timestamp => DataType::Timestamp(TimeUnit::Microsecond, None),
        PrimitiveType::Timestamptz => DataType::Timestamp(TimeUnit::Microsecond, Some(UTC.into())),
        PrimitiveType::TimestampNs => DataType::Timestamp(TimeUnit::Nanosecond, None),
        PrimitiveType::TimestamptzNs => DataType::Timestamp(TimeUnit::Nanosecond, Some(UTC.into())),
        PrimitiveType::String => DataType::Utf8,
        PrimitiveType::Uuid => DataType::FixedSizeBinary(16),
        PrimitiveType::Fixed(length) => DataType::FixedSizeBinary(length as i32),
        PrimitiveType::Binary => DataType::Binary,
    }
}

/// A bound or a partition's value, as a value of a column of this type.
pub(crate) fn scalar(literal: &PrimitiveLiteral, kind: &DataType) -> Option<ScalarValue> {
    let value = match (literal, kind) {
        (PrimitiveLiteral::Boolean(value), _) => ScalarValue::from(*value),
        (PrimitiveLiteral::Int(value), _) => ScalarValue::from(*value),
        (PrimitiveLiteral::Long(value), _) => ScalarValue::from(*value),
        (PrimitiveLiteral::Float(value), _) => ScalarValue::from(value.0),
        (PrimitiveLiteral::Double(value), _) => ScalarValue::from(value.0),
        (PrimitiveLiteral::String(value), _) => ScalarValue::from(value.as_str()),
        (PrimitiveLiteral::Binary(value), _) => ScalarValue::Binary(Some(value.clone())),
        (PrimitiveLiteral::Int128(value), &DataType::Decimal128(precision, scale)) => {
            ScalarValue::Decimal128(Some(*value), precision, scale)
        }
        _ => return None,
    };
    value.cast_to(kind).ok()
}
