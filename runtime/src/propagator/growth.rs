//! A part of a network that is built only once it is needed.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use super::{Declared, Firing, Growing, Kind, Setup, Wiring};
use crate::blueprint::{Blueprint, Guard};
use crate::cell::Member;
use crate::fault::FaultKind;
use crate::lattice::Flag;

impl Blueprint {
    /// Grows the running network by what `build` adds, once `condition` holds of the inputs.
    ///
    /// The condition must be monotone: once true, it stays true as the inputs grow. It is kept in a
    /// cell called `name`, and the new propagators fire only while that cell is raised, so their
    /// results rest on it. `build` may call `when` in turn, which is how a network recurses.
    ///
    /// ```
    /// # use propnet_runtime::{Blueprint, Cell, Wait, lattice::Once};
    /// fn factorial(plan: &mut Blueprint, depth: u32, n: Cell<Once<u64>>, out: Cell<Once<u64>>) {
    ///     plan.propagator("base", n, out, |n| n.covers(&Once::Value(0)).then(|| n.map(|_| 1)));
    ///     let positive = |n: Once<u64>| n != Once::Value(0);
    ///     plan.when(format!("recurse {depth}"), n, positive, move |plan| {
    ///         let less = plan.cell(format!("n {depth}"));
    ///         let part = plan.cell(format!("n! {depth}"));
    ///         plan.propagator("less", n, less, |n| n.map(|n| n - 1));
    ///         plan.propagator("times", (n, part), out, |(n, part)| match (n, part) {
    ///             (Once::Value(n), Once::Value(part)) => Once::Value(n * part),
    ///             _ => Once::Contradiction,
    ///         });
    ///         factorial(plan, depth + 1, less, part);
    ///     });
    /// }
    /// # use propnet_runtime::Lattice;
    /// let mut plan = Blueprint::new("factorial");
    /// let (n, out) = (plan.cell("n"), plan.cell("n!"));
    /// factorial(&mut plan, 0, n, out);
    ///
    /// let network = plan.start()?;
    /// network.source("user").tell(n, Once::Value(5))?;
    /// network.settle().wait()?;
    /// assert_eq!(network.read(out), Some(Once::Value(120)));
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn when<I: Growing>(
        &mut self,
        name: impl AsRef<str>,
        inputs: I,
        condition: impl Fn(I::Value) -> bool + Send + Sync + 'static,
        build: impl Fn(&mut Self) + Send + Sync + 'static,
    ) {
        let flag = self.cell::<Flag>(&name);
        self.propagator(&name, inputs, flag, move |value| condition(value).then_some(Flag(true)));
        let guard = Guard { flag: flag.id, depth: self.guard.map_or(0, |outer| outer.depth) + 1 };
        let grow = Arc::new(build);
        let build = move |setup: &Setup| {
            let flag = setup.core.share_store::<Member, Flag>(guard.flag);
            flag.wake_on_change(guard.socket().row, setup.id.task(0));
            let (grow, grown) = (Arc::clone(&grow), AtomicBool::new(false));
            move |firing: &mut Firing| {
                if flag.get(&Member(0)).is_some()
                    && !grown.swap(true, Ordering::Relaxed)
                    && let Err(error) = firing.core.grow(Some(guard), &*grow)
                {
                    firing.fault(FaultKind::Failed(error.to_string()));
                }
            }
        };
        let wiring = Wiring { inputs: vec![guard.socket()], outputs: Vec::new() };
        self.add_propagator(name.as_ref(), Declared { kind: Kind::Growth, wiring, build });
    }
}
