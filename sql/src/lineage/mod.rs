//! `why`, `impact`, `retract`, `restore` and `purge` on tables.
//!
//! The provenance is the rewrite's, and so are the walks and the correction. This keeps it in the
//! catalog and beside the tables, finds the records that a user means, and runs a statement again
//! when a correction asks for that.

mod correct;
mod derivation;
mod digest;
mod doubt;
mod explain;
mod export;
mod follow;
mod matching;
mod past;
mod purge;
mod remnants;
mod rerun;
mod retract;
mod ruling;
mod sample;
mod select;
mod shelf;
mod step;
mod streamed;
mod withhold;

pub use self::correct::{Changed, Outcome, Uncorrected};
pub use self::derivation::{Derivation, Keeping, Making, RecordSet, Sample};
pub(crate) use self::digest::hashes;
pub use self::explain::Explanation;
pub(crate) use self::matching::fingerprints_of;
pub use self::retract::Retraction;
pub(crate) use self::ruling::{Ruling, Rulings, State};
pub(crate) use self::shelf::upload;
pub(crate) use self::step::{Landed, Recipe, Step, Steps};
