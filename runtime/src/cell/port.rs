//! One cell's end of a link: its changes as bytes, and a peer's bytes as writes.
//!
//! For each element, one of these always holds: the peer has all that we have, the difference is
//! in our inbox or on its way, [catching up](super::catch_up) will find it, or the peer is about to
//! ask for the element. A host asks for an element when it has lost a write to it, and when it
//! cannot take one that arrives.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::task::Waker;

use super::buckets::Buckets;
use super::catch_up::CatchUp;
use super::codec::{decode_all, encode};
use super::inbox::{Pending, Subscription};
use super::store::Store;
use super::writer::Writer;
use crate::hooks::{Courier, Flow, Inspector, Opening, Parcel, ParcelError, Stamp};
use crate::id::Row;
use crate::lattice::{Key, Lattice};
use crate::propagator::Firing;

/// A parcel is closed once its elements with their enclosure, or its wanted keys, take this many bytes.
const PARCEL_BYTES: usize = 64 << 10;

pub(crate) trait Port: Send {
    /// What the peer should hear next. With `None`, `waker` is woken once there is something.
    fn take(
        &mut self,
        waker: &Waker,
        courier: Option<&mut (dyn Courier + 'static)>,
        inspector: Inspector,
    ) -> Result<Option<Parcel>, ParcelError>;

    fn put(
        &mut self,
        parcel: &Parcel,
        courier: Option<&mut (dyn Courier + 'static)>,
        firing: &mut Firing,
    ) -> Result<(), ParcelError>;

    /// How many elements wait to be taken.
    fn waiting(&self) -> usize;
}

pub(super) struct Mirror<K, V> {
    changes: Subscription<K, V>,
    catch_up: Option<CatchUp>,
    /// Whether a write was refused because the courier lacked something that should go with it.
    lacking: bool,
    outward: Flow,
    inward: Flow,
}

impl<K: Key, V: Lattice> Mirror<K, V> {
    pub fn new(store: Arc<Store<K, V>>, outward: Flow, inward: Flow, opening: Opening) -> Self {
        let changes = Subscription::for_mirror(store);
        let catch_up = match opening {
            Opening::Compare { seed, leads } => Some(CatchUp::new(seed, leads)),
            Opening::SendAll => {
                changes.rewind();
                None
            }
        };
        Self { changes, catch_up, lacking: false, outward, inward }
    }

    /// Appends an element as its key and a list of values, one for each stamp if it has any.
    fn encode(
        &self,
        (row, pending): (Row, Pending<V>),
        bytes: &mut Vec<u8>,
        stamps: &mut Vec<Stamp>,
    ) -> Result<(), ParcelError> {
        let (shard, slot) = (self.changes.store.lock(row.shard()), row.slot());
        let (value, writes): (_, Vec<_>) = match &pending {
            Pending::Whole => (shard.value(slot), shard.writes(slot).collect()),
            Pending::Delta(delta, support) => (delta.as_ref(), support.writes(delta).collect()),
        };
        let Some(value) = value else { return Ok(()) };
        stamps.extend(writes.iter().map(|write| write.0));
        let parts = writes.iter().map(|write| write.1).chain(writes.is_empty().then_some(value));
        encode(bytes, &(shard.key(slot), Vec::from_iter(parts)))
    }

    /// Every write in a parcel, with its row.
    fn decode(&self, bytes: &[u8], firing: &mut Firing) -> Result<Vec<(Row, V)>, ParcelError> {
        let (keys, values): (Vec<K>, Vec<Vec<V>>) = decode_all(bytes)?.into_iter().unzip();
        keys.iter().try_for_each(|key| self.changes.store.check(key))?;
        let mut rows = vec![Row::default(); keys.len()];
        self.changes.store.locate_each(
            keys.into_iter().zip(0..),
            firing,
            |shard, slot, at: usize| {
                rows[at] = shard.row(slot);
            },
        );
        let mut writes = Vec::with_capacity(values.len());
        for (row, values) in rows.into_iter().zip(values) {
            for mut value in values {
                value.admit().map_err(ParcelError::value)?;
                writes.push((row, value));
            }
        }
        Ok(writes)
    }
}

impl<K: Key, V: Lattice> Port for Mirror<K, V> {
    fn take(
        &mut self,
        waker: &Waker,
        courier: Option<&mut (dyn Courier + 'static)>,
        inspector: Inspector,
    ) -> Result<Option<Parcel>, ParcelError> {
        let mut parcel = Parcel { epoch: inspector.epoch(), ..Parcel::default() };
        let (mut stamps, mut counted, mut enclosed) = (Vec::new(), BTreeSet::new(), 0);
        let courier = courier.filter(|_| self.outward == Flow::WithStamps);
        if let Some(catch_up) = &mut self.catch_up {
            parcel.digests = catch_up.take(&self.changes, PARCEL_BYTES)?;
        }
        while parcel.is_empty() {
            if self.changes.sleep(waker) {
                return Ok(None);
            }
            if self.outward == Flow::Nothing {
                // Even the keys that this host wants are not for the peer to see.
                while self.changes.pop().is_some() {}
                let wanted = std::iter::from_fn(|| self.changes.pop_wanted()).count();
                parcel.wants_all = wanted > 0 && self.inward != Flow::Nothing;
                continue;
            }
            while parcel.wanted.len() < PARCEL_BYTES
                && let Some(row) = self.changes.pop_wanted()
            {
                encode(&mut parcel.wanted, self.changes.store.lock(row.shard()).key(row.slot()))?;
            }
            while parcel.elements.len() + enclosed < PARCEL_BYTES
                && let Some(change) = self.changes.pop()
            {
                let before = stamps.len();
                self.encode(change, &mut parcel.elements, &mut stamps)?;
                if let Some(courier) = &courier {
                    enclosed += courier.weigh(&stamps[before..], &mut counted);
                }
            }
        }
        parcel.afresh = std::mem::take(&mut self.lacking);
        if let Some(courier) = courier {
            parcel.enclosure = courier.pack(&stamps, inspector);
        }
        Ok(Some(parcel))
    }

    fn put(
        &mut self,
        parcel: &Parcel,
        courier: Option<&mut (dyn Courier + 'static)>,
        firing: &mut Firing,
    ) -> Result<(), ParcelError> {
        let (store, inbox) = (&self.changes.store, &self.changes.inbox);
        for key in decode_all::<K>(&parcel.wanted)? {
            store.check(&key)?;
            store.find(&key).into_iter().for_each(|row| inbox.push_whole(row));
        }

        if parcel.wants_all {
            self.changes.rewind();
        }
        if let Some(catch_up) = self.catch_up.as_mut().filter(|_| !parcel.digests.is_empty()) {
            catch_up.put(&self.changes, &parcel.digests)?;
            inbox.nudge();
        }

        let writes =
            self.decode(if self.inward == Flow::Nothing { &[] } else { &parcel.elements }, firing)?;
        let mut taken = Buckets::new();
        if let Some(courier) = courier {
            if parcel.afresh {
                courier.start_afresh();
            }
            let is_enclosed = self.inward == Flow::WithStamps && !parcel.enclosure.is_empty();
            let current = parcel.epoch == firing.core.inspector().epoch();
            let places: Vec<_> = writes.iter().map(|(row, _)| store.place(*row)).collect();
            let stamps = match (current, is_enclosed) {
                (true, true) => courier.unpack(&parcel.enclosure, &places),
                (true, false) => {
                    Ok(places.iter().map(|&place| Some(courier.stand_in(place))).collect())
                }
                (false, true) => {
                    courier.overhear(&parcel.enclosure).map(|()| vec![None; places.len()])
                }
                (false, false) => Ok(vec![None; places.len()]),
            };
            for ((row, value), stamp) in
                writes.into_iter().zip(stamps.map_err(ParcelError::Enclosure)?)
            {
                if stamp.is_some() {
                    taken.push(row.shard(), (row.slot(), value, stamp));
                } else {
                    self.lacking |= current;
                    inbox.want(row);
                }
            }
        } else {
            taken = writes
                .into_iter()
                .map(|(row, new)| (row.shard(), (row.slot(), new, None)))
                .collect();
        }

        taken.drain(&store.shards, 0, |shard, writes| {
            let mut writer = Writer::new(shard, &mut firing.woken);
            writer.sender = Some(inbox);
            writes.for_each(|(slot, value, stamp)| writer.merge_as(slot, value, stamp));
        });
        Ok(())
    }

    fn waiting(&self) -> usize {
        self.changes.len()
    }
}
