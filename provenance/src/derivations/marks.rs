//! A set of stamps, as a bit for each.

use propnet_runtime::hooks::Stamp;

#[derive(Default)]
pub(crate) struct Marks {
    words: Vec<u64>,
}

impl Marks {
    /// Returns true if it is new.
    pub fn insert(&mut self, stamp: Stamp) -> bool {
        let ((word, bit), new) = (locate(stamp), !self.contains(stamp));
        if self.words.len() <= word {
            self.words.resize(word + 1, 0);
        }
        self.words[word] |= bit;
        new
    }

    #[inline]
    pub fn remove(&mut self, stamp: Stamp) {
        let (word, bit) = locate(stamp);
        self.words.get_mut(word).into_iter().for_each(|word| *word &= !bit);
    }

    #[inline]
    pub fn contains(&self, stamp: Stamp) -> bool {
        let (word, bit) = locate(stamp);
        self.words.get(word).is_some_and(|word| word & bit != 0)
    }

    pub fn count(&self) -> usize {
        self.words.iter().map(|word| word.count_ones() as usize).sum()
    }
}

#[inline]
fn locate(Stamp(number): Stamp) -> (usize, u64) {
    ((number.get() / u64::BITS) as usize, 1 << (number.get() % u64::BITS))
}
