//! What a `SELECT` over windows leaves unsaid: it joins and groups within each window.

use std::collections::HashSet;
use std::convert::Infallible;
use std::ops::ControlFlow;
use std::sync::LazyLock;

use datafusion::functions_aggregate::all_default_aggregate_functions;
use datafusion::sql::sqlparser::ast::{
    Expr, GroupByExpr, Ident, JoinConstraint, JoinOperator, ObjectName, Query, Select, TableFactor,
    Visit, VisitMut, Visitor, VisitorMut,
};

use super::using::{Kept, parts, qualifier, qualify};
use super::{TableName, normalized};
use crate::error::{Error, Result};
use crate::part::PARTITION;
use crate::window::{END, Grid, START};
use crate::write::template::expression;

static AGGREGATES: LazyLock<HashSet<String>> = LazyLock::new(|| {
    let all = all_default_aggregate_functions();
    let names = all.iter().flat_map(|own| own.aliases().iter().cloned().chain([own.name().into()]));
    names.collect()
});

pub(super) fn keep_within_windows(node: &mut impl VisitMut) -> Result<()> {
    node.visit(&mut Selects).break_value().map_or(Ok(()), Err)
}

struct Selects;

/// A stream with windows, and what a `SELECT` calls it.
struct Side {
    name: Ident,
    grid: Grid,
}

/// What a `SELECT` has outside its subqueries.
#[derive(Default)]
struct Uses {
    aggregates: bool,
    end: bool,
    depth: usize,
}

impl VisitorMut for Selects {
    type Break = Error;

    fn post_visit_select(&mut self, select: &mut Select) -> ControlFlow<Error> {
        match join(select) {
            Ok(first) => first.into_iter().for_each(|first| group(select, &first)),
            Err(error) => return ControlFlow::Break(error),
        }
        ControlFlow::Continue(())
    }
}

/// Pairs the windows of each stream with those of the first, and gives that. Bounds are the first's
/// unless they are qualified.
fn join(select: &mut Select) -> Result<Option<Side>> {
    let (mut first, mut conditions, mut is_joined) = (None::<Side>, Vec::new(), false);
    for table in &mut select.from {
        let joins =
            table.joins.iter_mut().map(|join| (&join.relation, Some(&mut join.join_operator)));
        for (factor, operator) in [(&table.relation, None)].into_iter().chain(joins) {
            match (&first, Side::of(factor)) {
                (Some(first), Some(side)) => {
                    conditions.extend(first.pair(&side, operator)?);
                    is_joined = true;
                }
                (None, side) => first = side,
                (_, None) => {}
            }
        }
    }
    let all = select.selection.take().into_iter().chain(conditions);
    select.selection = all.reduce(|one, other| expression("$1 AND $2", [&one, &other]));
    if let Some(first) = first.as_ref().filter(|_| is_joined) {
        qualify(select, &first.name, &[START, END]);
    }
    Ok(first)
}

fn group(select: &mut Select, side: &Side) {
    let mut uses = Uses::default();
    let _ = Visit::visit(&select.projection, &mut uses);
    let _ = [&select.having, &select.qualify].map(|condition| Visit::visit(condition, &mut uses));
    if let GroupByExpr::Expressions(keys, _) = &mut select.group_by
        && (uses.aggregates || !keys.is_empty())
    {
        let names =
            [Some(START), uses.end.then_some(END), side.grid.counts_rows().then_some(PARTITION)];
        keys.extend(names.into_iter().flatten().map(|name| side.column(name)));
    }
}

impl Side {
    fn of(factor: &TableFactor) -> Option<Self> {
        let TableFactor::Table { name, .. } = factor else { return None };
        let grid = TableName::decode(&name.0.last()?.as_ident()?.value).grid?;
        Some(Self { name: qualifier(factor)?, grid })
    }

    fn column(&self, name: &str) -> Expr {
        Expr::CompoundIdentifier(vec![self.name.clone(), Ident::new(name)])
    }

    /// Has a join match only windows that end together, or else gives the condition for `WHERE`.
    fn pair(&self, other: &Self, operator: Option<&mut JoinOperator>) -> Result<Option<Expr>> {
        self.grid.check_join(other.grid)?;
        let together = expression("$1 = $2", [&self.column(END), &other.column(END)]);
        match operator.and_then(parts) {
            Some((Kept::Right | Kept::Both, _)) => {
                return Err(Error::refused("windows are joined by an inner or a left join"));
            }
            Some((_, JoinConstraint::On(condition))) => {
                *condition = expression("$1 AND $2", [condition, &together]);
            }
            Some((_, JoinConstraint::Using(names))) => {
                let same = [(self.grid == other.grid).then_some(START), Some(END)];
                for name in same.into_iter().flatten() {
                    names.retain(|own| !own.to_string().eq_ignore_ascii_case(name));
                    names.push(ObjectName::from(vec![Ident::new(name)]));
                }
            }
            _ => return Ok(Some(together)),
        }
        Ok(None)
    }
}

impl Visitor for Uses {
    type Break = Infallible;

    fn pre_visit_query(&mut self, _: &Query) -> ControlFlow<Infallible> {
        self.depth += 1;
        ControlFlow::Continue(())
    }

    fn post_visit_query(&mut self, _: &Query) -> ControlFlow<Infallible> {
        self.depth -= 1;
        ControlFlow::Continue(())
    }

    fn pre_visit_expr(&mut self, expr: &Expr) -> ControlFlow<Infallible> {
        match expr {
            _ if self.depth > 0 => {}
            Expr::Identifier(name) => self.end |= normalized(name) == END,
            Expr::CompoundIdentifier(names) => {
                self.end |= names.last().is_some_and(|name| normalized(name) == END);
            }
            Expr::Function(function) if function.over.is_none() => {
                self.aggregates |= AGGREGATES.contains(&function.name.to_string().to_lowercase());
            }
            _ => {}
        }
        ControlFlow::Continue(())
    }
}
