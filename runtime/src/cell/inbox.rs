//! What one reader has not yet taken from a cell.
//!
//! An inbox has at most one entry per element, merged as it waits. So a reader that never reads
//! costs no more memory than the cell, and holds up no writer.

use std::collections::VecDeque;
use std::sync::Arc;
use std::task::{Context, Poll, Waker};

use foldhash::HashMap;
use indexmap::IndexSet;
use parking_lot::Mutex;

use super::shard::Shard;
use super::store::Store;
use super::support::{Support, absorb};
use crate::hooks::Stamp;
use crate::id::Row;
use crate::lattice::Lattice;

pub(crate) enum Pending<V> {
    /// The reader should take the element as it is by then, even if that is empty.
    Whole,
    /// What the element has gained.
    Delta(Option<V>, Support<V>),
}

pub(super) struct Inbox<V> {
    state: Mutex<State<V>>,
    pub reader: Reader,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Reader {
    Local,
    Mirror,
    Journal,
}

struct State<V> {
    order: VecDeque<Row>,
    pending: HashMap<Row, Pending<V>>,
    /// The rows that a peer should offer again. Only a mirror's inbox collects them.
    wanted: Option<IndexSet<Row, foldhash::fast::FixedState>>,
    waker: Option<Waker>,
}

impl<V> State<V> {
    fn entry(&mut self, row: Row) -> &mut Pending<V> {
        self.pending.entry(row).or_insert_with(|| {
            self.order.push_back(row);
            Pending::Delta(None, Support::Empty)
        })
    }
}

impl<V> Inbox<V> {
    fn change(&self, change: impl FnOnce(&mut State<V>)) {
        let mut state = self.state.lock();
        change(&mut state);
        let waker = state.waker.take();
        drop(state);
        waker.into_iter().for_each(Waker::wake);
    }

    /// Wakes the reader, though nothing is new here.
    pub fn nudge(&self) {
        self.change(|_| {});
    }

    /// Puts an element among those that wait, though its value has not changed.
    pub fn touch(&self, row: Row) {
        self.change(|state| _ = state.entry(row));
    }

    pub fn push_whole(&self, row: Row) {
        self.change(|state| {
            if state.pending.insert(row, Pending::Whole).is_none() {
                state.order.push_back(row);
            }
        });
    }

    pub fn want(&self, row: Row) {
        self.change(|state| state.wanted.iter_mut().for_each(|wanted| _ = wanted.insert(row)));
    }

    /// Drops a waiting delta that has a stamp that is `gone`, in favour of the element itself.
    pub fn forget(&self, row: Row, gone: &dyn Fn(Stamp) -> bool) {
        if let Some(pending) = self.state.lock().pending.get_mut(&row)
            && pending.stamps().any(gone)
        {
            *pending = Pending::Whole;
        }
    }

    pub fn visit_stamps(&self, visit: &mut dyn FnMut(Stamp)) {
        self.state.lock().pending.values().flat_map(Pending::stamps).for_each(visit);
    }
}

impl<V: Lattice> Inbox<V> {
    pub fn push_delta(&self, row: Row, delta: V, stamp: Option<Stamp>) {
        self.change(|state| match (state.entry(row), stamp) {
            (Pending::Whole, _) => {}
            (Pending::Delta(held, _), None) => _ = absorb(held, delta),
            (Pending::Delta(held, writes), Some(stamp)) => {
                writes.absorb(held, delta, || stamp);
            }
        });
    }
}

impl<V> Pending<V> {
    fn stamps(&self) -> impl Iterator<Item = Stamp> {
        let writes = match self {
            Self::Whole => None,
            Self::Delta(delta, support) => Some(support.writes(delta)),
        };
        writes.into_iter().flatten().map(|(stamp, _)| stamp)
    }
}

/// An inbox on one row of a cell or on all, for as long as this lives.
pub struct Subscription<K, V> {
    pub(crate) store: Arc<Store<K, V>>,
    pub(super) inbox: Arc<Inbox<V>>,
    scope: Option<Row>,
}

impl<K, V> Subscription<K, V> {
    /// An inbox to which everything in its scope is new.
    pub(crate) fn new(store: Arc<Store<K, V>>, scope: Option<Row>) -> Self {
        let subscription = Self::open(store, scope, Reader::Local);
        subscription.rewind();
        subscription
    }

    /// An inbox to which nothing is new yet.
    pub(super) fn for_mirror(store: Arc<Store<K, V>>) -> Self {
        Self::open(store, None, Reader::Mirror)
    }

    /// The same, but it asks no peer for anything.
    pub(super) fn for_journal(store: Arc<Store<K, V>>) -> Self {
        Self::open(store, None, Reader::Journal)
    }

    fn open(store: Arc<Store<K, V>>, scope: Option<Row>, reader: Reader) -> Self {
        let wanted = (reader == Reader::Mirror).then(IndexSet::default);
        let state =
            State { order: VecDeque::new(), pending: HashMap::default(), wanted, waker: None };
        let inbox = Arc::new(Inbox { state: Mutex::new(state), reader });
        store.in_scope(scope, |shard, slot| {
            shard.listeners.add_inbox(slot, Arc::clone(&inbox));
        });
        Self { store, inbox, scope }
    }

    /// Makes everything in scope new again.
    pub(crate) fn rewind(&self) {
        self.store.in_scope(self.scope, |shard, slot| {
            let slots = slot.map_or(0..shard.len(), |slot| slot..slot + 1);
            for slot in slots.filter(|&slot| shard.value(slot).is_some()) {
                self.inbox.push_whole(shard.row(slot));
            }
        });
    }

    /// The entry that has waited longest.
    pub(crate) fn pop(&self) -> Option<(Row, Pending<V>)> {
        let mut state = self.inbox.state.lock();
        let row = state.order.pop_front()?;
        state.pending.remove_entry(&row)
    }

    pub(crate) fn poll_pop(&self, context: &Context<'_>) -> Poll<(Row, Pending<V>)> {
        loop {
            if let Some(entry) = self.pop() {
                return Poll::Ready(entry);
            }
            if self.sleep(context.waker()) {
                return Poll::Pending;
            }
        }
    }

    pub(super) fn pop_wanted(&self) -> Option<Row> {
        self.inbox.state.lock().wanted.as_mut()?.pop()
    }

    /// How many elements are waiting.
    pub(crate) fn len(&self) -> usize {
        self.inbox.state.lock().order.len()
    }

    /// How many elements are waiting. `waker` is woken at the next change.
    pub(super) fn watch(&self, waker: &Waker) -> usize {
        let mut state = self.inbox.state.lock();
        state.waker = Some(waker.clone());
        state.order.len()
    }

    /// If the inbox is empty, arranges for `waker` to be woken once it is not, and returns true.
    pub(crate) fn sleep(&self, waker: &Waker) -> bool {
        let mut state = self.inbox.state.lock();
        let empty = state.order.is_empty() && state.wanted.as_ref().is_none_or(IndexSet::is_empty);
        if empty {
            state.waker = Some(waker.clone());
        }
        empty
    }
}

impl<K, V> Drop for Subscription<K, V> {
    fn drop(&mut self) {
        let leave = |shard: &mut Shard<K, V>, slot| shard.listeners.remove_inbox(slot, &self.inbox);
        self.store.in_scope(self.scope, leave);
    }
}
