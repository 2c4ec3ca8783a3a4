//! A propagator that is a function of its inputs.

use std::convert::Infallible;
use std::fmt::Display;
use std::sync::Arc;

use super::{Body, Emit, Firing, Growing, Input, Kind, Output, Recipe, Setup, Wiring};
use crate::blueprint::Blueprint;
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
        self.add_propagator(name.as_ref(), Closure { inputs, outputs, function });
    }
}

struct Closure<I, O, F> {
    inputs: I,
    outputs: O,
    function: F,
}

struct Bound<I: Input, O: Output, F> {
    inputs: I::Bound,
    outputs: O::Bound,
    closure: Arc<Closure<I, O, F>>,
}

impl<I: Input, O: Output, R: Emit<O>, E: Display, F> Recipe for Closure<I, O, F>
where
    F: Fn(I::Value) -> Result<R, E> + Send + Sync + 'static,
{
    fn kind(&self) -> Kind {
        Kind::Closure
    }

    fn wire(&self, wiring: &mut Wiring) {
        self.inputs.sockets(&mut wiring.inputs);
        self.outputs.sockets(&mut wiring.outputs);
    }

    fn build(self: Arc<Self>, setup: &Setup) -> Box<dyn Body> {
        let (inputs, outputs) = (self.inputs.bind(setup), self.outputs.bind(setup));
        Box::new(Bound { inputs, outputs, closure: self })
    }
}

impl<I: Input, O: Output, R: Emit<O>, E: Display, F> Body for Bound<I, O, F>
where
    F: Fn(I::Value) -> Result<R, E> + Send + Sync,
{
    fn fire(&self, firing: &mut Firing) {
        let Some(inputs) = I::read(&self.inputs, &mut firing.used) else { return };
        match (self.closure.function)(inputs) {
            Ok(result) => result.emit(&self.outputs, firing),
            Err(error) => firing.fault(FaultKind::Failed(error.to_string())),
        }
    }

    fn again(&self, _: [Row; 2]) {
        I::rewind(&self.inputs);
    }
}
