//! Letting writers go one after another, so that none has to start over for ever.

use std::any::Any;
use std::fmt;

/// Who else may have a [`Turn`] at the same time.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Sharing {
    /// Nobody.
    Alone,
    /// All who share theirs too.
    Shared,
}

/// A turn, until it is dropped or its process ends.
///
/// It is a courtesy and no lock: a process that has stalled in its turn is passed over. What keeps
/// changes correct is a [`Transaction`](crate::Transaction)'s conditions.
#[must_use = "the turn ends when this is dropped"]
pub struct Turn {
    /// A locked file or a connection. There is none if patience ran out.
    pub(crate) held: Option<Box<dyn Any + Send + Sync>>,
}

impl Turn {
    /// False if it was taken only because the one before did not end in time.
    pub fn is_undisputed(&self) -> bool {
        self.held.is_some()
    }
}

impl fmt::Debug for Turn {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Turn").field("undisputed", &self.is_undisputed()).finish()
    }
}

/// The number that stands for a turn's name in every process and release: its FNV-1a hash.
pub(crate) fn number_of(name: &str) -> u64 {
    let mix = |hash: u64, byte: u8| (hash ^ u64::from(byte)).wrapping_mul(0x100_0000_01b3);
    name.bytes().fold(0xcbf2_9ce4_8422_2325, mix)
}
