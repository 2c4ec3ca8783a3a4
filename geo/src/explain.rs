//! `EXPLAIN` for queries over sites.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use datafusion::execution::SessionStateBuilder;
use datafusion::logical_expr::LogicalPlan;
use propnet_sql::part::{Home, Passage, texts};
use propnet_sql::{Error, Output};
use serde::Serialize;

use crate::judge::{Disclosure, Objection, Verdict};
use crate::optimize::{Estimates, Optimizer};
use crate::plan::{Node, Operator, PlaceId, Ship};
use crate::query::Planned;
use crate::{Result, Sites};

/// DataFusion's rules without which a query could not run at all.
const NEEDED_RULES: [&str; 5] = [
    "rewrite_set_comparison",
    "simplify_expressions",
    "replace_distinct_aggregate",
    "decorrelate_predicate_subquery",
    "scalar_subquery_to_join",
];

#[derive(Clone, Copy, Debug)]
pub(crate) struct Asked {
    pub optimizer: Optimizer,
    pub is_json: bool,
    /// Whether to run it too, and say what has crossed.
    pub analyze: bool,
}

#[derive(Serialize)]
struct Explained {
    optimizer: String,
    destination: String,
    compliant: bool,
    enforced: bool,
    /// One for each part of the query that reads sites.
    plans: Vec<Step>,
    /// Whether more is done with their rows at the destination.
    continues: bool,
    crossed: Option<Vec<String>>,
}

#[derive(Serialize)]
struct Step {
    operator: &'static str,
    details: String,
    /// Where it runs. A SHIP runs where it is from.
    site: Option<String>,
    location: String,
    columns: Vec<String>,
    rows: u64,
    bytes: u64,
    may_run_at: BTreeSet<String>,
    may_go_to: BTreeSet<String>,
    ship: Option<Shipment>,
    inputs: Vec<Self>,
}

#[derive(Serialize)]
struct Shipment {
    to_site: Option<String>,
    to_location: String,
    compliant: bool,
    /// By policy, and by table: the columns that are allowed, and those that no policy allows.
    policies: BTreeMap<String, BTreeSet<String>>,
    forbidden: BTreeMap<String, BTreeSet<String>>,
    objections: Vec<Objection>,
}

impl Sites {
    pub(crate) async fn explained(
        &self,
        home: &Home,
        passage: &Passage,
        asked: Asked,
    ) -> Result<Output> {
        let query = if asked.optimizer == Optimizer::None {
            as_written(passage)?
        } else {
            passage.plan.clone()
        };
        let parts = self.plan(home, &query, passage.location.as_deref(), asked.optimizer).await?;
        let Some(first) = parts.first() else {
            return Err(Error::Refused(
                "this query reads no rows of a site; see EXPLAIN with no options".to_owned(),
            ));
        };
        let verdict = parts.iter().try_for_each(|part| part.judge.check(&part.plan));
        let mut explained = Explained {
            optimizer: asked.optimizer.to_string(),
            destination: first.plan[PlaceId::DESTINATION].location.clone(),
            compliant: verdict.is_ok(),
            enforced: parts.iter().all(|part| part.plan[PlaceId::DESTINATION].host.is_some()),
            plans: parts.iter().map(Step::root).collect(),
            continues: first.part != query,
            crossed: None,
        };
        if asked.optimizer == Optimizer::Compliant || asked.analyze {
            verdict?;
        }
        for part in parts.iter().filter(|_| asked.analyze) {
            let (_, crossings) = part.run(self, home).await?;
            explained
                .crossed
                .get_or_insert_default()
                .extend(crossings.iter().map(|own| own.in_words()));
        }
        let lines = match asked.is_json {
            true => vec![
                serde_json::to_string(&explained)
                    .map_err(|error| Error::Refused(error.to_string()))?,
            ],
            false => explained.lines(),
        };
        Output::of_columns([("plan", texts(lines.into_iter().map(Some)))])
    }
}

fn as_written(Passage { written, state, .. }: &Passage) -> Result<LogicalPlan> {
    let mut rules = state.optimizers().to_vec();
    rules.retain(|rule| NEEDED_RULES.contains(&rule.name()));
    let mut state =
        SessionStateBuilder::new_from_existing(state.clone()).with_optimizer_rules(rules).build();
    state.mark_start_execution();
    Ok(state.optimize(written)?)
}

impl Explained {
    fn lines(&self) -> Vec<String> {
        let verdict = if self.compliant { "compliant" } else { "NOT COMPLIANT, so it cannot run" };
        let mut lines = vec![format!(
            "optimizer {}, delivered at {}: {verdict}",
            self.optimizer, self.destination
        )];
        self.plans.iter().for_each(|plan| plan.write(["", ""], &mut lines));
        lines.extend(
            self.continues.then(|| format!("the rest of the query runs at {}", self.destination)),
        );
        lines.extend((!self.enforced).then(|| crate::sites::NO_HOSTS.to_owned()));
        lines.extend(self.crossed.iter().flatten().cloned());
        lines
    }
}

impl Step {
    fn root(part: &Planned) -> Self {
        let root = &part.plan.root;
        let shown = if root.operator == Operator::Ship(PlaceId::DESTINATION) {
            &root.inputs[0]
        } else {
            root
        };
        Self::of(shown, PlaceId::DESTINATION, part, &Estimates::of(&part.lifted))
    }

    /// An operator whose rows are wanted at a place.
    fn of(node: &Arc<Node>, to: PlaceId, part: &Planned, estimates: &Estimates) -> Self {
        let Planned { plan, judge, .. } = part;
        let (at, scope) =
            (if let Operator::Ship(from) = node.operator { from } else { to }, &plan.scope);
        let inputs =
            Vec::from_iter(node.inputs.iter().map(|input| Self::of(input, at, part, estimates)));
        let (columns, rows, disclosure) =
            (node.columns(scope), estimates.rows(node), Disclosure::of(node, scope));
        let (hearing, locations) =
            (judge.hear(scope, &disclosure), plan.places.iter().map(|own| &own.location));
        let may_run_at =
            inputs.iter().map(|input| input.may_go_to.clone()).reduce(|all, one| &all & &one);
        let shipment = |verdict| Shipment::of(&verdict, to, part);
        Self {
            operator: node.operator.name(),
            details: scope.details(&node.operator),
            site: plan[at].site.clone(),
            location: plan[at].location.clone(),
            columns: scope.names(&columns).into_iter().map(str::to_owned).collect(),
            rows: rows.round() as u64,
            bytes: (rows * estimates.width(scope, &columns)).round() as u64,
            may_run_at: may_run_at.unwrap_or_else(|| [plan[at].location.clone()].into()),
            may_go_to: locations.filter(|own| hearing.verdict(own).allows()).cloned().collect(),
            ship: (at != to)
                .then(|| judge.verdict_on(plan, &Ship { node: Arc::clone(node), from: at, to }))
                .map(shipment),
            inputs,
        }
    }

    /// `indent` is what comes before its own line, and before those below it.
    fn write(&self, [first, rest]: [&str; 2], lines: &mut Vec<String>) {
        let Self { operator, details, location, rows, bytes, .. } = self;
        let words = match &self.ship {
            Some(ship) => format!(
                "SHIP {location} → {} ({}), about {rows} {}, {bytes} bytes: {}",
                ship.to_location,
                self.columns.join(", "),
                if *rows == 1 { "row" } else { "rows" },
                ship.in_words(location)
            ),
            None => {
                format!("{operator} {details}").trim_end().to_owned()
                    + &format!(" @ {}", self.site.as_ref().unwrap_or(location))
            }
        };
        lines.push(format!("{first}{words}"));
        for (at, input) in self.inputs.iter().enumerate() {
            let indent =
                if at + 1 == self.inputs.len() { ["└ ", "  "] } else { ["├ ", "│ "] };
            input.write(
                indent.map(|own| format!("{rest}{own}")).each_ref().map(String::as_str),
                lines,
            );
        }
    }
}

impl Shipment {
    fn of(verdict: &Verdict, to: PlaceId, Planned { plan, judge, .. }: &Planned) -> Self {
        let (scope, mut policies, mut forbidden) =
            (&plan.scope, BTreeMap::<_, BTreeSet<_>>::new(), BTreeMap::<_, BTreeSet<_>>::new());
        for (origin, policy) in &verdict.permits {
            policies
                .entry(policy.clone())
                .or_default()
                .insert(scope.origin_in_words(*origin).to_owned());
        }
        for own in &verdict.missing {
            forbidden
                .entry(scope[own.origin.0].full_name())
                .or_default()
                .insert(scope.use_in_words(own));
        }
        Self {
            to_site: plan[to].site.clone(),
            to_location: plan[to].location.clone(),
            compliant: verdict.allows(),
            policies,
            forbidden,
            objections: judge.objections(scope, verdict, &plan[to].location),
        }
    }

    fn in_words(&self, from: &str) -> String {
        let listed = |all: &BTreeMap<String, BTreeSet<String>>| {
            let each = all.iter().map(|(name, own)| {
                format!("{name} ({})", Vec::from_iter(own.iter().cloned()).join(", "))
            });
            Vec::from_iter(each).join(", ")
        };
        match () {
            () if !self.compliant => {
                format!("FORBIDDEN, no policy allows {}", listed(&self.forbidden))
            }
            () if from == self.to_location => "it stays in its location".to_owned(),
            () if self.policies.is_empty() => "it needs no policy".to_owned(),
            () => format!("allowed by {}", listed(&self.policies)),
        }
    }
}
