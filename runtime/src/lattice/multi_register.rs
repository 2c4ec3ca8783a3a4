//! A register that keeps concurrent writes.

use serde::{Deserialize, Serialize};

use super::{Datum, Lattice, Lexicographic, Map, Max, Once};

/// The writes that no other write has seen: one value, or several that were written concurrently.
///
/// Each writer must make its writes one after another, under a name of its own.
///
/// ```
/// # use propnet_runtime::lattice::{Lattice, MultiRegister};
/// let (mut here, mut there) = (MultiRegister::default(), MultiRegister::default());
/// here.write("oslo", 1);
/// here.merge(&there.write("bergen", 2));
/// assert_eq!(here.values().collect::<Vec<_>>(), [&2, &1]);
/// here.write("oslo", 3);
/// assert_eq!(here.values().collect::<Vec<_>>(), [&3]);
/// ```
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, Lattice)]
#[lattice(crate = crate, name = "multi-register")]
#[serde(bound = "T: Datum")]
pub struct MultiRegister<T> {
    /// Each writer's last write, with its number.
    last: Map<String, Lexicographic<u64, Once<T>>>,
    /// The number of each writer's last write that some other write has seen.
    replaced: Map<String, Max<u64>>,
}

impl<T: Datum> MultiRegister<T> {
    /// Replaces every value that this copy holds, and returns the delta to tell.
    pub fn write(&mut self, writer: &str, value: T) -> Self {
        let written = self.last.get(writer).map_or(0, |write| write.rank);
        let rank = written.max(self.replaced_up_to(writer)).saturating_add(1);
        let seen = self.last.iter().map(|(writer, write)| (writer.clone(), Max(write.rank)));
        let known = self.replaced.iter().map(|(writer, number)| (writer.clone(), *number));
        let delta = Self {
            last: Map::of(writer.to_owned(), Lexicographic { rank, value: Once::Value(value) }),
            replaced: seen.chain(known).collect(),
        };
        self.merge(&delta);
        delta
    }

    /// The values that stand, in the order of their writers' names.
    pub fn values(&self) -> impl Iterator<Item = &T> {
        self.last
            .iter()
            .filter(|(writer, write)| write.rank > self.replaced_up_to(writer))
            .filter_map(|(_, write)| write.value.get())
    }

    fn replaced_up_to(&self, writer: &str) -> u64 {
        self.replaced.get(writer).map_or(0, |number| number.0)
    }
}

impl<T> Default for MultiRegister<T> {
    fn default() -> Self {
        Self { last: Map::default(), replaced: Map::default() }
    }
}
