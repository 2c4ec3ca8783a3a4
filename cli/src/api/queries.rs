//! The routes for stream queries.

use std::collections::{HashMap, VecDeque};
use std::time::Duration;

use jiff::Timestamp;
use parking_lot::Mutex;
use propnet_sql::Engine;
use propnet_sql::part::quoted;
use propnet_stream::Meter;
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};

use super::caller::Done;
use super::problem::Query;
use super::{Answer, Caller, Json, List};
use crate::token::Right;

const PERIOD: Duration = Duration::from_secs(2);
/// Half an hour's worth.
const KEPT: usize = 900;

/// The latest samples of each query. They are only in memory.
#[derive(Default)]
pub struct Samples(Mutex<HashMap<String, VecDeque<Sample>>>);

#[derive(Clone, Serialize, ToSchema)]
pub struct Sample {
    time: String,
    /// How many records the query had committed by then.
    consumed: u64,
    /// How many more its streams had, unless they were out of reach.
    #[schema(required)]
    lag: Option<u64>,
}

/// A row of `system.queries`.
#[derive(Serialize, Deserialize, ToSchema)]
pub struct StreamQuery {
    name: String,
    /// `running`, `pending`, `stopped` or `failed`.
    state: String,
    consumed: u64,
    accepted: u64,
    filtered: u64,
    rejected: u64,
    late: u64,
    /// As of the last sample.
    #[schema(required)]
    lag: Option<u64>,
    /// Why it has failed, or is held up. That may quote a record, so it needs the right `data`.
    #[schema(required)]
    error: Option<String>,
    source: String,
    target: String,
    owner: String,
    sql: String,
    /// That of the registered schema which it reads with.
    #[schema(required)]
    schema_id: Option<u32>,
}

/// A record that could not be decoded.
#[derive(Serialize, Deserialize, ToSchema)]
pub struct Reject {
    source: String,
    partition: i32,
    offset: u64,
    reason: String,
}

/// A row of `system.schemas`.
#[derive(Serialize, Deserialize, ToSchema)]
pub struct SchemaVersion {
    stream: String,
    source: String,
    subject: String,
    version: i64,
    id: u32,
    format: String,
    schema: String,
}

#[derive(Deserialize, IntoParams, ToSchema)]
#[into_params(parameter_in = Query)]
#[serde(deny_unknown_fields)]
pub struct QueryName {
    /// The query's name.
    name: String,
}

impl Samples {
    /// It never returns.
    pub async fn take(&self, engine: &Engine) {
        let mut meter = Meter::new(engine);
        loop {
            let (time, pause) = (format!("{:.3}", Timestamp::now()), tokio::time::sleep(PERIOD));
            // While the catalog is out of reach, the queries say so themselves.
            if let Ok(readings) = meter.read(PERIOD).await {
                let mut all = self.0.lock();
                let mut earlier = std::mem::take(&mut *all);
                for reading in readings {
                    let mut own = earlier.remove(&reading.query).unwrap_or_default();
                    own.drain(..own.len().saturating_sub(KEPT - 1));
                    own.push_back(Sample {
                        time: time.clone(),
                        consumed: reading.consumed,
                        lag: reading.lag,
                    });
                    all.insert(reading.query, own);
                }
            }
            pause.await;
        }
    }
}

/// Lists the stream queries, with their counts.
#[utoipa::path(get, path = "/api/queries", tag = "streams", responses((status = 200, description = "By name.", body = List<StreamQuery>)))]
pub async fn list_queries(caller: Caller) -> Answer<Json<List<StreamQuery>>> {
    let mut all =
        caller.select::<StreamQuery>("SELECT * FROM system.queries ORDER BY name", &[]).await?;
    let samples = caller.server.samples.0.lock();
    for query in &mut all {
        query.lag = samples.get(&query.name).and_then(|own| own.back()?.lag);
        query.error.take_if(|_| !caller.has(Right::Data));
    }
    Ok(caller.list(all))
}

/// Gives a query's progress and lag, every two seconds for up to half an hour, since this server started.
#[utoipa::path(get, path = "/api/query/samples", tag = "streams", params(QueryName), responses((status = 200, description = "The oldest first.", body = List<Sample>)))]
pub async fn list_samples(caller: Caller, Query(query): Query<QueryName>) -> Json<List<Sample>> {
    caller.list(caller.server.samples.0.lock().get(&query.name).cloned().unwrap_or_default())
}

/// Gives the last 20 records of a query's streams that it has rejected.
#[utoipa::path(get, path = "/api/query/rejects", tag = "streams", params(QueryName), responses((status = 200, description = "The highest offset first.", body = List<Reject>)))]
pub async fn list_rejects(
    caller: Caller,
    Query(query): Query<QueryName>,
) -> Answer<Json<List<Reject>>> {
    let select = r#"SELECT source, _partition AS "partition", _offset AS "offset", reason FROM system.rejects
        WHERE query = $1 ORDER BY _offset DESC LIMIT 20"#;
    Ok(caller.list(caller.select(select, &[query.name.into()]).await?))
}

/// Lists the versions of each stream's schema.
#[utoipa::path(get, path = "/api/schemas", tag = "streams", responses((status = 200, description = "By stream, the latest first.", body = List<SchemaVersion>)))]
pub async fn list_schemas(caller: Caller) -> Answer<Json<List<SchemaVersion>>> {
    Ok(caller.list(
        caller.select("SELECT * FROM system.schemas ORDER BY stream, version DESC", &[]).await?,
    ))
}

/// Stops a query. It commits nothing after this.
#[utoipa::path(post, path = "/api/query/stop", tag = "streams", request_body = QueryName, responses((status = 200, description = "It has stopped.", body = Done)))]
pub async fn stop_query(caller: Caller, Json(query): Json<QueryName>) -> Answer<Json<Done>> {
    caller.execute(&format!("STOP QUERY {}", quoted(&query.name)), &[]).await
}

/// Has a query go on from its last commit.
#[utoipa::path(post, path = "/api/query/resume", tag = "streams", request_body = QueryName, responses((status = 200, description = "A server will run it.", body = Done)))]
pub async fn resume_query(caller: Caller, Json(query): Json<QueryName>) -> Answer<Json<Done>> {
    caller.execute(&format!("RESUME QUERY {}", quoted(&query.name)), &[]).await
}
