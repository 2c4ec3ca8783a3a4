//! A cell's elements as JSON.

use std::fmt::Debug;
use std::sync::Arc;
use std::task::{Context, Poll};

use serde::Serialize;
use serde_json::Value;

use super::inbox::Subscription;
use super::store::Store;
use crate::lattice::Key;
use crate::view::Shown;

/// The changes of a cell. See [`watch`](crate::hooks::watch).
pub trait Watch: Send {
    /// The key and the whole value of the next element that has changed. Either may be null.
    fn poll_next(&mut self, context: &mut Context<'_>) -> Poll<(Value, Value)>;
}

pub(super) struct Watcher<K, V> {
    inbox: Subscription<K, V>,
    keyed: bool,
    render: fn(&V) -> Value,
}

impl<K: Key, V: Shown> Watcher<K, V> {
    pub fn boxed(store: Arc<Store<K, V>>, keyed: bool, render: fn(&V) -> Value) -> Box<dyn Watch> {
        Box::new(Self { inbox: Subscription::new(store, None), keyed, render })
    }
}

impl<K: Key, V: Shown> Watch for Watcher<K, V> {
    fn poll_next(&mut self, context: &mut Context<'_>) -> Poll<(Value, Value)> {
        self.inbox.poll_pop(context).map(|(row, _)| {
            let shard = self.inbox.store.lock(row.shard());
            let key = if self.keyed { serialized(shard.key(row.slot())) } else { Value::Null };
            (key, shard.value(row.slot()).map_or(Value::Null, self.render))
        })
    }
}

/// What JSON cannot hold, such as a map with pairs for keys, is given in words. So is `()`, since
/// null stands for no value.
pub(super) fn serialized<T: Serialize + Debug>(value: &T) -> Value {
    serde_json::to_value(value).ok().filter(|json| !json.is_null()).unwrap_or_else(|| shown(value))
}

/// A view's result need not be serializable, but numbers, text and lists of them print as JSON.
pub(super) fn shown<T: Debug>(value: &T) -> Value {
    let text = format!("{value:?}");
    serde_json::from_str(&text).unwrap_or(Value::String(text))
}
