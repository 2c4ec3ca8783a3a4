//! A disk as it will be after the next commit.

use std::collections::BTreeMap;
use std::fmt;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::sync::{Arc, OnceLock};

use parking_lot::Mutex;

use super::StoreError;
use super::disk::{Batch, Disk, Pair, Stored, after};
use super::record::{ERASE, STAMPER};

/// A stamper's part of a store: bytes by key. What is put there can be read at once, and is
/// committed no later than the next writes of the cells. Clones share it.
///
/// What is put during a [pause](crate::hooks::pause), or a call to the
/// [`Archivist`](crate::hooks::Archivist), is committed together. Once a read has failed, nothing more is.
#[derive(Clone)]
pub struct Shelf {
    shared: Arc<Shared>,
    /// What comes before each of its keys.
    section: &'static [u8],
}

struct Shared {
    disk: Arc<dyn Disk>,
    unsaved: Mutex<Unsaved>,
    broken: OnceLock<StoreError>,
    must_erase: AtomicBool,
}

#[derive(Default)]
struct Unsaved {
    open: Batch,
    /// The batch that is being committed, or has failed to be.
    sealed: Option<Arc<Batch>>,
}

impl Unsaved {
    /// Oldest first.
    fn batches(&self) -> impl DoubleEndedIterator<Item = &Batch> {
        self.sealed.as_deref().into_iter().chain([&self.open])
    }
}

impl Shelf {
    /// The value under a key.
    ///
    /// # Errors
    ///
    /// If the disk cannot be read.
    pub fn get(&self, key: &[u8]) -> Result<Option<Vec<u8>>, StoreError> {
        let key = [self.section, key].concat();
        let unsaved = self
            .shared
            .unsaved
            .lock()
            .batches()
            .rev()
            .find_map(|batch| batch.edits.get(&key).cloned());
        unsaved.map_or_else(|| self.shared.disk.get(&key).map_err(|error| self.fail(error)), Ok)
    }

    /// The entries whose keys have a prefix, with that cut off. Those on disk come first, in order.
    pub fn scan(&self, prefix: &[u8]) -> impl Iterator<Item = Result<Pair, StoreError>> + use<> {
        let (prefix, mut unsaved) = ([self.section, prefix].concat(), BTreeMap::new());
        for batch in self.shared.unsaved.lock().batches() {
            let edits =
                batch.edits.range(prefix.clone()..).take_while(|(key, _)| key.starts_with(&prefix));
            unsaved.extend(edits.map(|(key, value)| (key.clone(), value.clone())));
        }
        let (shelf, mut from, mut page) =
            (self.clone(), Some(prefix.clone()), Vec::new().into_iter());
        std::iter::from_fn(move || {
            loop {
                let (key, value) = if let Some((key, value)) = page.next() {
                    let is_current = !unsaved.contains_key(&key);
                    (key, is_current.then_some(value))
                } else if let Some(start) = from.take() {
                    let next = match shelf.shared.disk.page(&start, &prefix) {
                        Ok(next) => next,
                        Err(error) => return Some(Err(shelf.fail(error))),
                    };
                    from = next.last().map(|(last, _)| [&last[..], &[0]].concat());
                    page = next.into_iter();
                    continue;
                } else {
                    unsaved.pop_first()?
                };
                if let Some(value) = value {
                    return Some(Ok((key[prefix.len()..].to_vec(), value)));
                }
            }
        })
    }

    /// Sets a key's value.
    pub fn put(&self, key: &[u8], value: Vec<u8>) {
        self.edit([self.section, key].concat(), Some(value));
    }

    /// Removes a key.
    pub fn remove(&self, key: &[u8]) {
        self.edit([self.section, key].concat(), None);
    }

    /// Has the store written anew after the next commit, or after a restart if that comes first. No
    /// file then has what was removed, or what the [`Sieve`](crate::hooks::Sieve) does not keep.
    pub fn erase(&self) {
        self.edit(ERASE.to_vec(), Some(Vec::new()));
        self.shared.must_erase.store(true, SeqCst);
    }

    /// The error for an entry that makes no sense. Nothing more is committed.
    pub fn damaged(&self, reason: impl ToString) -> StoreError {
        self.fail(StoreError::damaged(self.disk().path(), reason))
    }

    /// All of a disk.
    pub(super) fn new(disk: Arc<dyn Disk>) -> Self {
        let (unsaved, broken, must_erase) = Default::default();
        let shared = Shared { disk, unsaved, broken, must_erase };
        Self { shared: Arc::new(shared), section: &[] }
    }

    /// Takes up what an earlier run has left to [erase](Self::erase).
    pub(super) fn resume_erasing(&self) -> Stored<()> {
        self.get(ERASE).map(|due| self.shared.must_erase.store(due.is_some(), SeqCst))
    }

    /// Whether [`erase`](Self::erase) has been called since this last was.
    pub(super) fn take_erasure(&self) -> bool {
        self.shared.must_erase.swap(false, SeqCst)
    }

    pub(super) fn for_stamper(&self) -> Self {
        Self { section: STAMPER, ..self.clone() }
    }

    pub(super) fn disk(&self) -> &Arc<dyn Disk> {
        &self.shared.disk
    }

    /// Stops all commits. What is in memory may now be more than can be saved faithfully.
    pub(super) fn fail(&self, error: StoreError) -> StoreError {
        let error = match error {
            // Its words promise that saving goes on.
            StoreError::Full { path } => {
                StoreError::Io { path, reason: "the disk is full; make room, and restart".into() }
            }
            error => error,
        };
        self.shared.broken.get_or_init(|| error.clone());
        error
    }

    pub(super) fn check(&self) -> Stored<()> {
        self.shared.broken.get().cloned().map_or(Ok(()), Err)
    }

    /// Removes the keys with a prefix. Those on disk can still be read until the commit.
    pub(super) fn clear(&self, prefix: Vec<u8>) {
        let open = &mut self.shared.unsaved.lock().open;
        open.edits.extract_if(prefix.clone()..after(&prefix), |_, _| true).for_each(drop);
        open.cleared.push(prefix);
    }

    fn edit(&self, key: Vec<u8>, value: Option<Vec<u8>>) {
        let open = &mut self.shared.unsaved.lock().open;
        open.bytes += key.len() + value.as_ref().map_or(0, Vec::len);
        open.edits.insert(key, value);
    }

    /// About how large the next batch is so far, if there is anything in it.
    pub(super) fn unsealed(&self) -> Option<usize> {
        let open = &self.shared.unsaved.lock().open;
        (!open.is_empty()).then_some(open.bytes)
    }

    /// Closes the next batch. The one before must have been committed.
    pub(super) fn seal(&self) {
        let Unsaved { open, sealed } = &mut *self.shared.unsaved.lock();
        debug_assert!(sealed.is_none());
        *sealed = (!open.is_empty()).then(|| Arc::new(std::mem::take(open)));
    }

    /// Commits the sealed batch, and says whether there was one.
    pub(super) fn commit(&self) -> Stored<bool> {
        self.check()?;
        let Some(sealed) = self.shared.unsaved.lock().sealed.clone() else { return Ok(false) };
        self.shared.disk.commit(&sealed)?;
        self.shared.unsaved.lock().sealed = None;
        Ok(true)
    }
}

impl fmt::Debug for Shelf {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Shelf").field(&self.disk().path()).finish()
    }
}
