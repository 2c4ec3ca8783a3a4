//! A list per slot, with no allocation for each.

use std::num::NonZeroU32;

/// The position of a node, counted from one.
type Link = Option<NonZeroU32>;

/// Nodes are kept in blocks of this many, so that growing copies nothing and leaves no holes.
const BLOCK: usize = 512;

pub(super) struct Chains<T> {
    heads: Vec<Link>,
    full: Vec<Vec<(T, Link)>>,
    last: Vec<(T, Link)>,
}

impl<T> Chains<T> {
    /// Gives the item's position, which is higher than any before.
    #[inline(always)]
    pub fn push(&mut self, slot: usize, item: T) -> u32 {
        if self.heads.len() <= slot {
            self.heads.resize(slot + 1 + slot / 64, None);
        }
        if self.last.len() == BLOCK {
            self.full.push(std::mem::replace(&mut self.last, Vec::with_capacity(BLOCK)));
        }
        self.last.push((item, self.heads[slot]));
        let link = u32::try_from(self.len()).expect("a shard has under 2^32 list entries");
        self.heads[slot] = NonZeroU32::new(link);
        link
    }

    /// The number of items in all.
    pub fn len(&self) -> usize {
        self.full.len() * BLOCK + self.last.len()
    }

    #[inline]
    pub fn has_any(&self, slot: usize) -> bool {
        self.heads.get(slot).is_some_and(Option::is_some)
    }

    /// A slot's items, newest first.
    pub fn of(&self, slot: usize) -> impl Iterator<Item = &T> {
        self.positioned(slot).map(|(_, item)| item)
    }

    pub fn positioned(&self, slot: usize) -> impl Iterator<Item = (u32, &T)> {
        let mut next = self.heads.get(slot).copied().flatten();
        std::iter::from_fn(move || {
            let link = next?.get();
            let at = link as usize - 1;
            let node = &self.full.get(at / BLOCK).unwrap_or(&self.last)[at % BLOCK];
            next = node.1;
            Some((link, &node.0))
        })
    }

    /// A bound on the slots that have items.
    pub fn slots(&self) -> usize {
        self.heads.len()
    }

    pub fn items(&self) -> impl Iterator<Item = &T> {
        self.full.iter().flatten().chain(&self.last).map(|(item, _)| item)
    }
}

impl<T> Default for Chains<T> {
    fn default() -> Self {
        Self { heads: Vec::new(), full: Vec::new(), last: Vec::new() }
    }
}
