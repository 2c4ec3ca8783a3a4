//! The events of a change log. Each becomes its row's columns, what it does, and the names of the
//! columns that it leaves as they were.

use std::borrow::Cow;
use std::collections::HashSet;
use std::sync::{Arc, LazyLock};

use arrow::datatypes::{DataType, Field, Fields};
use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use parking_lot::Mutex;
use propnet_sql::Error;
use propnet_sql::part::{OP, UNCHANGED};

use super::event::{Events, Op, Row, UNAVAILABLE};
use super::key::{KEY, Key};
use super::message::{Avro, Record, unframed};
use super::{Column, Decoded, Projection, Scalar, columns_of_events};
use crate::Result;
use crate::avro::{DELETED, FLAT_OP, Plan, schema_of};
use crate::settings::Decimals;

/// What stands for an unchanged value: in text, bytes and lists of them; as Base64; and in lists of
/// numbers and of UUIDs.
static PLACEHOLDERS: LazyLock<[Vec<u8>; 4]> = LazyLock::new(|| {
    [
        UNAVAILABLE.into(),
        BASE64_STANDARD.encode(UNAVAILABLE).into(),
        UNAVAILABLE.bytes().flat_map(|byte| i64::from(byte).to_le_bytes()).collect(),
        "b68a35a7-17ad-35b3-af2a-ae46edb4545a".into(),
    ]
});

pub(crate) struct Changes {
    avro: Option<Avro>,
    values: Events,
    keys: Events,
    /// How many of the row's columns it reads, and the positions of the key's. That of a message follows them.
    width: usize,
    key: Vec<usize>,
    /// If the query takes new columns: all that the stream has, and their names in lower case.
    known: Option<(Widening, Fields, HashSet<String>)>,
    decimals: Option<Decimals>,
}

/// Where a reader leaves the option that would give its stream the new columns that it has met.
#[derive(Clone, Default)]
pub(crate) struct Widening(Arc<Mutex<Option<(&'static str, String)>>>);

/// A row as it has come.
enum Image<'a> {
    Json(Row<'a>),
    Avro(Arc<Plan>, &'a [u8]),
}

struct Change<'a> {
    op: Op,
    before: Option<Image<'a>>,
    after: Option<Image<'a>>,
}

/// The columns that follow those of an event's row and of its message's key.
pub(crate) fn event_fields() -> [Field; 2] {
    [(OP, DataType::Utf8), (UNCHANGED, DataType::new_list(DataType::Utf8, true))]
        .map(|(name, kind)| Field::new(name, kind, true))
}

/// Whether a name is not for a column of a row.
pub(crate) fn is_reserved(name: &str) -> bool {
    [FLAT_OP, DELETED, OP, KEY].contains(&name) || name.starts_with("_propnet")
}

impl Widening {
    /// Gives the error that ends the attempt.
    pub(super) fn ask_for(&self, option: &'static str, value: String) -> Error {
        *self.0.lock() = Some((option, value));
        propnet_catalog::Error::Conflict.into()
    }

    pub fn take(&self) -> Option<(&'static str, String)> {
        self.0.lock().take()
    }
}

impl Changes {
    /// `all` are the columns of the stream's rows.
    pub fn new(
        projection: &Projection,
        avro: Option<Avro>,
        (all, key): (&Fields, &[String]),
        decimals: Option<Decimals>,
    ) -> Self {
        let names = all.iter().map(|field| Column::new(field).key().to_lowercase());
        Self {
            values: Events::new(decimals),
            keys: Events::new(decimals),
            width: projection.wanted.len(),
            key: key.iter().filter_map(|name| Some(projection.columns.find(name)?.0)).collect(),
            known: projection.widening.clone().map(|own| (own, all.clone(), names.collect())),
            avro,
            decimals,
        }
    }

    /// As [`Decoder::read`](super::Decoder::read).
    pub(super) fn read(&mut self, record: Record, row: &mut Column) -> Result<Decoded> {
        let change = match self.change(record)? {
            Ok(Some(Change { op: Op::Message, .. })) => return Ok(Ok(())),
            Ok(None) if record.key.is_none() => return Ok(Ok(())),
            Ok(change) => change.unwrap_or(Change { op: Op::Delete, before: None, after: None }),
            Err(fault) => return Ok(Err(fault)),
        };
        let unchanged = match self.fill(&change, row.parts()) {
            Ok(unchanged) => unchanged,
            Err(fault) => return Ok(Err(fault)),
        };
        let lacks_key =
            change.op != Op::Truncate && self.key_in(row.parts()).all(|value| value.is_none());
        let key = if lacks_key { Key::of(record, self.avro.as_mut())? } else { None };
        Ok(row.push_parts(|parts| {
            if lacks_key {
                self.fill_key(key, parts)?;
            }
            let [own @ .., op, names] = parts else { unreachable!("they are its last columns") };
            op.push(Scalar::Text(change.op.letter()))?;
            names.push_parts(|names| {
                unchanged.iter().try_for_each(|&at| names[0].push(Scalar::Text(own[at].name())))
            })
        }))
    }

    /// When its connector has sent the last event, if that is in JSON and says so.
    pub fn micros(&self) -> Option<i64> {
        self.values.micros
    }

    /// There is none for a tombstone.
    fn change<'a>(&mut self, record: Record<'a>) -> Result<Decoded<Option<Change<'a>>>> {
        let Some(value) = record.value else { return Ok(Ok(None)) };
        let Some(avro) = &mut self.avro else {
            let event = self.values.read(unframed(value));
            if let Ok(Some(event)) = &event
                && let Some(row) = &event.after
            {
                self.check_columns(row, unframed(value))?;
            }
            return Ok(event.map(|event| {
                let (event, image) = (event?, |row: Option<_>| row.map(Image::Json));
                Some(Change {
                    op: event.op,
                    before: image(event.before),
                    after: image(event.after),
                })
            }));
        };
        Ok(avro.plan_for(value, record.schema)?.and_then(|(plan, body)| {
            let event = plan.event(body)?;
            let op = Op::of(event.op.as_deref(), event.is_deleted)?;
            let image = |bytes: Option<_>| bytes.map(|bytes| Image::Avro(Arc::clone(plan), bytes));
            let (before, after) = match op {
                Op::Truncate | Op::Message => (None, None),
                Op::Delete => (event.before.or(event.after), None),
                _ => (event.before, event.after),
            };
            Ok(Some(Change { op, before: image(before), after: image(after) }))
        }))
    }

    /// Adds a value to each of the row's columns, and a null for the message's key. Gives the positions of
    /// those that are unchanged.
    fn fill(
        &self,
        Change { op, before, after }: &Change,
        parts: &mut [Column],
    ) -> Decoded<Vec<usize>> {
        let ([own @ .., _, _], mut unchanged) = (&mut *parts, Vec::new()) else {
            unreachable!("it has those of an event")
        };
        let (columns, of_message) = own.split_at_mut(self.width);
        of_message.iter_mut().try_for_each(|column| column.push(Scalar::Null))?;
        // All that is needed of the row before is its key, and the message has that too.
        let (length, is_key) =
            (columns.first().map_or(0, Column::len), |at| self.key.contains(&at));
        if before
            .as_ref()
            .is_none_or(|before| before.fill(columns, is_key, &mut Vec::new()).is_err())
        {
            for column in columns {
                column.truncate(length);
                column.push(Scalar::Null)?;
            }
        }
        let Some(after) = after else {
            let has_row = ![Op::Delete, Op::Truncate].contains(op);
            return if has_row {
                Err("it has no row after its change".into())
            } else {
                Ok(unchanged)
            };
        };
        let former = Vec::from_iter(self.key_in(parts).map(|value| value.map(Cow::into_owned)));
        let columns = &mut parts[..self.width];
        columns.iter_mut().for_each(Column::pop);
        after.fill(columns, |_| true, &mut unchanged)?;
        for (at, column) in
            columns.iter_mut().enumerate().filter(|(_, own)| !own.kind().is_primitive())
        {
            if column.last().is_some_and(|last| PLACEHOLDERS.iter().any(|own| **own == *last)) {
                column.pop();
                column.push(Scalar::Null)?;
                unchanged.push(at);
            }
        }
        let mut pairs = former.iter().zip(self.key_in(parts));
        match pairs
            .any(|(then, now)| then.is_some() && now.is_some() && then.as_deref() != now.as_deref())
        {
            true => Err("it changes its key; give the stream the primary key of its source".into()),
            false => Ok(unchanged),
        }
    }

    /// Takes the key from the message, since the row lacks it.
    fn fill_key(&mut self, key: Option<Key>, parts: &mut [Column]) -> Decoded {
        if let Some(key) = key {
            let own = parts.iter_mut().enumerate().filter(|(at, _)| self.key.contains(at));
            let mut own = Vec::from_iter(own.map(|(_, column)| column));
            own.iter_mut().for_each(|column| column.pop());
            match &mut own[..] {
                [only] if only.name() == KEY => only.push(Scalar::Text(&key.text()))?,
                _ => key.fill(&mut self.keys, own)?,
            }
        }
        match self.key_in(parts).any(|value| value.is_some()) {
            true => Ok(()),
            false => {
                let names = Vec::from_iter(self.key.iter().map(|&at| parts[at].name()));
                Err(format!("it has no key, which is {}", names.join(", ")).into())
            }
        }
    }

    fn key_in<'a>(&'a self, parts: &'a [Column]) -> impl Iterator<Item = Option<Cow<'a, [u8]>>> {
        self.key.iter().map(|&at| parts[at].last())
    }

    /// Ends the attempt if an event in JSON has a value for a column that is new, and is to be added.
    fn check_columns(&self, row: &Row, event: &[u8]) -> Result<()> {
        let Some((widening, columns, names)) = &self.known else { return Ok(()) };
        let is_new = |name: &str| {
            !names.contains(name) && !is_reserved(name) && !names.contains(&name.to_lowercase())
        };
        // A null with no schema shows no type.
        let all = row.members.iter().filter(|(_, json)| row.kind.is_some() || json.get() != "null");
        let new =
            HashSet::<&str>::from_iter(all.map(|(name, _)| &*name.0).filter(|name| is_new(name)));
        if new.is_empty() {
            return Ok(());
        }
        // Its JSON may be laid out on several lines.
        let event =
            Vec::from_iter(event.iter().map(|&byte| if byte == b'\n' { b' ' } else { byte }));
        let more = columns_of_events(&[&event], self.decimals);
        let more = more.iter().filter(|field| new.contains(&**field.name()));
        let schema = schema_of(&columns.iter().chain(more).cloned().collect());
        Err(widening.ask_for("row_schema", schema.map_err(Error::Refused)?))
    }
}

impl Image<'_> {
    fn fill(
        &self,
        columns: &mut [Column],
        matters: impl Fn(usize) -> bool,
        unchanged: &mut Vec<usize>,
    ) -> Decoded {
        match self {
            Self::Json(row) => row.fill(columns.iter_mut().enumerate(), matters, unchanged),
            Self::Avro(plan, bytes) => plan.fill(bytes, columns),
        }
    }
}
