//! Which columns of its inputs each column of a plan comes from.

use std::collections::BTreeSet;

use datafusion::common::tree_node::{TreeNode, TreeNodeRecursion};
use datafusion::logical_expr::{Expr, LogicalPlan};
use serde::{Deserialize, Serialize};

use crate::source::{Input, ROW};
use crate::stack::deep;

/// A column of a dataset, and what was done with it.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(crate) struct Origin {
    pub dataset: String,
    pub column: String,
    pub how: Use,
}

/// The first three give values, and are in the order in which one hides another. The others choose rows.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "SCREAMING_SNAKE_CASE")]
pub(crate) enum Use {
    Identity,
    Transformation,
    Aggregation,
    Filter,
    Join,
    GroupBy,
    Sort,
}

type Origins = BTreeSet<Origin>;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct ColumnLineage {
    /// For each column.
    pub columns: Vec<Origins>,
    /// What decides which rows there are.
    pub rows: Origins,
}

impl ColumnLineage {
    pub fn of(plan: &LogicalPlan) -> Self {
        let mut rows = Origins::new();
        Self { columns: trace(plan, &mut rows), rows }
    }
}

fn trace(plan: &LogicalPlan, rows: &mut Origins) -> Vec<Origins> {
    let inputs =
        deep(|| Vec::from_iter(plan.inputs().into_iter().map(|input| (input, trace(input, rows)))));
    let mut read = |expression: &Expr, how: Use| origins(expression, how, &inputs, rows);
    let mut chosen_by = Origins::new();
    let by_name = |at: usize| {
        inputs
            .iter()
            .find_map(|(input, columns)| {
                columns.get(
                    input
                        .schema()
                        .maybe_index_of_column(&plan.schema().qualified_field(at).into())?,
                )
            })
            .cloned()
    };
    let passed_on = || {
        Vec::from_iter((0..plan.schema().fields().len()).map(|at| by_name(at).unwrap_or_default()))
    };
    let columns = match plan {
        LogicalPlan::TableScan(scan) => {
            let dataset = Input::scanned_by(scan).map(|input| input.dataset);
            let own = |column: &String| {
                dataset.clone().filter(|_| column != ROW).map(|dataset| Origin {
                    dataset,
                    column: column.clone(),
                    how: Use::Identity,
                })
            };
            plan.schema()
                .fields()
                .iter()
                .map(|field| Origins::from_iter(own(field.name())))
                .collect()
        }
        LogicalPlan::Projection(projection) => {
            projection.expr.iter().map(|column| read(column, Use::Identity)).collect()
        }
        LogicalPlan::Aggregate(aggregate) => {
            let groups =
                datafusion::logical_expr::utils::grouping_set_to_exprlist(&aggregate.group_expr)
                    .unwrap_or_default();
            groups.iter().for_each(|group| chosen_by.extend(read(group, Use::GroupBy)));
            let mut columns = Vec::from_iter(groups.iter().map(|group| read(group, Use::Identity)));
            columns
                .resize(plan.schema().fields().len() - aggregate.aggr_expr.len(), Origins::new());
            columns
                .into_iter()
                .chain(aggregate.aggr_expr.iter().map(|function| read(function, Use::Aggregation)))
                .collect()
        }
        LogicalPlan::Window(window) => inputs[0]
            .1
            .iter()
            .cloned()
            .chain(window.window_expr.iter().map(|function| read(function, Use::Aggregation)))
            .collect(),
        LogicalPlan::Filter(_) | LogicalPlan::Join(_) | LogicalPlan::Sort(_) => {
            let how = match plan {
                LogicalPlan::Filter(_) => Use::Filter,
                LogicalPlan::Join(_) => Use::Join,
                _ => Use::Sort,
            };
            plan.expressions()
                .iter()
                .for_each(|expression| chosen_by.extend(read(expression, how)));
            passed_on()
        }
        LogicalPlan::Unnest(unnest) => unnest
            .dependency_indices
            .iter()
            .map(|&at| inputs[0].1.get(at).cloned().unwrap_or_default())
            .collect(),
        _ => Vec::from_iter((0..plan.schema().fields().len()).map(|at| {
            inputs.iter().filter_map(|(_, columns)| columns.get(at)).flatten().cloned().collect()
        })),
    };
    rows.extend(chosen_by);
    columns
}

fn origins(
    expression: &Expr,
    how: Use,
    inputs: &[(&LogicalPlan, Vec<Origins>)],
    rows: &mut Origins,
) -> Origins {
    let is_copy = matches!(expression.clone().unalias_nested().data, Expr::Column(_));
    let (how, mut found) =
        (if is_copy { how } else { how.max(Use::Transformation) }, Origins::new());
    let _ = expression.apply(|part| {
        match part {
            Expr::Column(column) => {
                let own = inputs.iter().find_map(|(input, columns)| {
                    columns.get(input.schema().maybe_index_of_column(column)?)
                });
                found.extend(own.into_iter().flatten().cloned());
            }
            Expr::ScalarSubquery(subquery) => {
                found.extend(trace(&subquery.subquery, rows).into_iter().flatten());
            }
            _ => {}
        }
        Ok(TreeNodeRecursion::Continue)
    });
    found.into_iter().map(|origin| Origin { how: origin.how.max(how), ..origin }).collect()
}
