//! `SHOW QUERIES`, and the system tables.

use std::sync::Arc;
use std::time::Duration;

use arrow::array::{ArrayRef, Int32Array, Int64Array, StringArray, TimestampMicrosecondArray};
use propnet_sql::Output;
use propnet_sql::part::Home;

use super::Meter;
use super::position::{Counts, Gap};
use super::record::{Query, State, Trouble};
use crate::Result;

struct Row {
    name: String,
    query: Query,
    source: String,
    state: &'static str,
    counts: Counts,
    error: Option<String>,
}

/// `system.queries` has more columns than the statement.
pub(crate) async fn list(home: &Home, is_table: bool) -> Result<Output> {
    let mut rows = Vec::new();
    for stored in home.catalog().list::<Query>("").await? {
        let (name, query) = (stored.key, stored.value);
        let (state, error) = match &query.state {
            State::Failed(error) => ("failed", Some(error.clone())),
            State::Started if query.is_running(home).await? => (
                "running",
                home.catalog().get::<Trouble>(&query.id).await?.map(|stored| stored.value.0),
            ),
            State::Started if query.is_served => ("pending", None),
            State::Started | State::Stopped => ("stopped", None),
        };
        rows.push(Row {
            counts: Counts::of(home, &query.id).await?,
            source: query.sources().replace("file://", ""),
            name,
            query,
            state,
            error,
        });
    }
    let text = |text: fn(&Row) -> Option<&str>| {
        Arc::new(StringArray::from_iter(rows.iter().map(text))) as ArrayRef
    };
    let count = |count: fn(&Counts) -> u64| {
        Arc::new(Int64Array::from_iter_values(rows.iter().map(|row| count(&row.counts) as i64)))
            as ArrayRef
    };
    let columns = [
        ("name", text(|row| Some(&row.name))),
        ("state", text(|row| Some(row.state))),
        ("consumed", count(Counts::consumed)),
        ("accepted", count(|counts| counts.accepted)),
        ("filtered", count(|counts| counts.filtered)),
        ("rejected", count(|counts| counts.rejected)),
        ("late", count(|counts| counts.late)),
        ("error", text(|row| row.error.as_deref())),
        ("source", text(|row| Some(&row.source))),
        ("target", text(|row| Some(&row.query.target))),
        ("owner", text(|row| Some(&row.query.owner))),
        ("sql", text(|row| Some(&row.query.select))),
        (
            "schema_id",
            Arc::new(Int64Array::from_iter(rows.iter().map(|row| row.query.schema_id()))),
        ),
    ];
    let shown = if is_table { columns.len() } else { 8 };
    Output::of_columns(columns.into_iter().take(shown))
}

pub(crate) async fn list_lags(home: &Home) -> Result<Output> {
    let all = Meter::on(home.clone()).read(Duration::from_secs(30)).await?;
    Output::of_columns([
        (
            "query",
            Arc::new(StringArray::from_iter_values(all.iter().map(|own| &own.query))) as ArrayRef,
        ),
        (
            "lag",
            Arc::new(Int64Array::from_iter(all.iter().map(|own| own.lag.map(u64::cast_signed)))),
        ),
    ])
}

pub(crate) async fn list_gaps(home: &Home) -> Result<Output> {
    let mut all = home.catalog().list::<Gap>("").await?;
    all.sort_by_key(|stored| stored.created);
    let each = || all.iter().map(|stored| &stored.value);
    Output::of_columns([
        (
            "query",
            Arc::new(StringArray::from_iter_values(each().map(|gap| &gap.query))) as ArrayRef,
        ),
        ("source", Arc::new(StringArray::from_iter_values(each().map(|gap| &gap.source)))),
        ("partition", Arc::new(Int32Array::from_iter_values(each().map(|gap| gap.partition)))),
        (
            "first_offset",
            Arc::new(Int64Array::from_iter_values(each().map(|gap| gap.first as i64))),
        ),
        (
            "last_offset",
            Arc::new(Int64Array::from_iter(each().map(|gap| gap.last.map(|last| last as i64)))),
        ),
        (
            "time",
            Arc::new(
                TimestampMicrosecondArray::from_iter_values(each().map(|gap| gap.micros))
                    .with_timezone_utc(),
            ),
        ),
    ])
}
