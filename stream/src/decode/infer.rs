//! The columns of a stream of JSON, from some of its records or from a JSON Schema.

use arrow::datatypes::{DataType, Field, FieldRef, Fields, TimeUnit};
use propnet_files::table::{Column, Format, Kind, Options, Survey};
use serde_json::Value;

use super::read_json;

/// What a JSON Schema nests deeper than this is JSON text.
const MAX_DEPTH: usize = 16;

/// The columns that objects have, with the types that a file of them would have.
pub(crate) fn columns_in_json(objects: &[u8]) -> Result<Fields, propnet_files::Error> {
    let survey = Survey::of("the stream", Format::Json, &Options::default(), || Ok(objects))?;
    Ok(fields(&Column::all_of([&survey])))
}

fn fields(columns: &[Column]) -> Fields {
    columns.iter().map(|column| Field::new(&column.name, data_type(&column.kind), true)).collect()
}

fn data_type(kind: &Kind) -> DataType {
    match kind {
        Kind::Boolean => DataType::Boolean,
        Kind::Integer => DataType::Int64,
        Kind::Float => DataType::Float64,
        Kind::Decimal { scale } => DataType::Decimal128(38, *scale as i8),
        Kind::Date => DataType::Date32,
        Kind::Timestamp { utc, .. } => {
            DataType::Timestamp(TimeUnit::Microsecond, utc.then(|| "+00:00".into()))
        }
        Kind::Text => DataType::Utf8,
        Kind::List(item) => DataType::new_list(data_type(&item.kind), true),
        Kind::Struct(columns) => DataType::Struct(fields(columns)),
    }
}

/// The properties of an object that a JSON Schema describes. One that may have several types is text.
pub(crate) fn columns_of_json_schema(schema: &Value) -> Fields {
    properties(schema, followed(schema, schema), 0)
}

fn properties(root: &Value, object: &Value, depth: usize) -> Fields {
    let all = object["properties"].as_object().into_iter().flatten();
    all.map(|(name, own)| Field::new(name, described(root, own, depth + 1), true)).collect()
}

fn followed<'a>(root: &'a Value, schema: &'a Value) -> &'a Value {
    schema["$ref"].as_str().and_then(|path| root.pointer(path.strip_prefix('#')?)).unwrap_or(schema)
}

fn described(root: &Value, schema: &Value, depth: usize) -> DataType {
    let choices = schema["anyOf"].as_array().or(schema["oneOf"].as_array()).into_iter().flatten();
    let schema = match Vec::from_iter(choices.filter(|choice| choice["type"] != "null"))[..] {
        [only] => followed(root, only),
        _ => followed(root, schema),
    };
    let kinds =
        schema["type"].as_array().map_or(std::slice::from_ref(&schema["type"]), Vec::as_slice);
    match (
        &Vec::from_iter(kinds.iter().filter_map(Value::as_str).filter(|kind| *kind != "null"))[..],
        schema["format"].as_str(),
    ) {
        (["boolean"], _) => DataType::Boolean,
        (["integer"], _) => DataType::Int64,
        (["number"] | ["integer", "number"] | ["number", "integer"], _) => DataType::Float64,
        (["string"], Some("date")) => DataType::Date32,
        (["string"], Some("date-time")) => {
            DataType::Timestamp(TimeUnit::Microsecond, Some("+00:00".into()))
        }
        (["array"], _) if depth <= MAX_DEPTH => {
            DataType::new_list(described(root, &schema["items"], depth + 1), true)
        }
        // References within an object are not followed, since each could lead to as many again.
        (["object"], _) if depth <= MAX_DEPTH && schema["properties"].is_object() => {
            DataType::Struct(properties(&Value::Null, schema, depth))
        }
        _ => DataType::Utf8,
    }
}

/// The same columns, but for text in place of each that one of some objects does not fit. A file's
/// survey knows more ways to write a date than a record is read with.
pub(crate) fn fitted<'a>(columns: &Fields, objects: impl Iterator<Item = &'a [u8]>) -> Fields {
    let empty =
        |columns: &[FieldRef]| super::Column::new(&Field::new_struct("", columns, false).into());
    let mut columns = columns.to_vec();
    let mut row = empty(&columns);
    for object in objects {
        while let Err(fault) = read_json(object, &mut row) {
            let at = columns
                .iter()
                .position(|own| fault.is_of(own.name()) && !own.data_type().is_string());
            let Some(at) = at else { break };
            columns[at] = Field::new(columns[at].name(), DataType::Utf8, true).into();
            row = empty(&columns);
        }
        row.truncate(0);
    }
    columns.into()
}
