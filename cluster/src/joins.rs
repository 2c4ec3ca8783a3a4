//! The joins that would give wrong rows if each of their partitions ran by itself, as it does in Ballista.

use std::sync::Arc;

use datafusion::common::tree_node::{Transformed, TreeNode};
use datafusion::common::{JoinType, not_impl_err};
use datafusion::error::Result;
use datafusion::functions_aggregate::expr_fn::count;
use datafusion::logical_expr::{Expr, Join, LogicalPlan, LogicalPlanBuilder, ident, lit};
use datafusion::physical_plan::coalesce_partitions::CoalescePartitionsExec;
use datafusion::physical_plan::joins::NestedLoopJoinExec;
use datafusion::physical_plan::{ExecutionPlan, ExecutionPlanProperties};

/// `NOT IN` must know whether any partition has a null. It becomes a plain anti-join, with a count of those.
pub(crate) fn spell_out_not_in(plan: LogicalPlan) -> Result<LogicalPlan> {
    let spelled = plan.transform_up(|node| {
        let LogicalPlan::Join(join @ Join { null_aware: true, .. }) = &node else {
            return Ok(Transformed::no(node));
        };
        let ([(own, other)], None, JoinType::LeftAnti) =
            (&join.on[..], &join.filter, join.join_type)
        else {
            return not_impl_err!("Ballista cannot run this NOT IN; NOT EXISTS would do");
        };
        let [all, known] = ["_propnet_all", "_propnet_known"];
        let counts = [count(lit(1)).alias(all), count(other.clone()).alias(known)];
        let passes = ident(all)
            .eq(lit(0_i64))
            .or(ident(all).eq(ident(known)).and(own.clone().is_not_null()));
        let spelled = LogicalPlanBuilder::from(Arc::clone(&join.right))
            .aggregate(Vec::<Expr>::new(), counts)?
            .cross_join(LogicalPlan::Join(Join { null_aware: false, ..join.clone() }))?
            .filter(passes)?
            .project(node.schema().columns().into_iter().map(Expr::Column))?;
        spelled.build().map(Transformed::yes)
    });
    Ok(spelled?.data)
}

/// A nested loop gives the left rows that nothing has matched once it has seen all right ones. So those become one partition.
pub(crate) fn gather_nested_loops(plan: Arc<dyn ExecutionPlan>) -> Result<Arc<dyn ExecutionPlan>> {
    use JoinType::{Full, Left, LeftAnti, LeftMark, LeftSemi};
    let gathered = plan.transform_up(|node| match node.downcast_ref::<NestedLoopJoinExec>() {
        Some(join)
            if matches!(join.join_type(), Left | Full | LeftSemi | LeftAnti | LeftMark)
                && join.right().output_partitioning().partition_count() > 1 =>
        {
            let right = Arc::new(CoalescePartitionsExec::new(Arc::clone(join.right())));
            Arc::clone(&node)
                .with_new_children(vec![Arc::clone(join.left()), right])
                .map(Transformed::yes)
        }
        _ => Ok(Transformed::no(node)),
    });
    Ok(gathered?.data)
}
