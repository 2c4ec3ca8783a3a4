//! The stamped writes that make up one element.
//!
//! The element's value is the merge of its writes, and no write holds more than was offered under
//! its stamp. So when some stamps are forgotten, the merge of the rest owes nothing to them.

use crate::hooks::Stamp;
use crate::lattice::Lattice;

/// Up to this many writes, each is tested against all the others together.
const FEW: usize = 8;

/// What a merge added to an element.
pub(super) enum Gain<V> {
    /// The element was empty.
    First,
    Delta(V),
}

/// Merges an offer into an element that has no stamps.
pub(super) fn absorb<V: Lattice>(element: &mut Option<V>, offer: V) -> Option<Gain<V>> {
    match element {
        Some(held) => held.merge(&offer).map(Gain::Delta),
        None => {
            *element = Some(offer);
            Some(Gain::First)
        }
    }
}

#[derive(Default)]
pub(crate) enum Support<V> {
    #[default]
    Empty,
    /// One write, whose value is the element's.
    One(Stamp),
    Many(Box<Writes<V>>),
}

pub(crate) struct Writes<V> {
    /// Oldest first.
    list: Vec<(Stamp, V)>,
    /// How many were added since redundant ones were last dropped.
    untidy: usize,
}

impl<V: Lattice> Support<V> {
    /// Merges an offer into `element`. It asks for a stamp only if the offer has something new.
    pub(super) fn absorb(
        &mut self,
        element: &mut Option<V>,
        offer: V,
        stamp: impl FnOnce() -> Stamp,
    ) -> Option<(Gain<V>, Stamp)> {
        let held = match element {
            Some(held) if held.covers(&offer) => return None,
            Some(held) if !offer.covers(held) => held,
            _ => {
                let (gain, stamp) = (absorb(element, offer)?, stamp());
                *self = Self::One(stamp);
                return Some((gain, stamp));
            }
        };
        if let Self::One(first) = *self {
            *self = Self::Many(Box::new(Writes { list: vec![(first, held.clone())], untidy: 0 }));
        }
        let Self::Many(writes) = self else { unreachable!("an element with a value has a write") };
        let (delta, stamp) = (held.merge(&offer)?, stamp());
        // A delta may owe something to the older writes, as a contradiction does.
        let part = if offer.covers(&delta) { delta } else { offer };
        writes.list.push((stamp, part.clone()));
        writes.untidy += 1;
        // Tidying costs about a copy of the value, so that cost is spread over as many writes.
        if writes.untidy >= held.size() {
            writes.tidy();
        }
        Some((Gain::Delta(part), stamp))
    }

    /// Appends the stamps of the writes that are not redundant.
    pub fn cite(&mut self, into: &mut Vec<Stamp>) {
        match self {
            Self::Empty => {}
            Self::One(stamp) => into.push(*stamp),
            Self::Many(writes) => {
                writes.tidy();
                into.extend(writes.list.iter().map(|(stamp, _)| *stamp));
            }
        }
    }

    /// Drops the writes whose stamps are `gone`, and says whether there were any.
    pub(super) fn forget(&mut self, element: &mut Option<V>, gone: &dyn Fn(Stamp) -> bool) -> bool {
        if !self.writes(element).any(|(stamp, _)| gone(stamp)) {
            return false;
        }
        *element = None;
        if let Self::Many(writes) = std::mem::take(self) {
            for (stamp, value) in writes.list.into_iter().filter(|(stamp, _)| !gone(*stamp)) {
                self.absorb(element, value, || stamp);
            }
        }
        true
    }
}

impl<V> Support<V> {
    pub fn sole(&self) -> Option<Stamp> {
        if let Self::One(stamp) = self { Some(*stamp) } else { None }
    }

    /// The writes of `element`, oldest first.
    pub fn writes<'a>(&'a self, element: &'a Option<V>) -> impl Iterator<Item = (Stamp, &'a V)> {
        let (one, many) = match self {
            Self::Empty => (None, &[][..]),
            Self::One(stamp) => (element.as_ref().map(|value| (*stamp, value)), &[][..]),
            Self::Many(writes) => (None, &writes.list[..]),
        };
        one.into_iter().chain(many.iter().map(|(stamp, value)| (*stamp, value)))
    }
}

impl<V: Lattice> Writes<V> {
    /// Drops the writes that later ones cover and, if few are left, any that the others cover.
    fn tidy(&mut self) {
        if std::mem::take(&mut self.untidy) == 0 {
            return;
        }
        let mut later = None;
        self.list.reverse();
        self.list.retain(|(_, value)| absorb(&mut later, value.clone()).is_some());
        self.list.reverse();
        if self.list.len() <= FEW {
            // The oldest is already known to be needed, and so is the newest.
            for position in (1..self.list.len() - 1).rev() {
                if self.is_redundant(position) {
                    self.list.remove(position);
                }
            }
        }
    }

    fn is_redundant(&self, position: usize) -> bool {
        let mut others = self.list[0].1.clone();
        for (_, value) in self.list[1..position].iter().chain(&self.list[position + 1..]) {
            others.merge(value);
        }
        others.covers(&self.list[position].1)
    }
}
