//! The core of propnet: lattices, cells, propagators, views and the scheduler.
//!
//! Describe a network in a [`Blueprint`], start it, tell it what you know, and read what follows.
//!
//! ```
//! use propnet_runtime::lattice::Max;
//! use propnet_runtime::{Blueprint, Wait};
//!
//! let mut plan = Blueprint::new("auction");
//! let bid = plan.cell::<Max<u32>>("bid");
//! let next = plan.cell::<Max<u32>>("next bid");
//! plan.propagator("add the step", bid, next, |Max(bid)| Max(bid + 5));
//!
//! let network = plan.start()?;
//! network.source("floor").tell(bid, Max(40))?;
//! network.source("phone").tell(bid, Max(25))?;
//! network.settle().wait()?;
//! assert_eq!(network.read(next), Some(Max(45)));
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod blueprint;
mod cell;
pub mod constraints;
mod durable;
mod error;
mod fault;
mod handle;
#[doc(hidden)]
pub mod hooks;
mod id;
pub mod lattice;
#[cfg(feature = "laws")]
pub mod laws;
mod lock;
mod network;
mod operator;
mod propagator;
mod scheduler;
mod view;
mod wait;

pub use self::blueprint::Blueprint;
pub use self::durable::StoreError;
pub use self::error::{BuildError, Outstanding, ReplicaError, SettleError, SourceError, TellError};
pub use self::fault::{Fault, FaultKind};
pub use self::handle::{Cell, Element, Entry, Family, Keyed, KeyedView, Table, Target, View};
pub use self::hooks::Denied;
pub use self::lattice::Lattice;
pub use self::network::{
    Change, Changes, KeyedChanges, Network, Options, Receipt, Replicated, Settle, Source,
};
pub use self::operator::{Join, JoinOn};
pub use self::propagator::{Emit, Growing, Incremental, Input, Optional, Output};
pub use self::view::{Shown, Term};
pub use self::wait::Wait;
