//! Keys and values as MessagePack, for links and for the store.

use std::io;

use rmp_serde::decode::Error::DepthLimitExceeded;
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::hooks::ParcelError;

/// How deep a value may nest.
const MAX_DEPTH: usize = 128;

/// How many values may follow one another. A small one takes many times its bytes once decoded, and
/// a sender closes its message long before this.
const MAX_ITEMS: usize = 1 << 20;

pub(crate) fn encode(
    bytes: &mut impl io::Write,
    value: &impl Serialize,
) -> Result<(), ParcelError> {
    rmp_serde::encode::write(bytes, value).map_err(ParcelError::value)
}

/// How many bytes [`encode`] would write.
pub(crate) fn encoded_len(value: &impl Serialize) -> Result<usize, ParcelError> {
    struct Count(usize);

    impl io::Write for Count {
        fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
            self.0 += bytes.len();
            Ok(bytes.len())
        }

        fn flush(&mut self) -> io::Result<()> {
            Ok(())
        }
    }

    let mut count = Count(0);
    encode(&mut count, value).map(|()| count.0)
}

/// The values that were encoded one after another.
pub(crate) fn decode_all<T: DeserializeOwned>(bytes: &[u8]) -> Result<Vec<T>, ParcelError> {
    let mut decoder = rmp_serde::Deserializer::new(bytes);
    decoder.set_max_depth(MAX_DEPTH);
    let mut items = Vec::new();
    while !decoder.get_ref().is_empty() {
        if items.len() == MAX_ITEMS {
            return Err(over_limit(MAX_ITEMS, "elements in a message"));
        }
        items.push(T::deserialize(&mut decoder).map_err(|error| match error {
            DepthLimitExceeded => over_limit(MAX_DEPTH, "levels of nesting"),
            error => ParcelError::value(error),
        })?);
    }
    Ok(items)
}

fn over_limit(limit: usize, what: &str) -> ParcelError {
    ParcelError::Value(format!("over the limit of {limit} {what}"))
}
