//! A store's folder: its file, a lock, and for a while the file that will replace it.

use std::fs::{self, File, TryLockError};
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use parking_lot::Mutex;

use super::StoreError;
use super::database::{Database, attempt, verify};
use super::disk::{Batch, Disk, Pair, Stored};

const FILE: &str = "store.redb";
const NEW_FILE: &str = "store.redb.new";
const LOCK_FILE: &str = "lock";

#[derive(Debug)]
pub(super) struct FileDisk {
    path: PathBuf,
    /// `None` once it is closed.
    open: Mutex<Option<Open>>,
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
        let disk =
            Self { path, open: Mutex::new(Some(Open { database: None, _lock: Some(lock) })) };
        if disk.path.try_exists().map_err(|error| StoreError::io(&disk.path, &error))? {
            verify(&disk.path)?;
            disk.remove_new_file()?;
        } else {
            // So the file is never there without being whole.
            disk.replace(&mut |_| Ok(()))?;
        }
        Ok(disk)
    }

    fn with<T>(&self, work: impl FnOnce(&mut Database) -> Result<T, redb::Error>) -> Stored<T> {
        let mut open = self.open.lock();
        attempt(&self.path, || {
            let Open { database: kept, .. } = open.as_mut().ok_or(redb::Error::DatabaseClosed)?;
            let mut database = kept.take().map_or_else(|| Database::open(&self.path), Ok)?;
            let result = work(&mut database)?;
            *kept = Some(database);
            Ok(result)
        })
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
        let new = Arc::new(Self { path, open: Mutex::new(Some(Open { database, _lock: None })) });
        fill(new.clone())?;
        let filled = new.open.lock().take().and_then(|open| open.database);
        attempt(&new.path, || filled.ok_or(redb::Error::DatabaseClosed)?.finish())?;

        let mut open = self.open.lock();
        open.iter_mut().for_each(|open| open.database = None);
        let renamed = fs::rename(&new.path, &self.path).and_then(|()| sync_folder_of(&self.path));
        renamed.map_err(|error| StoreError::io(&self.path, &error))
    }
}

impl Disk for FileDisk {
    fn path(&self) -> &Path {
        &self.path
    }

    fn get(&self, key: &[u8]) -> Stored<Option<Vec<u8>>> {
        self.with(|database| database.get(key))
    }

    fn page(&self, from: &[u8], prefix: &[u8]) -> Stored<Vec<Pair>> {
        self.with(|database| database.page(from, prefix))
    }

    fn commit(&self, batch: &Batch) -> Stored<()> {
        self.with(|database| database.commit(batch))
    }

    fn replace(&self, fill: &mut dyn FnMut(Arc<dyn Disk>) -> Stored<()>) -> Stored<()> {
        self.remove_new_file()?;
        // If it has filled the disk, commits need that room.
        self.write_new_file(fill).inspect_err(|_| _ = self.remove_new_file())
    }

    fn size(&self) -> u64 {
        fs::metadata(&self.path).map_or(0, |file| file.len())
    }

    fn slack(&self) -> u64 {
        16 << 20
    }

    fn close(&self) {
        *self.open.lock() = None;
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
