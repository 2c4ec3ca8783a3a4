//! Verdicts in words.

use std::collections::{BTreeMap, BTreeSet};

use propnet_sql::Error;
use propnet_sql::part::quoted;
use serde::Serialize;

use super::{Disclosure, Judge, Origin, Use, Verdict};
use crate::plan::{Plan, Scope, TableId};

/// What a policy lacks or would need: for aggregates, the functions and the columns to group by.
type Form = Option<(BTreeSet<String>, BTreeSet<String>)>;

/// Something that a SHIP lacks.
#[derive(Serialize)]
pub(crate) struct Objection {
    reason: String,
    /// What would allow it.
    remedy: String,
    /// The policies on its table, none of which does.
    policies: Vec<String>,
}

impl Judge {
    /// Refuses a plan unless each of its SHIPs is allowed.
    pub fn check(&self, plan: &Plan) -> Result<(), Error> {
        let each = plan.ships().into_iter().flat_map(|ship| {
            self.objections(&plan.scope, &self.verdict_on(plan, &ship), &plan[ship.to].location)
        });
        refuse(&plan.places[0].location, each.collect())
    }

    /// Refuses rows that may not be at a location, or only after a check that has not been `made`.
    pub fn check_rows(
        &self,
        scope: &Scope,
        rows: &Disclosure,
        location: &str,
        made: &super::Guards,
    ) -> Result<(), Error> {
        let verdict = self.hear(scope, rows).verdict(location);
        let mut objections = self.objections(scope, &verdict, location);
        for (tables, (least, policy)) in &verdict.guards {
            if made.get(tables).is_none_or(|(made, _)| made < least) {
                objections.push(Objection {
                    reason: format!("its groups were not checked as the policy {policy} asks"),
                    remedy: format!("make the table anew at {location}"),
                    policies: vec![policy.clone()],
                });
            }
        }
        refuse(location, objections)
    }

    /// Each thing that is missing, with the statement that would allow it.
    pub fn objections(&self, scope: &Scope, verdict: &Verdict, to: &str) -> Vec<Objection> {
        let mut by_table = BTreeMap::<(TableId, bool), Vec<&Use>>::new();
        for own in &verdict.missing {
            by_table.entry((own.origin.0, is_aggregated(own))).or_default().push(own);
        }
        let each = by_table.into_iter().map(|((id, is_aggregated), uses)| {
            let (table, form) = (&scope[id], is_aggregated.then(|| form_of(scope, &uses)));
            let what =
                Vec::from_iter(BTreeSet::from_iter(uses.iter().map(|own| scope.use_in_words(own))))
                    .join(", ");
            let from = &self.sites[&table.site].location;
            let mut cause =
                format!("no policy lets {what} of {} go from {from} to {to}", table.full_name());
            cause.extend(self.near_miss(scope, id, &form, to));
            let all = self.sites[&table.site].rules.iter().map(|rule| &rule.policy);
            let own = all.filter(|policy| policy.tables.iter().any(|(own, _)| *own == table.name));
            Objection {
                reason: cause,
                remedy: advice(scope, id, &uses, &form, to),
                policies: own.map(|policy| policy.name.clone()).collect(),
            }
        });
        each.collect()
    }

    /// Names a policy that would do, but for a function.
    fn near_miss(&self, scope: &Scope, table: TableId, form: &Form, to: &str) -> Option<String> {
        let (functions, groups) = form.as_ref()?;
        self.sites[&scope[table].site].rules.iter().map(|rule| &rule.policy).find_map(|policy| {
            let own = policy
                .aggregates
                .as_ref()
                .filter(|_| policy.reaches(to) && policy.tables[0].0 == scope[table].name)?;
            let lacking = Vec::from_iter(functions.difference(&own.functions).cloned());
            let is_near = !lacking.is_empty()
                && groups.iter().all(|name| own.groups.iter().any(|own| own.1 == *name));
            is_near.then(|| {
                format!("; {} is missing from the policy {}", lacking.join(", "), policy.name)
            })
        })
    }
}

impl Scope {
    pub fn origin_in_words(&self, (_, column): Origin) -> &str {
        column.map_or("the number of rows", |id| &self[id].name)
    }

    pub fn use_in_words(&self, own: &Use) -> String {
        match (own.summaries.first().and_then(|first| first.function.as_ref()), own.origin.1) {
            (Some(function), Some(id)) => format!("{function}({})", self[id].name),
            (Some(_), None) => "count(*)".to_owned(),
            (None, _) => self.origin_in_words(own.origin).to_owned(),
        }
    }
}

fn refuse(location: &str, objections: Vec<Objection>) -> Result<(), Error> {
    let (causes, advice): (BTreeSet<_>, BTreeSet<_>) =
        objections.into_iter().map(|own| (own.reason, own.remedy)).unzip();
    if causes.is_empty() {
        return Ok(());
    }
    let [causes, advice] = [causes, advice].map(|lines| Vec::from_iter(lines).join("\n"));
    Err(Error::Denied(format!(
        "the answer may not be delivered at {location}:\n{causes}\nthis would make it legal:\n{advice}"
    )))
}

/// Whether an aggregate policy on its table alone could allow it.
fn is_aggregated(own: &Use) -> bool {
    own.summaries.first().is_some_and(|first| {
        let is_key = first.function.is_some()
            || own.origin.1.is_none()
            || first.grouping.keys.contains(&own.origin);
        is_key
            && first
                .grouping
                .keys
                .iter()
                .all(|&(table, column)| table == own.origin.0 && column.is_some())
    })
}

fn form_of(scope: &Scope, uses: &[&Use]) -> (BTreeSet<String>, BTreeSet<String>) {
    let firsts = || uses.iter().filter_map(|own| own.summaries.first());
    let functions = firsts().filter_map(|first| first.function.as_deref().map(str::to_owned));
    let groups = firsts()
        .flat_map(|first| &first.grouping.keys)
        .map(|&key| scope.origin_in_words(key).to_owned());
    (functions.collect(), groups.collect())
}

fn advice(scope: &Scope, id: TableId, uses: &[&Use], form: &Form, to: &str) -> String {
    let listed =
        |names: &BTreeSet<String>| Vec::from_iter(names.iter().map(|own| spelled(own))).join(", ");
    let is_measured = |own: &&&Use| form.is_none() || own.summaries[0].function.is_some();
    let names = |uses: &mut dyn Iterator<Item = &&Use>| {
        BTreeSet::from_iter(uses.filter_map(|own| Some(scope[own.origin.1?].name.clone())))
    };
    let (measured, keys) =
        (names(&mut uses.iter().filter(is_measured)), form.as_ref().map(|own| own.1.clone()));
    let columns = [Some(measured), keys].into_iter().flatten().find(|own| !own.is_empty());
    let is_bare_count = columns.is_none();
    let (columns, table) = (columns.map_or("*".to_owned(), |own| listed(&own)), &scope[id]);
    let from = format!("from {}.{} to {}", spelled(&table.site), spelled(&table.name), spelled(to));
    let expression = match form {
        None if is_bare_count => format!("ship ANY_COLUMN {from}"),
        None => format!("ship {columns} {from}"),
        Some((functions, groups)) => {
            let functions =
                if functions.is_empty() { "count".to_owned() } else { listed(functions) };
            let groups = if groups.is_empty() {
                String::new()
            } else {
                format!(" group by {}", listed(groups))
            };
            format!("ship {columns} as aggregates {functions} {from}{groups}")
        }
    };
    format!("CREATE POLICY … AS {expression}")
}

/// A name as a statement must have it.
fn spelled(name: &str) -> String {
    let is_plain = name.starts_with(|one: char| !one.is_ascii_digit())
        && name.bytes().all(|one| matches!(one, b'a'..=b'z' | b'0'..=b'9' | b'_'))
        && !["from", "where", "as", "to"].contains(&name);
    if is_plain { name.to_owned() } else { quoted(name) }
}
