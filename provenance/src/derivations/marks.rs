//! A set of stamps, as a bit for each.

use propnet_runtime::hooks::Stamp;

/// Pages are made as they are needed, so that a few stamps of many take little time and memory.
type Page = [u64; 64];

#[derive(Default)]
pub(crate) struct Marks {
    pages: Vec<Option<Box<Page>>>,
}

impl Marks {
    /// Returns true if it is new.
    pub fn insert(&mut self, stamp: Stamp) -> bool {
        let (page, word, bit) = locate(stamp);
        if self.pages.len() <= page {
            self.pages.resize(page + 1, None);
        }
        let word = &mut self.pages[page].get_or_insert_with(|| Box::new([0; _]))[word];
        std::mem::replace(word, *word | bit) & bit == 0
    }

    pub fn remove(&mut self, stamp: Stamp) {
        let (page, word, bit) = locate(stamp);
        if let Some(Some(page)) = self.pages.get_mut(page) {
            page[word] &= !bit;
        }
    }

    #[inline]
    pub fn contains(&self, stamp: Stamp) -> bool {
        let (page, word, bit) = locate(stamp);
        matches!(self.pages.get(page), Some(Some(page)) if page[word] & bit != 0)
    }

    pub fn intersect(&mut self, other: &Self) {
        self.pages.truncate(other.pages.len());
        for (page, other) in self.pages.iter_mut().zip(&other.pages) {
            match (page, other) {
                (Some(page), Some(other)) => {
                    page.iter_mut().zip(other.iter()).for_each(|(word, other)| *word &= other);
                }
                (page, _) => *page = None,
            }
        }
    }

    pub fn count(&self) -> usize {
        let words = self.pages.iter().flatten().flat_map(|page| page.iter());
        words.map(|word| word.count_ones() as usize).sum()
    }
}

#[inline]
fn locate(Stamp(number): Stamp) -> (usize, usize, u64) {
    let (word, words) = ((number.get() / u64::BITS) as usize, size_of::<Page>() / size_of::<u64>());
    (word / words, word % words, 1 << (number.get() % u64::BITS))
}
