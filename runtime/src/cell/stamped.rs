//! What a stamped shard keeps, so that an element can lose writes and be filled again.
//!
//! Most elements are one write, and then this takes four bytes for each.

use std::hint::black_box;

use foldhash::HashMap;

use super::bitmap::Bitmap;
use super::chains::Chains;
use super::contributors::Contributors;
use super::journal::UnsavedInputs;
use super::support::Support;
use crate::hooks::Stamp;
use crate::lattice::Lattice;

pub(super) struct Stamped<V> {
    /// The stamp of each element that is one write, and the writes of those that are more.
    sole: Vec<Option<Stamp>>,
    several: HashMap<usize, Support<V>>,
    /// Everything that was told, also where it changed nothing, but for what is `in_place`.
    pub told: Chains<(Stamp, V)>,
    /// The elements that are just what they were told, once. That needs no copy until they change.
    in_place: Bitmap,
    pub contributors: Contributors,
    /// Set if the network has a store.
    pub unsaved: Option<UnsavedInputs<V>>,
}

impl<V> Stamped<V> {
    pub fn new(slots: usize) -> Self {
        Self {
            sole: vec![None; slots],
            several: HashMap::default(),
            told: Chains::default(),
            in_place: Bitmap::default(),
            contributors: Contributors::default(),
            unsaved: None,
        }
    }

    /// Brings into the cache what reading these elements, or offering to them, will need.
    pub fn fetch(&self, slots: impl Iterator<Item = usize> + Clone) {
        let stamps = slots.clone().filter_map(|slot| self.sole.get(slot));
        black_box(stamps.filter(|stamp| stamp.is_some()).count());
        if !self.contributors.is_empty() {
            black_box(slots.filter(|&slot| self.contributors.has_any(slot)).count());
        }
    }

    /// Whether an element is just what it was told, once.
    pub fn is_in_place(&self, slot: usize) -> bool {
        self.in_place.contains(slot)
    }

    pub fn add_slot(&mut self) {
        self.sole.push(None);
    }

    /// The writes of the element in `slot`, oldest first.
    pub fn writes<'a>(
        &'a self,
        slot: usize,
        element: &'a Option<V>,
    ) -> impl Iterator<Item = (Stamp, &'a V)> {
        let sole = self.sole[slot].zip(element.as_ref());
        let several = if sole.is_some() { None } else { self.several.get(&slot) };
        sole.into_iter().chain(several.into_iter().flat_map(|support| support.writes(element)))
    }

    /// What the element in `slot` was told, newest first.
    pub fn told_to<'a>(
        &'a self,
        slot: usize,
        element: &'a Option<V>,
    ) -> impl Iterator<Item = (Stamp, &'a V)> {
        let in_place = self.writes(slot, element).filter(move |_| self.in_place.contains(slot));
        self.told.of(slot).map(|(stamp, value)| (*stamp, value)).chain(in_place)
    }
}

impl<V: Lattice> Stamped<V> {
    /// Appends the stamps that an element's value rests on.
    #[inline]
    pub fn cite(&mut self, slot: usize, into: &mut Vec<Stamp>) {
        match self.sole[slot] {
            Some(stamp) => into.push(stamp),
            None => self.cite_several(slot, into),
        }
    }

    fn cite_several(&mut self, slot: usize, into: &mut Vec<Stamp>) {
        self.several.get_mut(&slot).into_iter().for_each(|support| support.cite(into));
    }

    /// Notes the write that fills an empty element.
    #[inline]
    pub fn fill(&mut self, slot: usize, stamp: Stamp) {
        self.sole[slot] = Some(stamp);
    }

    /// Changes an element that has a value, and its writes.
    pub fn change<T>(
        &mut self,
        slot: usize,
        element: &mut Option<V>,
        change: impl FnOnce(&mut Support<V>, &mut Option<V>) -> T,
    ) -> T {
        self.copy_out(slot, element);
        let Some(stamp) = self.sole[slot] else {
            let support = self.several.entry(slot).or_default();
            let result = change(support, element);
            if !matches!(support, Support::Many(_)) {
                self.sole[slot] = support.sole();
                self.several.remove(&slot);
            }
            return result;
        };
        let mut support = Support::One(stamp);
        let result = change(&mut support, element);
        self.sole[slot] = support.sole();
        if matches!(support, Support::Many(_)) {
            self.several.insert(slot, support);
        }
        result
    }

    /// Keeps what an element is told.
    pub fn keep_told(&mut self, slot: usize, element: &Option<V>, stamp: Stamp, value: V) {
        self.copy_out(slot, element);
        self.told.push(slot, (stamp, value));
    }

    /// Notes that an element's one write is the only thing that it was ever told.
    pub fn keep_in_place(&mut self, slot: usize) {
        self.in_place.insert(slot);
    }

    fn copy_out(&mut self, slot: usize, element: &Option<V>) {
        if self.in_place.contains(slot)
            && let Some(told) = self.sole[slot].zip(element.clone())
        {
            self.in_place.remove(slot);
            self.told.push(slot, told);
        }
    }
}
