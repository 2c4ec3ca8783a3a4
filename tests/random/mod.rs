//! Random networks with cycles, a naive reference for them, and hosts linked in memory.

mod build;
mod cluster;
mod design;
mod reference;
mod toy;

use fastrand::Rng;
use propnet::net::simulation;

pub use self::build::Handles;
pub use self::cluster::Cluster;
pub use self::design::{Design, Spot, Tell};
pub use self::reference::{State, believed};
pub use self::toy::Toy;

/// Runs a property with a generator for each of `count` seeds, and names the seed that fails.
pub fn for_each_seed(count: u64, property: impl Fn(&mut Rng)) {
    simulation::for_each_seed(count, |seed| property(&mut Rng::with_seed(seed)));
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
