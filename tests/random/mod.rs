//! Random networks with cycles, a naive reference for them, and hosts linked in memory.

mod build;
mod cluster;
mod design;
mod reference;
mod toy;

use std::panic::{AssertUnwindSafe, catch_unwind};

use fastrand::Rng;

pub use self::build::Handles;
pub use self::cluster::Cluster;
pub use self::design::{Design, Spot, Tell};
pub use self::reference::{State, believed};
pub use self::toy::Toy;

/// Runs a property from each of `count` seeds, and names the seed that fails.
///
/// `PROPNET_SEED=7` runs only that seed, and `PROPNET_SEEDS=100000` runs that many.
pub fn for_each_seed(count: u64, property: impl Fn(&mut Rng)) {
    let setting = |name| std::env::var(name).ok().map(|number| number.parse::<u64>().unwrap());
    let seeds = match setting("PROPNET_SEED") {
        Some(seed) => seed..seed + 1,
        None => 0..setting("PROPNET_SEEDS").unwrap_or(count),
    };
    for seed in seeds {
        let outcome = catch_unwind(AssertUnwindSafe(|| property(&mut Rng::with_seed(seed))));
        assert!(outcome.is_ok(), "it fails with PROPNET_SEED={seed}");
    }
}

/// Calls a generic property with one of the toy lattices, chosen at random.
macro_rules! with_any_toy {
    ($property:ident) => {
        |random: &mut fastrand::Rng| match random.u8(..7) {
            0 | 1 => $property::<propnet::lattice::Min<u8>>(random),
            2 | 3 => $property::<propnet::lattice::Set<u8>>(random),
            4 => $property::<propnet::lattice::Interval>(random),
            5 => {
                $property::<propnet::lattice::Lexicographic<u8, propnet::lattice::Set<u8>>>(random)
            }
            _ => $property::<propnet::lattice::Once<u8>>(random),
        }
    };
}
pub(crate) use with_any_toy;
