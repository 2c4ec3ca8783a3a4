//! TPC-H at scale 1: its queries, tables made of them, and why a row of one is there.

mod data;
pub mod datafusion;
pub mod duckdb;
pub mod ours;
pub mod sites;
pub mod why;

use std::ops::RangeInclusive;
use std::time::Duration;

use propnet_sql::arrow::array::RecordBatch;
use propnet_sql::arrow::util::display::array_value_to_string;
use tpchgen::q_and_a::answers_sf1;

use crate::Result;
use crate::outcome::{Checksum, Checksums, Figure, Outcome};

const QUERIES: RangeInclusive<usize> = 1..=22;

/// How long a query has taken, and the values of its first column.
struct Answer {
    time: Duration,
    values: Vec<String>,
}

/// From the answers that the standard gives.
pub fn answers() -> Checksums {
    answers_to(QUERIES)
}

fn answers_to(queries: impl IntoIterator<Item = usize>) -> Checksums {
    let values = queries.into_iter().map(|number| {
        let rows = answers_sf1::answer(number as i32).unwrap_or_default().trim().lines().skip(1);
        rows.filter_map(|row| row.split('|').next())
    });
    Checksums::from([(Figure::Initial, checksum(values))])
}

/// Fractions are left out, since each system rounds a mean in its own way. Of query 11 only the
/// number of rows counts, since the keys of its answer in `tpchgen` are cut short.
fn checksum<'a>(queries: impl Iterator<Item = impl Iterator<Item = &'a str>>) -> Checksum {
    let weigh = |value: &str| {
        value
            .parse()
            .map_or_else(|_| value.bytes().map(u64::from).sum(), |number: f64| number as u64)
    };
    let each = QUERIES.zip(queries).flat_map(|(number, values)| {
        values.map(move |value| if number == 11 { 0 } else { weigh(value.trim()) })
    });
    each.collect()
}

impl Answer {
    fn new(time: Duration, batches: &[RecordBatch]) -> Result<Self> {
        let values = batches.iter().flat_map(|batch| {
            (0..batch.num_rows()).map(|row| array_value_to_string(batch.column(0), row))
        });
        Ok(Self { time, values: values.collect::<std::result::Result<_, _>>()? })
    }
}

fn total(answers: &[Answer]) -> Outcome {
    outcome(answers.iter().map(|answer| answer.time).sum(), answers)
}

fn geometric_mean(answers: &[Answer]) -> Outcome {
    let logarithms: f64 = answers.iter().map(|answer| answer.time.as_secs_f64().ln()).sum();
    outcome(Duration::from_secs_f64((logarithms / answers.len() as f64).exp()), answers)
}

fn outcome(time: Duration, answers: &[Answer]) -> Outcome {
    let each = answers.iter().map(|answer| answer.time.as_millis());
    eprintln!("  milliseconds for each query: {:?}", Vec::from_iter(each));
    Outcome::of(Figure::Initial, time, || {
        checksum(answers.iter().map(|answer| answer.values.iter().map(String::as_str)))
    })
}
