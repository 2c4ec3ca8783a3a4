//! A stable name for any deserializable type.
//!
//! Hosts must tell `Max<u64>` from `Max<f64>`, but `std::any::type_name` may change between
//! compilers, and a trait of our own could not be implemented for other crates' types. So the type
//! is asked to deserialize itself, and its name is what it asks for: primitives and containers by
//! their kind, structs and enums by the name that they declare to serde.

use serde::de::value::Error;
use serde::de::{self, DeserializeOwned, DeserializeSeed, Deserializer, SeqAccess, Visitor};

/// How far to follow a type, which may be recursive.
const MAX_PARTS: usize = 32;

/// What to answer when a type asks for text. It must accept one for the probe to get past it.
const TEXTS: [&str; 6] =
    ["1", "2000-01-01", "2000-01-01T00:00:00", "2000-01-01T00:00:00Z", "00:00:00", "PT1S"];

/// The name of `T`, such as `u64`, `(string, f64)` or `[Reading(u32, bool)]`. The parts after one
/// that refuses every made-up value are each `_`.
pub(crate) fn shape<T: DeserializeOwned>() -> String {
    let mut answers = Vec::new();
    loop {
        let mut probe = Probe { name: String::new(), parts: 0, answers, asked: 0 };
        let refused = T::deserialize(&mut probe).is_err();
        answers = probe.answers;
        match answers[..probe.asked].last_mut() {
            Some(answer) if refused && *answer + 1 < TEXTS.len() => *answer += 1,
            _ => return probe.name,
        }
    }
}

struct Probe {
    name: String,
    parts: usize,
    /// Which text to give for each request for one, and how many there have been.
    answers: Vec<usize>,
    asked: usize,
}

impl Probe {
    /// Writes what `inner` asks for between two brackets.
    fn within<T>(
        &mut self,
        [open, close]: [&str; 2],
        inner: impl FnOnce(&mut Self) -> Result<T, Error>,
    ) -> Result<T, Error> {
        self.parts += 1;
        if self.parts > MAX_PARTS {
            return self.stop("…");
        }
        self.name.push_str(open);
        let value = inner(self);
        self.name.push_str(close);
        value
    }

    fn stop<T>(&mut self, name: &str) -> Result<T, Error> {
        self.name.push_str(name);
        Err(de::Error::custom("the name is complete"))
    }
}

macro_rules! primitives {
    ($($method:ident => $name:literal, $visit:ident($($value:expr)?);)*) => {$(
        fn $method<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
            self.name.push_str($name);
            visitor.$visit($($value)?)
        }
    )*};
}

impl<'de> Deserializer<'de> for &mut Probe {
    type Error = Error;

    primitives! {
        deserialize_bool => "bool", visit_bool(true);
        deserialize_i8 => "i8", visit_i8(1);
        deserialize_i16 => "i16", visit_i16(1);
        deserialize_i32 => "i32", visit_i32(1);
        deserialize_i64 => "i64", visit_i64(1);
        deserialize_i128 => "i128", visit_i128(1);
        deserialize_u8 => "u8", visit_u8(1);
        deserialize_u16 => "u16", visit_u16(1);
        deserialize_u32 => "u32", visit_u32(1);
        deserialize_u64 => "u64", visit_u64(1);
        deserialize_u128 => "u128", visit_u128(1);
        deserialize_f32 => "f32", visit_f32(1.0);
        deserialize_f64 => "f64", visit_f64(1.0);
        deserialize_char => "char", visit_char('a');
        deserialize_bytes => "bytes", visit_bytes(&[0; 16]);
        deserialize_byte_buf => "bytes", visit_bytes(&[0; 16]);
        deserialize_unit => "()", visit_unit();
        deserialize_any => "any", visit_unit();
    }

    serde::forward_to_deserialize_any!(identifier ignored_any);

    fn deserialize_str<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        self.name.push_str("string");
        self.asked += 1;
        self.answers.resize(self.answers.len().max(self.asked), 0);
        visitor.visit_str(TEXTS[self.answers[self.asked - 1]])
    }

    fn deserialize_string<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        self.deserialize_str(visitor)
    }

    fn deserialize_option<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        self.within(["", "?"], |probe| visitor.visit_some(probe))
    }

    fn deserialize_seq<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        self.within(["[", "]"], |probe| visitor.visit_seq(Items { probe, left: 1 }))
    }

    fn deserialize_tuple<V: Visitor<'de>>(self, len: usize, visitor: V) -> Result<V::Value, Error> {
        self.within(["(", ")"], |probe| visitor.visit_seq(Items { probe, left: len }))
    }

    fn deserialize_map<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        self.name.push_str("map");
        visitor.visit_map(de::value::MapDeserializer::new(std::iter::empty::<((), ())>()))
    }

    fn deserialize_unit_struct<V: Visitor<'de>>(
        self,
        name: &'static str,
        visitor: V,
    ) -> Result<V::Value, Error> {
        self.name.push_str(name);
        visitor.visit_unit()
    }

    fn deserialize_newtype_struct<V: Visitor<'de>>(
        self,
        name: &'static str,
        visitor: V,
    ) -> Result<V::Value, Error> {
        self.name.push_str(name);
        self.within(["(", ")"], |probe| visitor.visit_newtype_struct(probe))
    }

    fn deserialize_tuple_struct<V: Visitor<'de>>(
        self,
        name: &'static str,
        len: usize,
        visitor: V,
    ) -> Result<V::Value, Error> {
        self.name.push_str(name);
        self.deserialize_tuple(len, visitor)
    }

    fn deserialize_struct<V: Visitor<'de>>(
        self,
        name: &'static str,
        fields: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, Error> {
        self.deserialize_tuple_struct(name, fields.len(), visitor)
    }

    fn deserialize_enum<V: Visitor<'de>>(
        self,
        name: &'static str,
        _: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, Error> {
        self.name.push_str(name);
        visitor.visit_enum(de::value::U32Deserializer::new(0))
    }

    fn is_human_readable(&self) -> bool {
        false
    }
}

struct Items<'a> {
    probe: &'a mut Probe,
    left: usize,
}

impl<'de> SeqAccess<'de> for Items<'_> {
    type Error = Error;

    fn next_element_seed<S: DeserializeSeed<'de>>(
        &mut self,
        seed: S,
    ) -> Result<Option<S::Value>, Error> {
        let Some(left) = self.left.checked_sub(1) else { return Ok(None) };
        self.left = left;
        let item = seed.deserialize(&mut *self.probe);
        let item = item.inspect_err(|_| self.probe.name.push_str(&", _".repeat(left)))?;
        if left > 0 {
            self.probe.name.push_str(", ");
        }
        Ok(Some(item))
    }
}

#[cfg(test)]
mod tests {
    use serde::Deserialize;

    use super::shape;

    #[test]
    fn a_type_is_named_by_what_it_asks_serde_for() {
        #[derive(Deserialize)]
        #[serde(rename = "Reading")]
        struct Renamed {
            _line: u32,
            _value: Option<f64>,
        }
        assert_eq!(shape::<u64>(), "u64");
        assert_eq!(shape::<std::sync::Arc<str>>(), shape::<String>());
        assert_eq!(shape::<(String, Vec<Renamed>)>(), "(string, [Reading(u32, f64?)])");
    }

    #[test]
    fn what_follows_a_date_or_a_uuid_is_named_too() {
        assert_eq!(
            shape::<(jiff::civil::Date, jiff::Timestamp, uuid::Uuid, f64)>(),
            "(string, string, bytes, f64)"
        );
        assert_eq!(shape::<(Result<u8, u8>, u64, f64)>(), "(Result, _, _)");
    }

    #[test]
    fn a_recursive_type_has_a_name_of_bounded_length() {
        #[derive(Deserialize)]
        struct Tree {
            _children: Vec<Tree>,
        }
        assert!(shape::<Tree>().contains('…'));
    }
}
