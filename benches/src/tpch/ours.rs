//! The queries on lake tables.

use std::time::Instant;

use propnet_fixtures::tpch::query;

use super::{Answer, QUERIES, data, geometric_mean, total};
use crate::Result;
use crate::outcome::Outcome;
use crate::subject::Subject;

pub async fn queries() -> Result<Outcome> {
    let (engine, mut answers) = (data::engine().await?, Vec::new());
    for query in QUERIES.map(query) {
        let started = Instant::now();
        let batches = engine.sql(&query).await?.batches().await?;
        answers.push(Answer::new(started.elapsed(), &batches)?);
    }
    Ok(total(&answers))
}

pub async fn tables(subject: Subject) -> Result<Outcome> {
    let (engine, mut answers) = (data::engine().await?, Vec::new());
    for query in QUERIES.map(query) {
        let create = format!(
            "CREATE OR REPLACE TABLE result OPTIONS (lineage {}) AS {query}",
            subject.traced
        );
        let started = Instant::now();
        engine.sql(&create).await?;
        let time = started.elapsed();
        answers
            .push(Answer::new(time, &engine.sql("SELECT * FROM result").await?.batches().await?)?);
        engine.sql("DROP TABLE result").await?;
    }
    engine.sql("VACUUM RETAIN 0 HOURS").await?;
    Ok(geometric_mean(&answers))
}
