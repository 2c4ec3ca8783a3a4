//! The queries in DuckDB, on Parquet files. It times them itself.

use std::time::Duration;

use propnet_fixtures::Python;
use propnet_fixtures::tpch::query;
use serde::Deserialize;
use serde_json::json;

use super::{Answer, QUERIES, data, total};
use crate::Result;
use crate::outcome::Outcome;

#[derive(Deserialize)]
struct Reply {
    seconds: f64,
    rows: Vec<Vec<String>>,
}

pub async fn queries() -> Result<Outcome> {
    let request =
        json!({ "folder": data::files().await?, "queries": Vec::from_iter(QUERIES.map(query)) });
    let replies = Python::find().ok_or("DuckDB needs Python")?.ask("ask_duckdb.py", &request);
    let answer = |Reply { seconds, rows }| Answer {
        time: Duration::from_secs_f64(seconds),
        values: rows.into_iter().filter_map(|row| row.into_iter().next()).collect(),
    };
    Ok(total(&Vec::from_iter(Vec::<Reply>::deserialize(replies)?.into_iter().map(answer))))
}
