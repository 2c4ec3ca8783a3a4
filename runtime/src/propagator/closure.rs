//! A propagator that is a function of its inputs.

use std::convert::Infallible;
use std::fmt::Display;
use std::sync::Arc;

use smallvec::SmallVec;

use super::{Body, Emit, Firing, Growing, Input, Kind, Output, Recipe, Setup, Wiring};
use crate::blueprint::Blueprint;
use crate::cell::Contributor;
use crate::fault::FaultKind;
use crate::id::{Row, TaskId};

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
    closures: Arc<Closures<I, O, F>>,
    /// The stores that they read and write. Neighbours that use the same ones share an entry.
    bindings: Vec<(I::Bound, O::Bound)>,
    /// Each member's entry. Those beyond its end have the last.
    binding_of: Vec<u32>,
}

impl<I: Input, O: Output, F> Bound<I, O, F> {
    fn member(&self, member: usize) -> (&Closure<I, O, F>, &I::Bound, &O::Bound) {
        let binding =
            self.binding_of.get(member).map_or(self.bindings.len() - 1, |&at| at as usize);
        let (inputs, outputs) = &self.bindings[binding];
        (&self.closures.0[member], inputs, outputs)
    }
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

    #[inline]
    fn wire(&self, member: usize, wiring: &mut Wiring) {
        self.0[member].inputs.sockets(&mut wiring.inputs);
        self.0[member].outputs.sockets(&mut wiring.outputs);
    }

    fn build(self: Arc<Self>, setup: &Setup) -> Box<dyn Body> {
        let (mut bindings, mut binding_of, mut start) = (Vec::new(), Vec::new(), 0);
        for alike in self
            .0
            .chunk_by(|a, b| a.inputs.binds_like(&b.inputs) && a.outputs.binds_like(&b.outputs))
        {
            binding_of.resize(start, bindings.len().saturating_sub(1) as u32);
            bindings.push((alike[0].inputs.bind(setup), alike[0].outputs.bind(setup)));
            start += alike.len();
        }
        bindings.shrink_to_fit();
        Box::new(Bound { closures: self, bindings, binding_of })
    }
}

impl<I: Input, O: Output, R: Emit<O>, E: Display, F> Body for Bound<I, O, F>
where
    F: Fn(I::Value) -> Result<R, E> + Send + Sync,
{
    fn connect(&self, task: TaskId) -> bool {
        let (closure, inputs, outputs) = self.member(task.index());
        closure.outputs.written_by(outputs, task);
        closure.inputs.listen(inputs, task)
    }

    fn fire(&self, firing: &mut Firing) {
        let (closure, inputs, outputs) = self.member(firing.task.index());
        let Some(inputs) = closure.inputs.read(inputs, &mut firing.used) else { return };
        match (closure.function)(inputs) {
            Ok(result) => result.emit(&closure.outputs, outputs, firing),
            Err(error) => firing.fault(FaultKind::Failed(error.to_string())),
        }
    }

    fn again(&self, rows: [Row; 2]) -> usize {
        let member = Contributor::member_in(rows);
        I::rewind(self.member(member).1);
        member
    }
}
