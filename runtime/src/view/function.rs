//! A view that is any function of its inputs.

use std::sync::Arc;

use super::Shown;
use crate::blueprint::Blueprint;
use crate::cell::{Member, Store, Stored};
use crate::handle::View;
use crate::propagator::{Declared, Firing, Input, Kind, Setup, Socket, Wiring};

impl Blueprint {
    /// Adds a view that shows `function` of its inputs, which may be cells, tables and other views.
    /// The function need not be monotone.
    ///
    /// ```
    /// # use propnet_runtime::{Blueprint, lattice::{Counter, Max}};
    /// let mut plan = Blueprint::new("shop");
    /// let stock = plan.cell::<Counter>("stock");
    /// let sold_out = plan.view("sold out", stock, |stock| stock.total() <= 0);
    /// ```
    ///
    /// A view cannot feed a cell, whose value would then depend on the order of events:
    ///
    /// ```compile_fail,E0277
    /// # use propnet_runtime::{Blueprint, lattice::{Counter, Max}};
    /// # let mut plan = Blueprint::new("shop");
    /// # let stock = plan.cell::<Counter>("stock");
    /// let total = plan.view("total", stock, |stock| stock.total());
    /// let peak = plan.cell::<Max<i128>>("peak");
    /// plan.propagator("peak", total, peak, Max);
    /// ```
    pub fn view<I: Input, T: Shown>(
        &mut self,
        name: impl AsRef<str>,
        inputs: I,
        function: impl Fn(I::Value) -> T + Send + Sync + 'static,
    ) -> View<T> {
        let id = self.add_view(name.as_ref(), Some(1), |layout| {
            Stored::view(Store::<Member, T>::family(layout))
        });
        let mut wiring = Wiring { inputs: Vec::new(), outputs: vec![Socket::member(id, 0)] };
        inputs.sockets(&mut wiring.inputs);
        let shared = Arc::new((inputs, function));
        let build = move |setup: &Setup| {
            let (bound, shared) = (shared.0.bind(setup), Arc::clone(&shared));
            shared.0.listen(&bound, setup.id.task(0));
            let output = setup.core.share_store::<Member, T>(id);
            move |firing: &mut Firing| {
                let (inputs, function) = &*shared;
                let inputs = inputs.read(&bound, &mut firing.used);
                let result = inputs.and_then(|inputs| firing.attempt(|| function(inputs)));
                output.replace(Member(0), result, &mut firing.woken);
            }
        };
        self.add_propagator(name.as_ref(), Declared { kind: Kind::View, wiring, build });
        View::new(id)
    }
}
