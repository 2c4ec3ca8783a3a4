//! Deciding where rows may go. The optimizer asks that of every plan that it weighs, and each host asks
//! it again of its own tables.

mod disclosure;
mod grant;
mod refusal;

use std::collections::{BTreeMap, BTreeSet};
use std::slice;

use propnet_sql::part::Home;

pub(crate) use self::disclosure::{Disclosure, Origin, Use};
use self::grant::Grant;
pub(crate) use self::refusal::Objection;
use crate::plan::{Plan, Scope, Ship, TableId};
use crate::policy::{Mode, Rule, implies};
use crate::site::SiteTable;

/// It knows the policies of some sites, and has nothing to say of the tables of others.
pub(crate) struct Judge {
    sites: BTreeMap<String, Laws>,
}

struct Laws {
    location: String,
    mode: Mode,
    rules: Vec<Rule>,
}

/// Some rows, and the policies whose conditions they meet.
pub(crate) struct Hearing<'a> {
    judge: &'a Judge,
    scope: &'a Scope,
    disclosure: &'a Disclosure,
    grants: Vec<Grant<'a>>,
}

/// Whether some rows may go to a location: they may if nothing is missing.
#[derive(Clone, Debug, Default)]
pub(crate) struct Verdict {
    /// What leaves its location, each with the name of the policy that allows that.
    pub permits: BTreeSet<(Origin, String)>,
    pub guards: Guards,
    /// What no policy allows.
    pub missing: BTreeSet<Use>,
}

/// The lowest aggregate over each of these sets of tables must have so many rows in each group, by that policy.
pub(crate) type Guards = BTreeMap<BTreeSet<TableId>, (u64, String)>;

impl Judge {
    /// One for the policies on some tables. A policy that no longer fits its tables allows nothing.
    pub fn of(home: &Home, tables: &[SiteTable]) -> Self {
        let (state, mut sites) = (home.state(), BTreeMap::new());
        for SiteTable { site, book, .. } in tables {
            let shape = |name: &str| {
                tables
                    .iter()
                    .find(|own| own.site.name == site.name && own.shape.name == name)
                    .map(|own| &*own.shape)
            };
            let rules = book.policies.iter().filter_map(|policy| {
                let shapes = policy
                    .tables
                    .iter()
                    .map(|(name, _)| shape(name))
                    .collect::<Option<Vec<_>>>()?;
                Rule::of(policy, &shapes, &state).ok()
            });
            let laws = || Laws {
                location: site.location.clone(),
                mode: book.mode,
                rules: rules.collect(),
            };
            sites.entry(site.name.clone()).or_insert_with(laws);
        }
        Self { sites }
    }

    pub fn hear<'a>(&'a self, scope: &'a Scope, disclosure: &'a Disclosure) -> Hearing<'a> {
        let mut grants = self.grants(scope, &disclosure.tables);
        grants.retain(|grant| grant.conditions.iter().all(|own| implies(&disclosure.facts, own)));
        // One that takes no check of the groups comes first.
        grants.sort_by_key(|grant| (grant.least(), grant.rule.policy.aggregates.is_some()));
        Hearing { judge: self, scope, disclosure, grants }
    }

    /// A SHIP within one location needs no policy.
    pub fn verdict_on(&self, plan: &Plan, ship: &Ship) -> Verdict {
        if !plan.crosses_border(ship) {
            return Verdict::default();
        }
        let disclosure = Disclosure::of(ship.cargo(), &plan.scope);
        self.hear(&plan.scope, &disclosure).verdict(&plan[ship.to].location)
    }

    /// For each aggregate policy: the tables that it may be on in a query, and the columns that it may group by.
    pub fn groupings(&self, scope: &Scope) -> Vec<(Vec<TableId>, BTreeSet<Origin>)> {
        let mut all = self.grants(scope, &scope.table_ids().collect());
        all.retain(|grant| grant.rule.policy.aggregates.is_some());
        all.into_iter().map(|grant| (grant.tables, grant.groups)).collect()
    }

    fn grants<'a>(&'a self, scope: &Scope, tables: &BTreeSet<TableId>) -> Vec<Grant<'a>> {
        let rules = self.sites.values().flat_map(|laws| &laws.rules);
        rules.flat_map(|rule| Grant::all(rule, scope, tables)).collect()
    }
}

impl Hearing<'_> {
    pub fn verdict(&self, location: &str) -> Verdict {
        let grants =
            Vec::from_iter(self.grants.iter().filter(|own| own.rule.policy.reaches(location)));
        let shown = Vec::from_iter(self.disclosure.columns.values().flat_map(|own| &own.uses));
        let mut verdict = Verdict::default();
        for own in &shown {
            match self.mode_abroad(own, location) {
                Some(Mode::Paper)
                    if own.origin.1.is_none()
                        && !takes_aggregates(own.origin.0, &shown, &grants) => {}
                Some(_) => {
                    verdict.note(own, grants.iter().copied().find(|grant| grant.allows(own)));
                }
                None => {}
            }
        }
        for (own, fact) in &self.disclosure.hidden {
            if self.mode_abroad(own, location) == Some(Mode::Strict) {
                let excuses = |grant: &&Grant| {
                    fact.is_some_and(|fact| self.is_own_condition(grant, own, fact))
                };
                let grants = || grants.iter().copied();
                verdict.note(
                    own,
                    grants().find(|grant| grant.allows(own)).or_else(|| grants().find(excuses)),
                );
            }
        }
        verdict.leave_out_the_implied()
    }

    /// The mode that a use is judged in, unless it is at home in a location or is another judge's matter.
    fn mode_abroad(&self, own: &Use, location: &str) -> Option<Mode> {
        let laws = self.judge.sites.get(&self.scope[own.origin.0].site)?;
        (laws.location != location).then_some(laws.mode)
    }

    /// Whether a use is in a condition that says no more than a policy's own, and that policy is what some
    /// of its tables' columns go under. Otherwise its condition could be put to the columns of any other.
    fn is_own_condition(&self, grant: &Grant, own: &Use, fact: usize) -> bool {
        let Disclosure { columns, hidden, facts, .. } = self.disclosure;
        let is_repeated = |at: usize| {
            grant.conditions.iter().any(|own| implies(slice::from_ref(own), &facts[at]))
        };
        let consulted =
            hidden.iter().filter(|(_, fact)| !fact.is_some_and(is_repeated)).map(|(own, _)| own);
        let others = columns.values().flat_map(|shown| &shown.uses).chain(consulted);
        let (columns, counts): (Vec<_>, Vec<_>) = others
            .filter(|own| grant.tables.contains(&own.origin.0))
            .partition(|own| own.origin.1.is_some());
        let is_used = match columns.is_empty() {
            true => counts.iter().all(|own| grant.allows(own)),
            false => columns.iter().any(|own| grant.allows(own)),
        };
        grant.tables.contains(&own.origin.0) && is_repeated(fact) && is_used
    }
}

/// Whether any of a table's columns that are shown has only an aggregate policy. Its counts then need one too.
fn takes_aggregates(table: TableId, shown: &[&Use], grants: &[&Grant]) -> bool {
    let mut columns = shown.iter().filter(|own| own.origin.0 == table && own.origin.1.is_some());
    columns.any(|own| {
        !grants.iter().any(|grant| grant.rule.policy.aggregates.is_none() && grant.allows(own))
    })
}

impl Verdict {
    pub fn allows(&self) -> bool {
        self.missing.is_empty()
    }

    pub fn add_guards_to(self, all: &mut Guards) {
        self.guards.into_iter().for_each(|(tables, guard)| tighten(all, tables, guard));
    }

    fn note(&mut self, own: &Use, grant: Option<&Grant>) {
        let Some(grant) = grant else {
            self.missing.insert(own.clone());
            return;
        };
        let name = &grant.rule.policy.name;
        self.permits.insert((own.origin, name.clone()));
        if grant.least() > 1 {
            tighten(
                &mut self.guards,
                grant.tables.iter().copied().collect(),
                (grant.least(), name.clone()),
            );
        }
    }

    /// That a table has rows goes without saying where any of its columns is named.
    fn leave_out_the_implied(mut self) -> Self {
        let named = BTreeSet::from_iter(
            self.permits
                .iter()
                .filter(|(origin, _)| origin.1.is_some())
                .map(|(origin, _)| origin.0),
        );
        self.permits.retain(|((table, column), _)| column.is_some() || !named.contains(table));
        let named = BTreeSet::from_iter(
            self.missing.iter().filter(|own| own.origin.1.is_some()).map(|own| own.origin.0),
        );
        let is_count = |own: &Use| own.summaries.iter().any(|summary| summary.function.is_some());
        self.missing.retain(|own| {
            own.origin.1.is_some() || is_count(own) || !named.contains(&own.origin.0)
        });
        self
    }
}

fn tighten(all: &mut Guards, tables: BTreeSet<TableId>, guard: (u64, String)) {
    let own = all.entry(tables).or_default();
    *own = guard.max(own.clone());
}
