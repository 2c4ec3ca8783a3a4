//! Ruling on only some of the sources under a prefix.

use serde::{Deserialize, Serialize};

/// Chooses sources by their last segments.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Filter {
    /// How many segments a source has, so that no prefix is taken for one.
    pub depth: usize,
    /// The last segment must not sort after this, so that what comes later is left alone.
    pub up_to: String,
    /// What the segments before that must be, from the back, where it matters.
    pub before: Vec<Option<String>>,
}

impl Filter {
    pub fn chooses(&self, source: &str) -> bool {
        let mut segments = source.rsplit('/');
        segments.clone().count() == self.depth
            && segments.next().is_some_and(|last| *last <= *self.up_to)
            && self.before.iter().all(|wanted| {
                let segment = segments.next();
                wanted.is_none() || wanted.as_deref() == segment
            })
    }
}
