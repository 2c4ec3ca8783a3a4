//! Setting many keys of a last-writer-wins map, until a second replica has them all.

pub mod loro;
pub mod ours;
pub mod yrs;

use crate::Result;
use crate::outcome::{Checksum, Checksums, Figure, expect};
use crate::random::Random;

pub fn entries(scale: u32) -> Vec<(String, u64)> {
    let mut random = Random::new(4);
    (0..200_000 * scale).map(|index| (format!("k{index}"), random.next())).collect()
}

/// Weighs each value by its position, so that one under the wrong key shows.
pub fn checksum(entries: &[(String, u64)], read: impl Fn(&str) -> Option<u64>) -> Checksum {
    (1..)
        .zip(entries)
        .filter_map(|(weight, (key, _))| Some(read(key)?.wrapping_mul(weight)))
        .collect()
}

pub fn answers(scale: u32) -> Result<Checksums> {
    let weighted = (1..).zip(entries(scale)).map(|(weight, (_, value))| value.wrapping_mul(weight));
    let found = Checksum::from_iter(weighted);
    if scale == 1 {
        expect("the reference's sum of the entries", found.sum, 3_817_779_034_992_293_163)?;
    }
    Ok(Checksums::from([(Figure::Initial, found)]))
}
