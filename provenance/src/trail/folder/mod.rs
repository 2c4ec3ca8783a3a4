//! A history in files: a log for each chain, and an index that can be made again from them.

mod index;
mod log;
mod ownership;

use std::collections::{BTreeMap, HashMap};
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};
use std::{fmt, fs, iter};

use parking_lot::{Mutex, RwLock};

use self::index::{Index, Place};
use self::log::{Log, Mark};
use super::{Chain, Damage, History, Result, Sealed, Span, Subject, Topic, TrailError};

/// A [`History`] that one process has open at a time.
pub struct Folder {
    path: PathBuf,
    own: Chain,
    logs: RwLock<BTreeMap<Chain, Arc<Log>>>,
    index: Index,
    /// Held while the logs and the index disagree.
    appending: Mutex<()>,
    flushing: Mutex<()>,
    /// Why nothing more may be written.
    ended: OnceLock<TrailError>,
}

fn failed(path: &Path) -> impl Fn(std::io::Error) -> TrailError {
    move |error| TrailError::Store(format!("{}: {error}", path.display()))
}

impl Folder {
    /// Opens it, or makes it. A commit that a crash has cut short is dropped.
    pub fn open(path: impl Into<PathBuf>) -> Result<Self> {
        let path = path.into();
        fs::create_dir_all(&path).map_err(failed(&path))?;
        let index = Index::open(path.join("index.redb"))?;
        let mut marks = index.marks()?;
        for chain in Log::list(&path)? {
            marks.entry(chain).or_insert(Mark::START);
        }
        let own = ownership::claim(&path)?;
        let (logs, appending, flushing, ended) = Default::default();
        let folder = Self { path, own, logs, index, appending, flushing, ended };
        for (chain, mark) in marks {
            let log = Arc::new(Log::open(&folder.path, chain, mark)?);
            folder.logs.write().insert(chain, Arc::clone(&log));
            log.replay(|commit| {
                commit.iter().for_each(|(offset, record)| folder.index.add(record, *offset));
                folder.tidy()
            })?;
        }
        // The process that wrote the end of a log may not have synced it.
        folder.sync()?;
        Ok(folder)
    }

    /// The first damage in the logs of a folder, without trusting its index. Damage moves what follows it,
    /// so the place where it was noticed may not be this one.
    pub fn examine(path: &Path) -> Option<Damage> {
        Log::list(path).ok()?.into_iter().find_map(|chain| Log::examine(path, chain))
    }

    /// Writes to the index what has gathered in memory, if that is much. Call it a few times a second,
    /// or appends have to.
    pub fn tidy(&self) -> Result<()> {
        if self.index.backlog() > 0 { self.flush() } else { Ok(()) }
    }

    /// Saves everything and lets go of the files. Nothing can be done with it after that.
    pub fn close(&self) -> Result<()> {
        let appending = self.appending.lock();
        let was_sound = self.ended.get().is_none();
        drop(appending);
        let flushed = if was_sound { self.flush() } else { Ok(()) };
        let _appending = self.appending.lock();
        self.ended.get_or_init(|| TrailError::store("the history has been closed"));
        self.index.close();
        flushed
    }

    fn flush(&self) -> Result<()> {
        let _flushing = self.flushing.lock();
        let appending = self.appending.lock();
        self.logs().iter().for_each(|log| self.index.set_mark(log.chain, log.mark()));
        self.index.freeze();
        drop(appending);
        // The index never speaks of a record that could be lost.
        self.sync()?;
        self.index.flush()
    }

    pub(super) fn own(&self) -> Chain {
        self.own
    }

    /// The latest time in its own chain, in microseconds.
    pub(super) fn latest(&self) -> u64 {
        self.log(self.own).map_or(0, |log| log.mark().latest)
    }

    /// The registers that have been written to.
    pub(super) fn registers(&self) -> impl Iterator<Item = Result<Subject>> {
        let first = self.index.topic_after(&[]).transpose();
        let topics =
            iter::successors(first, |last| self.index.topic_after(last.as_ref().ok()?).transpose());
        topics.filter_map(|topic| topic.map(|name| Topic::register(&name)).transpose())
    }

    fn logs(&self) -> Vec<Arc<Log>> {
        self.logs.read().values().cloned().collect()
    }

    fn log(&self, chain: Chain) -> Option<Arc<Log>> {
        self.logs.read().get(&chain).cloned()
    }

    fn check(&self) -> Result<()> {
        self.ended.get().cloned().map_or(Ok(()), Err)
    }

    /// Records with their offsets.
    fn walk(&self, chain: Chain, from: u64, limit: usize) -> Result<Vec<(u64, Sealed)>> {
        match self.log(chain).filter(|log| (1..=log.mark().length).contains(&from)) {
            Some(log) => log.walk(self.index.milestone(chain, from)?, from, limit),
            None => Ok(Vec::new()),
        }
    }
}

impl History for Folder {
    fn append(&self, records: &[Sealed]) -> Result<()> {
        let Some(chain) = records.first().map(Sealed::chain) else { return Ok(()) };
        if self.index.backlog() > 3 {
            self.flush()?;
        }
        let _appending = self.appending.lock();
        self.check()?;
        let log = match self.log(chain) {
            Some(log) => log,
            None => {
                let log = Arc::new(Log::open(&self.path, chain, Mark::START)?);
                self.logs.write().insert(chain, Arc::clone(&log));
                log
            }
        };
        let offsets = log.append(records).inspect_err(|error| {
            if log.cut_back().is_err() {
                self.ended.get_or_init(|| error.clone());
            }
        })?;
        records.iter().zip(offsets).for_each(|(record, offset)| self.index.add(record, offset));
        Ok(())
    }

    fn sync(&self) -> Result<()> {
        self.check()?;
        // After a failed sync, the system may have dropped the pages, and the next would succeed.
        let synced = self.logs().iter().try_for_each(|log| log.sync());
        synced.inspect_err(|error| _ = self.ended.get_or_init(|| error.clone()))
    }

    fn lengths(&self) -> Result<Vec<(Chain, u64)>> {
        // Between an append's two steps, a record is in its log and is not listed yet.
        let _appending = self.appending.lock();
        Ok(self.logs().iter().map(|log| (log.chain, log.mark().length)).collect())
    }

    fn read(&self, chain: Chain, from: u64, limit: usize) -> Result<Vec<Sealed>> {
        Ok(self.walk(chain, from, limit)?.into_iter().map(|(_, record)| record).collect())
    }

    fn find(&self, topic: &Topic, span: Span) -> Result<Vec<Sealed>> {
        let read = |Place { version, chain, position, offset }| {
            let log = self
                .log(chain)
                .ok_or_else(|| Damage::new(chain, 1, "its file has been removed"))?;
            Ok(log.read(offset, position)?.listed(topic, &version)?)
        };
        self.index.find(topic, span)?.into_iter().map(read).collect()
    }

    fn erase(&self, records: &[Sealed]) -> Result<()> {
        let mut places = Vec::new();
        for record in records {
            let (chain, position) = (record.chain(), record.position());
            let found = self.log(chain).zip(self.walk(chain, position, 1)?.pop());
            let (log, (offset, _)) =
                found.ok_or_else(|| Damage::new(chain, position, "it has been removed"))?;
            places.push((log, offset, record));
        }
        // The flags go first. Zeros with no flag, after a crash, would look like an edit.
        for (log, offset, record) in &places {
            record.erasures().try_for_each(|(at, _)| log.overwrite(*offset, at, &[1]))?;
        }
        self.sync()?;
        for (log, offset, record) in &places {
            log.overwrite(*offset, 0, record.bytes())?;
        }
        self.sync()
    }

    fn notes(&self) -> Result<HashMap<String, u64>> {
        self.index.notes()
    }

    fn note(&self, name: &str, number: u64) -> Result<()> {
        self.index.set_note(name, number);
        Ok(())
    }
}

impl fmt::Debug for Folder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Folder").field(&self.path).finish()
    }
}
