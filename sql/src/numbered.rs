//! Telling which rows of a lake table a query has picked, so that they can be asked about.

use std::sync::Arc;

use datafusion::common::Column;
use datafusion::datasource::{provider_as_source, source_as_provider};
use datafusion::logical_expr::{Expr, LogicalPlan, LogicalPlanBuilder, Projection, lit};
use propnet_provenance::bulk::Space;

use crate::bind::Binder;
use crate::error::Result;
use crate::source::{Input, ROW};

impl Binder {
    /// A plan with each row's number as a last column, and the name of their table. There is none unless
    /// it only filters, orders and computes from the rows that one lake table has now.
    pub fn numbered(&mut self, plan: &LogicalPlan) -> Result<Option<(LogicalPlan, String)>> {
        let Some((plan, table)) = self.with_stamps(plan)? else { return Ok(None) };
        let mut columns = Vec::from_iter(plan.schema().columns().into_iter().map(Expr::from));
        let number = columns.pop().map(|stamp| (stamp & lit(Space::LAST_ROW)).alias(ROW));
        columns.extend(number);
        Ok(Some((LogicalPlan::Projection(Projection::try_new(columns, plan.into())?), table)))
    }

    fn with_stamps(&mut self, plan: &LogicalPlan) -> Result<Option<(LogicalPlan, String)>> {
        let below = match plan {
            LogicalPlan::TableScan(scan) => {
                let provider = source_as_provider(&scan.source)?;
                let opened = self.tables.iter().find(|(own, ..)| Arc::ptr_eq(own, &provider));
                let (Some((_, table, false)), Some(input)) =
                    (opened.cloned(), Input::scanned_by(scan))
                else {
                    return Ok(None);
                };
                let rows = provider_as_source(self.opened(input.stamped(), &table, false));
                let scan = LogicalPlanBuilder::scan(scan.table_name.clone(), rows, None)?;
                return Ok(Some((scan.build()?, table.name().to_owned())));
            }
            LogicalPlan::Projection(_)
            | LogicalPlan::Filter(_)
            | LogicalPlan::Sort(_)
            | LogicalPlan::Limit(_)
            | LogicalPlan::SubqueryAlias(_) => plan.inputs()[0],
            _ => return Ok(None),
        };
        let Some((below, table)) = self.with_stamps(below)? else { return Ok(None) };
        let plan = match plan {
            LogicalPlan::Projection(Projection { expr, .. }) => {
                let stamp = below.schema().iter().last().map(|field| Column::from(field).into());
                let all = expr.iter().cloned().chain(stamp).collect();
                LogicalPlan::Projection(Projection::try_new(all, below.into())?)
            }
            other => other.with_new_exprs(other.expressions(), vec![below])?,
        };
        Ok(Some((plan, table)))
    }
}
