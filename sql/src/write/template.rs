//! Building a query from parts of a statement. They stay trees throughout, so no user's text is ever
//! parsed twice.

use std::ops::ControlFlow;

use datafusion::sql::parser::Statement as Planned;
use datafusion::sql::sqlparser::ast::{
    Expr, Ident, Query, Select, SelectItem, SetExpr, Statement, TableFactor, TableWithJoins, Value,
    visit_expressions_mut,
};
use datafusion::sql::sqlparser::dialect::GenericDialect;
use datafusion::sql::sqlparser::parser::Parser;

use crate::bind::TARGET;
use crate::source::ROW;

/// An expression from a template in which `$1`, `$2` and so on stand for parts.
pub(crate) fn expression<const N: usize>(template: &str, parts: [&Expr; N]) -> Expr {
    let mut expression = parser(template).parse_expr().expect("a template is well formed");
    let _ = visit_expressions_mut(&mut expression, |node| {
        if let Expr::Value(value) = node
            && let Value::Placeholder(name) = &value.value
            && let Ok(number) = name[1..].parse::<usize>()
        {
            *node = Expr::Nested(parts[number - 1].clone().into());
        }
        ControlFlow::<()>::Continue(())
    });
    expression
}

/// A query from a template, which `fill` completes.
pub(crate) fn query(template: &str, fill: impl FnOnce(&mut Select)) -> Box<Query> {
    let mut query = parser(template).parse_query().expect("a template is well formed");
    if let SetExpr::Select(select) = &mut *query.body {
        fill(select);
    }
    query
}

/// `SELECT columns FROM tables WHERE condition`.
pub(crate) fn select(
    columns: Vec<Expr>,
    tables: Vec<TableWithJoins>,
    condition: Option<Expr>,
) -> Planned {
    planned(query("SELECT 1", |select| {
        let named = columns.into_iter().enumerate();
        select.projection = named
            .map(|(at, expr)| SelectItem::ExprWithAlias {
                expr,
                alias: quoted(&format!("_propnet_{at}")),
            })
            .collect();
        (select.from, select.selection) = (tables, condition);
    }))
}

pub(crate) fn planned(query: Box<Query>) -> Planned {
    Planned::Statement(Statement::Query(query).into())
}

/// The first table of a template's query, under another name.
pub(crate) fn aliased(template: &str, name: &str) -> TableFactor {
    let mut table = parser(&format!("{template} AS t"))
        .parse_table_factor()
        .expect("a template is well formed");
    if let TableFactor::Table { alias: Some(alias), .. }
    | TableFactor::Derived { alias: Some(alias), .. } = &mut table
    {
        alias.name = quoted(name);
    }
    table
}

/// The rows that a statement changes.
pub(crate) fn target(alias: &str) -> TableFactor {
    aliased(TARGET, alias)
}

pub(crate) fn alone(relation: TableFactor) -> TableWithJoins {
    TableWithJoins { relation, joins: Vec::new() }
}

pub(crate) fn column(table: &str, name: &str) -> Expr {
    Expr::CompoundIdentifier(vec![quoted(table), quoted(name)])
}

pub(crate) fn stamp_of(table: &str) -> Expr {
    column(table, ROW)
}

fn quoted(name: &str) -> Ident {
    Ident::with_quote('"', name)
}

fn parser(template: &str) -> Parser<'static> {
    Parser::new(&GenericDialect).try_with_sql(template).expect("a template is well formed")
}
