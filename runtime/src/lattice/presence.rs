//! The lattices among the standard types: `()` and `Option`.

use super::{Invalid, Lattice, signature};

/// Says nothing but that it is there. A `Table<K, ()>` is a set of keys.
impl Lattice for () {
    fn name() -> String {
        "unit".into()
    }

    fn merge(&mut self, (): &Self) -> Option<Self> {
        None
    }

    fn bottom() -> Option<Self> {
        Some(())
    }
}

/// `None` is below every value, which suits a struct's field that is not known yet.
///
/// MessagePack writes `Some(())` and `Some(None)` as it writes `None`, so use a
/// [`Flag`](super::Flag) for the first and do not nest options.
impl<L: Lattice> Lattice for Option<L> {
    fn name() -> String {
        format!("option<{}>", signature::<L>())
    }

    fn merge(&mut self, other: &Self) -> Option<Self> {
        match (self.as_mut(), other) {
            (_, None) => None,
            (Some(held), Some(other)) => held.merge(other).map(Some),
            (None, Some(_)) => {
                self.clone_from(other);
                Some(other.clone())
            }
        }
    }

    fn covers(&self, other: &Self) -> bool {
        other.as_ref().is_none_or(|other| self.as_ref().is_some_and(|held| held.covers(other)))
    }

    fn is_contradiction(&self) -> bool {
        self.as_ref().is_some_and(L::is_contradiction)
    }

    fn admit(&mut self) -> Result<(), Invalid> {
        self.as_mut().map_or(Ok(()), L::admit)
    }

    fn bottom() -> Option<Self> {
        Some(None)
    }

    fn size(&self) -> usize {
        self.as_ref().map_or(1, L::size)
    }
}
