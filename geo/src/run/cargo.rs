//! The cell that rows are shipped in.

use std::collections::BTreeMap;
use std::fmt;
use std::sync::Arc;

use propnet_runtime::Lattice;
use serde::{Deserialize, Serialize};
use serde_bytes::ByteBuf;

/// Numbered pieces. The sender adds them, and the receiver raises the floor past those that it has put
/// away, which frees them at both ends and lets the sender go on.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Cargo {
    floor: u64,
    pieces: BTreeMap<u64, Arc<ByteBuf>>,
}

impl Cargo {
    pub fn of(number: u64, piece: Vec<u8>) -> Self {
        Self { floor: 0, pieces: [(number, Arc::new(piece.into()))].into() }
    }

    /// It says that so many pieces have been put away.
    pub fn above(floor: u64) -> Self {
        Self { floor, pieces: BTreeMap::new() }
    }

    pub fn piece(&self, number: u64) -> Option<&[u8]> {
        self.pieces.get(&number).map(|piece| &piece[..])
    }
}

impl Lattice for Cargo {
    fn name() -> String {
        "cargo".to_owned()
    }

    fn merge(&mut self, other: &Self) -> Option<Self> {
        let mut new = Self::above(if other.floor > self.floor { other.floor } else { 0 });
        self.floor = self.floor.max(other.floor);
        self.pieces = self.pieces.split_off(&self.floor);
        for (&number, piece) in other.pieces.range(self.floor..) {
            // A number is given to one piece. Were it given to two, the merge would still have its laws.
            if self.pieces.get(&number).is_none_or(|own| own < piece) {
                self.pieces.insert(number, Arc::clone(piece));
                new.pieces.insert(number, Arc::clone(piece));
            }
        }
        (new != Self::default()).then_some(new)
    }

    fn size(&self) -> usize {
        self.pieces.len().max(1)
    }

    fn for_each_piece(&self, visit: &mut dyn FnMut(&Self)) {
        visit(&Self::above(self.floor));
        for (&number, piece) in &self.pieces {
            visit(&Self { floor: 0, pieces: [(number, Arc::clone(piece))].into() });
        }
    }
}

/// It leaves the rows out.
impl fmt::Debug for Cargo {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Cargo")
            .field("floor", &self.floor)
            .field("pieces", &self.pieces.keys())
            .finish()
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn cargo_obeys_the_laws_of_a_lattice() {
        let part = prop_oneof![
            (0..5_u64, 0..2_u8).prop_map(|(number, byte)| Cargo::of(number, vec![byte])),
            (0..5_u64).prop_map(Cargo::above)
        ];
        let merged = |parts: Vec<Cargo>| {
            let mut all = Cargo::default();
            parts.iter().for_each(|part| drop(all.merge(part)));
            all
        };
        propnet_runtime::laws::check(prop::collection::vec(part, 0..4).prop_map(merged)).unwrap();
    }
}
