//! The routes that run SQL.

use axum::body::Body;
use axum::http::{StatusCode, header};
use axum::response::IntoResponse;
use futures::{StreamExt, stream};
use propnet_sql::part::Guest;
use propnet_sql::{Error, Script};
use serde::Deserialize;
use utoipa::{IntoParams, ToSchema};

use super::problem::{Path, Query};
use super::run::Page;
use super::{Answer, Caller, Json, Problem};
use crate::batches;
use crate::output::{Field, csv};

const MAX_PAGE_ROWS: usize = 10_000;

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Statements {
    /// Statements that are parted by `;`. Those that define, configure or name a path need the right `admin` too.
    sql: String,
    /// Where a query over sites is delivered. Any but the caller's own needs the right `admin`.
    at: Option<String>,
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub struct Size {
    /// How many rows a page may have: up to 10,000, and 100 by default. It also ends at 4 MiB.
    limit: Option<usize>,
}

impl Size {
    fn rows(&self) -> Answer<usize> {
        let rows =
            Some(self.limit.unwrap_or(100)).filter(|rows| (1..=MAX_PAGE_ROWS).contains(rows));
        rows.ok_or_else(|| Problem::invalid(format!("a page has 1 to {MAX_PAGE_ROWS} rows")))
    }
}

/// Starts statements, and gives the first page of the last one's rows.
///
/// It answers within half a second. Until a page is `done`, ask for the next or cancel the run.
#[utoipa::path(post, path = "/api/runs", tag = "sql", params(Size), request_body = Statements, responses((status = 200, description = "The first page.", body = Page)))]
pub async fn start_run(
    caller: Caller,
    Query(size): Query<Size>,
    Json(body): Json<Statements>,
) -> Answer<Json<Page>> {
    let (limit, runs) = (size.rows()?, &caller.server.runs);
    let run = runs.start(caller.clone().at(body.at)?, body.sql)?;
    runs.page(&run, limit).await.map(Json)
}

/// Gives a run's next page.
///
/// The server works only as far ahead as pages are asked for, and ends a run whose rows have waited ten minutes, or a query
/// that has yet to give any and is not asked after for 30 seconds.
#[utoipa::path(post, path = "/api/runs/{id}/next", tag = "sql", params(("id" = String, Path), Size), responses((status = 200, description = "The page.", body = Page)))]
pub async fn next_page(
    caller: Caller,
    Path(id): Path<String>,
    Query(size): Query<Size>,
) -> Answer<Json<Page>> {
    let runs = &caller.server.runs;
    let run = runs.find(&caller, &id)?;
    runs.page(&run, size.rows()?).await.map(Json)
}

/// Cancels a run.
///
/// A statement that is cut off takes effect whole or not at all.
#[utoipa::path(delete, path = "/api/runs/{id}", tag = "sql", params(("id" = String, Path)), responses((status = 204, description = "It has ended.")))]
pub async fn cancel_run(caller: Caller, Path(id): Path<String>) -> Answer<StatusCode> {
    let run = caller.server.runs.find(&caller, &id)?;
    caller.server.runs.end(&run);
    Ok(StatusCode::NO_CONTENT)
}

/// Runs a query, and gives all its rows as CSV.
///
/// Statements that change anything are refused. Text that a spreadsheet would run as a formula gets a `'` in
/// front. If the query fails on the way, the connection is cut before the body's end.
#[utoipa::path(post, path = "/api/csv", tag = "sql", request_body = Statements, responses((status = 200, description = "The rows, under a header.", content_type = "text/csv", body = String)))]
pub async fn download_csv(
    caller: Caller,
    Json(body): Json<Statements>,
) -> Answer<impl IntoResponse> {
    if Script::split(&body.sql).statements.is_empty() {
        return Err(Problem::invalid("there is no query"));
    }
    let caller = caller.at(body.at)?;
    let output =
        caller.engine_for(Guest { writes: false, ..caller.guest() }).sql(&body.sql).await?;
    let names = output.schema().fields().iter().map(|field| Field::Text(field.name().clone()));
    let header = csv([names.collect()]);
    let rows = output.map(|batch| Ok::<_, Error>(csv(batches::rows(&batch?)?)));
    let headers = [
        (header::CONTENT_TYPE, "text/csv; charset=utf-8"),
        (header::CONTENT_DISPOSITION, "attachment; filename=\"rows.csv\""),
    ];
    Ok((headers, Body::from_stream(stream::iter([Ok(header)]).chain(rows))))
}
