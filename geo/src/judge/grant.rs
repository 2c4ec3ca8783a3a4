//! A policy, applied to some of a query's tables.

use std::collections::BTreeSet;

use super::disclosure::{Origin, Summary, Use};
use crate::plan::{Scalar, Scope, TableId};
use crate::policy::{Attribute, Rule};

pub(super) struct Grant<'a> {
    pub rule: &'a Rule,
    /// The query's table for each of the policy's. All else here is in terms of these.
    pub tables: Vec<TableId>,
    pub conditions: Vec<Scalar>,
    pub groups: BTreeSet<Origin>,
    columns: BTreeSet<Origin>,
}

impl<'a> Grant<'a> {
    /// One for each way to find the policy's tables among some, unless a column of its condition is not read.
    pub fn all(rule: &'a Rule, scope: &Scope, among: &BTreeSet<TableId>) -> Vec<Self> {
        let mut ways = vec![Vec::new()];
        for (name, _) in &rule.policy.tables {
            let fitting = among
                .iter()
                .filter(|&&id| scope[id].name == *name && scope[id].site == rule.policy.site);
            let longer = |way: &Vec<TableId>| {
                Vec::from_iter(
                    fitting
                        .clone()
                        .filter(|id| !way.contains(id))
                        .map(|&id| [way, &[id][..]].concat()),
                )
            };
            ways = ways.iter().flat_map(longer).collect();
        }
        ways.into_iter().filter_map(|tables| Self::on(rule, scope, tables)).collect()
    }

    fn on(rule: &'a Rule, scope: &Scope, tables: Vec<TableId>) -> Option<Self> {
        let find = |(at, name): &Attribute| {
            scope[tables[*at]].columns.iter().copied().find(|&id| scope[id].name == *name)
        };
        let origins = |all: &[Attribute]| {
            all.iter().filter_map(|own| Some((tables[own.0], Some(find(own)?)))).collect()
        };
        let conditions = rule
            .conditions
            .iter()
            .map(|own| own.replacing(&|id| find(&rule.columns[id.0 as usize]).map(Scalar::Column)));
        Some(Self {
            conditions: conditions.collect::<Option<_>>()?,
            groups: origins(rule.policy.aggregates.as_ref().map_or(&[], |own| &own.groups)),
            columns: origins(&rule.policy.columns),
            tables,
            rule,
        })
    }

    pub fn least(&self) -> u64 {
        self.rule.policy.aggregates.as_ref().map_or(0, |own| own.least)
    }

    pub fn allows(&self, Use { origin, summaries, .. }: &Use) -> bool {
        if !self.tables.contains(&origin.0) {
            return false;
        }
        let is_among =
            |all: &BTreeSet<Origin>, origin: &Origin| origin.1.is_none() || all.contains(origin);
        let Some(aggregates) = &self.rule.policy.aggregates else {
            return is_among(&self.columns, origin);
        };
        let fits = |Summary { grouping, function, .. }: &Summary| {
            grouping.keys.is_subset(&self.groups)
                && function.as_deref().map_or_else(
                    || is_among(&self.groups, origin),
                    |function| {
                        aggregates.functions.contains(function) && is_among(&self.columns, origin)
                    },
                )
        };
        if aggregates.least <= 1 {
            return summaries.iter().any(fits);
        }
        // A join could make many rows of one, and an expression could pick one out of many.
        summaries.first().is_some_and(|first| {
            fits(first) && first.grouping.tables.len() == self.tables.len() && first.is_plain
        })
    }
}
