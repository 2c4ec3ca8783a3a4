//! `propnet cache`.

use propnet_sql::{ColumnCache, Error};
use serde_json::json;

use crate::failure::Failure;
use crate::output::{Format, print};

pub fn run(clears: bool, format: Format) -> Result<(), Failure> {
    let cache = ColumnCache::new(0);
    if clears {
        cache.clear().map_err(Error::from)?;
    }
    let usage = cache.usage().map_err(Error::from)?;
    let row = [json!(cache.folder().to_string_lossy()), json!(usage.entries), json!(usage.bytes)];
    Ok(print(format, ["folder", "entries", "bytes"], [row])?)
}
