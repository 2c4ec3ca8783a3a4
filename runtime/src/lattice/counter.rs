//! A count to which many contribute.

use serde::{Deserialize, Serialize};

use super::{Lattice, Map, Max};

/// A count that goes up and down.
///
/// Adding is not idempotent, so a counter keeps what each contributor has added and taken away
/// in all. Each contributor must make its changes one after another, under a name of its own.
///
/// ```
/// # use propnet_runtime::lattice::{Counter, Lattice};
/// let mut stock = Counter::default();
/// let delivery = stock.add("oslo", 5);
/// stock.add("bergen", -3);
/// stock.merge(&delivery); // Heard twice, counted once.
/// assert_eq!(stock.total(), 2);
/// ```
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, Lattice)]
#[lattice(crate = crate, name = "counter")]
pub struct Counter {
    added: Map<String, Max<u64>>,
    taken: Map<String, Max<u64>>,
}

impl Counter {
    /// Changes the count, and returns the delta to tell. A contributor's additions saturate at
    /// `u64::MAX`, as do its subtractions.
    pub fn add(&mut self, contributor: &str, amount: i64) -> Self {
        let raise = |parts: &Map<String, Max<u64>>| {
            let before = parts.get(contributor).map_or(0, |part| part.0);
            Map::of(contributor.to_owned(), Max(before.saturating_add(amount.unsigned_abs())))
        };
        let delta = match amount < 0 {
            true => Self { taken: raise(&self.taken), ..Self::default() },
            false => Self { added: raise(&self.added), ..Self::default() },
        };
        self.merge(&delta);
        delta
    }

    /// The count. It can fall, so compute with it in a view and not in a propagator.
    pub fn total(&self) -> i128 {
        let sum = |parts: &Map<_, Max<u64>>| parts.values().map(|n| i128::from(n.0)).sum::<i128>();
        sum(&self.added) - sum(&self.taken)
    }
}
