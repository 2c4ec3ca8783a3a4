//! Mirroring a cell that is too large for memory, and is kept by another crate.

use std::task::Waker;

/// A cell that links carry as opaque pieces. See [`Editor::add_feed`](super::Editor::add_feed).
///
/// It must grow as a lattice does: a piece may come twice, and from any peer.
pub trait Feed: Send + Sync + 'static {
    /// Its end of one more link, on which it may both send and take.
    fn tap(&self) -> Box<dyn Tap>;
}

/// A feed's end of one link. An error stops the cell on that link, and is its reason.
pub trait Tap: Send {
    /// What the peer's tap should hear next. With `None`, `waker` is woken once there is something.
    /// It must not write to the network.
    fn take(&mut self, waker: &Waker) -> Result<Option<Vec<u8>>, String>;

    /// Merges what the peer's tap gave. It may write to the network, and pause it.
    fn put(&mut self, piece: &[u8]) -> Result<(), String>;

    /// How many elements wait to be taken.
    fn waiting(&self) -> usize;
}
