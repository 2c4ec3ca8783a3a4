//! Between a schema's types and those of columns.

use std::sync::Arc;

use arrow::datatypes::{DataType, Field, Fields, TimeUnit};
use serde_json::{Value, json};

use super::Schema;
use super::schema::Type;

/// What is nested deeper than this is JSON text.
const MAX_DEPTH: usize = 32;
/// A schema can name a record twice at each level, so its columns may be far more than its text.
const MAX_FIELDS: usize = 100_000;

impl Schema {
    /// Its columns. A union of several types, and a record within itself, are JSON text.
    pub fn columns(&self) -> Result<Fields, String> {
        self.fields(self.row, &mut Vec::new(), &mut 0)
    }

    fn fields(
        &self,
        record: usize,
        around: &mut Vec<usize>,
        count: &mut usize,
    ) -> Result<Fields, String> {
        around.push(record);
        let each = self.records[record].fields.iter();
        let fields = each.map(|field| {
            Ok(Field::new(&field.name, self.data_type(&field.kind, around, count)?, true))
        });
        let fields = fields.collect();
        around.pop();
        fields
    }

    fn data_type(
        &self,
        kind: &Type,
        around: &mut Vec<usize>,
        count: &mut usize,
    ) -> Result<DataType, String> {
        *count += 1;
        Ok(match kind.without_null() {
            _ if *count > MAX_FIELDS => return Err("it has over 100,000 fields".to_owned()),
            Type::Boolean => DataType::Boolean,
            Type::Int => DataType::Int32,
            Type::Long => DataType::Int64,
            Type::Float => DataType::Float32,
            Type::Double => DataType::Float64,
            Type::Bytes | Type::Fixed(_) => DataType::Binary,
            &Type::Decimal { precision, scale, .. } => DataType::Decimal128(precision, scale as i8),
            Type::Date => DataType::Date32,
            Type::Time(_) => DataType::Time64(TimeUnit::Microsecond),
            Type::Timestamp { nanos, is_utc } => {
                let unit = if *nanos == 1 { TimeUnit::Nanosecond } else { TimeUnit::Microsecond };
                DataType::Timestamp(unit, is_utc.then(|| "+00:00".into()))
            }
            Type::Zoned => DataType::Timestamp(TimeUnit::Microsecond, Some("+00:00".into())),
            _ if around.len() >= MAX_DEPTH => DataType::Utf8,
            Type::Array(item) => DataType::new_list(self.within(item, around, count)?, true),
            Type::Map(value) => {
                let pair = [
                    Field::new("key", DataType::Utf8, false),
                    Field::new("value", self.within(value, around, count)?, true),
                ];
                DataType::Map(Arc::new(Field::new_struct("entries", pair.to_vec(), false)), false)
            }
            &Type::Record(record)
                if !around.contains(&record) && !self.records[record].fields.is_empty() =>
            {
                DataType::Struct(self.fields(record, around, count)?)
            }
            _ => DataType::Utf8,
        })
    }

    fn within(
        &self,
        item: &Type,
        around: &mut Vec<usize>,
        count: &mut usize,
    ) -> Result<DataType, String> {
        around.push(usize::MAX);
        let kind = self.data_type(item, around, count);
        around.pop();
        kind
    }
}

/// The text of a schema with these columns, all of which may be null. Times keep microseconds.
pub(crate) fn schema_of(columns: &Fields) -> Result<String, String> {
    Ok(record(columns, &mut 0)?.to_string())
}

fn record(columns: &Fields, count: &mut usize) -> Result<Value, String> {
    let name = format!("record{count}");
    *count += 1;
    let fields = columns
        .iter()
        .map(|column| Ok(json!({ "name": column.name(), "type": optional(column, count)? })));
    Ok(
        json!({ "type": "record", "name": name, "fields": fields.collect::<Result<Vec<_>, String>>()? }),
    )
}

fn optional(column: &Field, count: &mut usize) -> Result<Value, String> {
    use DataType::*;
    let logical = |stored: &str, name: &str| json!({ "type": stored, "logicalType": name });
    let kind = match column.data_type() {
        Boolean => json!("boolean"),
        Int8 | Int16 | Int32 | UInt8 | UInt16 => json!("int"),
        Int64 | UInt32 | UInt64 => json!("long"),
        Float32 => json!("float"),
        Float64 => json!("double"),
        Null | Utf8 | LargeUtf8 | Utf8View | Dictionary(..) => json!("string"),
        Binary | LargeBinary | BinaryView | FixedSizeBinary(_) => json!("bytes"),
        Decimal32(precision, scale @ 0..)
        | Decimal64(precision, scale @ 0..)
        | Decimal128(precision, scale @ 0..) => {
            json!({ "type": "bytes", "logicalType": "decimal", "precision": precision, "scale": scale })
        }
        Date32 | Date64 => logical("int", "date"),
        Time32(_) | Time64(_) => logical("long", "time-micros"),
        Timestamp(_, Some(_)) => logical("long", "timestamp-micros"),
        Timestamp(_, None) => logical("long", "local-timestamp-micros"),
        List(item) | LargeList(item) => json!({ "type": "array", "items": optional(item, count)? }),
        Struct(fields) => record(fields, count)?,
        Map(entries, _)
            if let Struct(pair) = entries.data_type()
                && pair[0].data_type().is_string() =>
        {
            json!({ "type": "map", "values": optional(&pair[1], count)? })
        }
        other => {
            return Err(format!(
                "column {:?} has the type {other}, which a stream cannot have",
                column.name()
            ));
        }
    };
    Ok(json!(["null", kind]))
}
