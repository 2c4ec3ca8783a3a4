//! Dropping the spare sources of an explanation.

use std::collections::BTreeSet;

use propnet_runtime::hooks;

use crate::ledger::StampSet;
use crate::{Explanation, TracedNetwork};

/// Each source costs a run of the network.
const MAX_SOURCES: usize = 1000;

/// An explanation could not be shrunk.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum ShrinkError {
    /// This host cannot work the value out by itself, or the value has changed since.
    #[error(
        "its sources do not give that value on this host alone; it needs inputs or propagators of another, or has changed"
    )]
    NotReplayable,
    /// It would take too many runs.
    #[error("it has {0} sources, and at most {MAX_SOURCES} can be replayed")]
    TooManySources(usize),
}

impl TracedNetwork {
    /// The sources of one of this network's explanations that are left when none is spare: they
    /// give the value, and without any one of them the rest do not. For a contradiction, they give
    /// one in some cell.
    ///
    /// It runs a copy of the network once for each source, on this thread, with all that the
    /// remaining sources have told this host.
    ///
    /// # Errors
    ///
    /// See [`ShrinkError`].
    pub fn shrink<'a>(&self, why: &'a Explanation) -> Result<Vec<&'a str>, ShrinkError> {
        let (mut needed, place) = (why.sources(), why.place.ok_or(ShrinkError::NotReplayable)?);
        if needed.len() > MAX_SOURCES {
            return Err(ShrinkError::TooManySources(needed.len()));
        }
        hooks::inspect(self, |network| {
            let is_contradiction = network.contradictions().contains(&place);
            let suffice = |sources: &[&str]| {
                let ledger = self.trace.tracer.ledger();
                let told = sources.iter().flat_map(|source| ledger.sources.stamps_of(source));
                let told = StampSet::from_iter(told.filter(|&stamp| ledger.stands(stamp)));
                let places = Vec::from_iter(BTreeSet::from_iter(
                    told.iter().filter_map(|&stamp| ledger.get(stamp).place),
                ));
                drop(ledger);
                let replayed = network.replay(place, &places, &|stamp| told.contains(&stamp));
                if is_contradiction { replayed.contradiction } else { replayed.same }
            };
            if !suffice(&needed) {
                return Err(ShrinkError::NotReplayable);
            }
            // A view is not monotone, so dropping one source can make another spare.
            while let Some(shorter) = drop_spare(&needed, suffice) {
                needed = shorter;
            }
            Ok(needed)
        })
    }
}

/// One pass over the sources, from the last. `None` if none was spare.
fn drop_spare<'a>(sources: &[&'a str], suffice: impl Fn(&[&str]) -> bool) -> Option<Vec<&'a str>> {
    let mut kept = sources.to_vec();
    for position in (0..sources.len()).rev() {
        let source = kept.remove(position);
        if !suffice(&kept) {
            kept.insert(position, source);
        }
    }
    (kept.len() < sources.len()).then_some(kept)
}
