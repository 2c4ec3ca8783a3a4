//! The key of a message, which may be in Avro, in JSON, or plain text.

use std::fmt::Write;

use serde_json::Value;

use super::event::Events;
use super::json::{self, in_order, members};
use super::message::{Avro, Record, unframed};
use super::{Column, Decoded, Scalar};
use crate::Result;

/// The column with the keys of a topic's messages, if those are not made of its other columns.
pub(crate) const KEY: &str = "_key";

/// One with no frame around it.
pub(super) enum Key<'a> {
    Avro(String),
    Other(&'a [u8]),
}

/// The names of the fields of a key that is an object in JSON, in their order.
pub(crate) fn fields_of_key(key: &[u8]) -> Vec<String> {
    let Ok(Some(row)) = Events::new(None).unwrapped(unframed(key)) else { return Vec::new() };
    in_order(&row.members).into_iter().map(|(name, _)| name.to_owned()).collect()
}

impl<'a> Key<'a> {
    /// That of a record, if it has one. It may block.
    pub fn of(record: Record<'a>, avro: Option<&mut Avro>) -> Result<Option<Self>> {
        let Some(bytes) = record.key else { return Ok(None) };
        Ok(Some(
            match avro.map(|avro| avro.json_of(bytes, record.key_schema)).transpose()?.flatten() {
                Some(json) => Self::Avro(json.to_string()),
                // A number in binary may start like a frame, too.
                None if members(unframed(bytes)).is_ok() => Self::Other(unframed(bytes)),
                None => Self::Other(bytes),
            },
        ))
    }

    fn bytes(&self) -> &[u8] {
        match self {
            Self::Avro(json) => json.as_bytes(),
            Self::Other(bytes) => bytes,
        }
    }

    /// It as text, which is the same whatever schema it has come with. What is no text is in hexadecimal.
    pub fn text(&self) -> String {
        let bytes = self.bytes();
        let wrapped =
            members(bytes).ok().filter(|all| all.len() == 2 && all.contains_key("schema"));
        let payload = wrapped.and_then(|all| Some(all.get("payload")?.get()));
        match payload.or(str::from_utf8(bytes).ok().filter(|text| !text.contains('\0'))) {
            Some(text) if let Ok(Value::String(inner)) = serde_json::from_str(text) => inner,
            Some(text) => text.to_owned(),
            None => bytes.iter().fold("\\x".to_owned(), |mut text, byte| {
                let _ = write!(text, "{byte:02x}");
                text
            }),
        }
    }

    /// Adds its fields to the columns of a key, or all of it to the only one.
    pub fn fill(&self, events: &mut Events, mut columns: Vec<&mut Column>) -> Decoded {
        match (events.unwrapped(self.bytes()), &mut columns[..]) {
            (Ok(Some(mut row)), _) => {
                // Avro's values have been written out as text.
                row.habits.is_debezium = matches!(self, Self::Other(_));
                row.habits.decimals = row.habits.decimals.filter(|_| row.habits.is_debezium);
                row.fill(columns.into_iter().enumerate(), |_| true, &mut Vec::new())
            }
            (_, [only]) if let Self::Avro(text) = self => json::value(text, only),
            (_, [only]) => {
                only.push(Scalar::Text(&self.text())).map_err(|fault| fault.within(only))
            }
            _ => Err("its key is no object, and the stream's has several columns".into()),
        }
    }
}
