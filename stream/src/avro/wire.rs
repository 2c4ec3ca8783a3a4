//! Avro's binary encoding.

use serde_json::{Map, Value};

use super::Schema;
use super::schema::Type;
use crate::decode::{Fault, Scalar};

const MAX_DEPTH: usize = 100;
/// Some values take no bytes, so a few bytes could stand for any number of them. A record may have
/// this many items and records more than it has bytes.
const SPARE_VALUES: usize = 1 << 16;

/// What is left of a record.
pub(super) struct Wire<'a> {
    bytes: &'a [u8],
    values: usize,
}

impl<'a> Wire<'a> {
    pub fn new(bytes: &'a [u8]) -> Self {
        Self { bytes, values: bytes.len() + SPARE_VALUES }
    }

    pub fn rest(&self) -> &'a [u8] {
        self.bytes
    }

    pub fn end(self) -> Result<(), Fault> {
        match self.bytes.len() {
            0 => Ok(()),
            count => Err(format!("it has {count} bytes more than its schema says").into()),
        }
    }

    pub fn long(&mut self) -> Result<i64, Fault> {
        let mut bits = 0;
        for (at, &byte) in self.bytes.iter().enumerate().take(10) {
            bits |= u64::from(byte & 0x7f) << (7 * at);
            if byte < 0x80 && (at < 9 || byte < 2) {
                self.bytes = &self.bytes[at + 1..];
                return Ok((bits >> 1) as i64 ^ -((bits & 1) as i64));
            }
        }
        Err(if self.bytes.len() < 10 { "it is cut short" } else { "a number has too many bytes" }
            .into())
    }

    /// One of some branches or symbols.
    pub fn choice<'b, T>(&mut self, among: &'b [T]) -> Result<&'b T, Fault> {
        let index = self.long()?;
        let chosen = usize::try_from(index).ok().and_then(|index| among.get(index));
        chosen.ok_or_else(|| format!("it has choice {index}, of {}", among.len()).into())
    }

    pub fn text(&mut self) -> Result<&'a str, Fault> {
        str::from_utf8(self.sized()?).map_err(|_| "its text is not UTF-8".into())
    }

    /// Calls `item` for each of an array or a map.
    pub fn each(
        &mut self,
        mut item: impl FnMut(&mut Self) -> Result<(), Fault>,
    ) -> Result<(), Fault> {
        loop {
            let count = match self.long()? {
                0 => return Ok(()),
                // The block's size in bytes follows.
                count @ ..0 => self.long().map(|_| count.unsigned_abs())?,
                count => count as u64,
            };
            self.spend(count)?;
            (0..count).try_for_each(|_| item(self))?;
        }
    }

    /// A value of a type that has no parts.
    pub fn scalar<'b>(&mut self, kind: &'b Type) -> Result<Scalar<'b>, Fault>
    where
        'a: 'b,
    {
        Ok(match *kind {
            Type::Boolean => match self.array()? {
                [byte @ (0 | 1)] => Scalar::Boolean(byte == 1),
                [byte] => return Err(format!("{byte} is neither true nor false").into()),
            },
            Type::Int | Type::Long => Scalar::Integer(self.long()?),
            Type::Float => Scalar::Float(f32::from_le_bytes(self.array()?).into()),
            Type::Double => Scalar::Float(f64::from_le_bytes(self.array()?)),
            Type::Bytes => Scalar::Bytes(self.sized()?),
            Type::String | Type::Zoned => Scalar::Text(self.text()?),
            Type::Fixed(size) => Scalar::Bytes(self.take(size)?),
            Type::Uuid => Scalar::Uuid(self.array()?),
            Type::Decimal { scale, size, .. } => {
                let bytes = if let Some(size) = size { self.take(size)? } else { self.sized()? };
                Scalar::Decimal(signed(bytes).ok_or("a decimal has over 38 digits")?, scale)
            }
            Type::Wide(scale) => {
                let scale = scale.map_or_else(|| self.long(), Ok)?;
                Scalar::wide(self.sized()?, scale)?
            }
            Type::Date => Scalar::Date(self.long()?),
            Type::Time(nanos) => Scalar::Time(self.long()?.saturating_mul(nanos) / 1000),
            Type::Timestamp { nanos, .. } => {
                Scalar::Timestamp(i128::from(self.long()?) * i128::from(nanos))
            }
            Type::Enum(ref symbols) => Scalar::Text(self.choice(&symbols.all)?),
            Type::Null | Type::Array(_) | Type::Map(_) | Type::Union(_) | Type::Record(_) => {
                Scalar::Null
            }
        })
    }

    pub fn skip(&mut self, schema: &Schema, kind: &Type, depth: usize) -> Result<(), Fault> {
        match kind {
            Type::String | Type::Bytes => self.sized().map(drop),
            Type::Union(branches) => {
                self.choice(branches).and_then(|branch| self.skip(schema, branch, depth))
            }
            Type::Array(item) => self.each(|wire| wire.skip(schema, item, deeper(depth)?)),
            Type::Map(item) => {
                self.each(|wire| wire.sized().and_then(|_| wire.skip(schema, item, deeper(depth)?)))
            }
            &Type::Record(record) => {
                self.spend(1)?;
                schema.records[record]
                    .fields
                    .iter()
                    .try_for_each(|field| self.skip(schema, &field.kind, deeper(depth)?))
            }
            _ => self.scalar(kind).map(drop),
        }
    }

    /// A value of any type, as JSON.
    pub fn json(&mut self, schema: &Schema, kind: &Type, depth: usize) -> Result<Value, Fault> {
        let (mut items, mut members) = (Vec::new(), Map::new());
        match kind {
            Type::Union(branches) => {
                self.choice(branches).and_then(|branch| self.json(schema, branch, depth))
            }
            Type::Array(item) => {
                self.each(|wire| {
                    wire.json(schema, item, deeper(depth)?).map(|value| items.push(value))
                })?;
                Ok(items.into())
            }
            Type::Map(item) => {
                self.each(|wire| {
                    Ok(_ = members
                        .insert(wire.text()?.to_owned(), wire.json(schema, item, deeper(depth)?)?))
                })?;
                Ok(members.into())
            }
            &Type::Record(record) => {
                self.spend(1)?;
                for field in &schema.records[record].fields {
                    members.insert(
                        field.name.clone(),
                        self.json(schema, &field.kind, deeper(depth)?)?,
                    );
                }
                Ok(members.into())
            }
            _ => Ok(self.scalar(kind)?.to_json()),
        }
    }

    fn spend(&mut self, values: u64) -> Result<(), Fault> {
        let left = usize::try_from(values).ok().and_then(|values| self.values.checked_sub(values));
        left.map(|left| self.values = left)
            .ok_or_else(|| "it counts far more values than it has bytes".into())
    }

    fn sized(&mut self) -> Result<&'a [u8], Fault> {
        let size = usize::try_from(self.long()?).map_err(|_| "a length is negative")?;
        self.take(size)
    }

    fn take(&mut self, size: usize) -> Result<&'a [u8], Fault> {
        self.bytes.split_off(..size).ok_or_else(|| "it is cut short".into())
    }

    fn array<const N: usize>(&mut self) -> Result<[u8; N], Fault> {
        self.take(N).map(|bytes| bytes.as_chunks().0[0])
    }
}

fn deeper(depth: usize) -> Result<usize, Fault> {
    if depth < MAX_DEPTH { Ok(depth + 1) } else { Err("it is nested more than 100 deep".into()) }
}

/// A number in two's complement, with its highest byte first.
fn signed(bytes: &[u8]) -> Option<i128> {
    let start = if bytes.first().is_some_and(|&byte| byte >= 0x80) { -1 } else { 0 };
    bytes
        .iter()
        .try_fold(start, |number: i128, &byte| number.checked_mul(256)?.checked_add(byte.into()))
}
