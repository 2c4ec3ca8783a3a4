//! One transaction, whose update is encoded and applied to a second document in memory.

use std::time::Instant;

use yrs::updates::decoder::Decode;
use yrs::{Any, Doc, Map, Number, Out, Transact, Update};

use super::checksum;
use crate::Result;
use crate::outcome::{Figure, Outcome};

pub fn run(entries: &[(String, u64)]) -> Result<Outcome> {
    let (near, far) = (Doc::new(), Doc::new());
    let [near_map, far_map] = [&near, &far].map(|doc| doc.get_or_insert_map("entries"));

    let started = Instant::now();
    let mut writing = near.transact_mut();
    for (key, value) in entries {
        near_map.insert(&mut writing, key.as_str(), Any::Number(Number::Int(value.cast_signed())));
    }
    writing.commit();
    let update = writing.encode_update_v1();
    let mut receiving = far.transact_mut();
    receiving.apply_update(Update::decode_v1(&update)?)?;
    receiving.commit();
    Ok(Outcome::of(Figure::Initial, started.elapsed(), || {
        checksum(entries, |key| match far_map.get(&receiving, key)? {
            Out::Any(Any::Number(Number::Int(value))) => Some(value.cast_unsigned()),
            // An integer that a float holds exactly is sent as one.
            Out::Any(Any::Number(Number::Float(value))) => Some((value as i64).cast_unsigned()),
            _ => None,
        })
    }))
}
