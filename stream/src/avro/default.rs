//! A field's default, as the bytes that a writer would have sent for it.

use serde_json::Value;

use super::Schema;
use super::schema::Type;

/// Defaults can fill in each other, without end or twice at each level.
const MAX_VALUES: usize = 256;

/// There are none if the value is not of the type.
pub(super) fn encode(schema: &Schema, kind: &Type, value: &Value) -> Option<Vec<u8>> {
    let mut encoder = Encoder { schema, bytes: Vec::new(), values: 0 };
    encoder.value(kind, value).map(|()| encoder.bytes)
}

struct Encoder<'a> {
    schema: &'a Schema,
    bytes: Vec<u8>,
    values: usize,
}

impl Encoder<'_> {
    fn value(&mut self, kind: &Type, value: &Value) -> Option<()> {
        self.values += 1;
        match (kind.stored(), value) {
            _ if self.values > MAX_VALUES => return None,
            (Type::Null, Value::Null) => {}
            (Type::Boolean, &Value::Bool(value)) => self.bytes.push(value.into()),
            (Type::Int | Type::Long, _) => self.long(value.as_i64()?),
            (Type::Float, _) => self.bytes.extend((float(value)? as f32).to_le_bytes()),
            (Type::Double, _) => self.bytes.extend(float(value)?.to_le_bytes()),
            (Type::String, Value::String(text)) => self.sized(text.as_bytes()),
            (Type::Bytes, Value::String(text)) => self.sized(&latin(text)?),
            (Type::Fixed(size), Value::String(text)) => {
                self.bytes.extend(latin(text).filter(|bytes| bytes.len() == size)?);
            }
            (Type::Enum(symbols), Value::String(text)) => {
                self.long(symbols.all.iter().position(|own| own == text)? as i64);
            }
            (Type::Array(item), Value::Array(items)) => {
                items.iter().try_for_each(|value| self.item(None, &item, value))?;
                self.long(0);
            }
            (Type::Map(item), Value::Object(members)) => {
                members.iter().try_for_each(|(key, value)| self.item(Some(key), &item, value))?;
                self.long(0);
            }
            (Type::Record(record), Value::Object(members)) => {
                for field in &self.schema.records[record].fields {
                    self.value(&field.kind, members.get(&field.name).or(field.default.as_ref())?)?;
                }
            }
            (Type::Union(branches), _) => {
                let start = self.bytes.len();
                return branches.iter().zip(0..).find_map(|(branch, index)| {
                    self.bytes.truncate(start);
                    self.long(index);
                    self.value(branch, value)
                });
            }
            _ => return None,
        }
        Some(())
    }

    /// A block of one.
    fn item(&mut self, key: Option<&str>, kind: &Type, value: &Value) -> Option<()> {
        self.long(1);
        key.inspect(|key| self.sized(key.as_bytes()));
        self.value(kind, value)
    }

    fn long(&mut self, number: i64) {
        let mut bits = (number << 1 ^ number >> 63) as u64;
        while bits >= 0x80 {
            self.bytes.push(bits as u8 | 0x80);
            bits >>= 7;
        }
        self.bytes.push(bits as u8);
    }

    fn sized(&mut self, bytes: &[u8]) {
        self.long(bytes.len() as i64);
        self.bytes.extend(bytes);
    }
}

/// Infinities and NaN are written as text.
fn float(value: &Value) -> Option<f64> {
    value.as_f64().or_else(|| value.as_str()?.parse().ok())
}

/// Bytes are written as the characters with their numbers.
fn latin(text: &str) -> Option<Vec<u8>> {
    text.chars().map(|one| u8::try_from(one).ok()).collect()
}
