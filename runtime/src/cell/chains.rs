//! A list per slot, all in one allocation.

use std::num::NonZeroU32;

/// The position of a node, counted from one.
type Link = Option<NonZeroU32>;

pub(super) struct Chains<T> {
    heads: Vec<Link>,
    nodes: Vec<(T, Link)>,
}

impl<T> Chains<T> {
    /// Gives the item's position, which is higher than any before.
    #[inline]
    pub fn push(&mut self, slot: usize, item: T) -> u32 {
        if self.heads.len() <= slot {
            self.heads.resize((slot + 1).next_multiple_of(slot / 64 + 1), None);
        }
        self.nodes.push((item, self.heads[slot]));
        let link = u32::try_from(self.nodes.len()).expect("a shard has under 2^32 list entries");
        self.heads[slot] = NonZeroU32::new(link);
        link
    }

    /// A slot's items, newest first.
    pub fn of(&self, slot: usize) -> impl Iterator<Item = &T> {
        self.positioned(slot).map(|(_, item)| item)
    }

    pub fn positioned(&self, slot: usize) -> impl Iterator<Item = (u32, &T)> {
        let node = |link: NonZeroU32| &self.nodes[link.get() as usize - 1];
        let head = self.heads.get(slot).copied().flatten();
        std::iter::successors(head, move |&link| node(link).1)
            .map(move |link| (link.get(), &node(link).0))
    }

    /// A bound on the slots that have items.
    pub fn slots(&self) -> usize {
        self.heads.len()
    }

    pub fn items(&self) -> impl Iterator<Item = &T> {
        self.nodes.iter().map(|(item, _)| item)
    }
}

impl<T> Default for Chains<T> {
    fn default() -> Self {
        Self { heads: Vec::new(), nodes: Vec::new() }
    }
}
