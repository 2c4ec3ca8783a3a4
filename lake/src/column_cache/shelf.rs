//! A cache's folder, and what gets a place in it.

use std::fs::{self, DirBuilder, File, TryLockError};
use std::io::{self, ErrorKind};
use std::os::unix::fs::{DirBuilderExt, MetadataExt};
use std::path::{Path, PathBuf};
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use bytes::Bytes;

use super::entry::{self, UNFINISHED};
use super::ledger::Ledger;
use super::{CacheUsage, Key, Scope};

const PAGE_BYTES: u64 = 4096;
/// An entry saves its bytes, and about so many more for its share of a request.
const OVERHEAD_BYTES: f32 = 65_536.0;
/// An entry must be worth so many times what it displaces, or two of about the same worth would take turns.
const MARGIN: f32 = 1.5;

#[derive(Debug)]
pub(super) struct Shelf {
    folder: PathBuf,
    pub ledger: Ledger,
}

/// It holds the folder's lock.
pub(super) struct Locked<'a> {
    shelf: &'a Shelf,
    _lock: File,
}

struct Resident {
    path: PathBuf,
    table: u64,
    key: Key,
    pages: u32,
}

impl Shelf {
    /// Whether the user has such a folder.
    pub fn is_there(folder: &Path) -> bool {
        let user = rustix::process::geteuid().as_raw();
        fs::symlink_metadata(folder).is_ok_and(|own| own.is_dir() && own.uid() == user)
    }

    pub fn open(folder: &Path) -> io::Result<Self> {
        DirBuilder::new().recursive(true).mode(0o700).create(folder)?;
        if !Self::is_there(folder) || fs::metadata(folder)?.mode() & 0o077 != 0 {
            return Err(io::Error::other("it is not this user's alone; remove it"));
        }
        Ok(Self { ledger: Ledger::open(&folder.join("ledger"))?, folder: folder.to_owned() })
    }

    pub fn path(&self, Scope { table, .. }: Scope, Key(key): Key) -> PathBuf {
        self.folder.join(format!("{table:016x}-{key:032x}"))
    }

    /// How many of a table's purges it has heard of.
    pub fn purges(&self, scope: Scope) -> u64 {
        fs::read_to_string(self.purges_path(scope))
            .ok()
            .and_then(|own| own.parse().ok())
            .unwrap_or(0)
    }

    /// What has been read once gets no place, even a free one. It may never be read again.
    pub fn wants(&self, key: Key, bytes: u64, limit: u64) -> bool {
        let pages = pages(bytes);
        self.ledger.uses(key) > 1
            && bytes <= limit
            && (self.has_room(pages, limit) || self.worth(key, pages) > self.ledger.bar())
    }

    pub fn usage(&self) -> io::Result<CacheUsage> {
        let all = self.residents()?;
        let bytes = all.iter().map(|own| u64::from(own.pages) * PAGE_BYTES).sum();
        Ok(CacheUsage { entries: all.len() as u64, bytes })
    }

    pub fn lock(&self, patience: Duration) -> io::Result<Locked<'_>> {
        let (lock, deadline) = (File::open(&self.folder)?, Instant::now() + patience);
        loop {
            match lock.try_lock() {
                Ok(()) => return Ok(Locked { shelf: self, _lock: lock }),
                Err(TryLockError::Error(error)) => return Err(error),
                Err(TryLockError::WouldBlock) if Instant::now() > deadline => {
                    return Err(io::Error::other(
                        "another process holds its lock, and may be paused",
                    ));
                }
                Err(TryLockError::WouldBlock) => std::thread::sleep(Duration::from_millis(1)),
            }
        }
    }

    fn has_room(&self, pages: u32, limit: u64) -> bool {
        u64::from(self.ledger.pages().load(Relaxed)) + u64::from(pages) <= limit / PAGE_BYTES
    }

    /// What an entry has saved, for each byte that it takes.
    fn worth(&self, key: Key, pages: u32) -> f32 {
        self.ledger.uses(key) as f32
            * (1.0 + OVERHEAD_BYTES / (PAGE_BYTES as f32 * pages.max(1) as f32))
    }

    fn purges_path(&self, Scope { table, .. }: Scope) -> PathBuf {
        self.folder.join(format!("{table:016x}.purges"))
    }

    /// With the entries that are unfinished.
    fn residents(&self) -> io::Result<Vec<Resident>> {
        let mut all = Vec::new();
        for file in fs::read_dir(&self.folder)? {
            let (file, resident) = (file?, |path: PathBuf, bytes| {
                let (table, key) = path.file_stem()?.to_str()?.split_once('-')?;
                let (table, key) = (u64::from_str_radix(table, 16), u128::from_str_radix(key, 16));
                Some(Resident {
                    table: table.ok()?,
                    key: Key(key.ok()?),
                    pages: pages(bytes),
                    path,
                })
            });
            all.extend(file.metadata().ok().and_then(|about| resident(file.path(), about.len())));
        }
        Ok(all)
    }
}

impl Locked<'_> {
    /// Gives each entry a place if there is room, or if that is had by dropping others of less worth.
    pub fn admit(&self, scope: Scope, entries: &[(Key, Vec<Bytes>)], limit: u64) -> io::Result<()> {
        let (Self { shelf, .. }, mut weakest) = (self, None);
        if scope.purges < shelf.purges(scope) {
            return Ok(());
        }
        for (key, chunks) in entries {
            let (path, pages) = (shelf.path(scope, *key), pages(entry::size(chunks)));
            if entry::read(&path, chunks.len()).is_some() {
                continue;
            }
            if !shelf.has_room(pages, limit) {
                let weakest = match &mut weakest {
                    Some(known) => known,
                    none => none.insert(self.by_worth()?),
                };
                if !self.make_room(weakest, shelf.worth(*key, pages), pages, limit)? {
                    continue;
                }
            }
            shelf.ledger.pages().fetch_add(pages, Relaxed);
            entry::write(&path, chunks)?;
        }
        Ok(())
    }

    pub fn forget(&self, scope: Scope) -> io::Result<()> {
        self.retain(|own| own.table != scope.table)?;
        match scope.purges > self.shelf.purges(scope) {
            true => fs::write(self.shelf.purges_path(scope), scope.purges.to_string()),
            false => Ok(()),
        }
    }

    pub fn clear(&self) -> io::Result<()> {
        self.retain(|_| false).map(drop)
    }

    /// `residents` has the weakest last.
    fn make_room(
        &self,
        residents: &mut Vec<(f32, Resident)>,
        worth: f32,
        pages: u32,
        limit: u64,
    ) -> io::Result<bool> {
        let ledger = &self.shelf.ledger;
        let total = u64::from(ledger.pages().load(Relaxed)) + u64::from(pages);
        let (mut lacking, mut kept) = (total.saturating_sub(limit / PAGE_BYTES), residents.len());
        while lacking > 0 {
            let Some((own, next)) = residents[..kept].last() else { return Ok(false) };
            if own * MARGIN >= worth {
                ledger.set_bar(if kept == residents.len() { own * MARGIN } else { worth });
                return Ok(false);
            }
            (lacking, kept) = (lacking.saturating_sub(next.pages.into()), kept - 1);
        }
        for (_, own) in residents.drain(kept..) {
            remove(&own.path)?;
            ledger.pages().fetch_sub(own.pages, Relaxed);
        }
        Ok(true)
    }

    fn by_worth(&self) -> io::Result<Vec<(f32, Resident)>> {
        let all = self.retain(|_| true)?.into_iter();
        let mut all = Vec::from_iter(all.map(|own| (self.shelf.worth(own.key, own.pages), own)));
        all.sort_by(|one, other| other.0.total_cmp(&one.0));
        Ok(all)
    }

    /// Removes the other entries, and those that killed writers have left. Counts the rest anew, and gives them.
    fn retain(&self, is_kept: impl Fn(&Resident) -> bool) -> io::Result<Vec<Resident>> {
        let is_whole = |own: &Resident| own.path.extension().is_none_or(|end| end != UNFINISHED);
        let (kept, others): (Vec<_>, Vec<_>) =
            self.shelf.residents()?.into_iter().partition(|own| is_whole(own) && is_kept(own));
        others.iter().try_for_each(|own| remove(&own.path))?;
        self.shelf.ledger.pages().store(kept.iter().map(|own| own.pages).sum(), Relaxed);
        Ok(kept)
    }
}

fn remove(path: &Path) -> io::Result<()> {
    fs::remove_file(path)
        .or_else(|error| if error.kind() == ErrorKind::NotFound { Ok(()) } else { Err(error) })
}

fn pages(bytes: u64) -> u32 {
    bytes.div_ceil(PAGE_BYTES).try_into().unwrap_or(u32::MAX)
}
