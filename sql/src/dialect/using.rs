//! The key of a join with `USING`.
//!
//! It is the value of whichever side has the row. DataFusion takes one side's column for it, which an
//! outer join may have left null. So each use of the key is given the expression that it stands for.

use std::collections::BTreeMap;
use std::ops::ControlFlow;

use datafusion::sql::sqlparser::ast::{
    Expr, Ident, Join, JoinConstraint, JoinOperator, Query, ReplaceSelectElement,
    ReplaceSelectItem, Select, SelectItem, TableFactor, VisitMut, VisitorMut,
};

use super::normalized;
use crate::error::{Error, Result};
use crate::write::template::expression;

pub(super) fn spell_out_keys(node: &mut impl VisitMut) -> Result<()> {
    node.visit(&mut Selects).break_value().map_or(Ok(()), Err)
}

/// Has some names stand for the columns of one table, though others have them too.
pub(super) fn qualify(select: &mut Select, table: &Ident, names: &[&str]) {
    let all = names.iter().map(|&name| {
        let value = Expr::CompoundIdentifier(vec![table.clone(), Ident::new(name)]);
        (name.to_owned(), Key { value, is_first: true, is_outer: false })
    });
    Keys { all: all.collect(), depth: 0 }.replace_in(select);
}

struct Selects;

/// The keys of one `SELECT`, by name. As a visitor, it replaces them outside subqueries.
#[derive(Default)]
struct Keys {
    all: BTreeMap<String, Key>,
    depth: usize,
}

struct Key {
    value: Expr,
    /// Whether that is just the first table's column.
    is_first: bool,
    /// Whether some table's column may be null where it is not.
    is_outer: bool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Kept {
    Neither,
    Left,
    Right,
    Both,
}

impl VisitorMut for Selects {
    type Break = Error;

    fn post_visit_select(&mut self, select: &mut Select) -> ControlFlow<Error> {
        let mut keys = Keys::default();
        for table in &mut select.from {
            let mut left = Some(&table.relation);
            for join in &mut table.joins {
                keys.add(left.take(), join)?;
            }
        }
        if !keys.all.is_empty() {
            keys.replace_in(select);
        }
        ControlFlow::Continue(())
    }

    fn pre_visit_table_factor(&mut self, factor: &mut TableFactor) -> ControlFlow<Error> {
        let TableFactor::NestedJoin { table_with_joins, .. } = factor else {
            return ControlFlow::Continue(());
        };
        for join in &mut table_with_joins.joins {
            if let Some((kept, JoinConstraint::Using(_) | JoinConstraint::Natural)) =
                parts(&mut join.join_operator)
                && kept != Kept::Neither
            {
                return refuse("an outer join in brackets takes ON");
            }
        }
        ControlFlow::Continue(())
    }
}

impl Keys {
    /// `left` is there if the left side is one table.
    fn add(&mut self, left: Option<&TableFactor>, join: &mut Join) -> ControlFlow<Error> {
        let (kept, names) = match parts(&mut join.join_operator) {
            Some((kept, JoinConstraint::Using(names))) => (kept, names),
            Some((kept, JoinConstraint::Natural))
                if kept != Kept::Neither || self.all.values().any(|key| !key.is_first) =>
            {
                return refuse(
                    "a NATURAL JOIN cannot be an outer join, or follow one; name the columns",
                );
            }
            Some((_, JoinConstraint::On(condition))) => {
                return condition.visit(self).map_break(|never| match never {});
            }
            _ => return ControlFlow::Continue(()),
        };
        for name in names.iter().filter_map(|name| name.0.last()?.as_ident()) {
            let of = |table: Option<&TableFactor>| {
                Some(Expr::CompoundIdentifier(vec![qualifier(table?)?, name.clone()]))
            };
            let value = of(left).unwrap_or_else(|| Expr::Identifier(name.clone()));
            let key = self.all.entry(normalized(name)).or_insert(Key {
                value,
                is_first: true,
                is_outer: false,
            });
            match (kept, of(Some(&join.relation))) {
                _ if !key.is_first => {
                    return refuse(
                        "after a RIGHT or FULL JOIN with USING, another join on that column takes ON",
                    );
                }
                (Kept::Neither | Kept::Left, _) => {}
                (_, None) => return refuse("give the right side of the join a name"),
                (Kept::Right, Some(right)) => key.value = right,
                (Kept::Both, Some(right)) => {
                    key.value = expression("coalesce($1, $2)", [&key.value, &right]);
                }
            }
            key.is_first = matches!(kept, Kept::Neither | Kept::Left);
            key.is_outer |= kept != Kept::Neither;
        }
        ControlFlow::Continue(())
    }

    fn replace_in(&mut self, select: &mut Select) {
        select.projection.iter_mut().for_each(|item| self.project(item));
        let Select { selection, group_by, having, qualify, named_window, distinct, .. } = select;
        let _ = [selection, having, qualify].map(|condition| condition.visit(self));
        let _ = (group_by.visit(self), named_window.visit(self), distinct.visit(self));
    }

    fn project(&mut self, item: &mut SelectItem) {
        match item {
            SelectItem::UnnamedExpr(Expr::Identifier(name))
                if let Some(key) = self.all.get(&normalized(name)).filter(|key| !key.is_first) =>
            {
                *item = SelectItem::ExprWithAlias { expr: key.value.clone(), alias: name.clone() };
            }
            SelectItem::Wildcard(options) => {
                let _ = options.opt_replace.visit(self);
                for (name, key) in self.all.iter().filter(|(_, key)| key.is_outer) {
                    let replaced = &mut options
                        .opt_replace
                        .get_or_insert(ReplaceSelectItem { items: Vec::new() })
                        .items;
                    if replaced.iter().all(|own| normalized(&own.column_name) != *name) {
                        let (expr, column_name) = (key.value.clone(), Ident::with_quote('"', name));
                        replaced.push(
                            ReplaceSelectElement { expr, column_name, as_keyword: true }.into(),
                        );
                    }
                }
            }
            _ => _ = item.visit(self),
        }
    }
}

impl VisitorMut for Keys {
    type Break = std::convert::Infallible;

    fn pre_visit_query(&mut self, _: &mut Query) -> ControlFlow<Self::Break> {
        self.depth += 1;
        ControlFlow::Continue(())
    }

    fn post_visit_query(&mut self, _: &mut Query) -> ControlFlow<Self::Break> {
        self.depth -= 1;
        ControlFlow::Continue(())
    }

    fn post_visit_expr(&mut self, expr: &mut Expr) -> ControlFlow<Self::Break> {
        if let Expr::Identifier(name) = expr
            && let Some(key) = self.all.get(&normalized(name)).filter(|_| self.depth == 0)
        {
            *expr = key.value.clone();
        }
        ControlFlow::Continue(())
    }
}

/// Which sides keep their rows that have no match, and what is matched.
pub(super) fn parts(operator: &mut JoinOperator) -> Option<(Kept, &mut JoinConstraint)> {
    Some(match operator {
        JoinOperator::Join(on) | JoinOperator::Inner(on) => (Kept::Neither, on),
        JoinOperator::Left(on) | JoinOperator::LeftOuter(on) => (Kept::Left, on),
        JoinOperator::Right(on) | JoinOperator::RightOuter(on) => (Kept::Right, on),
        JoinOperator::FullOuter(on) => (Kept::Both, on),
        _ => return None,
    })
}

pub(super) fn qualifier(table: &TableFactor) -> Option<Ident> {
    match table {
        TableFactor::Table { alias: Some(alias), .. }
        | TableFactor::Derived { alias: Some(alias), .. } => Some(alias.name.clone()),
        TableFactor::Table { name, args: None, .. } => name.0.last()?.as_ident().cloned(),
        _ => None,
    }
}

fn refuse(cause: &str) -> ControlFlow<Error> {
    ControlFlow::Break(Error::Syntax(cause.to_owned()))
}
