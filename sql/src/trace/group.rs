//! Carrying stamps through the operators that make one value of many rows.

use std::sync::Arc;

use datafusion::error::Result;
use datafusion::functions_aggregate::expr_fn::{first_value, min};
use datafusion::logical_expr::expr::WindowFunction;
use datafusion::logical_expr::{Aggregate, Expr, LogicalPlan, Window};

use super::carry::{Carried, Carrier};
use super::frames::frame_of;

impl Carrier<'_> {
    pub fn aggregate(&mut self, aggregate: &Aggregate) -> Result<Carried> {
        let mut input = self.carry(&aggregate.input)?;
        let extremes: Option<Vec<_>> = aggregate.aggr_expr.iter().map(extreme).collect();
        let added = match extremes {
            _ if input.stamps.is_empty() => Vec::new(),
            None => vec![self.pen.gather().call(input.stamps.clone())],
            Some(extremes) => {
                let stamp = match &input.stamps[..] {
                    [only] => only.clone(),
                    _ => {
                        let link = self.pen.link(input.stamps.clone());
                        self.add(&mut input, link)?
                    }
                };
                // A group with nothing to compute is there because of any one of its rows.
                let winners = extremes.into_iter().map(|(value, least)| {
                    first_value(stamp.clone(), vec![value.sort(least, false)])
                });
                if aggregate.aggr_expr.is_empty() {
                    vec![min(stamp.clone())]
                } else {
                    winners.collect()
                }
            }
        };
        let (added, stamps) = self.named(added);
        let functions = aggregate.aggr_expr.iter().cloned().chain(added).collect();
        let plan = LogicalPlan::Aggregate(Aggregate::try_new(
            input.plan.into(),
            aggregate.group_expr.clone(),
            functions,
        )?);
        let mut carried = Carried { plan, stamps };
        // The minimum of no rows has no winner, and is still no original record.
        if aggregate.group_expr.is_empty() && !carried.stamps.is_empty() {
            let link = self.pen.link(carried.stamps.clone());
            carried.stamps = vec![self.add(&mut carried, link)?];
        }
        Ok(carried)
    }

    pub fn window(&mut self, window: &Window) -> Result<Carried> {
        let input = self.carry(&window.input)?;
        let mut added = Vec::new();
        for function in window.window_expr.iter().filter(|_| !input.stamps.is_empty()) {
            if let Expr::WindowFunction(function) = function.clone().unalias_nested().data {
                let mut gather =
                    WindowFunction::new(Arc::new(self.pen.gather()), input.stamps.clone());
                gather.params.window_frame = frame_of(&function);
                (gather.params.partition_by, gather.params.order_by) =
                    (function.params.partition_by, function.params.order_by);
                let gather = Expr::from(gather);
                added.extend((!added.contains(&gather)).then_some(gather));
            }
        }
        let (added, stamps) = self.named(added);
        let functions = window.window_expr.iter().cloned().chain(added).collect();
        Ok(Carried {
            plan: LogicalPlan::Window(Window::try_new(functions, input.plan.into())?),
            stamps,
        })
    }
}

/// The argument of a `min` or a `max`, and whether it is the first.
fn extreme(function: &Expr) -> Option<(Expr, bool)> {
    let Expr::AggregateFunction(function) = function.clone().unalias_nested().data else {
        return None;
    };
    let least = [("min", true), ("max", false)]
        .into_iter()
        .find(|(name, _)| *name == function.func.name())?
        .1;
    let value = function
        .params
        .args
        .first()
        .filter(|value| function.params.filter.is_none() && !value.column_refs().is_empty())?;
    Some((value.clone(), least))
}
