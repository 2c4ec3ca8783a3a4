//! Provenance for any network, by one rewrite of its blueprint.
//!
//! A traced network computes what the plain one does. It can also say [why](TracedNetwork::why) a
//! result is what it is, show the [impact](TracedNetwork::impact) of a source, and
//! [retract](TracedNetwork::retract) one from every host.
//!
//! ```
//! use propnet_runtime::lattice::Min;
//! use propnet_runtime::{Blueprint, Wait};
//!
//! let mut plan = Blueprint::new("tender");
//! let net = plan.cell::<Min<u32>>("lowest bid");
//! let gross = plan.cell::<Min<u32>>("with tax");
//! plan.propagator("add tax", net, gross, |Min(net)| Min(net + net / 4));
//!
//! let network = propnet_provenance::rewrite(plan).start()?;
//! network.source("bids/1").tell(net, Min(400))?;
//! network.source("bids/2").tell(net, Min(4))?;
//! network.settle().wait()?;
//! assert_eq!(network.why(gross).sources(), ["bids/2"]);
//!
//! network.retract("bids/2").because("a typo").wait()?;
//! assert_eq!(network.read(gross), Some(Min(500)));
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod archive;
// The hidden modules are for propnet's other crates. Only what those export of them is kept from release to release.
#[doc(hidden)]
pub mod bulk;
mod collect;
mod conceal;
mod contradiction;
mod courier;
mod derivations;
mod explanation;
mod export;
mod filter;
mod fold;
mod history;
mod identity;
mod impact;
mod ledger;
mod names;
mod numbered;
mod purge;
mod reach;
#[doc(hidden)]
pub mod remote;
mod retract;
mod rewrite;
mod ruling;
mod search;
mod shrink;
mod sources;
mod stand_in;
mod switch;
mod tracer;
mod tracing;
#[doc(hidden)]
pub mod trail;
mod tree;
mod why;

pub use self::explanation::{Cause, Explanation, Finding, Step};
pub use self::identity::CellIdentity;
pub use self::impact::Impact;
pub use self::retract::{Outcome, Retract, RetractError};
pub use self::rewrite::{TracedBlueprint, TracedNetwork, rewrite};
pub use self::ruling::Ruling;
pub use self::search::{Search, SearchError};
pub use self::shrink::ShrinkError;
pub use self::sources::split_record;
pub use self::tracing::Tracing;
