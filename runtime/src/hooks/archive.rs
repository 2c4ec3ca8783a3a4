//! Keeping stamps, and other things, in a network's store.

use std::task::{Poll, Waker};

use serde::{Deserialize, Serialize};

use super::{Copying, Inspector, Mark, Stamp, Verdict};
use crate::durable::StoreError;
use crate::id::Place;
use crate::network::Network;

/// What a stamp is called in a store. Unlike the stamp, it keeps its meaning after a restart.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Tag(pub u64, pub u64);

impl Tag {
    /// Bytes that sort as tags do.
    pub fn to_bytes(self) -> [u8; 16] {
        (u128::from(self.0) << u64::BITS | u128::from(self.1)).to_be_bytes()
    }

    /// The inverse of [`to_bytes`](Self::to_bytes).
    pub fn from_bytes(bytes: [u8; 16]) -> Self {
        let both = u128::from_be_bytes(bytes);
        Self((both >> u64::BITS) as u64, both as u64)
    }
}

/// Keeps on a [`Shelf`](super::Shelf) what a stamper's stamps stand for.
///
/// A write can stay in the store for a while after its cell has [forgotten](super::Paused::forget)
/// it, and for long if the network no longer has that cell. So the shelf must show which are gone.
pub trait Archivist: Send + Sync {
    /// The [epoch](super::Paused::set_epoch) that the shelf is at.
    fn epoch(&self) -> u64;

    /// The tag for a stamp. All that it stands for is put on the shelf, if it is not there.
    fn shelve(&self, stamp: Stamp, network: Inspector) -> Tag;

    /// How many things it has to shelve that no cell will ask for.
    fn backlog(&self) -> usize;

    /// Shelves the oldest of those.
    fn shelve_backlog(&self, count: usize, network: Inspector);

    /// The stamp of a stored write, and whether to merge it.
    ///
    /// # Errors
    ///
    /// If the shelf cannot be read, or lacks the tag.
    fn unshelve_write(&self, tag: Tag, place: Place) -> Result<(Stamp, Verdict), StoreError>;

    /// The same for a stored input.
    ///
    /// # Errors
    ///
    /// As for [`unshelve_write`](Self::unshelve_write).
    fn unshelve_input(&self, tag: Tag, place: Place) -> Result<(Stamp, Verdict), StoreError>;

    /// Prepares a compaction, which will work on the shelf as it is now. The network goes on meanwhile.
    fn sieve(&self) -> Box<dyn Sieve>;
}

/// Chooses what outlasts one compaction. Each method fails if a file cannot be read or written.
pub trait Sieve: Send {
    /// Copies what is needed whichever writes stay.
    fn start(&mut self, copying: &mut Copying) -> Result<(), StoreError>;

    /// Whether a write stays. If so, it copies what the tag stands for.
    fn keeps_write(&mut self, tag: Tag, copying: &mut Copying) -> Result<bool, StoreError>;

    /// The same for an input.
    fn keeps_input(&mut self, tag: Tag, copying: &mut Copying) -> Result<bool, StoreError>;
}

/// The state of a network's store.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct StoreStatus {
    /// How many commits there have been since the network started.
    pub commits: u64,
    /// The size of its file.
    pub bytes: u64,
    /// Whether the last attempt to write it has failed.
    pub failed: bool,
}

/// The state of the network's store, if it has one.
pub fn store_status(network: &Network) -> Option<StoreStatus> {
    Some(network.core.durable.get()?.status())
}

/// This moment, to ask [`poll_saved`] about.
pub fn mark(network: &Network) -> Mark {
    network.core.mark()
}

/// Whether all that the cells held at a moment is on disk. With no store, it is ready at once.
pub fn poll_saved(network: &Network, mark: Mark, waker: &Waker) -> Poll<Result<(), StoreError>> {
    network.core.poll_saved(mark, waker)
}

/// Runs `tell`, and has the store save all that it tells in one commit. Commits wait meanwhile, so it
/// must not wait for one.
pub fn together<T>(network: &Network, tell: impl FnOnce() -> T) -> T {
    let _open = network.core.durable.get().map(|durable| durable.sealing.read());
    tell()
}

/// Keeps some bytes under a name in the network's store. `note` is called only if there is one.
pub fn jot(network: &Network, name: &str, note: impl FnOnce() -> Vec<u8>) {
    if let Some(durable) = network.core.durable.get() {
        durable.jot(name, note());
    }
}

/// What was last [jotted](jot) under a name. A failure to read it shows in the next `settle`.
pub fn jotted(network: &Network, name: &str) -> Option<Vec<u8>> {
    network.core.durable.get()?.jotted(name).ok()?
}

/// Takes one step in saving a network to its [`MemoryDisk`](super::MemoryDisk). Returns false if
/// all is saved, or no more can be.
pub fn step_store(network: &Network) -> bool {
    network.core.durable.get().is_some_and(|durable| durable.step(&network.core))
}
