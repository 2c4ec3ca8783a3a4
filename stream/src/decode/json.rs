//! JSON records. Each value goes to its column as it was written, so no number is rounded on the way.

use std::borrow::{Borrow, Cow};
use std::collections::BTreeMap;

use arrow::datatypes::DataType;
use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use serde::Deserialize;
use serde_json::value::RawValue;

use super::{Column, Fault, Scalar};

/// A string, which is copied only if it has escapes.
#[derive(PartialEq, Eq, PartialOrd, Ord, Deserialize)]
pub(super) struct Text<'a>(#[serde(borrow)] pub Cow<'a, str>);

impl Borrow<str> for Text<'_> {
    fn borrow(&self) -> &str {
        &self.0
    }
}

pub(super) type Members<'a> = BTreeMap<Text<'a>, &'a RawValue>;

/// Adds an object to a column of records. After a fault, that may have a part of it.
pub(crate) fn read_json(bytes: &[u8], row: &mut Column) -> Result<(), Fault> {
    record(&members(bytes)?, row)
}

pub(super) fn members(bytes: &[u8]) -> Result<Members<'_>, Fault> {
    serde_json::from_slice(bytes).map_err(|error| match error.is_data() {
        true => "it is JSON, but no object".into(),
        false => format!("it is not JSON: {error}").into(),
    })
}

/// The names and the values of some members, as they were written.
pub(super) fn in_order<'a>(members: &'a Members) -> Vec<(&'a str, &'a str)> {
    let mut all = Vec::from_iter(members.iter().map(|(Text(name), json)| (&**name, json.get())));
    all.sort_by_key(|(_, json)| json.as_ptr());
    all
}

/// Whether it is an object, and nothing of that is missing.
pub(crate) fn is_whole_json(bytes: &[u8]) -> bool {
    serde_json::from_slice::<Members>(bytes).is_ok()
}

fn record(members: &Members, column: &mut Column) -> Result<(), Fault> {
    let mut finder = Finder::new(members);
    column.push_parts(|parts| {
        parts.iter_mut().try_for_each(|part| {
            let json = finder.find(part.key()).map_or("null", |(_, json)| json);
            value(json, part).map_err(|fault| fault.within(part))
        })
    })
}

/// SQL puts a declared name in lower case, so a member that is missing is looked for in any.
pub(super) struct Finder<'a> {
    members: &'a Members<'a>,
    lowered: Option<BTreeMap<String, (&'a Text<'a>, &'a &'a RawValue)>>,
}

impl<'a> Finder<'a> {
    pub fn new(members: &'a Members<'a>) -> Self {
        Self { members, lowered: None }
    }

    /// A member's own name, and its value.
    pub fn find(&mut self, name: &str) -> Option<(&'a str, &'a str)> {
        let (Text(name), json) = self.members.get_key_value(name).or_else(|| {
            let lowered = self.members.iter().map(|member| (member.0.0.to_lowercase(), member));
            self.lowered.get_or_insert_with(|| lowered.collect()).get(&name.to_lowercase()).copied()
        })?;
        Some((name, json.get()))
    }
}

pub(super) fn value(json: &str, column: &mut Column) -> Result<(), Fault> {
    let malformed = |error: serde_json::Error| Fault::from(error.to_string());
    match (json.as_bytes()[0], column.kind()) {
        (b'n', _) => column.push(Scalar::Null),
        (b'{', DataType::Struct(_)) => {
            record(&serde_json::from_str(json).map_err(malformed)?, column)
        }
        (b'{', DataType::Map(..)) => column.push_parts(|parts| {
            serde_json::from_str::<Members>(json).map_err(malformed)?.iter().try_for_each(
                |(Text(key), item)| {
                    parts[0].push(Scalar::Text(key)).and_then(|()| value(item.get(), &mut parts[1]))
                },
            )
        }),
        (b'[', DataType::List(_)) => column.push_parts(|parts| {
            let items = serde_json::from_str::<Vec<&RawValue>>(json).map_err(malformed)?;
            items.iter().try_for_each(|item| value(item.get(), &mut parts[0]))
        }),
        (b'"', kind) => {
            let Text(text) = serde_json::from_str(json).map_err(malformed)?;
            match kind {
                DataType::Binary => column.push(Scalar::Bytes(
                    &BASE64_STANDARD.decode(&*text).map_err(|_| "it is not Base64")?,
                )),
                _ => column.push(Scalar::Text(&text)),
            }
        }
        _ => column.push(Scalar::Text(json)),
    }
}
