//! Which queries can be landed: those in which each record, or each window, gives its rows by itself.
//! On a change log any query can, since its state is bound by the keys.

use arrow::datatypes::{DataType, TimeUnit};
use datafusion::common::Column;
use datafusion::common::tree_node::{TreeNode, TreeNodeRecursion};
use datafusion::logical_expr::{
    Aggregate, EmptyRelation, Expr, GroupingSet, Join, JoinType, LogicalPlan, TableScan, Volatility,
};

use crate::error::{Error, Result};
use crate::part::PARTITION;
use crate::source::Input;
use crate::stack::deep;
use crate::trace::{ColumnLineage, Origin, Use};
use crate::window::{END, Grid, START};

pub(super) const NO_STREAM: &str = "EMIT INTO lands a stream, and this query reads none; see CREATE STREAM, or say CREATE TABLE … AS";

/// Rows that are made from a stream.
struct Streamed {
    grid: Option<Grid>,
    /// For each column, what it says of the window that a row is of.
    marks: Vec<Option<Mark>>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Mark {
    /// The start of a window of this size.
    Start(i64),
    End,
    Partition,
}

/// One operator, and for each of its inputs what that has of a stream.
struct Operator<'a> {
    plan: &'a LogicalPlan,
    inputs: Vec<Option<Streamed>>,
}

/// Refuses an optimized plan unless its result on all records is the union of those on any pieces, or
/// of those on each window.
pub(super) fn check_shape(plan: &LogicalPlan) -> Result<()> {
    match (streamed(plan)?, plan) {
        (Some(_), _)
        | (None, LogicalPlan::EmptyRelation(EmptyRelation { produce_one_row: false, .. })) => {
            Ok(())
        }
        (None, _) => Err(Error::refused(NO_STREAM)),
    }
}

/// Refuses a query on a change log that may give other rows when nothing has changed.
pub(super) fn check_steady(plan: &LogicalPlan) -> Result<()> {
    let mut found = None;
    plan.apply_with_subqueries(|node| {
        node.apply_expressions(|expression| {
            expression.apply(|part| {
                if let Expr::ScalarFunction(call) = part
                    && call.func.signature().volatility != Volatility::Immutable
                {
                    found = Some(call.name().to_owned());
                }
                Ok(TreeNodeRecursion::Continue)
            })
        })
    })?;
    found.map_or(Ok(()), |name| {
        Err(Error::refused(format!(
            "a query on a change log is run again on rows that have not changed, so it cannot call {name}(); _timestamp has the time of a message"
        )))
    })
}

/// The columns of an optimized plan that have a change log's key as it is, if it gives at most one row for each.
pub(super) fn unique_columns(plan: &LogicalPlan, key: &[String]) -> Option<Vec<String>> {
    let mut node = plan;
    while let LogicalPlan::Projection(_) | LogicalPlan::Filter(_) | LogicalPlan::SubqueryAlias(_) =
        node
    {
        node = node.inputs()[0];
    }
    let lineage = matches!(node, LogicalPlan::TableScan(_)).then(|| ColumnLineage::of(plan))?;
    let each = key.iter().map(|name| {
        let at = lineage.columns.iter().position(|origins| {
            matches!(Vec::from_iter(origins)[..], [Origin { column, how: Use::Identity, .. }] if column == name)
        });
        Some(plan.schema().field(at?).name().clone())
    });
    each.collect()
}

fn streamed(plan: &LogicalPlan) -> Result<Option<Streamed>> {
    let mut subqueries = Vec::new();
    plan.apply_subqueries(|subquery| {
        subqueries.push(subquery.clone());
        Ok(TreeNodeRecursion::Continue)
    })?;
    for input in subqueries.iter().flat_map(LogicalPlan::inputs) {
        if !matches!(deep(|| streamed(input)), Ok(None)) {
            return refuse("read its stream twice, or in a subquery");
        }
    }
    if let LogicalPlan::TableScan(scan) = plan {
        return scanned(scan);
    }
    let inputs = deep(|| plan.inputs().into_iter().map(streamed).collect::<Result<Vec<_>>>())?;
    let Some(grid) = inputs.iter().flatten().next().map(|input| input.grid) else {
        return Ok(None);
    };
    let mut operator = Operator { plan, inputs };
    operator.check(grid)?;
    Ok(Some(Streamed { grid, marks: operator.marks() }))
}

fn scanned(scan: &TableScan) -> Result<Option<Streamed>> {
    let Some(input) = Input::scanned_by(scan).filter(|input| input.hides_columns) else {
        return Ok(None);
    };
    if scan.fetch.is_some() {
        return refuse("order, rank or limit its records, since they never end");
    }
    let grid = input.windows().map(|windows| windows.grid);
    let marks = scan.projected_schema.fields().iter().map(|field| match (&**field.name(), grid?) {
        (START, grid) => Some(Mark::Start(grid.size)),
        (END, _) => Some(Mark::End),
        (PARTITION, _) => Some(Mark::Partition),
        _ => None,
    });
    Ok(Some(Streamed { grid, marks: marks.collect() }))
}

impl Operator<'_> {
    fn check(&mut self, grid: Option<Grid>) -> Result<()> {
        let is_per_window = |keys: &[Expr]| {
            let marks = Vec::from_iter(keys.iter().filter_map(|key| self.mark_of(key)));
            marks.iter().any(|mark| *mark != Mark::Partition)
                && grid.is_some_and(|grid| !grid.counts_rows() || marks.contains(&Mark::Partition))
        };
        let is_ranked_per_window = |function: &Expr| match function.clone().unalias_nested().data {
            Expr::WindowFunction(function) => is_per_window(&function.params.partition_by),
            _ => false,
        };
        match self.plan {
            LogicalPlan::Projection(_)
            | LogicalPlan::Filter(_)
            | LogicalPlan::SubqueryAlias(_)
            | LogicalPlan::Unnest(_) => Ok(()),
            LogicalPlan::Aggregate(own) if is_per_window(&keys_of(own)) => Ok(()),
            LogicalPlan::Window(own) if own.window_expr.iter().all(is_ranked_per_window) => Ok(()),
            LogicalPlan::Join(join) => self.check_join(join),
            LogicalPlan::Aggregate(_) | LogicalPlan::Distinct(_) | LogicalPlan::Window(_)
                if grid.is_some() =>
            {
                unbounded(
                    "group or rank across its windows, since they never end",
                    "add window_start to the keys, and for windows of ROWS also _partition",
                )
            }
            LogicalPlan::Aggregate(_) | LogicalPlan::Distinct(_) => unbounded(
                "group or count all its records, since they never end",
                "give the stream a WINDOW, or land the records and do that on the table",
            ),
            LogicalPlan::Sort(_) | LogicalPlan::Limit(_) | LogicalPlan::Window(_) => {
                refuse("order, rank or limit its records, since they never end")
            }
            _ => refuse("combine its records with other rows, but by a join"),
        }
    }

    fn check_join(&mut self, join: &Join) -> Result<()> {
        use JoinType::*;
        // Whether each row of the result has a row of that side.
        let is_kept = [
            matches!(join.join_type, Inner | Left | LeftSemi | LeftAnti | LeftMark),
            matches!(join.join_type, Inner | Right | RightSemi | RightAnti | RightMark),
        ];
        let [Some(left), Some(right)] = &self.inputs[..] else {
            return match self
                .inputs
                .iter()
                .zip(is_kept)
                .any(|(own, is_kept)| own.is_some() && is_kept)
            {
                true => Ok(()),
                false => refuse("keep or choose a table's rows by whether any record matches them"),
            };
        };
        let is_same_window = |(one, other): &(Expr, Expr)| {
            self.mark_of(one).is_some_and(|mark| mark != Mark::Partition)
                && self.mark_of(one) == self.mark_of(other)
        };
        match left.grid.zip(right.grid) {
            Some((left, right)) if join.on.iter().any(is_same_window) => left.check_join(right)?,
            Some(_) => unbounded(
                "match records of any two windows, since it would have to keep them all",
                "match on window_end too",
            )?,
            None => unbounded(
                "join streams with no windows, since it would have to keep all their records",
                "give each a WINDOW, or land one in a table first",
            )?,
        }
        // The bounds of a side that may be missing are null for all windows alike.
        for (input, _) in self.inputs.iter_mut().zip(is_kept).filter(|(_, is_kept)| !is_kept) {
            *input = None;
        }
        Ok(())
    }

    /// Those of its own columns.
    fn marks(&self) -> Vec<Option<Mark>> {
        let schema = self.plan.schema();
        let mut marks = match (self.plan, &self.inputs[..]) {
            (LogicalPlan::SubqueryAlias(_), [Some(input)]) => input.marks.clone(),
            (LogicalPlan::Projection(own), _) => {
                own.expr.iter().map(|one| self.mark_of(one)).collect()
            }
            (LogicalPlan::Aggregate(own), _) => {
                own.group_expr.iter().map(|one| self.mark_of(one)).collect()
            }
            _ => schema.columns().iter().map(|column| self.mark_in(column)).collect(),
        };
        marks.resize(schema.fields().len(), None);
        marks
    }

    fn mark_of(&self, expression: &Expr) -> Option<Mark> {
        match expression {
            Expr::Column(column) => self.mark_in(column),
            Expr::Alias(alias) => self.mark_of(&alias.expr),
            // Times with a zone are compared so with those that have none.
            Expr::Cast(cast) if is_exact_time(cast.field.data_type()) => self.mark_of(&cast.expr),
            _ => None,
        }
    }

    fn mark_in(&self, column: &Column) -> Option<Mark> {
        let mut inputs = self.inputs.iter().zip(self.plan.inputs());
        inputs.find_map(|(own, plan)| {
            own.as_ref()?.marks[plan.schema().maybe_index_of_column(column)?]
        })
    }
}

/// Those that each of its groups has.
fn keys_of(aggregate: &Aggregate) -> Vec<Expr> {
    match &aggregate.group_expr[..] {
        [Expr::GroupingSet(GroupingSet::GroupingSets(sets))] => {
            let first = sets.iter().take(1).flatten();
            first.filter(|key| sets.iter().all(|set| set.contains(key))).cloned().collect()
        }
        keys => keys.to_vec(),
    }
}

fn is_exact_time(kind: &DataType) -> bool {
    matches!(kind, DataType::Timestamp(TimeUnit::Microsecond | TimeUnit::Nanosecond, zone)
        if matches!(zone.as_deref(), None | Some("+00:00" | "UTC")))
}

fn refuse<T>(what: &str) -> Result<T> {
    unbounded(what, "land the records, and do that on the table")
}

fn unbounded<T>(what: &str, remedy: &str) -> Result<T> {
    Err(Error::refused(format!("a stream query cannot {what}; {remedy}")))
}
