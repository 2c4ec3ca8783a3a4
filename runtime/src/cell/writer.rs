//! Changing a shard's elements, and letting their readers know.

use std::ops::{Deref, DerefMut};
use std::sync::Arc;

use parking_lot::MutexGuard;

use super::inbox::{Inbox, Reader};
use super::shard::Shard;
use super::slots::Hashed;
use super::store::Store;
use super::support::{Gain, absorb};
use crate::hooks::Stamp;
use crate::id::TaskId;
use crate::lattice::{Key, Lattice};
use crate::view::Shown;

/// A locked shard. Every change to a value goes through one.
pub(super) struct Writer<'a, K, V> {
    shard: MutexGuard<'a, Shard<K, V>>,
    woken: &'a mut Vec<TaskId>,
    /// Whether the readers of the whole shard have been woken yet.
    announced: bool,
    /// The inbox of the peer that sent the writes, which need not hear of them.
    pub sender: Option<&'a Arc<Inbox<V>>>,
}

impl<K, V> Store<K, V> {
    pub(super) fn writer<'a>(
        &'a self,
        shard: usize,
        woken: &'a mut Vec<TaskId>,
    ) -> Writer<'a, K, V> {
        Writer::new(self.lock(shard), woken)
    }
}

impl<K: Key, V: Shown> Store<K, V> {
    /// Sets or removes a view's result.
    pub(crate) fn replace(&self, key: K, value: Option<V>, woken: &mut Vec<TaskId>) {
        let Hashed { shard, hash } = self.hash(&key);
        let mut writer = self.writer(shard, woken);
        let slot = writer.locate(hash, key);
        let row = writer.row(slot);
        if writer.elements[slot].1 != value {
            writer.elements[slot].1 = value;
            writer.wake(slot);
            writer.listeners.inboxes_of(slot).for_each(|inbox| inbox.push_whole(row));
        }
    }
}

impl<'a, K, V> Writer<'a, K, V> {
    pub fn new(shard: MutexGuard<'a, Shard<K, V>>, woken: &'a mut Vec<TaskId>) -> Self {
        Self { shard, woken, announced: false, sender: None }
    }

    /// Wakes the propagators that read `slot`.
    #[inline(always)]
    pub fn wake(&mut self, slot: usize) {
        let shard = &mut *self.shard;
        if !std::mem::replace(&mut self.announced, true) {
            shard.listeners.tasks_on_all.iter().for_each(|&task| self.woken.push(task));
            shard.cursors.iter().for_each(|unread| self.woken.push(unread.announce()));
        }
        shard.listeners.wake(slot, self.woken);
        shard.cursors.iter_mut().for_each(|unread| unread.mark(slot));
    }
}

impl<K, V: Lattice> Writer<'_, K, V> {
    /// Merges an offer into an element. `stamp` is called if the cell is stamped and takes the offer.
    #[inline(always)]
    pub fn merge(&mut self, slot: usize, offer: V, stamp: impl FnOnce() -> Stamp) {
        let shard = &mut *self.shard;
        let element = &mut shard.elements[slot].1;
        let accepted = match &mut shard.stamped {
            None => absorb(element, offer).map(|gain| (gain, None)),
            Some(stamped) if element.is_none() => {
                stamped.fill(slot, stamp());
                absorb(element, offer).map(|gain| (gain, None))
            }
            Some(stamped) => stamped
                .change(slot, element, |support, element| support.absorb(element, offer, stamp))
                .map(|(gain, stamp)| (gain, Some(stamp))),
        };
        let Some((gain, stamp)) = accepted else { return };
        self.wake(slot);
        if self.listeners.has_inboxes() {
            self.post(slot, &gain, stamp);
        }
    }

    fn post(&self, slot: usize, gain: &Gain<V>, stamp: Option<Stamp>) {
        let row = self.row(slot);
        let is_sole = || stamp.is_some() && self.writes(slot).nth(1).is_none();
        for inbox in self.listeners.inboxes_of(slot) {
            match gain {
                _ if self.sender.is_some_and(|sender| Arc::ptr_eq(sender, inbox)) => {}
                Gain::First => inbox.push_whole(row),
                // The write stands for all of the value now, and must do so after a restart too.
                Gain::Delta(_) if inbox.reader == Reader::Journal && is_sole() => {
                    inbox.push_whole(row);
                }
                Gain::Delta(delta) => inbox.push_delta(row, delta.clone(), stamp),
            }
        }
    }

    /// Merges an offer that has its stamp already, if the cell is stamped.
    #[inline]
    pub fn merge_as(&mut self, slot: usize, offer: V, stamp: Option<Stamp>) {
        self.merge(slot, offer, || stamp.expect("a write to a stamped cell has a stamp"));
    }

    /// Gives an empty element a value. Its stamp must follow before the shard is unlocked.
    #[inline(always)]
    pub fn fill_unstamped(&mut self, slot: usize, value: V) {
        self.elements[slot].1 = Some(value);
        self.wake(slot);
        if self.listeners.has_inboxes() {
            self.post(slot, &Gain::First, None);
        }
    }
}

impl<K, V> Deref for Writer<'_, K, V> {
    type Target = Shard<K, V>;

    fn deref(&self) -> &Self::Target {
        &self.shard
    }
}

impl<K, V> DerefMut for Writer<'_, K, V> {
    fn deref_mut(&mut self) -> &mut Self::Target {
        &mut self.shard
    }
}
