//! Which queries can be landed: those in which each record gives its rows by itself.

use std::collections::{BTreeSet, HashMap};

use datafusion::common::TableReference;
use datafusion::common::tree_node::TreeNodeRecursion;
use datafusion::logical_expr::{JoinType, LogicalPlan};

use crate::error::{Error, Result};
use crate::source::Input;
use crate::stack::deep;

/// Refuses an optimized plan unless its result on all records is the union of those on any pieces.
pub(super) fn check_shape(plan: &LogicalPlan) -> Result<()> {
    let refuse = |what: &str| {
        Err(Error::refused(format!(
            "a stream query cannot {what}; land the records, and do that on the table"
        )))
    };
    let counts = plan.inputs().into_iter().map(streams_in).collect::<Result<Vec<_>>>()?;
    let at = match (streams_in(plan)?, counts.iter().position(|&count| count == 1)) {
        (0, _) => return Ok(()),
        (1, _) if matches!(plan, LogicalPlan::TableScan(scan) if scan.fetch.is_none()) => {
            return Ok(());
        }
        (1, Some(at)) => at,
        _ => return refuse("read its stream twice, or in a subquery"),
    };
    match plan {
        LogicalPlan::Projection(_)
        | LogicalPlan::Filter(_)
        | LogicalPlan::SubqueryAlias(_)
        | LogicalPlan::Unnest(_) => {}
        LogicalPlan::Join(join) => match (join.join_type, at) {
            (JoinType::Inner, _)
            | (JoinType::Left | JoinType::LeftSemi | JoinType::LeftAnti | JoinType::LeftMark, 0)
            | (
                JoinType::Right | JoinType::RightSemi | JoinType::RightAnti | JoinType::RightMark,
                1,
            ) => {}
            _ => return refuse("keep or choose a table's rows by whether any record matches them"),
        },
        LogicalPlan::Aggregate(_) | LogicalPlan::Distinct(_) => {
            return refuse("group or count all its records, since they never end");
        }
        LogicalPlan::Sort(_) | LogicalPlan::Limit(_) | LogicalPlan::Window(_) => {
            return refuse("order, rank or limit its records, since they never end");
        }
        _ => return refuse("combine its records with other rows, but by a join"),
    }
    deep(|| check_shape(plan.inputs()[at]))
}

/// The columns that a plan reads, by what it calls their table.
pub(super) fn columns_read(
    plan: &LogicalPlan,
) -> Result<HashMap<TableReference, BTreeSet<String>>> {
    let mut read = HashMap::<_, BTreeSet<_>>::new();
    plan.apply_with_subqueries(|node| {
        if let LogicalPlan::TableScan(scan) = node {
            let names = scan.projected_schema.fields().iter().map(|field| field.name().clone());
            read.entry(scan.table_name.clone()).or_default().extend(names);
        }
        Ok(TreeNodeRecursion::Continue)
    })?;
    Ok(read)
}

fn streams_in(plan: &LogicalPlan) -> Result<usize> {
    let mut count = 0;
    plan.apply_with_subqueries(|node| {
        if let LogicalPlan::TableScan(scan) = node {
            count += usize::from(Input::scanned_by(scan).is_some_and(|input| input.hides_columns));
        }
        Ok(TreeNodeRecursion::Continue)
    })?;
    Ok(count)
}
