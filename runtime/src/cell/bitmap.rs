//! A set of slots, as a bit for each.

#[derive(Default)]
pub(super) struct Bitmap(Vec<u64>);

impl Bitmap {
    #[inline]
    pub fn contains(&self, slot: usize) -> bool {
        self.0.get(slot / 64).is_some_and(|word| word & bit(slot) != 0)
    }

    /// Returns true if it is new.
    #[inline]
    pub fn insert(&mut self, slot: usize) -> bool {
        if self.0.len() <= slot / 64 {
            self.0.resize(slot / 64 + 1, 0);
        }
        let new = !self.contains(slot);
        self.0[slot / 64] |= bit(slot);
        new
    }

    #[inline]
    pub fn remove(&mut self, slot: usize) {
        self.0.get_mut(slot / 64).into_iter().for_each(|word| *word &= !bit(slot));
    }
}

#[inline]
fn bit(slot: usize) -> u64 {
    1 << (slot % 64)
}
