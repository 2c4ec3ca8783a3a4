//! A store's folder: its file, a lock, and for a while the file that will replace it.

use std::fs::{self, File, TryLockError};
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};

use parking_lot::{RwLock, RwLockWriteGuard};

use super::StoreError;
use super::database::{Database, Outcome, attempt, verify};
use super::disk::{Batch, Disk, Pair, Stored, Switch};

const FILE: &str = "store.redb";
const NEW_FILE: &str = "store.redb.new";
const LOCK_FILE: &str = "lock";

#[derive(Debug)]
pub(super) struct FileDisk {
    path: PathBuf,
    /// `None` once it is closed. Reads and a commit share it, so no read waits for an `fsync`.
    open: RwLock<Option<Open>>,
    /// Whether the file has got its name since the folder was last synced.
    is_renamed: AtomicBool,
}

#[derive(Debug)]
struct Open {
    /// `None` after an error, from which redb recovers only by being opened again.
    database: Option<Database>,
    _lock: Option<File>,
}

impl FileDisk {
    /// Opens the store in a folder, making both if need be.
    pub fn open(folder: &Path) -> Stored<Self> {
        let path = folder.join(FILE);
        let lock = lock(folder).map_err(|error| match error {
            TryLockError::WouldBlock => StoreError::InUse { path: path.clone() },
            TryLockError::Error(error) => StoreError::io(folder, &error),
        })?;
        let disk = Self::new(path, Open { database: None, _lock: Some(lock) });
        if disk.path.try_exists().map_err(|error| StoreError::io(&disk.path, &error))? {
            verify(&disk.path)?;
            disk.remove_new_file()?;
        } else {
            // So the file is never there without being whole.
            disk.draft(&mut |_| Ok(()))?()?;
        }
        Ok(disk)
    }

    fn new(path: PathBuf, open: Open) -> Self {
        Self { path, open: RwLock::new(Some(open)), is_renamed: AtomicBool::default() }
    }

    fn with<T>(&self, work: impl FnOnce(&Database) -> Outcome<T>) -> Stored<T> {
        let outcome = attempt(&self.path, || {
            let mut open = self.open.read();
            if open.as_ref().is_some_and(|open| open.database.is_none()) {
                drop(open);
                open = RwLockWriteGuard::downgrade(self.reopen()?);
            }
            let database = open.as_ref().and_then(|open| open.database.as_ref());
            work(database.ok_or(redb::Error::DatabaseClosed)?)
        });
        outcome.inspect_err(|_| self.open.write().iter_mut().for_each(|open| open.database = None))
    }

    fn reopen(&self) -> Outcome<RwLockWriteGuard<'_, Option<Open>>> {
        let mut open = self.open.write();
        if let Some(Open { database: database @ None, .. }) = &mut *open {
            *database = Some(Database::open(&self.path)?);
        }
        Ok(open)
    }

    /// It tries twice, since a commit that fails takes the reads beside it along.
    fn read<T>(&self, work: impl Fn(&Database) -> Outcome<T>) -> Stored<T> {
        self.with(&work).or_else(|_| self.with(&work))
    }

    fn remove_new_file(&self) -> Stored<()> {
        let path = self.path.with_file_name(NEW_FILE);
        match fs::remove_file(&path) {
            Err(error) if error.kind() != io::ErrorKind::NotFound => {
                Err(StoreError::io(&path, &error))
            }
            _ => Ok(()),
        }
    }

    fn write_new_file(&self, fill: &mut dyn FnMut(Arc<dyn Disk>) -> Stored<()>) -> Stored<()> {
        let path = self.path.with_file_name(NEW_FILE);
        let database = Some(attempt(&path, || Database::create(&path))?);
        let new = Arc::new(Self::new(path, Open { database, _lock: None }));
        fill(new.clone())?;
        let filled = new.open.write().take().and_then(|open| open.database);
        attempt(&new.path, || filled.ok_or(redb::Error::DatabaseClosed)?.finish())
    }

    fn switch_to_new_file(&self) -> Stored<()> {
        let mut open = self.open.write();
        open.iter_mut().for_each(|open| open.database = None);
        fs::rename(self.path.with_file_name(NEW_FILE), &self.path)
            .map_err(|error| StoreError::io(&self.path, &error))?;
        self.is_renamed.store(true, SeqCst);
        drop(open);
        self.sync_name()
    }

    fn sync_name(&self) -> Stored<()> {
        if self.is_renamed.load(SeqCst) {
            sync_folder_of(&self.path).map_err(|error| StoreError::io(&self.path, &error))?;
            self.is_renamed.store(false, SeqCst);
        }
        Ok(())
    }
}

impl Disk for FileDisk {
    fn path(&self) -> &Path {
        &self.path
    }

    fn get(&self, key: &[u8]) -> Stored<Option<Vec<u8>>> {
        self.read(|database| database.get(key))
    }

    fn page(&self, from: &[u8], prefix: &[u8]) -> Stored<Vec<Pair>> {
        self.read(|database| database.page(from, prefix))
    }

    fn commit(&self, batch: &Batch) -> Stored<()> {
        self.sync_name()?;
        self.with(|database| database.commit(batch))
    }

    fn draft(&self, fill: &mut dyn FnMut(Arc<dyn Disk>) -> Stored<()>) -> Stored<Switch<'_>> {
        self.remove_new_file()?;
        // If it has filled the disk, commits need that room.
        let clean_up = |_: &StoreError| _ = self.remove_new_file();
        self.write_new_file(fill).inspect_err(clean_up)?;
        Ok(Box::new(move || self.switch_to_new_file().inspect_err(clean_up)))
    }

    fn size(&self) -> u64 {
        fs::metadata(&self.path).map_or(0, |file| file.len())
    }

    fn slack(&self) -> u64 {
        16 << 20
    }

    fn close(&self) {
        *self.open.write() = None;
    }
}

/// Makes the folder, for its owner alone, and locks it. The store's own file cannot carry the lock,
/// since it gets replaced.
fn lock(folder: &Path) -> Result<File, TryLockError> {
    let open = || {
        if !folder.exists() {
            let mut builder = fs::DirBuilder::new();
            #[cfg(unix)]
            std::os::unix::fs::DirBuilderExt::mode(&mut builder, 0o700);
            builder.recursive(true).create(folder)?;
            sync_folder_of(&std::path::absolute(folder)?)?;
        }
        File::options().create(true).append(true).open(folder.join(LOCK_FILE))
    };
    let file = open().map_err(TryLockError::Error)?;
    file.try_lock().map(|()| file)
}

/// Makes a file's name outlast a loss of power.
fn sync_folder_of(path: &Path) -> io::Result<()> {
    match path.parent() {
        Some(folder) if cfg!(unix) => File::open(Path::new(".").join(folder))?.sync_all(),
        _ => Ok(()),
    }
}
