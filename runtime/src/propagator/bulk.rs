//! A propagator whose values stand for many records each.

use std::fmt::Display;
use std::sync::Arc;

use super::{Declared, Emit, Firing, Growing, Kind, Output, Setup, Wiring};
use crate::blueprint::Blueprint;
use crate::fault::FaultKind;
use crate::handle::Cell;
use crate::hooks::BulkPen;
use crate::lattice::Lattice;

impl Blueprint {
    /// Adds a [propagator](Self::try_propagator) whose values stand for many records each, as a
    /// batch or a list of files does.
    ///
    /// If the output is stamped, the function gets a pen, with which it says which records each of
    /// its own was made from. Otherwise it gets none, and need not keep track.
    pub fn bulk_propagator<I: Growing, L: Lattice, E: Display>(
        &mut self,
        name: impl AsRef<str>,
        inputs: I,
        output: Cell<L>,
        function: impl Fn(I::Value, Option<Arc<dyn BulkPen>>) -> Result<L, E> + Send + Sync + 'static,
    ) {
        let mut wiring = Wiring::default();
        inputs.sockets(&mut wiring.inputs);
        Output::sockets(&output, &mut wiring.outputs);
        let shared = Arc::new((inputs, function));
        let build = move |setup: &Setup| {
            let (read, written) = (shared.0.bind(setup), Output::bind(&output, setup));
            shared.0.listen(&read, setup.id.task(0));
            output.written_by(&written, setup.id.task(0));
            let stamped = setup.core.cell(output.into()).spec.companion.is_some();
            let shared = Arc::clone(&shared);
            move |firing: &mut Firing| {
                let (inputs, function) = &*shared;
                let Some(values) = inputs.read(&read, &mut firing.used) else { return };
                let stamper = firing.core.stamper().filter(|_| stamped);
                match function(values, stamper.and_then(|stamper| stamper.bulk_pen(output.into())))
                {
                    Ok(value) => value.emit(&output, &written, firing),
                    Err(error) => firing.fault(FaultKind::Failed(error.to_string())),
                }
            }
        };
        self.add_propagator(name.as_ref(), Declared { kind: Kind::Closure, wiring, build });
    }
}
