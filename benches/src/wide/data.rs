//! Values that compress to about the sizes that the table's columns have.

use std::sync::Arc;

use datafusion::arrow::array::{
    ArrayRef, BooleanArray, Float64Array, Int32Array, Int64Array, RecordBatch, StringArray,
};
use datafusion::arrow::buffer::OffsetBuffer;
use fastrand::Rng;

use crate::Result;

/// The table lands in so many commits, each a file with one row group of about 8 MB.
pub const COMMITS: u64 = 256;
const COMMIT_ROWS: usize = 5000;

/// A truth value takes a bit, so the sizes are those of this many rows. A constant column has `EMPTY`.
const SIZED_ROWS: f64 = 3219.5 * 8.0;
const EMPTY: f64 = 48.0;

pub struct Column {
    pub name: String,
    seed: u64,
    kind: Kind,
    /// What it takes for each row.
    bits: f64,
}

#[derive(Clone, Copy, PartialEq)]
enum Kind {
    Boolean,
    Int,
    Bigint,
    Double,
    Text,
}

impl Column {
    pub fn parse((line, seed): (&str, u64)) -> Result<Self> {
        let [name, kind, size] = Vec::from_iter(line.trim().split('\t'))[..] else {
            return Err(format!("{line:?} is no column").into());
        };
        let kind = match kind {
            "boolean" => Kind::Boolean,
            "int" => Kind::Int,
            "bigint" => Kind::Bigint,
            "double" => Kind::Double,
            _ => Kind::Text,
        };
        let bits = 8.0 * (size.parse::<f64>()? - EMPTY).max(0.0) / SIZED_ROWS;
        Ok(Self { name: name.to_lowercase(), seed, kind, bits })
    }

    /// The SQL for its [`sum`](Self::sum).
    pub fn total(&self) -> String {
        match self.kind {
            Kind::Boolean => format!("sum(CAST({} AS INT))", self.name),
            Kind::Text => format!("sum(octet_length({}))", self.name),
            _ => format!("sum({})", self.name),
        }
    }

    pub fn sum(&self) -> u64 {
        (0..COMMITS).flat_map(|commit| self.numbers(commit)).map(u64::from).sum()
    }

    /// A commit's values, or the lengths of its texts. A column of under a bit is mostly 0.
    fn numbers(&self, commit: u64) -> Vec<u32> {
        let (mut random, mut all) =
            (Rng::with_seed(self.seed << 32 | commit), vec![0; COMMIT_ROWS]);
        let most = (1_u64 << self.bits.round().clamp(1.0, 31.0) as u32) as u32;
        match self.kind {
            Kind::Text if self.is_random_text() => all.fill((self.bits / 6.0) as u32),
            Kind::Text if self.bits >= 1.0 => all.fill_with(|| random.u32(..most.min(64))),
            _ if self.bits >= 0.9 || self.kind == Kind::Boolean => {
                all.fill_with(|| random.u32(..most));
            }
            _ => {
                let count = self.bits / 24.0 * COMMIT_ROWS as f64 + random.f64();
                (0..count as usize)
                    .for_each(|_| all[random.usize(..COMMIT_ROWS)] = random.u32(1..16));
            }
        }
        all
    }

    fn is_random_text(&self) -> bool {
        self.bits > 12.0
    }

    fn array(&self, commit: u64) -> ArrayRef {
        let numbers = self.numbers(commit).into_iter();
        match self.kind {
            Kind::Boolean => {
                Arc::new(BooleanArray::from(Vec::from_iter(numbers.map(|own| own % 2 == 1))))
            }
            Kind::Int => Arc::new(Int32Array::from_iter_values(numbers.map(|own| own as i32))),
            Kind::Bigint => Arc::new(Int64Array::from_iter_values(numbers.map(i64::from))),
            Kind::Double => Arc::new(Float64Array::from_iter_values(numbers.map(f64::from))),
            Kind::Text => {
                let ends = OffsetBuffer::<i32>::from_lengths(numbers.map(|own| own as usize));
                let mut letters = vec![0; ends[COMMIT_ROWS] as usize];
                if self.is_random_text() {
                    Rng::with_seed(!(self.seed << 32 | commit)).fill(&mut letters);
                }
                letters.iter_mut().for_each(|own| *own = b'0' + *own % 64);
                Arc::new(StringArray::new(ends, letters.into(), None))
            }
        }
    }
}

pub fn batch(columns: &[Column], commit: u64) -> Result<RecordBatch> {
    let each = columns.iter().map(|own| (&own.name, own.array(commit), true));
    Ok(RecordBatch::try_from_iter_with_nullable(each)?)
}
