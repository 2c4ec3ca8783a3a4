//! The queries in DataFusion, on Parquet files.

use std::time::Instant;

use datafusion::prelude::{ParquetReadOptions, SessionConfig, SessionContext};
use propnet_fixtures::tpch::{TABLES, query};

use super::{Answer, QUERIES, data, total};
use crate::Result;
use crate::outcome::Outcome;

pub async fn queries() -> Result<Outcome> {
    // As floats, the discounts of query 6 would give a wrong answer.
    let config =
        SessionConfig::new().set_bool("datafusion.sql_parser.parse_float_as_decimal", true);
    let (context, folder) = (
        SessionContext::new_with_config(config.with_collect_statistics(true)),
        data::files().await?,
    );
    for table in TABLES {
        context
            .register_parquet(
                table,
                format!("{}/{table}.parquet", folder.display()),
                ParquetReadOptions::new(),
            )
            .await?;
    }
    let mut answers = Vec::new();
    for query in QUERIES.map(query) {
        let started = Instant::now();
        let batches = context.sql(&query).await?.collect().await?;
        answers.push(Answer::new(started.elapsed(), &batches)?);
    }
    Ok(total(&answers))
}
