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
struct Text<'a>(#[serde(borrow)] Cow<'a, str>);

impl Borrow<str> for Text<'_> {
    fn borrow(&self) -> &str {
        &self.0
    }
}

type Members<'a> = BTreeMap<Text<'a>, &'a RawValue>;

/// Adds an object to a column of records. After a fault, that may have a part of it.
pub(crate) fn read_json(bytes: &[u8], row: &mut Column) -> Result<(), Fault> {
    match serde_json::from_slice(bytes) {
        Ok(members) => record(&members, row),
        Err(error) if error.is_data() => Err("it is JSON, but no object".into()),
        Err(error) => Err(format!("it is not JSON: {error}").into()),
    }
}

/// Whether it is an object, and nothing of that is missing.
pub(crate) fn is_whole_json(bytes: &[u8]) -> bool {
    serde_json::from_slice::<Members>(bytes).is_ok()
}

fn record(members: &Members, column: &mut Column) -> Result<(), Fault> {
    column.push_parts(|parts| {
        // SQL puts a declared name in lower case, so one that is missing is looked for in any.
        let mut lowered = None;
        for part in parts {
            let found = members.get(part.key()).or_else(|| {
                let lower = |(name, json): (&Text, _)| (name.0.to_lowercase(), json);
                let lowered =
                    lowered.get_or_insert_with(|| BTreeMap::from_iter(members.iter().map(lower)));
                lowered.get(&*part.key().to_lowercase()).copied()
            });
            value(found.map_or("null", |json| json.get()), part)
                .map_err(|fault| fault.within(part))?;
        }
        Ok(())
    })
}

fn value(json: &str, column: &mut Column) -> Result<(), Fault> {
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
