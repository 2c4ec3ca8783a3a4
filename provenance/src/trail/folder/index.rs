//! Where the records of a folder are.
//!
//! It is one ordered map. New entries gather in memory, and go to a redb file many at a time, with a mark for
//! each log. After a crash, the logs are read again from those marks.

use std::collections::{BTreeMap, HashMap};
use std::ops::Bound::Included;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::PathBuf;
use std::sync::Arc;

use parking_lot::RwLock;
use redb::{Builder, Database, ReadableDatabase, ReadableTable, TableDefinition};

use super::log::Mark;
use crate::trail::{Chain, Result, Sealed, Span, Topic, TrailError};

/// Its name is its version. A release that changes it finds its own table empty, and reads the logs again.
const ENTRIES: TableDefinition<&[u8], Numbers> = TableDefinition::new("index 1");

const CACHE_BYTES: usize = 32 << 20;

/// How many entries are worth a flush.
const BATCH: usize = 1 << 16;

/// The offset of every so many records is kept, to read a chain from any position.
const STRIDE: u64 = 32;

/// The first byte of a key.
const LISTING: u8 = 0;
const MILESTONE: u8 = 1;
const MARK: u8 = 2;
const NOTE: u8 = 3;

type Numbers = [u64; 3];
type Layer = BTreeMap<Vec<u8>, Numbers>;

pub(super) struct Place {
    /// The bytes of the version that it is listed by.
    pub version: [u8; 16],
    pub chain: Chain,
    pub position: u64,
    pub offset: u64,
}

pub(super) struct Index {
    path: PathBuf,
    file: RwLock<Option<Database>>,
    /// Oldest first. The last takes new entries, and the others wait to be flushed.
    layers: RwLock<Vec<Arc<Layer>>>,
}

impl Index {
    pub fn open(path: PathBuf) -> Result<Self> {
        let index =
            Self { path, file: RwLock::default(), layers: RwLock::new(vec![Arc::default()]) };
        let database = index.attempt(|| {
            let database = Builder::new().set_cache_size(CACHE_BYTES).create(&index.path)?;
            if database.begin_read()?.open_table(ENTRIES).is_err() {
                write(&database, &[])?;
            }
            Ok(database)
        })?;
        *index.file.write() = Some(database);
        Ok(index)
    }

    pub fn close(&self) {
        self.file.write().take();
    }

    pub fn add(&self, record: &Sealed, offset: u64) {
        let (Chain(chain), position, version) =
            (record.chain(), record.position(), record.version());
        let listings =
            record.topics().into_iter().map(|topic| listing(topic.as_bytes(), &version.to_bytes()));
        let milestone = (position % STRIDE == 1).then(|| milestone(record.chain(), position));
        self.set(listings.chain(milestone), [chain, position, offset]);
    }

    pub fn find(&self, topic: &Topic, span: Span) -> Result<Vec<Place>> {
        let [first, last] =
            [span.first, span.last].map(|end| listing(topic.as_bytes(), &end.to_bytes()));
        let found = self.range(&first, &last, span.newest_first, span.limit)?.into_iter();
        Ok(found
            .map(|(key, [chain, position, offset])| Place {
                version: key.last_chunk().copied().unwrap_or_default(),
                chain: Chain(chain),
                position,
                offset,
            })
            .collect())
    }

    /// The name of the first topic that comes after this one.
    pub fn topic_after(&self, name: &[u8]) -> Result<Option<Vec<u8>>> {
        let from = listing(name, if name.is_empty() { &[] } else { &[0xff; 17] });
        let found = self.range(&from, &[MILESTONE], false, 1)?.pop();
        Ok(found.and_then(|(key, _)| Some(key.get(1..key.len().checked_sub(16)?)?.to_vec())))
    }

    /// A position that is at most this one, and its offset.
    pub fn milestone(&self, chain: Chain, position: u64) -> Result<(u64, u64)> {
        let found = self.range(&milestone(chain, 0), &milestone(chain, position), true, 1)?.pop();
        Ok(found.map_or((1, Mark::START.offset), |(_, [_, position, offset])| (position, offset)))
    }

    pub fn marks(&self) -> Result<BTreeMap<Chain, Mark>> {
        let marks = self.named(MARK)?.filter_map(|(chain, [length, offset, latest])| {
            Some((chain.parse().ok()?, Mark { length, offset, latest }))
        });
        Ok(marks.collect())
    }

    pub fn set_mark(&self, chain: Chain, Mark { length, offset, latest }: Mark) {
        self.set([[&[MARK], chain.to_string().as_bytes()].concat()], [length, offset, latest]);
    }

    pub fn notes(&self) -> Result<HashMap<String, u64>> {
        Ok(self.named(NOTE)?.map(|(name, [number, ..])| (name, number)).collect())
    }

    pub fn set_note(&self, name: &str, number: u64) {
        self.set([[&[NOTE], name.as_bytes()].concat()], [number, 0, 0]);
    }

    /// How many batches are in memory.
    pub fn backlog(&self) -> usize {
        self.layers.read().iter().map(|layer| layer.len()).sum::<usize>() / BATCH
    }

    /// Sets aside what it has for the next flush.
    pub fn freeze(&self) {
        self.layers.write().push(Arc::default());
    }

    /// One thread at a time may.
    pub fn flush(&self) -> Result<()> {
        let frozen =
            self.layers.read().split_last().map_or(Vec::new(), |(_, frozen)| frozen.to_vec());
        self.with_file(|database| write(database, &frozen))?;
        self.layers.write().drain(..frozen.len());
        Ok(())
    }

    fn set(&self, keys: impl IntoIterator<Item = Vec<u8>>, numbers: Numbers) {
        let mut layers = self.layers.write();
        let newest = Arc::make_mut(layers.last_mut().expect("a flush leaves the last layer"));
        newest.extend(keys.into_iter().map(|key| (key, numbers)));
    }

    fn named(&self, kind: u8) -> Result<impl Iterator<Item = (String, Numbers)>> {
        let all = self.range(&[kind], &[kind + 1], false, usize::MAX)?.into_iter();
        Ok(all.map(|(key, numbers)| (String::from_utf8_lossy(&key[1..]).into_owned(), numbers)))
    }

    /// The entries at one end of a range, which includes both its bounds.
    fn range(
        &self,
        first: &[u8],
        last: &[u8],
        reversed: bool,
        limit: usize,
    ) -> Result<Vec<(Vec<u8>, Numbers)>> {
        // Memory is read before the file, so that an entry that moves meanwhile is in one of them.
        let mut found = Layer::new();
        for layer in self.layers.read().iter() {
            let entries = layer.range::<[u8], _>((Included(first), Included(last)));
            found.extend(
                end(entries, reversed, limit).map(|(key, numbers)| (key.clone(), *numbers)),
            );
        }
        self.with_file(|database| {
            for entry in end(
                database.begin_read()?.open_table(ENTRIES)?.range(first..=last)?,
                reversed,
                limit,
            ) {
                let (key, numbers) = entry?;
                found.entry(key.value().to_vec()).or_insert(numbers.value());
            }
            Ok(())
        })?;
        Ok(end(found.into_iter(), reversed, limit).collect())
    }

    fn with_file(
        &self,
        work: impl FnOnce(&Database) -> std::result::Result<(), redb::Error>,
    ) -> Result<()> {
        let file = self.file.read();
        let database =
            file.as_ref().ok_or_else(|| TrailError::store("the history has been closed"))?;
        self.attempt(|| work(database))
    }

    /// Damage can make redb panic.
    fn attempt<T>(&self, work: impl FnOnce() -> std::result::Result<T, redb::Error>) -> Result<T> {
        let path = self.path.display();
        let damaged = || {
            format!("{path}: the index is damaged; remove it, and it is made again from the logs")
        };
        match catch_unwind(AssertUnwindSafe(work)) {
            Ok(Ok(done)) => Ok(done),
            Ok(Err(redb::Error::Io(error))) if error.raw_os_error().is_none() => Err(damaged()),
            Ok(Err(redb::Error::Corrupted(_))) | Err(_) => Err(damaged()),
            Ok(Err(error)) => Err(format!("{path}: {error}")),
        }
        .map_err(TrailError::Store)
    }
}

fn write(database: &Database, layers: &[Arc<Layer>]) -> std::result::Result<(), redb::Error> {
    let mut transaction = database.begin_write()?;
    transaction.set_quick_repair(true);
    let mut entries = transaction.open_table(ENTRIES)?;
    for (key, numbers) in layers.iter().flat_map(|layer| layer.iter()) {
        entries.insert(&key[..], numbers)?;
    }
    drop(entries);
    Ok(transaction.commit()?)
}

fn end<T>(
    mut all: impl DoubleEndedIterator<Item = T>,
    reversed: bool,
    limit: usize,
) -> impl Iterator<Item = T> {
    std::iter::from_fn(move || if reversed { all.next_back() } else { all.next() }).take(limit)
}

fn listing(topic: &[u8], version: &[u8]) -> Vec<u8> {
    [&[LISTING], topic, version].concat()
}

fn milestone(Chain(chain): Chain, position: u64) -> Vec<u8> {
    [&[MILESTONE][..], &chain.to_be_bytes(), &position.to_be_bytes()].concat()
}
