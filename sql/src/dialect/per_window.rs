//! What a `SELECT` over windows leaves unsaid: it joins and groups within each window.

use std::collections::HashSet;
use std::convert::Infallible;
use std::ops::ControlFlow;
use std::sync::LazyLock;

use datafusion::functions_aggregate::all_default_aggregate_functions;
use datafusion::sql::sqlparser::ast::{
    Expr, GroupByExpr, Ident, JoinConstraint, JoinOperator, ObjectName, Query, Select, SelectItem,
    TableFactor, Visit, VisitMut, Visitor, VisitorMut, visit_relations,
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
        let outcome =
            join(select).and_then(|first| first.map_or(Ok(()), |first| group(select, &first)));
        outcome.map_or_else(ControlFlow::Break, ControlFlow::Continue)
    }

    fn post_visit_table_factor(&mut self, factor: &mut TableFactor) -> ControlFlow<Error> {
        if let TableFactor::NestedJoin { table_with_joins: tables, .. } = factor
            && tables
                .joins
                .iter()
                .map(|join| &join.relation)
                .chain([&tables.relation])
                .any(|own| Side::of(own).is_some())
        {
            return ControlFlow::Break(Error::refused("write a join of windows without brackets"));
        }
        ControlFlow::Continue(())
    }

    /// The planner would take a name with windows for a stream's, though `WITH` has given it to a query.
    fn post_visit_query(&mut self, query: &mut Query) -> ControlFlow<Error> {
        let all = query.with.as_ref().map_or(&[][..], |with| &with.cte_tables);
        for (at, named) in all.iter().enumerate() {
            let name = normalized(&named.alias.name);
            let check = |table: &ObjectName| match decoded(table) {
                Some(own) if table.0.len() == 1 && own.grid.is_some() && own.name == name => {
                    ControlFlow::Break(Error::refused(format!(
                        "{name} is a query here, and only streams have windows"
                    )))
                }
                _ => ControlFlow::Continue(()),
            };
            all[at + 1..].iter().try_for_each(|later| visit_relations(later, check))?;
            visit_relations(&query.body, check)?;
        }
        ControlFlow::Continue(())
    }
}

fn decoded(name: &ObjectName) -> Option<TableName> {
    Some(TableName::decode(&name.0.last()?.as_ident()?.value))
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

fn group(select: &mut Select, side: &Side) -> Result<()> {
    let mut uses = Uses::default();
    let _ = Visit::visit(&select.projection, &mut uses);
    let _ = [&select.having, &select.qualify].map(|condition| Visit::visit(condition, &mut uses));
    let is_selected = |name: &str| {
        select.projection.iter().any(|item| match item {
            SelectItem::UnnamedExpr(expr) | SelectItem::ExprWithAlias { expr, .. } => {
                is_column(expr, name)
            }
            _ => false,
        })
    };
    let counts_rows = side.grid.counts_rows();
    match &mut select.group_by {
        GroupByExpr::Expressions(keys, _) if uses.aggregates || !keys.is_empty() => {
            let names = [Some(START), uses.end.then_some(END), counts_rows.then_some(PARTITION)];
            keys.extend(names.into_iter().flatten().map(|name| side.column(name)));
        }
        GroupByExpr::All(_)
            if !(is_selected(START) || is_selected(END))
                || counts_rows && !is_selected(PARTITION) =>
        {
            return Err(Error::refused(
                "GROUP BY ALL would group across windows; select window_start, and for windows of ROWS also _partition",
            ));
        }
        _ => {}
    }
    Ok(())
}

fn is_column(expr: &Expr, name: &str) -> bool {
    match expr {
        Expr::Identifier(own) => normalized(own) == name,
        Expr::CompoundIdentifier(parts) => parts.last().is_some_and(|own| normalized(own) == name),
        _ => false,
    }
}

impl Side {
    fn of(factor: &TableFactor) -> Option<Self> {
        let TableFactor::Table { name, .. } = factor else { return None };
        Some(Self { grid: decoded(name)?.grid?, name: qualifier(factor)? })
    }

    fn column(&self, name: &str) -> Expr {
        Expr::CompoundIdentifier(vec![self.name.clone(), Ident::new(name)])
    }

    /// Has a join match only windows that end together, or else gives the condition for `WHERE`.
    fn pair(&self, other: &Self, operator: Option<&mut JoinOperator>) -> Result<Option<Expr>> {
        self.grid.check_join(other.grid)?;
        let together = expression("$1 = $2", [&self.column(END), &other.column(END)]);
        let constraint = operator.and_then(|operator| match operator {
            JoinOperator::Semi(on)
            | JoinOperator::LeftSemi(on)
            | JoinOperator::Anti(on)
            | JoinOperator::LeftAnti(on) => Some((Kept::Left, on)),
            other => parts(other),
        });
        match constraint {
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
            _ if is_column(expr, END) => self.end = true,
            Expr::Function(function) if function.over.is_none() => {
                self.aggregates |= AGGREGATES.contains(&function.name.to_string().to_lowercase());
            }
            _ => {}
        }
        ControlFlow::Continue(())
    }
}
