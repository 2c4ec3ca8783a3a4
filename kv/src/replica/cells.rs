//! The columns as two tables of one network.
//!
//! A write that no policy covers is told to `values#kv`, which the rewrite leaves out. One that is recorded is
//! told to `audited#kv`, which is traced, and whose inputs are the history: so there is one copy, and a write
//! and its record cannot part. A column has the later of the two.

use std::fs::File;
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use parking_lot::{Mutex, MutexGuard};
use propnet_net::Mirror;
use propnet_provenance::trail::{Draft, Entry, Folder, Subject, Trail, TrailTable, Version, Write};
use propnet_provenance::{TracedNetwork, Tracing};
use propnet_runtime::hooks::{self, Editor};
use propnet_runtime::{
    Blueprint, BuildError, Change, KeyedChanges, Options, Source, StoreError, Table, Wait,
};

use super::keys::Keys;
use crate::columns::{Columns, Found, past};
use crate::{Error, NAME, Result, limits};

pub(super) struct Cells {
    network: TracedNetwork,
    values: Table<Subject, Entry>,
    source: Source,
    audited: Arc<TrailTable>,
    trail: Arc<Trail>,
    folder: Arc<Folder>,
    followed: Mutex<Followed>,
    /// Whether the network's files may have a value that is purged.
    has_remains: AtomicBool,
    lock: Mutex<Option<File>>,
}

struct Followed {
    keys: Keys,
    changes: [KeyedChanges<Subject, Entry>; 2],
}

impl Cells {
    /// Gives `None` if the network of the last to open the folder has not ended yet.
    pub fn open(
        path: &Path,
        trail: &Arc<Trail>,
        folder: Arc<Folder>,
        lock: File,
    ) -> Result<Option<Self>> {
        let mut plan = Blueprint::new(NAME);
        let (values, audited) = (plan.table("values#kv"), plan.table("audited#kv"));
        // With `#` in their names, a grant for the data does not let anyone read them unrecorded.
        [values, audited]
            .into_iter()
            .for_each(|table| Editor::new(&mut plan).reserve(table.into()));
        plan.mirror(values);
        let tracing = Tracing::default().leave_out(values).with_trail(audited, Arc::clone(trail));
        let network =
            match tracing.rewrite(plan).start_with(Options::default().threads(1).store(path)) {
                Err(BuildError::Store(StoreError::InUse { .. })) => {
                    return folder.close().map(|()| None).map_err(Into::into);
                }
                started => started.map_err(Error::unavailable)?,
            };
        let attached =
            TrailTable::attach(&network, audited, trail).inspect_err(|_| _ = folder.close())?;
        let changes = [values, audited].map(|table| network.keyed_changes(table));
        Ok(Some(Self {
            values,
            source: network.source(NAME),
            audited: attached,
            trail: Arc::clone(trail),
            folder,
            followed: Mutex::new(Followed { keys: Keys::default(), changes }),
            has_remains: AtomicBool::default(),
            lock: Mutex::new(Some(lock)),
            network,
        }))
    }

    pub fn network(&self) -> &TracedNetwork {
        &self.network
    }

    fn unrecorded(&self, column: &Subject) -> Option<Entry> {
        self.network.read(self.values.at(column.clone()))
    }

    /// The keys, with every change that has been made so far.
    fn followed(&self) -> Result<MutexGuard<'_, Followed>> {
        let mut followed = self.followed.lock();
        let Followed { keys, changes } = &mut *followed;
        for changes in changes {
            // Writers may be as quick as this is.
            for _ in 0..changes.waiting() {
                let Some((column, change)) = changes.try_next() else { break };
                let (Change::Grew(entry) | Change::Became(Some(entry))) = change else {
                    self.set_deadline(keys, &column)?;
                    continue;
                };
                keys.insert(&column);
                // A host that had not heard of a purge may have sent it.
                self.erase_if_purged(&column, &entry)?;
                if entry.write.expires.is_some() || keys.has_deadline(&column) {
                    self.set_deadline(keys, &column)?;
                }
            }
        }
        Ok(followed)
    }

    fn set_deadline(&self, keys: &mut Keys, column: &Subject) -> Result<()> {
        let entry = self.read(column)?.filter(|entry| entry.value.is_some());
        keys.set_deadline(column, entry.and_then(|entry| entry.write.expires));
        Ok(())
    }

    fn erase_if_purged(&self, column: &Subject, Entry { write, value, .. }: &Entry) -> Result<()> {
        if value.is_some() && write.accessor.is_none() && self.trail.is_purged(column, write) {
            self.blank(column, write)?;
            self.has_remains.store(true, Ordering::Release);
        }
        Ok(())
    }

    fn each_unrecorded(
        &self,
        under: &Subject,
        mut visit: impl FnMut(&Subject, Entry) -> Result<()>,
    ) -> Result<()> {
        let mut from = under.clone();
        loop {
            let page = self.followed()?.keys.page(under, &from, limits::PAGE_ITEMS);
            let Some(last) = page.last() else { return Ok(()) };
            from = past(last);
            page.iter().try_for_each(|column| {
                self.unrecorded(column).map_or(Ok(()), |entry| visit(column, entry))
            })?;
        }
    }

    fn remove_remains(&self) -> Result<()> {
        if !self.has_remains.swap(false, Ordering::AcqRel) {
            return Ok(());
        }
        let compacted = self.network.compact().wait().map_err(Error::unavailable);
        compacted.inspect_err(|_| self.has_remains.store(true, Ordering::Release))
    }
}

impl Columns for Cells {
    fn read(&self, column: &Subject) -> Result<Option<Entry>> {
        // This goes first, since it gives the trail any ruling that only the network has.
        let audited = self.audited.read(column)?;
        Ok(Entry::later(
            audited,
            self.unrecorded(column).filter(|entry| self.trail.stands(column, &entry.write)),
        ))
    }

    fn scan(&self, under: &Subject, from: &Subject, limit: usize) -> Result<Vec<Found>> {
        let page = self.followed()?.keys.page(under, from, limit);
        page.into_iter().map(|column| self.read(&column).map(|entry| (column, entry))).collect()
    }

    fn each_write(&self, under: &Subject, visit: &mut dyn FnMut(&Subject, &Write)) -> Result<()> {
        self.each_unrecorded(under, |column, entry| {
            visit(column, &entry.write);
            Ok(())
        })
    }

    fn is_atomic(&self, _: &[(Subject, Entry)]) -> bool {
        true
    }

    fn commit(&self, records: Vec<Draft>, writes: Vec<(Subject, Entry)>) -> Result<()> {
        if records.is_empty() {
            let is_one = writes.len() == 1;
            let tell = || self.source.tell_all(self.values, writes);
            return if is_one { tell() } else { hooks::together(&self.network, tell) }
                .map_err(Error::unavailable);
        }
        self.trail.record(records)?;
        Ok(writes.into_iter().try_for_each(|(column, entry)| self.audited.tell(&column, entry))?)
    }

    fn save(&self) -> Result<()> {
        self.network.saved().wait().map_err(Error::unavailable)
    }

    fn blank(&self, column: &Subject, write: &Write) -> Result<()> {
        let blank = Entry::new(write.clone(), None);
        match write.accessor {
            Some(_) => Ok(self.audited.tell(column, blank)?),
            None => {
                self.source.tell(self.values.at(column.clone()), blank).map_err(Error::unavailable)
            }
        }
    }

    fn due(&self, now: Version, visit: &mut dyn FnMut(Vec<Subject>) -> Result<()>) -> Result<()> {
        loop {
            let due = self.followed()?.keys.due(now, limits::PAGE_ITEMS);
            if due.is_empty() {
                return Ok(());
            }
            visit(due.clone())?;
            let keys = &mut self.followed()?.keys;
            due.iter().try_for_each(|column| self.set_deadline(keys, column))?;
        }
    }

    fn erase(&self, places: &[Subject]) -> Result<()> {
        for place in places {
            self.each_unrecorded(place, |column, entry| self.erase_if_purged(column, &entry))?;
        }
        // A value that was replaced long ago may still be in a page that is free.
        self.has_remains.store(true, Ordering::Release);
        self.remove_remains()
    }

    fn spread(&self) -> Option<String> {
        hooks::settle_reachable(&self.network).wait().map(|pending| pending.to_string())
    }

    fn tidy(&self) -> Result<()> {
        self.folder.tidy()?;
        self.remove_remains()
    }

    fn period(&self) -> Duration {
        Duration::from_millis(200)
    }

    fn close(&self) -> Result<()> {
        let closed = self.remove_remains().and(self.folder.close().map_err(Into::into));
        self.lock.lock().take();
        closed
    }
}
