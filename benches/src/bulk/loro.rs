//! One commit, whose update is exported and imported into a second document in memory.

use std::time::Instant;

use loro::{ExportMode, LoroDoc, LoroValue, ValueOrContainer};

use super::checksum;
use crate::Result;
use crate::outcome::{Figure, Outcome, expect};

pub fn run(entries: &[(String, u64)]) -> Result<Outcome> {
    let (near, far) = (LoroDoc::new(), LoroDoc::new());
    let [near_map, far_map] = [&near, &far].map(|doc| doc.get_map("entries"));

    let started = Instant::now();
    for (key, value) in entries {
        near_map.insert(key, value.cast_signed())?;
    }
    near.commit();
    let update = near.export(ExportMode::all_updates())?;
    far.import(&update)?;
    // Loro can put off decoding until the first read.
    expect("the number of loro's keys", far_map.len(), entries.len())?;
    Ok(Outcome::of(Figure::Initial, started.elapsed(), || {
        checksum(entries, |key| match far_map.get(key)? {
            ValueOrContainer::Value(LoroValue::I64(value)) => Some(value.cast_unsigned()),
            _ => None,
        })
    }))
}
