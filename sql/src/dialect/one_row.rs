//! A scalar subquery must not give several rows. DataFusion checks that only where it does not make a join of it.

use std::sync::Arc;

use arrow::array::AsArray;
use arrow::datatypes::{DataType, Int64Type};
use datafusion::common::tree_node::{Transformed, TreeNode};
use datafusion::common::{ScalarValue, exec_err};
use datafusion::error::Result;
use datafusion::functions_aggregate::expr_fn::{count, first_value};
use datafusion::logical_expr::{
    ColumnarValue, Expr, LogicalPlan, LogicalPlanBuilder, ScalarUDF, Subquery, Volatility,
    create_udf, ident, lit, when,
};

/// It is true of a count up to one, and fails at any other.
pub(crate) fn function() -> ScalarUDF {
    let check = |arguments: &[ColumnarValue]| {
        let counts = arguments[0].to_array(1)?;
        match counts.as_primitive::<Int64Type>().iter().any(|own| own > Some(1)) {
            true => exec_err!("Scalar subquery returned more than one row"),
            false => Ok(ScalarValue::from(true).into()),
        }
    };
    create_udf(
        "_propnet_one_row",
        vec![DataType::Int64],
        DataType::Boolean,
        Volatility::Volatile,
        Arc::new(check),
    )
}

/// The plan, in which each subquery that might give several rows checks that for itself. DataFusion
/// refuses such a one if it is correlated.
pub(crate) fn with_checks(plan: LogicalPlan) -> Result<LogicalPlan> {
    let check = |part: Expr| match part {
        Expr::ScalarSubquery(own)
            if own.outer_ref_columns.is_empty() && may_give_several(&own.subquery) =>
        {
            let subquery = checked(&own.subquery)?.into();
            Ok(Transformed::yes(Expr::ScalarSubquery(Subquery { subquery, ..own })))
        }
        other => Ok(Transformed::no(other)),
    };
    Ok(plan
        .transform_up_with_subqueries(|node| node.map_expressions(|own| own.transform_up(check)))?
        .data)
}

fn may_give_several(plan: &LogicalPlan) -> bool {
    plan.schema().fields().len() == 1 && plan.max_rows().is_none_or(|rows| rows > 1)
}

fn checked(plan: &Arc<LogicalPlan>) -> Result<LogicalPlan> {
    let ((table, field), [value, rows]) =
        (plan.schema().qualified_field(0), ["_propnet_value", "_propnet_rows"]);
    let measures = [
        first_value(Expr::from((table, field)), Vec::new()).alias(value),
        count(lit(1)).alias(rows),
    ];
    let only = when(function().call(vec![ident(rows)]), ident(value)).end()?;
    LogicalPlanBuilder::from(Arc::clone(plan))
        .aggregate(Vec::<Expr>::new(), measures)?
        .project([only.alias_qualified(table.cloned(), field.name())])?
        .build()
}
