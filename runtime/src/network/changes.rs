//! Following a cell as it changes.

use std::fmt;
use std::future::poll_fn;
use std::pin::Pin;
use std::task::{Context, Poll};

use futures_core::Stream;

use super::Network;
use crate::cell::{Pending, Subscription};
use crate::handle::{Element, Keyed, Target};
use crate::id::Row;
use crate::lattice::{Key, Lattice};
use crate::view::Shown;

/// How an element has changed since its reader last looked.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Change<V> {
    /// It gained this, which merged with what the reader had gives its value.
    Grew(V),
    /// It is now this, whatever the reader had. That is how a first value arrives, every change of
    /// a view, and a value that has lost a part.
    Became(Option<V>),
}

impl Network {
    /// The changes of a cell, a view or one key, starting with the value that it has now.
    pub fn changes<E: Element>(&self, element: E) -> Changes<E> {
        let (cell, key) = element.address();
        let store = self.core.share_store(cell);
        let row = store.locate(key);
        Changes(KeyedChanges { inbox: Subscription::new(store, Some(row)), _network: self.clone() })
    }

    /// The changes of a table or a keyed view, starting with the values that it has now.
    pub fn keyed_changes<H: Keyed>(&self, keyed: H) -> KeyedChanges<H::Key, H::Value> {
        let inbox = Subscription::new(self.core.share_store(keyed.into()), None);
        KeyedChanges { inbox, _network: self.clone() }
    }

    /// Waits until a cell, or one key of a table, holds at least `threshold`.
    ///
    /// So long as nothing is taken back, it ends in every run or in none, whatever the timing.
    pub async fn threshold<T: Target + Clone>(&self, target: T, threshold: T::Value) {
        let mut changes = self.changes(target.clone());
        let (cell, key) = target.address();
        let store = self.core.store::<T::Key, T::Value>(cell);
        let row = store.locate(key);
        while !store.lock(row.shard()).value(row.slot()).is_some_and(|held| held.covers(&threshold))
        {
            changes.next().await;
        }
    }
}

/// The changes of one element. See [`Network::changes`].
///
/// Changes merge while they wait, so a slow reader holds up no writer and fills no queue. The
/// stream keeps its network running, and never ends.
#[derive(Debug)]
pub struct Changes<E: Element>(KeyedChanges<E::Key, E::Value>);

impl<E: Element> Changes<E> {
    /// Waits for the next change. It is safe to cancel.
    pub async fn next(&mut self) -> Change<E::Value> {
        self.0.next().await.1
    }

    /// The next change, if one is waiting.
    pub fn try_next(&mut self) -> Option<Change<E::Value>> {
        self.0.try_next().map(|(_, change)| change)
    }
}

impl<E: Element> Stream for Changes<E> {
    type Item = Change<E::Value>;

    fn poll_next(self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Option<Self::Item>> {
        self.0.poll(context).map(|(_, change)| Some(change))
    }
}

/// The changes of a table or a keyed view, key by key. It behaves as [`Changes`] does.
pub struct KeyedChanges<K, V> {
    inbox: Subscription<K, V>,
    _network: Network,
}

impl<K: Key, V: Shown> KeyedChanges<K, V> {
    /// Waits for the next change. It is safe to cancel.
    pub async fn next(&mut self) -> (K, Change<V>) {
        poll_fn(|context| self.poll(context)).await
    }

    /// The next change, if one is waiting.
    pub fn try_next(&mut self) -> Option<(K, Change<V>)> {
        self.inbox.pop().map(|entry| self.change(entry))
    }

    /// How many keys have a change waiting.
    pub fn waiting(&self) -> usize {
        self.inbox.len()
    }

    fn poll(&self, context: &Context<'_>) -> Poll<(K, Change<V>)> {
        self.inbox.poll_pop(context).map(|entry| self.change(entry))
    }

    fn change(&self, (row, pending): (Row, Pending<V>)) -> (K, Change<V>) {
        let shard = self.inbox.store.lock(row.shard());
        let change = match pending {
            Pending::Delta(Some(delta), _) => Change::Grew(delta),
            _ => Change::Became(shard.value(row.slot()).cloned()),
        };
        (shard.key(row.slot()).clone(), change)
    }
}

impl<K: Key, V: Shown> Stream for KeyedChanges<K, V> {
    type Item = (K, Change<V>);

    fn poll_next(self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Option<Self::Item>> {
        self.poll(context).map(Some)
    }
}

impl<K, V> fmt::Debug for KeyedChanges<K, V> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("KeyedChanges").field("waiting", &self.inbox.len()).finish()
    }
}
