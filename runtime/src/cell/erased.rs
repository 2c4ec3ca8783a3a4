//! A store as seen by code that does not know its types.

use std::any::Any;
use std::fmt::{self, Debug, Write};
use std::sync::Arc;

use super::contributors::Contributor;
use super::journal::{CellJournal, Journal, LoadError};
use super::json::{self, Watch, Watcher};
use super::port::{Mirror, Port};
use super::slots::Hashed;
use super::store::Store;
use crate::durable::Records;
use crate::hooks::{Archivist, Flow, Opening, ParcelError, Stamp, Teller, WriterKey};
use crate::id::{Row, TaskId};
use crate::lattice::{Key, Lattice};
use crate::propagator::Firing;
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

    /// Whether a store of the same type has an equal value for the row's key.
    fn is_same_in(&self, row: Row, other: &dyn AnyStore) -> bool;

    fn json_key(&self, row: Row) -> serde_json::Value;

    fn watch_shown(self: Arc<Self>, keyed: bool) -> Box<dyn Watch>;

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

    fn is_same_in(&self, row: Row, other: &dyn AnyStore) -> bool {
        let (key, value) = self.lock(row.shard()).elements[row.slot()].clone();
        (other as &dyn Any).downcast_ref::<Self>().is_some_and(|other| other.get(&key) == value)
    }

    fn json_key(&self, row: Row) -> serde_json::Value {
        json::serialized(self.lock(row.shard()).key(row.slot()))
    }

    fn watch_shown(self: Arc<Self>, keyed: bool) -> Box<dyn Watch> {
        Watcher::boxed(self, keyed, json::shown)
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

/// Those with no comment are the methods of [`Store`] and [`Shard`](super::Shard) with the same names.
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

    fn compact(&self, writer_of: &dyn Fn(Stamp) -> Option<WriterKey>, held: &mut dyn FnMut(Stamp));

    fn slots(&self) -> usize;

    fn contradictions(&self) -> Vec<Row>;

    /// Merges into a store of the same type, which has no stamps, some of what an element was told.
    fn copy_told(
        &self,
        row: Row,
        chosen: &dyn Fn(Stamp) -> bool,
        into: &dyn AnyStore,
        woken: &mut Vec<TaskId>,
    );

    fn watch(self: Arc<Self>, keyed: bool) -> Box<dyn Watch>;

    fn is_empty(&self) -> bool;

    fn tell_encoded(
        &self,
        teller: Teller,
        records: &[u8],
        firing: &mut Firing,
    ) -> Result<(), ParcelError>;

    /// A row's key as MessagePack, if it can be encoded.
    fn encoded_key(&self, row: Row) -> Option<Vec<u8>>;

    /// Fills the cell from its records, and gives its journal.
    fn journal(
        self: Arc<Self>,
        records: Records,
        archivist: Option<&dyn Archivist>,
        firing: &mut Firing,
    ) -> Result<Box<dyn Journal>, LoadError>;

    /// A port for one more peer.
    fn port(self: Arc<Self>, outward: Flow, inward: Flow, opening: Opening) -> Box<dyn Port>;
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

    fn compact(&self, writer_of: &dyn Fn(Stamp) -> Option<WriterKey>, held: &mut dyn FnMut(Stamp)) {
        self.compact(writer_of, held);
    }

    fn slots(&self) -> usize {
        self.each_shard().map(|shard| shard.len()).sum()
    }

    fn contradictions(&self) -> Vec<Row> {
        let mut rows = Vec::new();
        for shard in self.each_shard() {
            let found = shard.present().filter(|(.., value)| value.is_contradiction());
            rows.extend(found.map(|(slot, ..)| shard.row(slot)));
        }
        rows
    }

    fn copy_told(
        &self,
        row: Row,
        chosen: &dyn Fn(Stamp) -> bool,
        into: &dyn AnyStore,
        woken: &mut Vec<TaskId>,
    ) {
        let Some(into) = (into as &dyn Any).downcast_ref::<Self>() else { return };
        let shard = self.lock(row.shard());
        let mut writer = into.writer(row.shard(), woken);
        let key = shard.key(row.slot());
        let slot = writer.locate(Hashed::of(key).hash, key.clone());
        shard
            .told(row.slot())
            .filter(|(stamp, _)| chosen(*stamp))
            .for_each(|(_, value)| writer.merge_as(slot, value.clone(), None));
    }

    fn watch(self: Arc<Self>, keyed: bool) -> Box<dyn Watch> {
        Watcher::boxed(self, keyed, |value| match value.is_contradiction() {
            true => json::shown(value),
            false => json::serialized(value),
        })
    }

    fn tell_encoded(
        &self,
        teller: Teller,
        records: &[u8],
        firing: &mut Firing,
    ) -> Result<(), ParcelError> {
        self.tell_encoded(teller, records, firing)
    }

    fn encoded_key(&self, row: Row) -> Option<Vec<u8>> {
        rmp_serde::to_vec(self.lock(row.shard()).key(row.slot())).ok()
    }

    fn journal(
        self: Arc<Self>,
        records: Records,
        archivist: Option<&dyn Archivist>,
        firing: &mut Firing,
    ) -> Result<Box<dyn Journal>, LoadError> {
        Ok(Box::new(CellJournal::open(self, records, archivist, firing)?))
    }

    fn is_empty(&self) -> bool {
        self.each_shard().all(|shard| shard.present().next().is_none())
    }

    fn port(self: Arc<Self>, outward: Flow, inward: Flow, opening: Opening) -> Box<dyn Port> {
        Box::new(Mirror::new(self, outward, inward, opening))
    }
}
