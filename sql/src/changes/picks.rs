//! Making rows of events, with the values that those leave as they were.

use std::collections::HashMap;
use std::sync::Arc;

use arrow::array::{Array, ArrayRef, ListArray, RecordBatch, new_null_array};
use arrow::compute::interleave;
use arrow::datatypes::{DataType, UInt64Type};
use futures::stream::{self, BoxStream};
use futures::{StreamExt, TryStreamExt};
use propnet_provenance::bulk::Records;

use super::sifted;
use crate::error::Result;
use crate::source::{LENDERS, stamps, those};

const BATCH_ROWS: usize = 1024;

/// The columns that an event leaves as they were, each with the event that has its value.
type Loans = Vec<(Arc<str>, u64)>;

/// The events that some rows are made of.
pub(crate) struct Picks {
    /// Those that are a row by themselves.
    whole: Records,
    /// Those that take values from others.
    loans: HashMap<u64, Loans>,
    /// Those, and the others.
    parts: Records,
}

impl Picks {
    pub(super) fn new(rows: impl Iterator<Item = (u64, Loans)>) -> Self {
        let (mut whole, mut parts, mut loans) = (Vec::new(), Vec::new(), HashMap::new());
        for (stamp, own) in rows {
            if own.is_empty() {
                whole.push(stamp);
            } else {
                parts.extend(own.iter().map(|&(_, lender)| lender).chain([stamp]));
                loans.insert(stamp, own);
            }
        }
        let [whole, parts] = [whole, parts].map(|mut stamps| {
            stamps.sort_unstable();
            Records::from_iter(stamps)
        });
        Self { whole, loans, parts }
    }

    /// Whether it needs any of some events.
    pub fn meets(&self, events: &Records) -> bool {
        self.whole.meets(events) || self.parts.meets(events)
    }

    /// The rows, from batches that have those events among any others. Each has its [`LENDERS`] too.
    pub fn rows(
        self: Arc<Self>,
        events: BoxStream<'static, Result<RecordBatch>>,
    ) -> BoxStream<'static, Result<RecordBatch>> {
        let start = (self, events.fuse(), Vec::new());
        let each = stream::try_unfold(start, async |(picks, mut events, mut parts)| {
            let rows = match events.try_next().await? {
                Some(batch) => {
                    parts.extend(sifted(&batch, &picks.parts)?);
                    let whole = those(&batch, |stamp| picks.whole.contains(stamp));
                    let none = new_null_array(
                        &DataType::new_list(DataType::UInt64, true),
                        whole.num_rows(),
                    );
                    vec![with_lenders(&batch, whole.columns().to_vec(), none)]
                }
                None if parts.is_empty() => return Result::Ok(None),
                None => picks.assembled(&std::mem::take(&mut parts)),
            };
            Ok(Some((stream::iter(rows), (picks, events, parts))))
        });
        each.try_flatten().boxed()
    }

    fn assembled(&self, parts: &[RecordBatch]) -> Vec<Result<RecordBatch>> {
        let places = parts.iter().enumerate().flat_map(|(at, batch)| {
            stamps(batch).iter().enumerate().map(move |(row, &stamp)| (stamp, (at, row)))
        });
        let places = HashMap::<u64, (usize, usize)>::from_iter(places);
        let rows = parts.iter().flat_map(stamps);
        let rows = Vec::from_iter(rows.filter_map(|stamp| Some((stamp, self.loans.get(stamp)?))));
        let assemble = |rows: &[(&u64, &Loans)]| {
            let columns = parts[0].schema_ref().fields().iter().enumerate().map(|(at, field)| {
                let from = rows.iter().map(|(stamp, loans)| {
                    let loan = loans.iter().find(|(column, _)| **column == **field.name());
                    // A purge may have erased the lender.
                    *loan.and_then(|(_, lender)| places.get(lender)).unwrap_or(&places[*stamp])
                });
                let values = parts.iter().map(|batch| batch.column(at).as_ref());
                Ok(interleave(&Vec::<&dyn Array>::from_iter(values), &Vec::from_iter(from))?)
            });
            let lenders =
                rows.iter().map(|(_, loans)| Some(loans.iter().map(|&(_, lender)| Some(lender))));
            let lenders = ListArray::from_iter_primitive::<UInt64Type, _, _>(lenders);
            with_lenders(&parts[0], columns.collect::<Result<_>>()?, Arc::new(lenders))
        };
        rows.chunks(BATCH_ROWS).map(assemble).collect()
    }
}

fn with_lenders(
    like: &RecordBatch,
    columns: Vec<ArrayRef>,
    lenders: ArrayRef,
) -> Result<RecordBatch> {
    let names = like.schema_ref().fields().iter().map(|field| &**field.name());
    Ok(RecordBatch::try_from_iter(names.zip(columns).chain([(LENDERS, lenders)]))?)
}
