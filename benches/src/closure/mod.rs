//! The transitive closure of a random graph.

pub mod ascent;
pub mod datafrog;
pub mod ours;

use std::collections::{BTreeMap, HashSet};

use crate::Result;
use crate::outcome::{Checksum, Checksums, Figure, expect};
use crate::random::Random;

/// From one node to another.
type Pair = (u32, u32);

/// The closure grows with the square of the nodes, so they grow with the root of the scale.
pub fn edges(scale: u32) -> Vec<Pair> {
    let nodes = (2000 * 2000 * u64::from(scale)).isqrt() as u32;
    let mut random = Random::new(2);
    (0..2 * nodes).map(|_| (random.below(nodes), random.below(nodes))).collect()
}

fn checksum(pairs: impl IntoIterator<Item = Pair>) -> Checksum {
    let hash = |(from, to)| Random::new(u64::from(from) << 32 | u64::from(to)).next();
    pairs.into_iter().map(hash).collect()
}

/// A depth-first search from each node.
pub fn answers(scale: u32) -> Result<Checksums> {
    let mut successors = BTreeMap::<u32, Vec<u32>>::new();
    for (from, to) in edges(scale) {
        successors.entry(from).or_default().push(to);
    }
    let found = checksum(successors.iter().flat_map(|(&from, first)| {
        let (mut reached, mut stack) = (HashSet::new(), first.clone());
        while let Some(node) = stack.pop() {
            if reached.insert(node) {
                stack.extend(successors.get(&node).into_iter().flatten());
            }
        }
        reached.into_iter().map(move |to| (from, to))
    }));
    if scale == 1 {
        expect("the size of the reference's closure", found.count, 2_556_601)?;
    }
    Ok(Checksums::from([(Figure::Initial, found)]))
}
