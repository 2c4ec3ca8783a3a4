//! A folder for what an engine spills.

use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};

use tempfile::TempDir;

/// It is locked for as long as its engine is open, so that others can tell it from one that a killed
/// process has left.
#[derive(Debug)]
pub(crate) struct Scratch {
    root: PathBuf,
    own: TempDir,
    _lock: File,
}

impl Scratch {
    pub fn open(root: PathBuf) -> io::Result<Self> {
        fs::create_dir_all(&root)?;
        // No folder is cleared between being made and being locked.
        let guard = File::open(&root)?;
        guard.lock()?;
        clear_abandoned(&root)?;
        let own = TempDir::new_in(&root)?;
        let lock = File::open(own.path())?;
        lock.lock()?;
        Ok(Self { root, own, _lock: lock })
    }

    pub fn path(&self) -> &Path {
        self.own.path()
    }

    pub fn clear_abandoned(&self) -> io::Result<()> {
        let guard = File::open(&self.root)?;
        guard.lock()?;
        clear_abandoned(&self.root)
    }
}

fn clear_abandoned(root: &Path) -> io::Result<()> {
    for folder in fs::read_dir(root)? {
        let folder = folder?.path();
        if File::open(&folder).is_ok_and(|lock| lock.try_lock().is_ok()) {
            fs::remove_dir_all(folder).or_else(|error| {
                if error.kind() == io::ErrorKind::NotFound { Ok(()) } else { Err(error) }
            })?;
        }
    }
    Ok(())
}
