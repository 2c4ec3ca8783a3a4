//! What a JSON value shows of its column, and what it is read as. Numbers stay text until their
//! column's type is known, so that none is rounded on the way.

use std::borrow::Cow;
use std::collections::HashSet;
use std::fmt;

use serde::de::{Deserialize, Deserializer, MapAccess, Visitor};
use serde_json::value::RawValue;

use super::column::MAX_FIELDS;
use super::evidence::{Evidence, Fields, Spot};
use super::{Column, Kind, Options, Value};
use crate::error::excerpt;

/// An object's keys, each with the JSON text of its value.
pub(super) struct Members<'a>(pub Vec<(Cow<'a, str>, &'a str)>);

#[derive(serde::Deserialize)]
struct Text<'a>(#[serde(borrow)] Cow<'a, str>);

impl<'a> Members<'a> {
    pub fn of(object: &'a str) -> Result<Self, String> {
        parse(object)
    }

    /// Adds their values to the evidence. Keys beyond `limit` are left out, but for one that shows it.
    pub fn note(&self, fields: &mut Fields, limit: usize, spot: Spot) -> Result<(), String> {
        let mut seen = HashSet::new();
        let mut in_order = true;
        for (at, (key, value)) in self.0.iter().enumerate() {
            // Records mostly have their keys in one order, and then none can be there twice.
            if in_order && fields.get_index(at).is_none_or(|(name, _)| name != key) {
                in_order = false;
                seen.extend(self.0[..at].iter().map(|(key, _)| key));
            }
            if in_order {
                note(&mut fields[at], value, spot)?;
            } else if !seen.insert(key) {
                return Err(format!("the key {} is there twice", excerpt(key)));
            } else if let Some(evidence) = fields.get_mut(key.as_ref()) {
                note(evidence, value, spot)?;
            } else if fields.len() <= limit {
                note(fields.entry(key.to_string()).or_default(), value, spot)?;
            }
        }
        Ok(())
    }
}

fn note(evidence: &mut Evidence, json: &str, spot: Spot) -> Result<(), String> {
    match json.as_bytes().first() {
        Some(b'n') => {}
        Some(b'"') => evidence.note_string(&parse::<Text>(json)?.0, spot),
        Some(b'{') => {
            Members::of(json)?.note(evidence.fields.get_or_insert_default(), MAX_FIELDS, spot)?;
        }
        Some(b'[') => {
            let items = evidence.items.get_or_insert_default();
            parse::<Vec<&RawValue>>(json)?
                .iter()
                .try_for_each(|item| note(items, item.get(), spot))?;
        }
        _ => evidence.note_literal(json, spot),
    }
    Ok(())
}

/// `None` if it does not fit the column.
pub(super) fn value<'a>(json: &'a str, column: &Column, options: &Options) -> Option<Value<'a>> {
    match (json.as_bytes().first()?, &column.kind) {
        (b'n', _) => Some(Value::Missing),
        (b'"', Kind::Text) => {
            let text = parse::<Text>(json).ok()?.0;
            Some(if options.null.as_deref() == Some(&text) {
                Value::Missing
            } else {
                Value::Text(text)
            })
        }
        (b'"', _) => Value::typed(&parse::<Text>(json).ok()?.0, column, options),
        (_, Kind::Text) => Some(Value::Text(json.into())),
        (b'[', Kind::List(item)) => {
            let items = parse::<Vec<&RawValue>>(json).ok()?.into_iter();
            items.map(|one| value(one.get(), item, options)).collect::<Option<_>>().map(Value::List)
        }
        (b'{', Kind::Struct(fields)) => {
            let Members(members) = Members::of(json).ok()?;
            let values = fields.iter().enumerate().map(|(at, field)| {
                let member =
                    members.get(at).into_iter().chain(&members).find(|(key, _)| *key == field.name);
                member.map_or(Some(Value::Missing), |(_, json)| value(json, field, options))
            });
            values.collect::<Option<_>>().map(Value::Struct)
        }
        _ => Value::typed(json, column, options),
    }
}

fn parse<'a, T: Deserialize<'a>>(json: &'a str) -> Result<T, String> {
    serde_json::from_str(json).map_err(|error| {
        // The parser's line and column count from this value, not from the file's start.
        let cause = error.to_string();
        let cause = cause.split(" at line ").next().unwrap_or_default();
        format!("the record is not valid JSON: {cause} in {}", excerpt(json))
    })
}

impl<'a> Deserialize<'a> for Members<'a> {
    fn deserialize<D: Deserializer<'a>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_map(Self(Vec::new()))
    }
}

impl<'a> Visitor<'a> for Members<'a> {
    type Value = Self;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("an object")
    }

    fn visit_map<M: MapAccess<'a>>(mut self, mut map: M) -> Result<Self, M::Error> {
        while let Some((Text(key), value)) = map.next_entry::<Text, &RawValue>()? {
            self.0.push((key, value.get()));
        }
        Ok(self)
    }
}
