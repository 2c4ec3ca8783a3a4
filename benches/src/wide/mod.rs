//! The queries of a production table with 1,000 columns, on rows that are made up to have its columns' sizes.

mod data;
pub mod datafusion;
pub mod ours;
mod stock;

use std::fs;
use std::time::{Duration, Instant};

use ::datafusion::arrow::array::{AsArray, RecordBatch};
use ::datafusion::arrow::compute::cast;
use ::datafusion::arrow::datatypes::{DataType, Int64Type};
use propnet_fixtures::public_data;

use self::data::Column;
use crate::Result;
use crate::outcome::{Checksum, Checksums, Figure, Outcome};

/// Of the half of the queries that is measured, one in so many is run.
const STEP: usize = 25;

/// Where the files are.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Place {
    /// In MinIO, with 10 ms added to each request.
    S3,
    Disk,
}

struct Workload {
    columns: Vec<Column>,
    /// The positions of each query's columns.
    queries: Vec<Vec<usize>>,
}

impl Workload {
    fn load() -> Result<Self> {
        let folder =
            public_data("wide").ok_or("the wide table's columns and queries are missing")?;
        let [schema, queries] =
            ["schema.tsv", "workload.tsv"].map(|name| fs::read_to_string(folder.join(name)));
        let columns = schema?.lines().zip(0..).map(Column::parse).collect::<Result<Vec<_>>>()?;
        let position =
            |name: &str| columns.iter().position(|own| own.name.eq_ignore_ascii_case(name));
        let query =
            |line: &str| line.rsplit('\t').next()?.trim().split(',').map(position).collect();
        let queries = queries?
            .lines()
            .map(query)
            .collect::<Option<_>>()
            .ok_or("a query has an unknown column")?;
        Ok(Self { columns, queries })
    }

    /// The half that layouts, caches and settings are chosen on.
    fn known(&self, most: usize) -> Vec<String> {
        self.queries.iter().step_by(2).take(most).map(|own| self.text(own)).collect()
    }

    fn measured(&self) -> impl Iterator<Item = &Vec<usize>> {
        self.queries.iter().skip(1).step_by(2 * STEP)
    }

    /// It reads every value of its columns, and does as little with each as it can.
    fn text(&self, query: &[usize]) -> String {
        let mut totals = Vec::from_iter(query.iter().map(|&at| self.columns[at].total()));
        totals.sort();
        totals.dedup();
        format!("SELECT {} FROM wide", totals.join(", "))
    }

    async fn measure<F: Future<Output = Result<Vec<RecordBatch>>>>(
        &self,
        run: impl Fn(String) -> F,
    ) -> Result<Outcome> {
        let (mut time, mut totals) = (Duration::ZERO, Vec::new());
        for query in Vec::from_iter(self.measured().map(|own| self.text(own))) {
            let started = Instant::now();
            let batches = run(query).await?;
            time += started.elapsed();
            for column in batches.iter().flat_map(RecordBatch::columns) {
                totals.extend(cast(column, &DataType::Int64)?.as_primitive::<Int64Type>().values());
            }
        }
        Ok(Outcome::of(Figure::Initial, time, || {
            totals.into_iter().map(|own: i64| own as u64).collect()
        }))
    }
}

pub fn answers() -> Result<Checksums> {
    let workload = Workload::load()?;
    let (mut known, mut totals) = (vec![None; workload.columns.len()], Vec::new());
    for mut query in workload.measured().cloned() {
        query.sort_unstable();
        query.dedup();
        totals.extend(
            query
                .into_iter()
                .map(|at| *known[at].get_or_insert_with(|| workload.columns[at].sum())),
        );
    }
    Ok(Checksums::from([(Figure::Initial, Checksum::from_iter(totals))]))
}
