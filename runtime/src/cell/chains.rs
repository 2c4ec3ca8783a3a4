//! A list per slot, with no allocation for each.

use std::num::NonZeroU32;

/// The position of a node, counted from one.
type Link = Option<NonZeroU32>;

/// Nodes are kept in blocks of this many, so that growing copies nothing and leaves no holes.
const BLOCK: usize = 512;

/// Heads are kept in pages of this many, so that a large shard's first item costs no more than any.
const PAGE: usize = 1024;

pub(super) struct Chains<T> {
    heads: Vec<Vec<Link>>,
    full: Vec<Vec<(T, Link)>>,
    last: Vec<(T, Link)>,
}

impl<T> Chains<T> {
    /// Gives the item's position, which is higher than any before.
    #[inline(always)]
    pub fn push(&mut self, slot: usize, item: T) -> u32 {
        if self.heads.get(slot / PAGE).is_none_or(|page| page.len() <= slot % PAGE) {
            self.make_head(slot);
        }
        if self.last.len() == BLOCK {
            self.full.push(std::mem::replace(&mut self.last, Vec::with_capacity(BLOCK)));
        }
        let link = u32::try_from(self.len() + 1).expect("a shard has under 2^32 list entries");
        let head = &mut self.heads[slot / PAGE][slot % PAGE];
        self.last.push((item, std::mem::replace(head, NonZeroU32::new(link))));
        link
    }

    #[cold]
    fn make_head(&mut self, slot: usize) {
        self.heads.resize_with(self.heads.len().max(slot / PAGE + 1), Vec::new);
        self.heads[slot / PAGE].resize((slot + 1).next_power_of_two().min(PAGE), None);
    }

    #[inline]
    fn head(&self, slot: usize) -> Link {
        *self.heads.get(slot / PAGE)?.get(slot % PAGE)?
    }

    /// The number of items in all.
    pub fn len(&self) -> usize {
        self.full.len() * BLOCK + self.last.len()
    }

    #[inline]
    pub fn has_any(&self, slot: usize) -> bool {
        self.head(slot).is_some()
    }

    /// A slot's items, newest first.
    pub fn of(&self, slot: usize) -> impl Iterator<Item = &T> {
        self.positioned(slot).map(|(_, item)| item)
    }

    pub fn positioned(&self, slot: usize) -> impl Iterator<Item = (u32, &T)> {
        let mut next = self.head(slot);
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
        self.heads.last().map_or(0, |last| (self.heads.len() - 1) * PAGE + last.len())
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
