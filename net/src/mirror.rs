//! Choosing the cells that hosts share.

use propnet_runtime::hooks::{CellId, Editor};
use propnet_runtime::{Blueprint, Cell, Family, Table};

/// Adds [`mirror`](Self::mirror) to a [`Blueprint`].
pub trait Mirror: sealed::Sealed {
    /// Keeps a cell, family or table equal with the one of the same name on each linked host that
    /// mirrors it too. A host passes on only the cells that it mirrors itself.
    ///
    /// A view cannot be mirrored. Mirror its inputs, and each host computes it.
    fn mirror(&mut self, cell: impl sealed::Merged);
}

impl Mirror for Blueprint {
    fn mirror(&mut self, cell: impl sealed::Merged) {
        Editor::new(self).share(cell.into());
    }
}

mod sealed {
    use super::{Blueprint, Cell, CellId, Family, Table};

    pub trait Sealed {}

    impl Sealed for Blueprint {}

    #[diagnostic::on_unimplemented(message = "only a cell, a family or a table can be mirrored")]
    pub trait Merged: Into<CellId> {}

    impl<L> Merged for Cell<L> {}
    impl<L> Merged for Family<L> {}
    impl<K, L> Merged for Table<K, L> {}
}
