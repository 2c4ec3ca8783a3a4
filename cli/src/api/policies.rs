//! The routes for shipping policies.

use propnet_sql::Parameter;
use propnet_sql::part::quoted;
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};

use super::caller::Done;
use super::problem::Query;
use super::{Answer, Caller, Json, List};

/// A row of `system.policies`.
#[derive(Serialize, Deserialize, ToSchema)]
pub struct Policy {
    name: String,
    site: String,
    /// `enabled`, `disabled`, or either with `for` and some locations.
    state: String,
    expression: String,
    #[schema(required)]
    comment: Option<String>,
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct NewPolicy {
    name: String,
    /// As in `ship name from customer to europe`.
    expression: String,
    comment: Option<String>,
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub struct PolicyName {
    site: String,
    name: String,
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Wording {
    expression: String,
    /// It stays as it is, unless this is given.
    comment: Option<String>,
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Switch {
    enabled: bool,
    /// Only for these. With none, for all.
    #[serde(default)]
    locations: Vec<String>,
}

/// Lists the shipping policies.
#[utoipa::path(get, path = "/api/policies", tag = "sites", responses((status = 200, description = "By site.", body = List<Policy>)))]
pub async fn list_policies(caller: Caller) -> Answer<Json<List<Policy>>> {
    Ok(caller.list(caller.select("SELECT * FROM system.policies ORDER BY site, name", &[]).await?))
}

/// Adds a policy, at the site of its table.
#[utoipa::path(post, path = "/api/policies", tag = "sites", request_body = NewPolicy, responses((status = 200, description = "It is in force.", body = Done)))]
pub async fn create_policy(caller: Caller, Json(policy): Json<NewPolicy>) -> Answer<Json<Done>> {
    let (words, parameters) =
        Wording { expression: policy.expression, comment: policy.comment }.in_sql();
    caller.execute(&format!("CREATE POLICY {} {words}", quoted(&policy.name)), &parameters).await
}

/// Rewords a policy. It stays enabled for the locations that it was.
#[utoipa::path(put, path = "/api/policy", tag = "sites", params(PolicyName), request_body = Wording, responses((status = 200, description = "It has changed.", body = Done)))]
pub async fn change_policy(
    caller: Caller,
    Query(policy): Query<PolicyName>,
    Json(wording): Json<Wording>,
) -> Answer<Json<Done>> {
    let (words, parameters) = wording.in_sql();
    caller.execute(&format!("ALTER POLICY {} {words}", policy.in_sql()), &parameters).await
}

/// Enables or disables a policy.
#[utoipa::path(put, path = "/api/policy/state", tag = "sites", params(PolicyName), request_body = Switch, responses((status = 200, description = "It is switched.", body = Done)))]
pub async fn switch_policy(
    caller: Caller,
    Query(policy): Query<PolicyName>,
    Json(switch): Json<Switch>,
) -> Answer<Json<Done>> {
    let locations = Vec::from_iter(switch.locations.iter().map(|own| quoted(own))).join(", ");
    let scope = if locations.is_empty() { locations } else { format!("FOR {locations}") };
    let verb = if switch.enabled { "ENABLE" } else { "DISABLE" };
    caller.execute(&format!("ALTER POLICY {} {verb} {scope}", policy.in_sql()), &[]).await
}

/// Removes a policy.
#[utoipa::path(delete, path = "/api/policy", tag = "sites", params(PolicyName), responses((status = 200, description = "It is gone.", body = Done)))]
pub async fn drop_policy(caller: Caller, Query(policy): Query<PolicyName>) -> Answer<Json<Done>> {
    caller.execute(&format!("DROP POLICY {}", policy.in_sql()), &[]).await
}

impl PolicyName {
    fn in_sql(&self) -> String {
        format!("{}.{}", quoted(&self.site), quoted(&self.name))
    }
}

impl Wording {
    fn in_sql(self) -> (String, Vec<Parameter>) {
        let comment = if self.comment.is_some() { "COMMENT $1 " } else { "" };
        (
            format!("{comment}AS {}", self.expression),
            Vec::from_iter(self.comment.map(Parameter::from)),
        )
    }
}
