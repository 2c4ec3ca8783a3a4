//! A replicated key-value store that can say who read a value, what it was before, and which writes
//! belonged together.
//!
//! ```
//! use propnet_kv::{Operation, Resource, Store};
//!
//! # let folder = tempfile::tempdir()?;
//! let store = Store::open(folder.path())?;
//! store.enable(&"enable_dataprov_access /PI/Patient".parse()?)?;
//!
//! let medication = Resource::column("PI", "Patient", "John", "medication");
//! store.put(&medication, "aspirin")?;
//! store.put(&medication, "ibuprofen")?;
//!
//! let last = store.query(&"LAST /PI/Patient(id=John)".parse()?).next().unwrap()?;
//! assert_eq!((last.operation, last.before.unwrap()), (Operation::Put, "aspirin".into()));
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! | to | see |
//! | --- | --- |
//! | read, write and audit | [`Store`] |
//! | mirror it between hosts, and serve it | [`Replica`], [`Store::connect`] |
//! | audit a store that you have | [`Store::in_front_of`], [`backend`] |
//!
//! Every call blocks. In async code, make it from `spawn_blocking`.

pub mod backend;
mod batch;
mod column;
mod columns;
mod engine;
mod error;
mod expression;
mod home;
mod limits;
mod pages;
mod reactor;
mod record;
mod remote;
mod replica;
mod request;
mod retraction;
mod running;
mod socket;
mod store;

pub use bytes::Bytes;
pub use propnet_provenance::trail::{Chain, Damage, Head, Operation, Verified, Version};

pub use self::batch::{Batch, Written};
pub use self::column::{Column, Past, Scan};
pub use self::error::Error;
pub use self::expression::{Policy, Query, Resource, SyntaxError};
pub use self::pages::Pages;
pub use self::record::{Action, Enabled, Record, State};
pub use self::replica::Replica;
pub use self::retraction::{Outcome, Reach, Retraction};
pub use self::store::Store;

type Result<T> = std::result::Result<T, Error>;

/// The first segment of the store's sources and grants, and the name of its service.
const NAME: &str = "kv";

/// The code in the manual runs as tests.
#[cfg(doctest)]
mod manual {
    #[doc = include_str!("../../docs/kv.md")]
    struct Store;

    #[doc = include_str!("../../docs/kv-hosts.md")]
    struct Hosts;
}
