//! A store as seen by code that does not know its types.

use std::any::Any;
use std::fmt::{self, Debug, Write};
use std::sync::Arc;

use super::port::{Mirror, Port};
use super::shard::Contributor;
use super::store::Store;
use crate::hooks::{Stamp, WriterKey};
use crate::id::{Row, TaskId};
use crate::lattice::{Key, Lattice};
use crate::view::Shown;

/// A running cell's store.
pub(crate) struct Stored {
    pub any: Arc<dyn AnyStore>,
    /// The same store, unless it is a view's.
    pub lattice: Option<Arc<dyn AnyLattice>>,
}

impl Stored {
    pub fn lattice<K: Key, V: Lattice>(store: Store<K, V>) -> Self {
        let store = Arc::new(store);
        Self { any: store.clone(), lattice: Some(store) }
    }

    pub fn view<K: Key, V: Shown>(store: Store<K, V>) -> Self {
        Self { any: Arc::new(store), lattice: None }
    }
}

pub(crate) trait AnyStore: Any + Send + Sync {
    /// The rows that have a value, in the order of their keys.
    fn rows(&self) -> Vec<Row>;

    fn has_value(&self, row: Row) -> bool;

    fn show_key(&self, row: Row) -> String;

    fn show_value(&self, row: Row) -> Option<String>;

    fn show_writes(&self, row: Row) -> Vec<(Stamp, String)>;
}

impl<K: Key, V: Shown> AnyStore for Store<K, V> {
    fn rows(&self) -> Vec<Row> {
        let mut rows = Vec::new();
        for shard in self.each_shard() {
            rows.extend(shard.present().map(|(slot, key, _)| (key.clone(), shard.row(slot))));
        }
        rows.sort_unstable();
        rows.into_iter().map(|(_, row)| row).collect()
    }

    fn has_value(&self, row: Row) -> bool {
        self.lock(row.shard()).value(row.slot()).is_some()
    }

    fn show_key(&self, row: Row) -> String {
        show(self.lock(row.shard()).key(row.slot()))
    }

    fn show_value(&self, row: Row) -> Option<String> {
        self.lock(row.shard()).value(row.slot()).map(show)
    }

    fn show_writes(&self, row: Row) -> Vec<(Stamp, String)> {
        let shard = self.lock(row.shard());
        shard.writes(row.slot()).map(|(stamp, value)| (stamp, show(value))).collect()
    }
}

/// A value in words, cut short so that a huge one costs no more than a small one.
fn show(value: &impl Debug) -> String {
    const MAX_BYTES: usize = 200;

    struct Bounded(String);

    impl Write for Bounded {
        fn write_str(&mut self, text: &str) -> fmt::Result {
            let fits = text.floor_char_boundary(MAX_BYTES - self.0.len());
            self.0.push_str(&text[..fits]);
            if fits == text.len() { Ok(()) } else { Err(fmt::Error) }
        }
    }

    let mut text = Bounded(String::new());
    match write!(text, "{value:?}") {
        Ok(()) => text.0,
        Err(fmt::Error) => text.0 + "…",
    }
}

/// The methods are those of [`Store`] and [`Shard`](super::Shard) with the same names.
pub(crate) trait AnyLattice: Send + Sync {
    fn cite(&self, row: Row, into: &mut Vec<Stamp>);

    fn forget(
        &self,
        row: Row,
        gone: &dyn Fn(Stamp) -> bool,
        again: &mut Vec<Contributor>,
        woken: &mut Vec<TaskId>,
    );

    fn tell_again(&self, row: Row, gone: &dyn Fn(Stamp) -> bool, woken: &mut Vec<TaskId>);

    fn compact(&self, writer_of: &dyn Fn(Stamp) -> WriterKey, held: &mut dyn FnMut(Stamp))
    -> usize;

    /// A port for one more peer, to which everything in the cell is new.
    fn port(self: Arc<Self>) -> Box<dyn Port>;
}

impl<K: Key, V: Lattice> AnyLattice for Store<K, V> {
    fn cite(&self, row: Row, into: &mut Vec<Stamp>) {
        self.lock(row.shard()).cite(row.slot(), into);
    }

    fn forget(
        &self,
        row: Row,
        gone: &dyn Fn(Stamp) -> bool,
        again: &mut Vec<Contributor>,
        woken: &mut Vec<TaskId>,
    ) {
        self.forget(row, gone, again, woken);
    }

    fn tell_again(&self, row: Row, gone: &dyn Fn(Stamp) -> bool, woken: &mut Vec<TaskId>) {
        self.tell_again(row, gone, woken);
    }

    fn compact(
        &self,
        writer_of: &dyn Fn(Stamp) -> WriterKey,
        held: &mut dyn FnMut(Stamp),
    ) -> usize {
        self.compact(writer_of, held)
    }

    fn port(self: Arc<Self>) -> Box<dyn Port> {
        Box::new(Mirror::new(self))
    }
}
