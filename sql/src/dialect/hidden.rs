//! Keeping a stream's hidden columns out of `*`. To DataFusion they are columns like any other.

use std::collections::HashSet;
use std::ops::ControlFlow;

use datafusion::sql::parser::{CopyToSource, CopyToStatement, Statement as Planned};
use datafusion::sql::sqlparser::ast::{
    ExcludeSelectItem, Ident, JoinConstraint, ObjectName, Select, SelectItem,
    SelectItemQualifiedWildcardKind, TableFactor, TableWithJoins, VisitMut, VisitorMut,
    WildcardAdditionalOptions,
};

use super::normalized;
use super::using::{parts, qualifier};
use crate::part::HIDDEN;

/// Has each wildcard that covers one of these streams exclude those columns.
pub(crate) fn hide_columns(statement: &mut Planned, streams: &HashSet<String>) {
    match statement {
        _ if streams.is_empty() => {}
        Planned::Statement(plain) => _ = plain.visit(&mut Hider(streams)),
        Planned::Explain(explain) => hide_columns(&mut explain.statement, streams),
        Planned::CopyTo(CopyToStatement { source: CopyToSource::Query(query), .. }) => {
            _ = query.visit(&mut Hider(streams));
        }
        _ => {}
    }
}

struct Hider<'a>(&'a HashSet<String>);

/// The tables that one `SELECT` reads.
#[derive(Default)]
struct Scope {
    /// What each is called there, and whether it is a stream.
    tables: Vec<(Option<Ident>, bool)>,
    /// Whether a join makes one column of two.
    merges_keys: bool,
}

impl VisitorMut for Hider<'_> {
    type Break = ();

    fn post_visit_select(&mut self, select: &mut Select) -> ControlFlow<()> {
        let mut scope = Scope::default();
        select.from.iter_mut().for_each(|tables| self.gather(tables, &mut scope));
        if scope.tables.iter().any(|(_, is_stream)| *is_stream) {
            let items = std::mem::take(&mut select.projection).into_iter();
            select.projection = items
                .flat_map(|item| scope.qualified(item))
                .map(|item| scope.hiding(item))
                .collect();
        }
        ControlFlow::Continue(())
    }
}

impl Hider<'_> {
    fn gather(&self, tables: &mut TableWithJoins, scope: &mut Scope) {
        let mut factors = vec![&mut tables.relation];
        for join in &mut tables.joins {
            let constraint = parts(&mut join.join_operator).map(|(_, constraint)| &*constraint);
            scope.merges_keys |= !matches!(constraint, Some(JoinConstraint::On(_)));
            factors.push(&mut join.relation);
        }
        for factor in factors {
            let is_stream = match factor {
                TableFactor::NestedJoin { table_with_joins, alias: None } => {
                    self.gather(table_with_joins, scope);
                    continue;
                }
                TableFactor::Table { name, .. } => {
                    last_of(name).is_some_and(|name| self.0.contains(&name))
                }
                _ => false,
            };
            scope.tables.push((qualifier(factor), is_stream));
        }
    }
}

impl Scope {
    /// A wildcard for each table in place of one for all, since several may have such columns.
    fn qualified(&self, item: SelectItem) -> Vec<SelectItem> {
        let names: Option<Vec<_>> = self.tables.iter().map(|(name, _)| name.clone()).collect();
        match (&item, names) {
            (SelectItem::Wildcard(options), Some(names))
                if names.len() > 1 && !self.merges_keys && options.to_string().is_empty() =>
            {
                let each = names.into_iter().map(|name| {
                    let table = SelectItemQualifiedWildcardKind::ObjectName(vec![name].into());
                    SelectItem::QualifiedWildcard(table, options.clone())
                });
                each.collect()
            }
            _ => vec![item],
        }
    }

    fn hiding(&self, mut item: SelectItem) -> SelectItem {
        let is_stream = |table: &ObjectName| {
            let mut streams = self.tables.iter().filter(|(_, is_stream)| *is_stream);
            streams.any(|(name, _)| name.as_ref().map(normalized) == last_of(table))
        };
        match &mut item {
            SelectItem::Wildcard(options) => exclude(options),
            SelectItem::QualifiedWildcard(
                SelectItemQualifiedWildcardKind::ObjectName(table),
                options,
            ) if is_stream(table) => exclude(options),
            _ => {}
        }
        item
    }
}

fn last_of(name: &ObjectName) -> Option<String> {
    name.0.last()?.as_ident().map(normalized)
}

fn exclude(options: &mut WildcardAdditionalOptions) {
    let mut names = match options.opt_exclude.take() {
        Some(ExcludeSelectItem::Single(name)) => vec![name],
        Some(ExcludeSelectItem::Multiple(names)) => names,
        None => Vec::new(),
    };
    names.retain(|name| last_of(name).is_none_or(|name| !HIDDEN.contains(&&*name)));
    names.extend(HIDDEN.map(|name| ObjectName::from(vec![Ident::new(name)])));
    options.opt_exclude = Some(ExcludeSelectItem::Multiple(names));
}
