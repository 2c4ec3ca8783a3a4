//! The routes of the key-value store. What they read is recorded as any read is, under the caller's name.

use propnet::kv::{self, Policy, Resource, Scan, Version};
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};

use super::caller::Done;
use super::problem::Query;
use super::retractions::shown;
use super::{Answer, Caller, Json, List, Problem};
use crate::kv::text_of;
use crate::token::Right;

const PAGE: usize = 100;
const MAX_VALUE_BYTES: usize = 4096;

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub struct Under {
    /// `/`, a keyspace, a family or a row.
    resource: String,
    /// Only the names that start so.
    prefix: Option<String>,
    /// Only what comes after this resource.
    after: Option<String>,
}

/// Up to 100 of what is one level under a resource.
#[derive(Serialize, ToSchema)]
pub struct Listing {
    /// The resource and those above it, from its keyspace down.
    path: Vec<Entry>,
    entries: Vec<Entry>,
    /// What to give as `after` for more, if there may be more.
    #[schema(required)]
    next: Option<String>,
}

#[derive(Serialize, ToSchema)]
#[schema(as = KvEntry)]
pub struct Entry {
    name: String,
    resource: String,
    /// Only a column has one. Bytes that are not UTF-8 are in hexadecimal, after `\x`, and it is cut short at 4 KiB.
    #[schema(required)]
    value: Option<String>,
    /// When that was written.
    #[schema(required)]
    time: Option<String>,
    #[schema(required)]
    expires: Option<String>,
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub struct Since {
    /// A keyspace, a family, a row or a column.
    resource: String,
    /// Only the records after this version.
    after: Option<String>,
}

/// Up to 100 records, the oldest first.
#[derive(Serialize, ToSchema)]
pub struct History {
    records: Vec<Access>,
    /// What to give as `after` for more, if there may be more.
    #[schema(required)]
    next: Option<String>,
}

/// As `propnet kv query` prints it. The values need the right `data` too.
#[derive(Serialize, ToSchema)]
pub struct Access {
    version: String,
    time: String,
    #[schema(required)]
    accessor: Option<String>,
    operation: String,
    resource: String,
    #[schema(required)]
    before: Option<String>,
    #[schema(required)]
    value: Option<String>,
    #[schema(required)]
    marker: Option<String>,
    #[schema(required)]
    state: Option<String>,
}

#[derive(Serialize, ToSchema)]
pub struct KvPolicy {
    policy: String,
    /// When it was enabled, and by whom.
    time: String,
    #[schema(required)]
    accessor: Option<String>,
}

#[derive(Deserialize, IntoParams, ToSchema)]
#[into_params(parameter_in = Query)]
#[serde(deny_unknown_fields)]
pub struct KvPolicyText {
    /// As in `enable_dataprov_access /PI/Patient`.
    policy: String,
}

/// Lists keyspaces, families or rows, or reads the columns of a row.
#[utoipa::path(get, path = "/api/kv", tag = "kv", params(Under), responses((status = 200, description = "By name.", body = Listing)))]
pub async fn browse_kv(caller: Caller, Query(under): Query<Under>) -> Answer<Json<Listing>> {
    let resource = under.resource.parse::<Resource>()?;
    let scan = under.prefix.into_iter().fold(Scan::of(resource.clone()), Scan::prefix);
    let scan = under.after.map(|own| own.parse()).transpose()?.into_iter().fold(scan, Scan::after);
    let (path, is_row) = (path_to(&resource), resource.row_key().is_some());
    let read = move |store: &kv::Store| match is_row {
        true => store.scan(&scan).limit(PAGE).map(|own| own.map(Entry::of_column)).collect(),
        false => store.list(&scan).limit(PAGE).map(|own| own.map(Entry::of)).collect(),
    };
    let entries: Vec<_> = caller.with_store(read).await?;
    let next = entries.get(PAGE - 1).map(|last| last.resource.clone());
    Ok(Json(Listing { path, entries, next }))
}

/// Reads the history at and under a resource.
#[utoipa::path(get, path = "/api/kv/history", tag = "kv", params(Since), responses((status = 200, description = "The page.", body = History)))]
pub async fn read_history(caller: Caller, Query(since): Query<Since>) -> Answer<Json<History>> {
    let after =
        since.after.map(|own| own.parse::<Version>()).transpose().map_err(Problem::invalid)?;
    let query = after.into_iter().fold(kv::Query::all(since.resource.parse()?), kv::Query::after);
    let found = caller
        .with_store(move |store| store.query(&query).limit(PAGE).collect::<Result<Vec<_>, _>>())
        .await?;
    let value = |bytes: Option<kv::Bytes>| {
        bytes.filter(|_| caller.has(Right::Data)).as_deref().map(abridged)
    };
    let records = Vec::from_iter(found.into_iter().map(|own| Access {
        version: own.version.to_string(),
        time: shown(own.version.time()),
        accessor: own.accessor,
        operation: own.operation.to_string(),
        resource: own.resource.to_string(),
        before: value(own.before),
        value: value(own.value),
        marker: own.marker,
        state: own.state.map(|state| state.to_string()).or(own.note),
    }));
    Ok(Json(History { next: records.get(PAGE - 1).map(|last| last.version.clone()), records }))
}

/// Lists the policies that say what is recorded.
#[utoipa::path(get, path = "/api/kv/policies", tag = "kv", responses((status = 200, description = "The oldest first.", body = List<KvPolicy>)))]
pub async fn list_kv_policies(caller: Caller) -> Answer<Json<List<KvPolicy>>> {
    let all = caller.with_store(kv::Store::policies).await?.into_iter();
    let each = all.map(|own| KvPolicy {
        policy: own.policy.to_string(),
        time: shown(own.version.time()),
        accessor: own.accessor,
    });
    Ok(caller.list(each))
}

/// Puts a policy in force.
#[utoipa::path(post, path = "/api/kv/policies", tag = "kv", request_body = KvPolicyText, responses((status = 200, description = "It is in force.", body = Done)))]
pub async fn enable_kv_policy(
    caller: Caller,
    Json(text): Json<KvPolicyText>,
) -> Answer<Json<Done>> {
    let policy = text.policy.parse::<Policy>()?;
    let is_new = caller.with_store(move |store| store.enable(&policy)).await?;
    Ok(caller.done(format!("{} is in force{}", text.policy, if is_new { "" } else { " already" })))
}

/// Ends a policy. What it has recorded stays.
#[utoipa::path(delete, path = "/api/kv/policy", tag = "kv", params(KvPolicyText), responses((status = 200, description = "It has ended.", body = Done)))]
pub async fn disable_kv_policy(
    caller: Caller,
    Query(text): Query<KvPolicyText>,
) -> Answer<Json<Done>> {
    let policy = text.policy.parse::<Policy>()?;
    match caller.with_store(move |store| store.disable(&policy)).await? {
        true => Ok(caller.done(format!("{} has ended", text.policy))),
        false => Err(Problem::invalid(format!("{} is not in force", text.policy))),
    }
}

impl Entry {
    fn of(resource: Resource) -> Self {
        let name = crate::kv::last_name(&resource).unwrap_or_default().to_owned();
        Self { name, resource: resource.to_string(), value: None, time: None, expires: None }
    }

    fn of_column(column: kv::Column) -> Self {
        let (value, time) = (Some(abridged(&column.value)), Some(shown(column.version.time())));
        Self { value, time, expires: column.expires.map(shown), ..Self::of(column.resource) }
    }
}

fn path_to(resource: &Resource) -> Vec<Entry> {
    let (keyspace, family, row) =
        (resource.keyspace_name(), resource.family_name(), resource.row_key());
    let above = [
        keyspace.map(Resource::keyspace),
        keyspace.zip(family).map(|(keyspace, family)| Resource::family(keyspace, family)),
        keyspace
            .zip(family)
            .zip(row)
            .map(|((keyspace, family), row)| Resource::row(keyspace, family, row)),
    ];
    above.into_iter().flatten().map(Entry::of).collect()
}

fn abridged(bytes: &[u8]) -> String {
    let mut text = text_of(bytes);
    if text.len() > MAX_VALUE_BYTES {
        text.replace_range(text.floor_char_boundary(MAX_VALUE_BYTES).., "…");
    }
    text
}
