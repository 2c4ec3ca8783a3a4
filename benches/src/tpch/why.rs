//! The records behind the first row of query 3, against that query.

use std::time::Instant;

use propnet_fixtures::tpch::query;
use tpchgen::generators::{LineItemGenerator, OrderGenerator};

use super::{Answer, data};
use crate::Result;
use crate::outcome::{Checksums, Figure, Outcome, expect};

const ORDER: i64 = 2_456_423;

/// The row numbers of the order, its customer and its late items.
pub fn answers() -> Checksums {
    let orders =
        (1..).zip(OrderGenerator::new(1.0, 1, 1)).filter(|(_, order)| order.o_orderkey == ORDER);
    let items = (1..).zip(LineItemGenerator::new(1.0, 1, 1)).filter(|(_, item)| {
        item.l_orderkey == ORDER && *item.l_shipdate.to_string() > *"1995-03-15"
    });
    let numbers = orders
        .flat_map(|(row, order)| [row, order.o_custkey as u64])
        .chain(items.map(|(row, _)| row));
    Checksums::from([(Figure::Initial, numbers.collect())])
}

pub async fn ask() -> Result<Outcome> {
    data::engine().await?.sql(&format!("CREATE OR REPLACE TABLE priority AS {}", query(3))).await?;
    let (engine, condition) = (data::engine().await?, format!("l_orderkey = {ORDER}"));
    let started = Instant::now();
    let explanation = engine.why("priority", Some(&condition)).await?;
    Ok(Outcome::of(Figure::Initial, started.elapsed(), || {
        explanation.records().map(|(_, record)| record).collect()
    }))
}

pub async fn run_again() -> Result<Outcome> {
    let engine = data::engine().await?;
    let started = Instant::now();
    let batches = engine.sql(&query(3)).await?.batches().await?;
    let Answer { time, values } = Answer::new(started.elapsed(), &batches)?;
    expect("the first order", values.first(), Some(&ORDER.to_string()))?;
    Ok(Outcome { figures: [(Figure::Initial, time.as_secs_f64())].into(), ..Outcome::default() })
}
