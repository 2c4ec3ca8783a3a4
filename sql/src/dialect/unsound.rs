//! Refusing what DataFusion would answer wrongly.

use std::ops::ControlFlow;

use datafusion::common::DFSchema;
use datafusion::common::tree_node::{TreeNode, TreeNodeRecursion};
use datafusion::logical_expr::expr::{Exists, InSubquery};
use datafusion::logical_expr::utils::split_conjunction;
use datafusion::logical_expr::{
    BinaryExpr, Expr, ExprSchemable, Filter, LogicalPlan, Operator, SkipType,
};
use datafusion::sql::sqlparser::ast::{
    Query, SetExpr, SetOperator, SetQuantifier, TableFactor, Visit, Visitor,
};

use crate::error::{Error, Result};

/// The part that shows in a statement's text.
pub(super) fn check_syntax(node: &impl Visit) -> Result<()> {
    node.visit(&mut Syntax)
        .break_value()
        .map_or(Ok(()), |cause| Err(Error::Syntax(cause.to_owned())))
}

struct Syntax;

impl Visitor for Syntax {
    type Break = &'static str;

    fn pre_visit_query(&mut self, query: &Query) -> ControlFlow<&'static str> {
        let mut open = vec![&*query.body];
        while let Some(body) = open.pop() {
            if let SetExpr::SetOperation { op, set_quantifier, left, right } = body {
                if *op != SetOperator::Union && *set_quantifier == SetQuantifier::All {
                    return ControlFlow::Break(
                        "EXCEPT ALL and INTERSECT ALL are not supported; number the equal rows with row_number()",
                    );
                }
                open.extend([&**left, &**right]);
            }
        }
        ControlFlow::Continue(())
    }

    fn pre_visit_table_factor(&mut self, factor: &TableFactor) -> ControlFlow<&'static str> {
        match factor {
            TableFactor::Table { sample: Some(_), .. }
            | TableFactor::Derived { sample: Some(_), .. } => {
                ControlFlow::Break("TABLESAMPLE is not supported; write WHERE random() < 0.1")
            }
            _ => ControlFlow::Continue(()),
        }
    }
}

/// The part that shows in a plan which has not been optimized.
pub(crate) fn check_plan(plan: &LogicalPlan) -> Result<()> {
    plan.apply_with_subqueries(|node| {
        if let LogicalPlan::Filter(Filter { predicate, input, .. }) = node {
            for condition in split_conjunction(predicate) {
                // Here, and only here, `NOT IN` becomes a join that minds nulls.
                let bare = if let Expr::Not(inner) = condition { inner } else { condition };
                if !matches!(bare, Expr::InSubquery(_)) {
                    check_in(condition, input.schema(), true)?;
                }
            }
        }
        node.apply_expressions(|expression| expression.apply(|part| match part {
            Expr::Exists(Exists { subquery, .. }) if !subquery.outer_ref_columns.is_empty() && counts_rows(&subquery.subquery) => {
                Err(Error::refused("a correlated EXISTS cannot have an OFFSET, or an aggregate with no GROUP BY; compare a count").into())
            }
            _ => Ok(TreeNodeRecursion::Continue),
        }))
    })?;
    Ok(())
}

/// Within a condition, `IN` gives false where it should give null. That is harmless only where the two
/// `are_alike`: under `AND` and `OR` alone.
fn check_in(expression: &Expr, schema: &DFSchema, are_alike: bool) -> Result<()> {
    if let Expr::InSubquery(InSubquery { expr, subquery, negated }) = expression
        && (*negated || !are_alike)
        && (expr.nullable(schema)? || subquery.subquery.schema().field(0).is_nullable())
    {
        return Err(Error::refused(
            "here, IN (SELECT …) would mistake nulls; write EXISTS or NOT EXISTS",
        ));
    }
    let is_plain =
        matches!(expression, Expr::BinaryExpr(BinaryExpr { op: Operator::And | Operator::Or, .. }));
    expression.apply_children(|child| {
        check_in(child, schema, are_alike && is_plain)?;
        Ok(TreeNodeRecursion::Continue)
    })?;
    Ok(())
}

/// Whether its having a row depends on more than its input's having one.
fn counts_rows(plan: &LogicalPlan) -> bool {
    match plan {
        LogicalPlan::Aggregate(aggregate) => aggregate.group_expr.is_empty(),
        LogicalPlan::Limit(limit) if !matches!(limit.get_skip_type(), Ok(SkipType::Literal(0))) => {
            true
        }
        LogicalPlan::Limit(_) | LogicalPlan::Projection(_) | LogicalPlan::Sort(_) => {
            counts_rows(plan.inputs()[0])
        }
        _ => false,
    }
}
