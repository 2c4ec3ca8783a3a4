//! The route that plans a query over sites. Its answer has the fields of `EXPLAIN (FORMAT json)`.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::caller::single;
use super::{Answer, Caller, Json, Problem};

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Question {
    /// One query.
    sql: String,
    optimizer: Optimizer,
    /// Where it is delivered. Any but the caller's own needs the right `admin`.
    at: Option<String>,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "lowercase")]
pub enum Optimizer {
    /// The plan that would run. If there is none, the answer is 403 with the reason.
    Compliant,
    /// The plan that ships least, whatever the policies say.
    Traditional,
    /// The query as it is written.
    None,
}

#[derive(Serialize, Deserialize, ToSchema)]
pub struct Plan {
    optimizer: Optimizer,
    destination: String,
    compliant: bool,
    /// Whether hosts stand before the sites.
    enforced: bool,
    /// An operator for each part of the query that reads sites.
    plans: Vec<Operator>,
    /// Whether more is done with their rows at the destination.
    continues: bool,
}

#[derive(Serialize, Deserialize, ToSchema)]
pub struct Operator {
    operator: String,
    details: String,
    /// Where it runs. A SHIP runs where it is from.
    #[schema(required)]
    site: Option<String>,
    location: String,
    columns: Vec<String>,
    /// Estimated, as are the bytes.
    rows: u64,
    bytes: u64,
    may_run_at: Vec<String>,
    may_go_to: Vec<String>,
    #[schema(required)]
    ship: Option<Ship>,
    #[schema(no_recursion)]
    inputs: Vec<Operator>,
}

#[derive(Serialize, Deserialize, ToSchema)]
pub struct Ship {
    #[schema(required)]
    to_site: Option<String>,
    to_location: String,
    compliant: bool,
    /// The columns that each policy allows.
    policies: BTreeMap<String, Vec<String>>,
    objections: Vec<Objection>,
}

/// Something that a SHIP lacks.
#[derive(Serialize, Deserialize, ToSchema)]
pub struct Objection {
    reason: String,
    /// The statement that would allow it.
    remedy: String,
    /// The policies on its table, none of which does.
    policies: Vec<String>,
}

#[derive(Deserialize)]
struct Row {
    plan: String,
}

/// Plans a query over sites, and runs nothing.
#[utoipa::path(post, path = "/api/plan", tag = "sites", request_body = Question, responses((status = 200, description = "The plan.", body = Plan)))]
pub async fn plan_query(caller: Caller, Json(question): Json<Question>) -> Answer<Json<Plan>> {
    let Question { sql, optimizer, at } = question;
    let explain = format!("EXPLAIN (OPTIMIZER {optimizer:?}, FORMAT json) {}", single(&sql)?);
    let row = caller.at(at)?.select::<Row>(&explain, &[]).await?.pop();
    let plan = serde_json::from_str(&row.map(|own| own.plan).unwrap_or_default());
    plan.map(Json).map_err(|error| {
        Problem::invalid(format!("the plan is too deep to draw; see EXPLAIN ({error})"))
    })
}
