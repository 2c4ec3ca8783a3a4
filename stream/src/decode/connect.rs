//! The types of Kafka Connect and Debezium, and values of them in JSON.

use std::collections::HashMap;

use arrow::datatypes::{DataType, Field, TimeUnit};
use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use indexmap::IndexMap;
use serde::Deserialize;
use serde_json::Value;
use serde_json::value::RawValue;

use super::json::{self, Text};
use super::{Column, Fault, Scalar};
use crate::settings::Decimals;

/// How many digits a decimal column holds. A wider number is text.
const MAX_PRECISION: i64 = 38;

/// What a value means beyond how it is stored.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Logical {
    Date,
    /// Each counts units of so many nanoseconds.
    Time(i64),
    Timestamp(i64),
    /// It is text, with its offset from UTC.
    Zoned,
    /// Its scale is in its schema.
    Decimal,
    /// It comes with its own scale.
    VariableDecimal,
}

/// A schema, as it is sent beside a payload.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Described {
    #[serde(rename = "type")]
    stored: String,
    name: Option<String>,
    field: Option<String>,
    parameters: Option<HashMap<String, Value>>,
    fields: Option<Vec<Self>>,
    items: Option<Box<Self>>,
}

/// What such a schema says of a value.
pub(super) struct Kind {
    pub data_type: DataType,
    logical: Option<Logical>,
    scale: Option<i64>,
    /// A record's fields, or under an empty name a list's items.
    pub parts: IndexMap<String, Self>,
}

/// What is known of an event's values where it has no schema.
#[derive(Clone, Copy)]
pub(super) struct Habits {
    pub is_debezium: bool,
    pub decimals: Option<Decimals>,
}

#[derive(Deserialize)]
struct Scaled<'a> {
    scale: i64,
    #[serde(borrow)]
    value: Text<'a>,
}

impl Logical {
    pub fn named(name: &str) -> Option<Self> {
        let short = ["io.debezium.time.", "io.debezium.data.", "org.apache.kafka.connect.data."]
            .into_iter()
            .find_map(|prefix| name.strip_prefix(prefix));
        Some(match short? {
            "Date" => Self::Date,
            "Time" => Self::Time(1_000_000),
            "MicroTime" => Self::Time(1000),
            "NanoTime" => Self::Time(1),
            "Timestamp" => Self::Timestamp(1_000_000),
            "MicroTimestamp" => Self::Timestamp(1000),
            "NanoTimestamp" => Self::Timestamp(1),
            "ZonedTimestamp" => Self::Zoned,
            "Decimal" => Self::Decimal,
            "VariableScaleDecimal" => Self::VariableDecimal,
            _ => return None,
        })
    }

    /// The precision and the scale of a decimal's column, if it fits one. It may have no stated precision.
    pub fn digits(precision: Option<i64>, scale: i64) -> Option<(u8, u8)> {
        let precision = precision.unwrap_or(MAX_PRECISION);
        ((1..=MAX_PRECISION).contains(&precision) && (0..=precision).contains(&scale))
            .then_some((precision as u8, scale as u8))
    }
}

impl Kind {
    /// That of the rows, from the schema of an envelope or of a row itself.
    pub fn of_rows(schema: &str) -> Result<Self, Fault> {
        let described = serde_json::from_str::<Described>(schema)
            .map_err(|error| format!("its schema cannot be read: {error}"))?;
        let mut kind = Self::of(described);
        let after = kind.parts.contains_key("op").then(|| kind.parts.shift_remove("after"));
        Ok(after.flatten().unwrap_or(kind))
    }

    fn of(Described { stored, name, parameters, fields, items, .. }: Described) -> Self {
        let parts = fields.into_iter().flatten().chain(items.map(|item| *item));
        let parts = parts.map(|mut part| (part.field.take().unwrap_or_default(), Self::of(part)));
        let (parts, logical) =
            (IndexMap::<_, _>::from_iter(parts), name.as_deref().and_then(Logical::named));
        let number = |key| {
            let value = parameters.as_ref()?.get(key)?;
            value.as_i64().or_else(|| value.as_str()?.parse().ok())
        };
        let (precision, scale) = match (number("connect.decimal.precision"), number("scale")) {
            // Such a type could hold nothing but dust: the two have been written in each other's place.
            (Some(precision), Some(scale)) if precision < scale && scale > MAX_PRECISION => {
                (Some(scale), Some(precision))
            }
            both => both,
        };
        let data_type = match (logical, &*stored) {
            (Some(Logical::Date), _) => DataType::Date32,
            (Some(Logical::Time(_)), _) => DataType::Time64(TimeUnit::Microsecond),
            (Some(Logical::Timestamp(_)), _) => DataType::Timestamp(TimeUnit::Microsecond, None),
            (Some(Logical::Zoned), _) => {
                DataType::Timestamp(TimeUnit::Microsecond, Some("+00:00".into()))
            }
            (Some(Logical::Decimal), _)
                if let Some((precision, scale)) =
                    scale.and_then(|scale| Logical::digits(precision, scale)) =>
            {
                DataType::Decimal128(precision, scale as i8)
            }
            (None, "boolean") => DataType::Boolean,
            (None, "int8" | "int16" | "int32") => DataType::Int32,
            (None, "int64") => DataType::Int64,
            (None, "float" | "float32") => DataType::Float32,
            (None, "double" | "float64") => DataType::Float64,
            (None, "bytes") => DataType::Binary,
            (None, "array") if let Some(item) = parts.get("") => {
                DataType::new_list(item.data_type.clone(), true)
            }
            (None, "struct") if !parts.is_empty() => {
                let fields =
                    parts.iter().map(|(name, own)| Field::new(name, own.data_type.clone(), true));
                DataType::Struct(fields.collect())
            }
            _ => DataType::Utf8,
        };
        Self { data_type, logical, scale, parts }
    }
}

/// Adds a value to a column: as its schema says it is meant, or else as the column's type leaves no doubt of.
pub(super) fn push(
    json: &str,
    kind: Option<&Kind>,
    habits: Habits,
    column: &mut Column,
) -> Result<(), Fault> {
    let (logical, own) = (kind.and_then(|kind| kind.logical), column.kind());
    let text =
        || serde_json::from_str::<Text>(json).map_err(|error| Fault::from(error.to_string()));
    match (json.as_bytes()[0], logical, own) {
        (b'[', _, DataType::List(_)) => column.push_parts(|parts| {
            let items =
                serde_json::from_str::<Vec<&RawValue>>(json).map_err(|error| error.to_string())?;
            let kind = kind.and_then(|kind| kind.parts.get(""));
            items.iter().try_for_each(|item| push(item.get(), kind, habits, &mut parts[0]))
        }),
        (b'{', ..)
            if (logical == Some(Logical::VariableDecimal) || own.is_numeric())
                && let Ok(Scaled { scale, value }) = serde_json::from_str(json) =>
        {
            push_unscaled(&value.0, scale, column)
        }
        (b'"', Some(Logical::Decimal), _) => {
            let scale =
                kind.and_then(|kind| kind.scale).ok_or("its schema does not give its scale")?;
            push_unscaled(&text()?.0, scale, column)
        }
        (b'"', _, &DataType::Decimal128(_, scale))
            if kind.is_none_or(|kind| !kind.data_type.is_string())
                && habits.is_base64(&text()?.0)? =>
        {
            push_unscaled(&text()?.0, scale.into(), column)
        }
        _ if !own.is_numeric()
            && let Ok(count) = json.parse::<i64>() =>
        {
            let micros = |nanos: i64| (i128::from(count) * i128::from(nanos)).div_euclid(1000);
            match (logical, own) {
                (Some(Logical::Date), _) | (_, DataType::Date32) => column.push(Scalar::Date(count)),
                (Some(Logical::Time(nanos)), _) => {
                    column.push(Scalar::Time(micros(nanos).try_into().unwrap_or(i64::MAX)))
                }
                (Some(Logical::Timestamp(nanos)), _) => column.push(Scalar::Timestamp(micros(nanos) * 1000)),
                (_, DataType::Timestamp(..) | DataType::Time64(_)) if habits.is_debezium => Err(
                    "with no schema, its unit is not known; declare it BIGINT, and convert it in the query".into(),
                ),
                _ => json::value(json, column),
            }
        }
        _ => json::value(json, column),
    }
}

fn push_unscaled(base64: &str, scale: i64, column: &mut Column) -> Result<(), Fault> {
    let bytes = BASE64_STANDARD.decode(base64).map_err(|_| "it is not Base64")?;
    column.push(Scalar::wide(&bytes, scale)?)
}

impl Habits {
    /// Whether the text of a decimal has its bytes, and not its digits.
    fn is_base64(self, text: &str) -> Result<bool, Fault> {
        let may_be = self.is_debezium && !text.is_empty() && BASE64_STANDARD.decode(text).is_ok();
        match self.decimals {
            Some(decimals) => Ok(decimals == Decimals::Base64),
            None if may_be && text.parse::<f64>().is_ok() => Err(format!(
                "{text:?} may be a number or Base64; give the stream the option decimals 'text' or 'base64'"
            )
            .into()),
            None => Ok(may_be),
        }
    }
}
