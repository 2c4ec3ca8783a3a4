//! One cell's end of the store: its changes as records, and its records as writes.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::task::Waker;

use foldhash::HashMap;
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_bytes::ByteBuf;

use super::codec::encode;
use super::inbox::{Inbox, Pending, Subscription};
use super::shard::Shard;
use super::store::Store;
use crate::durable::{Record, Records, StoreError};
use crate::fault::panic_message;
use crate::hooks::{Archivist, Inspector, ParcelError, Stamp, Verdict, guarded};
use crate::id::{CellId, Row};
use crate::lattice::{Key, Lattice};
use crate::propagator::Firing;

/// A value with more parts than this is saved by its deltas.
const LARGE: usize = 64;

pub(crate) trait Journal: Send {
    fn cell(&self) -> CellId;

    /// How many elements have changed. `waker` is woken at the next change.
    fn watch(&self, waker: &Waker) -> usize;

    /// Puts on the shelf the element that has waited longest.
    fn save_next(
        &mut self,
        archivist: Option<&dyn Archivist>,
        network: Inspector,
    ) -> Result<(), ParcelError>;
}

pub(crate) enum LoadError {
    Store(StoreError),
    Value(String),
}

/// The inputs of one shard that are not in the store yet.
pub(super) struct UnsavedInputs<V> {
    inbox: Arc<Inbox<V>>,
    by_slot: HashMap<usize, Unsaved>,
}

#[derive(Clone, Copy)]
enum Unsaved {
    Newest(usize),
    /// Some of those in the store are gone.
    All,
}

impl<V> UnsavedInputs<V> {
    pub fn added(&mut self, row: Row) {
        if let Unsaved::Newest(count) = self.by_slot.entry(row.slot()).or_insert(Unsaved::Newest(0))
        {
            *count += 1;
        }
        self.inbox.touch(row);
    }

    pub fn replaced(&mut self, row: Row) {
        self.by_slot.insert(row.slot(), Unsaved::All);
        self.inbox.touch(row);
    }
}

pub(super) struct CellJournal<K, V> {
    changes: Subscription<K, V>,
    records: Records,
    /// The last position of each element that has deltas in the store. It counts their parts.
    appended: HashMap<Row, u64>,
}

/// Values as MessagePack, with the stamps that they have.
type Encoded = Vec<(Option<Stamp>, Vec<u8>)>;

impl<K: Key, V: Lattice> CellJournal<K, V> {
    /// Fills an empty cell from its records.
    pub fn open(
        store: Arc<Store<K, V>>,
        records: Records,
        archivist: Option<&dyn Archivist>,
        firing: &mut Firing,
    ) -> Result<Self, LoadError> {
        let load = AssertUnwindSafe(|| load(&store, &records, archivist, firing));
        let appended =
            catch_unwind(load).map_err(|panic| LoadError::Value(panic_message(&*panic)))??;
        let changes = Subscription::for_journal(store);
        for mut shard in changes.store.each_shard() {
            if let Some(stamped) = &mut shard.stamped {
                let inbox = Arc::clone(&changes.inbox);
                stamped.unsaved = Some(UnsavedInputs { inbox, by_slot: HashMap::default() });
            }
        }
        Ok(Self { changes, records, appended })
    }
}

/// The writes to save for an element, and their position. `None` if they have not changed.
fn writes<K, V: Lattice>(
    shard: &Shard<K, V>,
    slot: usize,
    pending: &Pending<V>,
    appended: u64,
) -> Result<Option<(u64, Encoded)>, ParcelError> {
    let (value, size) = (shard.value(slot), shard.value(slot).map_or(0, V::size));
    let (position, value, writes): (_, _, Vec<_>) = match pending {
        Pending::Delta(None, _) => return Ok(None),
        // Deltas that have overwritten each other are folded once they outweigh the value.
        Pending::Delta(delta @ Some(new), support)
            if size > LARGE && appended <= 2 * size as u64 =>
        {
            (appended + new.size().max(1) as u64, Some(new), support.writes(delta).collect())
        }
        // Its one input says it all.
        _ if shard.stamped.as_ref().is_some_and(|stamped| stamped.is_in_place(slot)) => {
            (0, None, Vec::new())
        }
        _ => (0, value, shard.writes(slot).collect()),
    };
    let unstamped = value.filter(|_| writes.is_empty()).map(|value| (None, value));
    let writes = writes.into_iter().map(|(stamp, value)| (Some(stamp), value)).chain(unstamped);
    Ok(Some((position, encode_each(writes)?)))
}

impl<K: Key, V: Lattice> Journal for CellJournal<K, V> {
    fn cell(&self) -> CellId {
        self.changes.store.layout.id
    }

    fn watch(&self, waker: &Waker) -> usize {
        self.changes.watch(waker)
    }

    fn save_next(
        &mut self,
        archivist: Option<&dyn Archivist>,
        network: Inspector,
    ) -> Result<(), ParcelError> {
        let Some((row, pending)) = self.changes.pop() else { return Ok(()) };
        let (mut shard, slot) = (self.changes.store.lock(row.shard()), row.slot());
        let unsaved = shard
            .stamped
            .as_mut()
            .and_then(|stamped| stamped.unsaved.as_mut()?.by_slot.remove(&slot));
        let count = match unsaved.unwrap_or(Unsaved::Newest(0)) {
            Unsaved::Newest(count) => count,
            Unsaved::All => usize::MAX,
        };
        let (key, writes, inputs) = guarded(|| {
            let inputs = shard.told(slot).take(count).map(|(stamp, value)| (Some(stamp), value));
            let appended = self.appended.get(&row).copied().unwrap_or(0);
            Ok((
                bytes(shard.key(slot))?,
                writes(&shard, slot, &pending, appended)?,
                encode_each(inputs)?,
            ))
        })?;
        drop(shard);

        let tag = |stamp: Option<Stamp>| Some(archivist?.shelve(stamp?, network));
        if matches!(unsaved, Some(Unsaved::All)) {
            self.records.clear_inputs(&key);
        }
        // Tags are given oldest first, which is the order that inputs are then loaded in.
        for (stamp, value) in inputs.into_iter().rev() {
            let tag = tag(stamp).expect("only a stamped cell keeps inputs");
            self.records.put(&key, Record::Input(tag, value));
        }
        let Some((position, writes)) = writes else { return Ok(()) };
        if position > 0 {
            self.appended.insert(row, position);
        } else if self.appended.remove(&row).is_some() {
            self.records.clear_writes(&key);
        }
        let writes = writes.into_iter().map(|(stamp, value)| (tag(stamp), ByteBuf::from(value)));
        self.records.put(&key, Record::Writes { position, writes: writes.collect() });
        Ok(())
    }
}

/// Merges the records that the archivist lets stand, and gives the elements' last positions.
fn load<K: Key, V: Lattice>(
    store: &Store<K, V>,
    records: &Records,
    archivist: Option<&dyn Archivist>,
    firing: &mut Firing,
) -> Result<HashMap<Row, u64>, LoadError> {
    let mut appended = HashMap::default();
    for record in records.iter() {
        let (key, record) = record.map_err(LoadError::Store)?;
        let row = store.locate(value(&key)?);
        let (place, mut writer) = (store.place(row), store.writer(row.shard(), &mut firing.woken));
        let archivist = || archivist.expect("a cell that has stamps has a stamper");
        match record {
            Record::Input(tag, input) => {
                let (stamp, verdict) =
                    archivist().unshelve_input(tag, place).map_err(LoadError::Store)?;
                writer.tell(row.slot(), value(&input)?, stamp, verdict);
            }
            Record::Writes { position, writes } => {
                appended.extend((position > 0).then_some((row, position)));
                for (tag, write) in writes {
                    let stamped = tag.map(|tag| archivist().unshelve_write(tag, place)).transpose();
                    match stamped.map_err(LoadError::Store)? {
                        None => writer.merge_as(row.slot(), value(&write)?, None),
                        Some((stamp, Verdict::Merge)) => {
                            writer.merge(row.slot(), value(&write)?, || stamp);
                        }
                        Some(_) => {}
                    }
                }
            }
        }
    }
    Ok(appended)
}

fn value<T: DeserializeOwned>(bytes: &[u8]) -> Result<T, LoadError> {
    rmp_serde::from_slice(bytes).map_err(|error| {
        LoadError::Value(format!("{error}; if its type has changed, give the cell a new name"))
    })
}

fn bytes(value: &impl Serialize) -> Result<Vec<u8>, ParcelError> {
    let mut bytes = Vec::new();
    encode(&mut bytes, value).map(|()| bytes)
}

fn encode_each<'a, V: Lattice>(
    values: impl Iterator<Item = (Option<Stamp>, &'a V)>,
) -> Result<Encoded, ParcelError> {
    values.map(|(stamp, value)| Ok((stamp, bytes(value)?))).collect()
}
