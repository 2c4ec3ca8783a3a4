//! An event of a change log in JSON. Debezium's come in an envelope or flattened, either of them bare or
//! wrapped with its schema. Any other object is its key's new row.

use std::sync::Arc;

use super::connect::{Habits, Kind, push};
use super::json::{Finder, Members, Text, members};
use super::{Column, Fault, Scalar};
use crate::avro::{DELETED, FLAT_OP};
use crate::settings::Decimals;

/// What stands for a value that an update has left as it was, and that its source has not sent again.
pub(super) const UNAVAILABLE: &str = "__debezium_unavailable_value";

const ENVELOPE: [&str; 9] =
    ["before", "after", "source", "op", "ts_ms", "ts_us", "ts_ns", "transaction", "message"];

/// What an event does.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Op {
    Create,
    Update,
    /// It is of a snapshot.
    Read,
    Delete,
    Truncate,
    /// It is a note in the source's log, and of no row.
    Message,
}

pub(super) struct Event<'a> {
    pub op: Op,
    /// Its row as it has been, and as it is. A delete has only the first, if any.
    pub before: Option<Row<'a>>,
    pub after: Option<Row<'a>>,
}

pub(super) struct Row<'a> {
    pub members: Members<'a>,
    pub kind: Option<Arc<Kind>>,
    pub habits: Habits,
}

/// Reads events, and remembers the last schema, since most have the same.
pub(super) struct Events {
    decimals: Option<Decimals>,
    last: Option<(String, Arc<Kind>)>,
    /// The time of the last event.
    pub micros: Option<i64>,
}

impl Op {
    const ALL: [(&str, Self); 6] = [
        ("c", Self::Create),
        ("u", Self::Update),
        ("r", Self::Read),
        ("d", Self::Delete),
        ("t", Self::Truncate),
        ("m", Self::Message),
    ];

    /// That of an event with such a letter, if any, and which may be marked as deleted.
    pub fn of(letter: Option<&str>, is_deleted: bool) -> Result<Self, Fault> {
        let Some(letter) = letter.filter(|_| !is_deleted) else {
            return Ok(if is_deleted { Self::Delete } else { Self::Update });
        };
        let found = Self::ALL.iter().find(|(own, _)| *own == letter).map(|&(_, op)| op);
        found.ok_or_else(|| "its op is none of c, u, r, d and t".into())
    }

    pub fn letter(self) -> &'static str {
        Self::ALL.iter().find(|(_, op)| *op == self).map_or("", |(letter, _)| letter)
    }
}

impl Events {
    pub fn new(decimals: Option<Decimals>) -> Self {
        Self { decimals, last: None, micros: None }
    }

    /// There is none if it is a tombstone.
    pub fn read<'a>(&mut self, json: &'a [u8]) -> Result<Option<Event<'a>>, Fault> {
        let Some(whole) = self.unwrapped(json)? else { return Ok(None) };
        let has = |name: &str| whole.members.contains_key(name);
        let is_row =
            |name: &str| whole.members.get(name).is_some_and(|json| json.get().starts_with('{'));
        let is_envelope = has("op")
            && (is_row("after")
                || is_row("before")
                || whole.members.keys().all(|name| ENVELOPE.contains(&&*name.0)));
        let millis = whole.members.get(if is_envelope { "ts_ms" } else { "__ts_ms" });
        self.micros = millis.and_then(|json| json.get().parse::<i64>().ok()?.checked_mul(1000));
        let letter = whole.members.get(if is_envelope { "op" } else { FLAT_OP });
        let letter = letter.map(|json| serde_json::from_str::<Option<Text>>(json.get()));
        let letter = letter.transpose().map_err(|_| "its op is no text")?.flatten();
        let is_deleted =
            whole.members.get(DELETED).is_some_and(|json| json.get().trim_matches('"') == "true");
        let op = Op::of(letter.as_ref().map(|text| &*text.0), is_deleted)?;
        let habits = Habits {
            is_debezium: whole.kind.is_some() || letter.is_some() || has(DELETED),
            ..whole.habits
        };
        let part = |name: &str| {
            let json =
                whole.members.get(name).map(|json| json.get()).filter(|json| *json != "null");
            let members = json.map(|json| members(json.as_bytes())).transpose();
            let members = members.map_err(|_| Fault::from(format!("its {name} is no object")))?;
            Ok::<_, Fault>(members.map(|members| Row { members, kind: whole.kind.clone(), habits }))
        };
        let (before, after) = match op {
            Op::Truncate | Op::Message => (None, None),
            Op::Delete if is_envelope => (part("before")?, None),
            _ if is_envelope => (part("before")?, part("after")?),
            Op::Delete => (Some(Row { habits, ..whole }), None),
            _ => (None, Some(Row { habits, ..whole })),
        };
        Ok(Some(Event { op, before, after }))
    }

    /// An object, with what its schema says if it is wrapped with that. There is none for a null.
    pub fn unwrapped<'a>(&mut self, json: &'a [u8]) -> Result<Option<Row<'a>>, Fault> {
        if json.trim_ascii().is_empty() || json.trim_ascii().eq_ignore_ascii_case(b"null") {
            return Ok(None);
        }
        let (all, habits) =
            (members(json)?, Habits { is_debezium: false, decimals: self.decimals });
        let (2, Some(schema), Some(payload)) = (all.len(), all.get("schema"), all.get("payload"))
        else {
            return Ok(Some(Row { members: all, kind: None, habits }));
        };
        let (schema, text) = (schema.get(), payload.get().as_bytes());
        if text == b"null" {
            return Ok(None);
        }
        let kind = match &self.last {
            _ if schema == "null" => None,
            Some((last, kind)) if last == schema => Some(Arc::clone(kind)),
            _ => Some(Arc::clone(
                &self.last.insert((schema.to_owned(), Kind::of_rows(schema)?.into())).1,
            )),
        };
        Ok(Some(Row { members: members(text)?, kind, habits }))
    }
}

impl Row<'_> {
    /// Adds its value to each of some columns, or a null. A value that does not fit is null too, unless its
    /// column's position `matters`.
    pub fn fill<'c>(
        &self,
        columns: impl Iterator<Item = (usize, &'c mut Column)>,
        matters: impl Fn(usize) -> bool,
        unchanged: &mut Vec<usize>,
    ) -> Result<(), Fault> {
        let mut finder = Finder::new(&self.members);
        for (at, column) in columns {
            let (length, (name, json)) =
                (column.len(), finder.find(column.key()).unwrap_or(("", "null")));
            if is_unavailable(json) {
                unchanged.push(at);
            } else if let Err(fault) = self.push(name, json, column)
                && matters(at)
            {
                return Err(fault.within(column));
            }
            if column.len() == length {
                column.truncate(length);
                column.push(Scalar::Null)?;
            }
        }
        Ok(())
    }

    pub fn push(&self, name: &str, json: &str, column: &mut Column) -> Result<(), Fault> {
        push(json, self.kind.as_ref().and_then(|kind| kind.parts.get(name)), self.habits, column)
    }
}

/// Whether it is that text, alone or in an array or an object.
pub(super) fn is_unavailable(json: &str) -> bool {
    let mut words =
        json.split(|one: char| r#"[]{}":, "#.contains(one)).filter(|word| !word.is_empty());
    json.len() < 4 * UNAVAILABLE.len()
        && words.next() == Some(UNAVAILABLE)
        && words.all(|word| word == UNAVAILABLE)
}
