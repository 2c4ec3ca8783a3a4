//! Propagators: how one is described in a blueprint, and how it runs.

mod bulk;
mod closure;
mod delta;
mod firing;
mod growth;
mod input;
mod output;

use std::any::Any;
use std::sync::Arc;

pub use self::delta::Incremental;
pub(crate) use self::firing::Firing;
pub use self::input::{Growing, Input, Optional};
pub use self::output::{Emit, Output};
use crate::id::{CellId, PropagatorId, Row, TaskId};
use crate::network::Core;

/// A propagator in a blueprint.
pub(crate) trait Recipe: Any + Send + Sync {
    fn kind(&self) -> Kind;

    /// Only closures come in numbers.
    fn members(&self) -> usize {
        1
    }

    fn wire(&self, member: usize, wiring: &mut Wiring);

    /// Connects the propagator to the cells of a running network.
    fn build(self: Arc<Self>, setup: &Setup) -> Box<dyn Body>;
}

/// A recipe that is given as data. Closures have one of their own, which takes less memory.
pub(crate) struct Declared<F> {
    pub kind: Kind,
    pub wiring: Wiring,
    pub build: F,
}

impl<B: Body + 'static, F: Fn(&Setup) -> B + Send + Sync + 'static> Recipe for Declared<F> {
    fn kind(&self) -> Kind {
        self.kind
    }

    fn wire(&self, _: usize, wiring: &mut Wiring) {
        wiring.inputs.extend(&self.wiring.inputs);
        wiring.outputs.extend(&self.wiring.outputs);
    }

    fn build(self: Arc<Self>, setup: &Setup) -> Box<dyn Body> {
        Box::new((self.build)(setup))
    }
}

/// A propagator in a running network.
pub(crate) trait Body: Send + Sync {
    /// Has a task woken by its inputs from now on, unless building it has seen to that. Says whether
    /// it may have work already.
    fn connect(&self, _task: TaskId) -> bool {
        true
    }

    fn fire(&self, firing: &mut Firing);

    /// An output has lost a write: at the next firing, offer again what these rows lead to. Gives
    /// the member or lane that must fire for that.
    fn again(&self, _rows: [Row; 2]) -> usize {
        0
    }

    /// The relation between input and output rows, if this is a view that groups them.
    fn grouping(&self) -> Option<&dyn Grouping> {
        None
    }
}

impl<F: Fn(&mut Firing) + Send + Sync> Body for F {
    fn fire(&self, firing: &mut Firing) {
        self(firing);
    }
}

pub(crate) trait Grouping {
    /// The input rows that a result is made of.
    fn members(&self, result: Row) -> Vec<Row>;

    /// The result that an input row is part of.
    fn result(&self, member: Row) -> Option<Row>;
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Kind {
    Closure,
    /// Works on a table's changed rows, in a lane per worker.
    Operator,
    View,
    /// Adds to the network. It takes the network's locks itself.
    Growth,
    /// Runs a stamper's upkeep, ahead of all others. It takes the network's locks itself.
    Upkeep,
}

/// The cells that a propagator reads and writes.
#[derive(Clone, Default, PartialEq, Eq, Hash)]
pub(crate) struct Wiring {
    pub inputs: Vec<Socket>,
    pub outputs: Vec<Socket>,
}

impl Wiring {
    pub fn of(recipe: &dyn Recipe, member: usize) -> Self {
        let mut wiring = Self::default();
        recipe.wire(member, &mut wiring);
        wiring
    }
}

/// A whole table, or one member of a family.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Socket {
    pub(crate) cell: CellId,
    pub(crate) row: Option<Row>,
}

impl Socket {
    pub(crate) fn table(table: impl Into<CellId>) -> Self {
        Self { cell: table.into(), row: None }
    }

    #[inline]
    pub(crate) fn member(cell: CellId, member: u32) -> Self {
        Self { cell, row: Some(Row::of_member(member)) }
    }
}

/// What a propagator is built with.
pub struct Setup<'a> {
    pub(crate) core: &'a Core,
    pub(crate) id: PropagatorId,
    pub(crate) lanes: usize,
}

/// Calls a macro for each size of tuple that a propagator can take or give.
macro_rules! for_each_tuple {
    ($implement:ident) => {
        $implement!();
        $implement!(A RA 0);
        $implement!(A RA 0, B RB 1);
        $implement!(A RA 0, B RB 1, C RC 2);
        $implement!(A RA 0, B RB 1, C RC 2, D RD 3);
        $implement!(A RA 0, B RB 1, C RC 2, D RD 3, E RE 4);
        $implement!(A RA 0, B RB 1, C RC 2, D RD 3, E RE 4, F RF 5);
        $implement!(A RA 0, B RB 1, C RC 2, D RD 3, E RE 4, F RF 5, G RG 6);
        $implement!(A RA 0, B RB 1, C RC 2, D RD 3, E RE 4, F RF 5, G RG 6, H RH 7);
    };
}
use for_each_tuple;
