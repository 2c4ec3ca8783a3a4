//! What propnet's other crates extend a network with. They are released together with this one, and
//! nothing here is promised to anyone else.
//!
//! | to | use |
//! | --- | --- |
//! | change a blueprint, and whatever is added to it later | [`Rewrite`], [`Editor`] |
//! | name each write that a cell accepts | [`Stamper`], [`Pen`], [`BulkPen`] |
//! | look at cells without their types | [`inspect`], [`Inspector`] |
//! | take writes back | [`pause`], [`Paused`] |
//! | mirror cells to a peer | [`Exchange`], [`Parcel`], [`Courier`] |
//! | mirror a cell that is kept elsewhere | [`Feed`], [`Tap`] |
//! | keep stamps in the store | [`Archivist`], [`Shelf`] |
//! | make `settle` cover other hosts | [`Surroundings`] |
//! | limit a host, and answer callers | [`Permit`], [`Service`], [`watch`] |
//! | drive a network one firing at a time | [`step`], [`step_store`], [`World`] |

mod archive;
mod editor;
mod exchange;
mod feed;
mod inspector;
mod listing;
mod parcel;
mod paused;
mod permit;
mod replay;
mod stamp;
mod surroundings;
mod world;

pub use self::archive::{
    Archivist, Sieve, StoreStatus, Tag, jot, jotted, mark, poll_saved, step_store, store_status,
    together,
};
pub use self::editor::{Editor, Rewrite};
pub(crate) use self::exchange::guarded;
pub use self::exchange::{Exchange, SharedCell};
pub use self::feed::{Feed, Tap};
pub use self::inspector::{Inspector, ViewReads, inspect};
pub use self::listing::{Listed, Wired, watch};
pub use self::parcel::{Deposit, Flow, Opening, Parcel, ParcelError};
pub use self::paused::{Paused, pause};
pub use self::permit::{Denied, Permit, Refusal, Right, Service, check_right, restrict, service};
pub use self::replay::Replayed;
pub use self::stamp::{BulkPen, Courier, Pen, Stamp, Stamper, Teller, Verdict, WriterKey};
pub use self::surroundings::{
    Reach, Surroundings, busy, epoch, idle, name_host, settle_reachable, surround,
};
pub(crate) use self::world::RealWorld;
pub use self::world::{World, world};
pub use crate::cell::Watch;
pub use crate::durable::{Copying, Mark, MemoryDisk, Shelf};
pub use crate::id::{CellId, Place, PropagatorId, Row};
#[doc(hidden)]
pub use crate::lock::lock_soon;
use crate::network::{Network, Worker};

/// Fires one waiting propagator on this thread, whatever its rank; `choice` picks which. Returns
/// false if none can fire now.
///
/// On a network with no worker threads, the same choices give the same run.
pub fn step(network: &Network, choice: u64) -> bool {
    network.core.scheduler.step(Some(choice), &mut Worker::new(&network.core))
}

/// How often the network's propagators have fired, but for the rounds that are under way.
pub fn firings(network: &Network) -> u64 {
    network.core.firings.load(std::sync::atomic::Ordering::Relaxed)
}
