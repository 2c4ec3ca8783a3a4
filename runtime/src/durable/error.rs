//! What can go wrong with a store.

use std::io;
use std::path::{Path, PathBuf};

/// A network's store could not be opened, read or written. What it held before is untouched.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum StoreError {
    /// There is no room. A running network keeps what is unsaved, and tries again each second.
    #[error("{}: the disk is full; make room, and what is unsaved will be written", path.display())]
    #[non_exhaustive]
    Full {
        /// The store's file.
        path: PathBuf,
    },
    /// The file is not as it was written.
    #[error(
        "{}: the store is damaged ({reason}); put a backup in its place, or move it away to start empty",
        path.display()
    )]
    #[non_exhaustive]
    Damaged {
        /// The store's file.
        path: PathBuf,
        /// What is wrong with it.
        reason: String,
    },
    /// A later release has written it.
    #[error(
        "{}: the store has format {found}, and this release reads up to format {known}; open it with a newer one",
        path.display()
    )]
    #[non_exhaustive]
    Newer {
        /// The store's file.
        path: PathBuf,
        /// Its version.
        found: u32,
        /// The latest that this release knows.
        known: u32,
    },
    /// A store belongs to one network at a time.
    #[error("{}: another network has the store open; stop it, or choose another folder", path.display())]
    #[non_exhaustive]
    InUse {
        /// The store's file.
        path: PathBuf,
    },
    /// The store has a cell of that name, with another lattice or version.
    #[error(
        "{}: cell \"{cell}\" was stored as {stored}, and is now {declared}; give the changed cell a new name",
        path.display()
    )]
    #[non_exhaustive]
    Lattice {
        /// The store's file.
        path: PathBuf,
        /// The cell's name.
        cell: String,
        /// What it holds in the store.
        stored: String,
        /// What it holds in the blueprint.
        declared: String,
    },
    /// A key or a value does not fit the cell's types. Nothing more is saved until a restart.
    #[error("cell \"{cell}\" cannot be saved or loaded: {reason}")]
    #[non_exhaustive]
    Value {
        /// The cell's name.
        cell: String,
        /// The cause.
        reason: String,
    },
    /// The operating system has refused.
    #[error("{}: {reason}", path.display())]
    #[non_exhaustive]
    Io {
        /// The file or folder.
        path: PathBuf,
        /// The cause.
        reason: String,
    },
}

impl StoreError {
    pub(super) fn damaged(path: &Path, reason: impl ToString) -> Self {
        Self::Damaged { path: path.to_owned(), reason: reason.to_string() }
    }

    pub(super) fn io(path: &Path, error: &io::Error) -> Self {
        use io::ErrorKind::{FileTooLarge, InvalidData, QuotaExceeded, StorageFull, UnexpectedEof};
        match error.kind() {
            StorageFull | QuotaExceeded | FileTooLarge => Self::Full { path: path.to_owned() },
            InvalidData | UnexpectedEof => Self::damaged(path, error),
            _ => Self::Io { path: path.to_owned(), reason: error.to_string() },
        }
    }
}
