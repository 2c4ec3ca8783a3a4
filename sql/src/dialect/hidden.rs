//! Keeping a stream's hidden columns out of `*`. To DataFusion they are columns like any other.

use std::collections::HashSet;
use std::ops::ControlFlow;

use datafusion::sql::parser::{CopyToSource, CopyToStatement, Statement as Planned};
use datafusion::sql::sqlparser::ast::{
    ExcludeSelectItem, Ident, JoinConstraint, ObjectName, Select, SelectItem,
    SelectItemQualifiedWildcardKind, TableFactor, TableWithJoins, VisitMut, VisitorMut,
    WildcardAdditionalOptions,
};

use super::using::{Kept, parts, qualifier};
use super::{TableName, normalized};
use crate::part::HIDDEN;
use crate::window::{END, START};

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
    tables: Vec<Table>,
    /// Whether a join makes one column of two, and whether any such column is not simply the left one.
    merges_keys: bool,
    hides_keys: bool,
    has_windows: bool,
}

struct Table {
    /// What it is called there.
    name: Option<Ident>,
    is_stream: bool,
    /// Its columns that an earlier table has already given.
    repeated: Vec<ObjectName>,
}

impl VisitorMut for Hider<'_> {
    type Break = ();

    fn post_visit_select(&mut self, select: &mut Select) -> ControlFlow<()> {
        let mut scope = Scope::default();
        select.from.iter_mut().for_each(|tables| self.gather(tables, &mut scope));
        if scope.tables.iter().any(|table| table.is_stream) {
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
        let mut factors = vec![(&mut tables.relation, Vec::new())];
        for join in &mut tables.joins {
            let (merges, hides, keys) = match parts(&mut join.join_operator) {
                Some((_, JoinConstraint::On(_))) => (false, false, Vec::new()),
                Some((Kept::Neither | Kept::Left, JoinConstraint::Using(keys))) => {
                    (true, false, keys.clone())
                }
                _ => (true, true, Vec::new()),
            };
            (scope.merges_keys, scope.hides_keys) =
                (scope.merges_keys | merges, scope.hides_keys | hides);
            factors.push((&mut join.relation, keys));
        }
        for (factor, mut repeated) in factors {
            let stream = match factor {
                TableFactor::NestedJoin { table_with_joins, alias: None } => {
                    scope.hides_keys |= !repeated.is_empty();
                    self.gather(table_with_joins, scope);
                    continue;
                }
                TableFactor::Table { name, .. } => {
                    last_of(name).filter(|name| self.0.contains(name))
                }
                _ => None,
            };
            let has_windows =
                stream.as_ref().is_some_and(|name| TableName::decode(name).grid.is_some());
            if has_windows && std::mem::replace(&mut scope.has_windows, true) {
                repeated.extend(columns(&[START, END]));
            }
            scope.tables.push(Table {
                name: qualifier(factor),
                is_stream: stream.is_some(),
                repeated,
            });
        }
    }
}

impl Scope {
    fn streams(&self) -> impl Iterator<Item = &Table> {
        self.tables.iter().filter(|table| table.is_stream)
    }

    /// A wildcard for each table in place of one for all, since several may have such columns.
    fn qualified(&self, item: SelectItem) -> Vec<SelectItem> {
        let SelectItem::Wildcard(options) = &item else { return vec![item] };
        // An outer join with `USING` has had its keys replaced by those of the first table.
        let plain = WildcardAdditionalOptions { opt_replace: None, ..options.clone() };
        let can_part = match self.merges_keys {
            true => !self.hides_keys && self.streams().count() > 1 && plain.to_string().is_empty(),
            false => self.tables.len() > 1 && options.to_string().is_empty(),
        };
        let each = self.tables.iter().enumerate().map(|(at, Table { name, repeated, .. })| {
            let mut options = if at == 0 { options.clone() } else { plain.clone() };
            exclude(&mut options, repeated.clone());
            let table = SelectItemQualifiedWildcardKind::ObjectName(vec![name.clone()?].into());
            Some(SelectItem::QualifiedWildcard(table, options))
        });
        each.collect::<Option<_>>().filter(|_| can_part).unwrap_or_else(|| vec![item])
    }

    fn hiding(&self, mut item: SelectItem) -> SelectItem {
        let is_stream = |table: &ObjectName| {
            self.streams().any(|own| own.name.as_ref().map(normalized) == last_of(table))
        };
        match &mut item {
            SelectItem::Wildcard(options) => exclude(options, columns(&HIDDEN)),
            SelectItem::QualifiedWildcard(
                SelectItemQualifiedWildcardKind::ObjectName(table),
                options,
            ) if is_stream(table) => exclude(options, columns(&HIDDEN)),
            _ => {}
        }
        item
    }
}

fn last_of(name: &ObjectName) -> Option<String> {
    name.0.last()?.as_ident().map(normalized)
}

fn columns(names: &[&str]) -> Vec<ObjectName> {
    names.iter().map(|&name| ObjectName::from(vec![Ident::new(name)])).collect()
}

fn exclude(options: &mut WildcardAdditionalOptions, more: Vec<ObjectName>) {
    let mut names = match options.opt_exclude.take() {
        Some(ExcludeSelectItem::Single(name)) => vec![name],
        Some(ExcludeSelectItem::Multiple(names)) => names,
        None => Vec::new(),
    };
    for name in more {
        names.retain(|own| last_of(own) != last_of(&name));
        names.push(name);
    }
    options.opt_exclude = (!names.is_empty()).then_some(ExcludeSelectItem::Multiple(names));
}
