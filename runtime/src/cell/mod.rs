//! Where values are kept.
//!
//! Every kind of cell is a [`Store`] of elements, in shards that each have a lock. A table spreads
//! its keys over the shards by hash. A family is a store whose keys are its members' indexes, and
//! a single cell is a family of one.
//!
//! No code holds two shards' locks at once. An inbox's lock, or the stamper's, may be taken under
//! a shard's.

mod bitmap;
mod buckets;
mod catch_up;
mod chains;
pub(crate) mod codec;
mod contributors;
mod cursor;
mod digest;
mod erased;
mod forget;
mod inbox;
mod journal;
mod json;
mod listeners;
mod offers;
mod port;
mod shard;
mod slots;
mod stamp_batch;
mod stamped;
mod store;
mod support;
mod tell;
mod writer;

pub(crate) use self::buckets::Buckets;
pub(crate) use self::contributors::Contributor;
pub(crate) use self::cursor::Cursor;
pub(crate) use self::erased::{AnyLattice, AnyStore, Stored};
pub(crate) use self::inbox::{Pending, Subscription};
pub(crate) use self::journal::{Journal, LoadError};
pub use self::json::Watch;
pub(crate) use self::offers::Offers;
pub(crate) use self::port::Port;
pub(crate) use self::shard::Shard;
pub(crate) use self::slots::{FITS_CACHE, Hashed, Slots};
pub(crate) use self::store::{Layout, Member, Store};
pub(crate) use self::tell::Batch;
