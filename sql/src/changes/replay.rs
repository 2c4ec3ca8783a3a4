//! Going through a change log, and holding the events that its rows are made of.

use std::sync::Arc;

use arrow::array::{ArrayRef, AsArray, RecordBatch};
use arrow::datatypes::{Int32Type, Int64Type};
use futures::stream::{self, BoxStream};
use futures::{StreamExt, TryStreamExt};
use propnet_provenance::bulk::Records;

use super::{Latest, Shift};
use crate::error::{Error, Result};
use crate::part::{Log, OFFSET, OP, PARTITION};
use crate::source::{shown, those};

/// It sifts what it holds once that is twice what it needs, and so many events more.
const SPARE_EVENTS: u64 = 1 << 16;

pub(crate) struct Replay {
    pub latest: Latest,
    /// Those that it needs are among them, in their order.
    pub events: Vec<RecordBatch>,
    pub warning: Option<String>,
    count: u64,
}

impl Replay {
    pub fn new(key: &[String]) -> Self {
        Self { latest: Latest::new(key), events: Vec::new(), warning: None, count: 0 }
    }

    pub async fn add_all(
        &mut self,
        log: &dyn Log,
        mut events: BoxStream<'_, Result<RecordBatch>>,
    ) -> Result<()> {
        while let Some(batch) = events.try_next().await? {
            check_order(log, &batch).await?;
            let mut shift = Shift::default();
            self.latest.add(&batch, &mut shift)?;
            if self.warning.is_none() {
                self.warning = self.latest.warning(&shift, shown(&log.stream().url));
            }
            self.count += batch.num_rows() as u64;
            self.events.push(batch);
            let needed = self.latest.needed();
            if self.count > 2 * needed.len() + SPARE_EVENTS {
                let each = self.events.iter().filter_map(|batch| sifted(batch, needed).transpose());
                (self.events, self.count) = (each.collect::<Result<_>>()?, needed.len());
            }
        }
        Ok(())
    }

    /// Gives its rows, as often as they are asked for.
    pub fn into_rows(self) -> impl Fn() -> BoxStream<'static, Result<RecordBatch>> + Send + Sync {
        let (picks, events) = (Arc::new(self.latest.rows()), self.events);
        move || Arc::clone(&picks).rows(stream::iter(events.clone()).map(Ok).boxed())
    }
}

/// Refuses a truncate if there is no telling which events it has come after.
pub(crate) async fn check_order(log: &dyn Log, events: &RecordBatch) -> Result<()> {
    match events[OP].as_string::<i32>().iter().position(|op| op == Some("t")) {
        Some(row) if !log.is_ordered().await? => Err(Error::refused(format!(
            "the truncate at offset {} of partition {} cannot be placed among the events of the topic's other partitions",
            events[OFFSET].as_primitive::<Int64Type>().value(row),
            events[PARTITION].as_primitive::<Int32Type>().value(row),
        ))),
        _ => Ok(()),
    }
}

/// Those of a batch's events that are `wanted`, if any are. They hold no memory of the others.
pub(crate) fn sifted(events: &RecordBatch, wanted: &Records) -> Result<Option<RecordBatch>> {
    let some = those(events, |stamp| wanted.contains(stamp));
    let columns = some.columns().iter().map(|column| match column.as_string_view_opt() {
        Some(texts) if some.num_rows() < events.num_rows() => Arc::new(texts.gc()) as ArrayRef,
        _ => Arc::clone(column),
    });
    let some = RecordBatch::try_new(some.schema(), columns.collect())?;
    Ok((some.num_rows() > 0).then_some(some))
}
