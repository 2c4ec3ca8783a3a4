//! How much provenance to keep.

use std::sync::Arc;
use std::time::Duration;

use foldhash::{HashMap, HashSet};
use propnet_runtime::hooks::CellId;

use crate::trail::Trail;

/// How much provenance a network keeps. The default is the current derivations of every cell, and
/// every input by its source. Finish with [`rewrite`](Self::rewrite).
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct Tracing {
    chosen: Option<HashSet<CellId>>,
    pub(crate) left_out: HashSet<CellId>,
    pub(crate) trail: Option<(CellId, Arc<Trail>)>,
    pub(crate) history: bool,
    pub(crate) ages: HashMap<CellId, Duration>,
}

impl Tracing {
    /// Traces this cell, family or table, and only those that are chosen so.
    ///
    /// What propagators write to the others, also to those grown later, gets no derivation and rests
    /// on the stand-in source `via/HOST`. It is still corrected, but coarsely: every retraction drops
    /// it, with all that rests on it, to be worked out again.
    pub fn only(mut self, cell: impl Into<CellId>) -> Self {
        self.chosen.get_or_insert_default().insert(cell.into());
        self
    }

    /// Leaves a cell as it is, so that it pays nothing. Nothing that is told to it can be explained or
    /// retracted, and no propagator should read or write it.
    pub fn leave_out(mut self, cell: impl Into<CellId>) -> Self {
        self.left_out.insert(cell.into());
        self
    }

    /// Has what is told to a table kept in a [trail](crate::trail), and neither in memory nor in the
    /// network's store. Hosts mirror the trail, and each fills its table from that.
    #[doc(hidden)]
    pub fn with_trail(self, table: impl Into<CellId>, trail: Arc<Trail>) -> Self {
        Self { trail: Some((table.into(), trail)), ..self }
    }

    /// Keeps the derivations of writes that have been replaced or retracted, for
    /// [`history`](crate::TracedNetwork::history). With a
    /// [store](propnet_runtime::Options::store) they are kept there; with none, memory grows with every write.
    pub fn with_history(self) -> Self {
        Self { history: true, ..self }
    }

    /// Lets what was told to a cell be folded together once it is this old, so that a cell with ever
    /// more sources does not keep an input for each. It then has the source `folded`, and can no
    /// longer be retracted singly.
    pub fn fold_after(mut self, cell: impl Into<CellId>, age: Duration) -> Self {
        self.ages.insert(cell.into(), age);
        self
    }

    pub(crate) fn has_trail(&self, cell: CellId) -> bool {
        self.trail.as_ref().is_some_and(|(table, _)| *table == cell)
    }

    pub(crate) fn traces(&self, cell: CellId) -> bool {
        self.chosen.as_ref().is_none_or(|chosen| chosen.contains(&cell))
    }
}
