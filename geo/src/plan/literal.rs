//! Types and constants, and how they are written down.

use arrow::array::{Array, ArrayData, make_array};
use arrow::buffer::Buffer;
use arrow::datatypes::DataType;
use datafusion::common::ScalarValue;
use serde::de::Error as _;
use serde::ser::Error as _;
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use serde_bytes::ByteBuf;

/// How deeply a type that is read may be nested.
const MAX_BRACKETS: usize = 1000;

/// A type. It is written as Arrow displays it.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Kind(pub DataType);

/// A constant of a type with no parts. It is written as its type and, unless it is null, its buffers in Arrow.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Literal(pub ScalarValue);

impl Kind {
    /// The type that one is read back as. That has none of its fields' metadata.
    pub fn of(kind: &DataType) -> Option<Self> {
        kind.to_string().parse().ok().map(Self)
    }
}

impl Literal {
    pub fn of(value: &ScalarValue) -> Option<Self> {
        is_flat(&value.data_type()).then(|| Self(value.clone()))
    }
}

fn is_flat(kind: &DataType) -> bool {
    use DataType::{Binary, BinaryView, Boolean, Null};
    kind.is_primitive() || kind.is_string() || matches!(kind, Null | Boolean | Binary | BinaryView)
}

impl Serialize for Kind {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(&self.0)
    }
}

impl<'de> Deserialize<'de> for Kind {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let text = String::deserialize(deserializer)?;
        if text.matches('(').count() > MAX_BRACKETS {
            return Err(D::Error::custom("a type has too many parts"));
        }
        text.parse().map(Self).map_err(D::Error::custom)
    }
}

impl Serialize for Literal {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let data = self.0.to_array().map_err(S::Error::custom)?.to_data();
        let buffers = data.buffers().iter().map(|buffer| ByteBuf::from(buffer.as_slice()));
        let buffers = (!self.0.is_null()).then(|| Vec::from_iter(buffers));
        (Kind(self.0.data_type()), buffers).serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for Literal {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let value = match <(Kind, Option<Vec<ByteBuf>>)>::deserialize(deserializer)? {
            (Kind(kind), _) if !is_flat(&kind) => {
                return Err(D::Error::custom("a constant has parts"));
            }
            (Kind(kind), None) => ScalarValue::try_from(kind),
            (Kind(kind), Some(buffers)) => {
                let buffers =
                    buffers.iter().map(|bytes| Buffer::from_slice_ref(&bytes[..])).collect();
                let data = ArrayData::try_new(kind, 1, None, 0, buffers, Vec::new());
                ScalarValue::try_from_array(&make_array(data.map_err(D::Error::custom)?), 0)
            }
        };
        value.map(Self).map_err(D::Error::custom)
    }
}
