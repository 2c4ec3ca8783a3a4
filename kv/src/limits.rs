//! How large things may be.

use std::time::Duration;

use crate::{Error, Result};

/// Of a name, a row key, a marker or an accessor.
pub(crate) const KEY_BYTES: usize = 1 << 10;
pub(crate) const VALUE_BYTES: usize = 1 << 20;
pub(crate) const REASON_BYTES: usize = 16 << 10;

/// It has room for four keys in which every character is escaped.
pub(crate) const EXPRESSION_BYTES: usize = 64 << 10;
pub(crate) const NESTING: usize = 8;

pub(crate) const BATCH_WRITES: usize = 10_000;
pub(crate) const BATCH_BYTES: usize = 8 << 20;

pub(crate) const TTL: Duration = Duration::from_secs(100 * 366 * 24 * 3600);

/// A page ends with the item that reaches either.
pub(crate) const PAGE_ITEMS: usize = 1000;
pub(crate) const PAGE_BYTES: usize = 4 << 20;

/// Of the keys and values of a row that is read as of a time.
pub(crate) const PAST_BYTES: usize = 64 << 20;

pub(crate) fn check(what: &str, bytes: usize, limit: usize) -> Result<()> {
    match bytes > limit {
        true => Err(Error::Invalid(format!("{what} has {bytes} bytes, and the limit is {limit}"))),
        false => Ok(()),
    }
}
