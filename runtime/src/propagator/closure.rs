//! A propagator that is a function of its inputs.

use std::convert::Infallible;
use std::fmt::Display;
use std::sync::Arc;

use smallvec::SmallVec;

use super::{Body, Emit, Firing, Growing, Input, Kind, Output, Recipe, Setup, Wiring};
use crate::blueprint::Blueprint;
use crate::cell::Contributor;
use crate::fault::FaultKind;
use crate::id::Row;

impl Blueprint {
    /// Adds a propagator: whenever an input grows, `function`'s result is merged into the outputs.
    ///
    /// The function must be stateless and monotone: more in its inputs must never give less in its
    /// outputs. It may run any number of times, should not block, and must not call the network.
    /// See [`Input`] and [`Output`]
    /// for what it takes and gives.
    ///
    /// ```
    /// # use propnet_runtime::{Blueprint, lattice::Interval};
    /// let mut plan = Blueprint::new("rectangle");
    /// let [w, h, area] = ["w", "h", "area"].map(|name| plan.cell::<Interval>(name));
    /// plan.propagator("multiply", (w, h), area, |(w, h)| w * h);
    /// plan.propagator("divide", (area, w), h, |(area, w)| area / w);
    /// ```
    ///
    /// Wiring a cell of the wrong lattice does not compile:
    ///
    /// ```compile_fail,E0277
    /// # use propnet_runtime::{Blueprint, lattice::{Max, Min}};
    /// # let mut plan = Blueprint::new("");
    /// let (high, low) = (plan.cell::<Max<u8>>("high"), plan.cell::<Min<u8>>("low"));
    /// plan.propagator("copy", high, low, |high| high);
    /// ```
    pub fn propagator<I: Growing, O: Output, R: Emit<O>>(
        &mut self,
        name: impl AsRef<str>,
        inputs: I,
        outputs: O,
        function: impl Fn(I::Value) -> R + Send + Sync + 'static,
    ) {
        self.try_propagator(name, inputs, outputs, move |value| {
            Ok::<R, Infallible>(function(value))
        });
    }

    /// Adds a [propagator](Self::propagator) that can fail. An error is a
    /// [`Fault`](crate::Fault), which the next `settle` reports.
    pub fn try_propagator<I: Growing, O: Output, R: Emit<O>, E: Display>(
        &mut self,
        name: impl AsRef<str>,
        inputs: I,
        outputs: O,
        function: impl Fn(I::Value) -> Result<R, E> + Send + Sync + 'static,
    ) {
        let closure = Closure { inputs, outputs, function };
        let members = self.members(name.as_ref(), || Closures(SmallVec::new()));
        members.0.push(closure);
    }
}

struct Closure<I, O, F> {
    inputs: I,
    outputs: O,
    function: F,
}

/// Closures of one type, so that a million of them are one allocation and not a million.
struct Closures<I, O, F>(SmallVec<[Closure<I, O, F>; 1]>);

struct Bound<I: Input, O: Output, F> {
    cells: Box<[(I::Bound, O::Bound)]>,
    closures: Arc<Closures<I, O, F>>,
}

impl<I: Input, O: Output, R: Emit<O>, E: Display, F> Recipe for Closures<I, O, F>
where
    F: Fn(I::Value) -> Result<R, E> + Send + Sync + 'static,
{
    fn kind(&self) -> Kind {
        Kind::Closure
    }

    fn members(&self) -> usize {
        self.0.len()
    }

    fn wire(&self, member: usize, wiring: &mut Wiring) {
        self.0[member].inputs.sockets(&mut wiring.inputs);
        self.0[member].outputs.sockets(&mut wiring.outputs);
    }

    fn build(self: Arc<Self>, setup: &Setup) -> Box<dyn Body> {
        let bind = |(member, closure): (usize, &Closure<I, O, F>)| {
            let setup = Setup { task: setup.task.propagator.task(member), ..*setup };
            (closure.inputs.bind(&setup), closure.outputs.bind(&setup))
        };
        Box::new(Bound { cells: self.0.iter().enumerate().map(bind).collect(), closures: self })
    }
}

impl<I: Input, O: Output, R: Emit<O>, E: Display, F> Body for Bound<I, O, F>
where
    F: Fn(I::Value) -> Result<R, E> + Send + Sync,
{
    fn fire(&self, firing: &mut Firing) {
        let member = firing.task.index();
        let (inputs, outputs) = &self.cells[member];
        let Some(inputs) = I::read(inputs, &mut firing.used) else { return };
        match (self.closures.0[member].function)(inputs) {
            Ok(result) => result.emit(outputs, firing),
            Err(error) => firing.fault(FaultKind::Failed(error.to_string())),
        }
    }

    fn again(&self, rows: [Row; 2]) -> usize {
        let member = Contributor::member_in(rows);
        I::rewind(&self.cells[member].0);
        member
    }
}
