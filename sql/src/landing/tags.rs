//! Finding the rows of a query's table again: by the event that each is made of, or by what it is.
//!
//! What a row is, is its values and the records that it rests on. A row of which both stay the same keeps
//! its number, so that a change costs the table and its readers only the rows that differ.

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;

use arrow::array::{ArrayRef, AsArray};
use arrow::datatypes::UInt64Type;
use futures::TryStreamExt;
use parking_lot::Mutex;
use propnet_provenance::bulk::{Fingerprints, Records};
use propnet_runtime::hooks::BulkPen;

use super::Landing;
use crate::error::Result;
use crate::lineage::{Steps, fingerprints_of, hashes};
use crate::source::{ROW, stamps};
use crate::trace::Pen;

/// Stamps of rows, each under a tag that others may share.
#[derive(Default)]
pub(super) struct Tags(BTreeSet<(u128, u64)>);

/// A pen that sums what passes through it to another.
pub(super) struct Summing {
    pen: Pen,
    sums: Mutex<Fingerprints>,
}

impl Tags {
    pub fn insert(&mut self, tag: u128, row: u64) {
        self.0.insert((tag, row));
    }

    /// Takes out one row with a tag.
    pub fn take(&mut self, tag: u128) -> Option<u64> {
        let found = *self.0.range((tag, 0)..=(tag, u64::MAX)).next()?;
        self.0.take(&found).map(|(_, row)| row)
    }

    /// Takes out all rows with any of some tags.
    pub fn take_all(&mut self, tags: impl Iterator<Item = u128>) -> Records {
        let mut rows = Records::default();
        for tag in tags {
            while let Some(row) = self.take(tag) {
                rows.insert(row);
            }
        }
        rows
    }

    pub fn rows(&self) -> Records {
        self.0.iter().map(|&(_, row)| row).collect()
    }
}

impl Landing {
    /// The rows that its table has, by what they are.
    pub(super) async fn identities(&self) -> Result<Tags> {
        let (engine, space, mut parents) =
            (&self.session.engine, self.step.write.space, HashMap::new());
        if self.is_traced {
            let runs = Steps::upstream(engine, space).await?.history.runs_behind(space, u64::MAX);
            parents = engine.walk(move |shelf| fingerprints_of(&runs, space, shelf)).await?;
        }
        let scan = self.table().scan(space.stamp(0)).await?;
        let (mut batches, mut tags) = (scan.numbered(ROW).batches(), Vec::new());
        while let Some(batch) = batches.try_next().await? {
            let values = hashes(&batch.columns()[..batch.num_columns() - 1])?;
            tags.extend(values.into_iter().zip(stamps(&batch)).map(|(values, row)| {
                (identity(values, parents.get(row).copied().unwrap_or(0)), *row)
            }));
        }
        Ok(Tags(tags.into_iter().collect()))
    }
}

/// What some new rows are, from their values and the columns of stamps that they were made from.
pub(super) fn identities_of(
    values: &[ArrayRef],
    stamps: &[ArrayRef],
    pen: Option<&Summing>,
) -> Result<Vec<u128>> {
    let (values, sums) = (hashes(values)?, pen.map(|pen| pen.sums.lock()));
    let mut parents = vec![0_u64; values.len()];
    for (sums, column) in sums.iter().flat_map(|sums| stamps.iter().map(move |own| (sums, own))) {
        for (sum, used) in parents.iter_mut().zip(column.as_primitive::<UInt64Type>()) {
            *sum = sum.wrapping_add(used.map_or(0, |used| sums.term(used)));
        }
    }
    Ok(values.into_iter().zip(parents).map(|(values, parents)| identity(values, parents)).collect())
}

fn identity(values: u128, parents: u64) -> u128 {
    values ^ u128::from(parents)
}

impl Summing {
    pub fn new(pen: Pen) -> Arc<Self> {
        Arc::new(Self { pen, sums: Mutex::default() })
    }
}

impl BulkPen for Summing {
    fn fresh(&self, count: usize) -> u64 {
        self.pen.0.fresh(count)
    }

    fn derived(&self, made: &[u64], used: &[u64]) {
        self.pen.0.derived(made, used);
        let mut sums = self.sums.lock();
        made.iter().zip(used).for_each(|(&made, &used)| sums.note(made, used));
    }

    fn replaced(&self, made: &[u64], earlier: &[u64]) {
        self.pen.0.replaced(made, earlier);
    }
}
