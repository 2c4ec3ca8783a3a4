//! Running a landing on one piece of its stream.

use std::collections::BTreeSet;
use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, RecordBatch};
use arrow::compute::{concat_batches, sort_to_indices, take_record_batch};
use arrow::datatypes::UInt64Type;
use async_trait::async_trait;
use futures::TryStreamExt;
use propnet_provenance::bulk::{Records, Space};
use propnet_runtime::hooks::BulkPen;
use serde::{Deserialize, Serialize};

use super::prepare::plan;
use super::{Landing, Times};
use crate::bind::{Binder, Purpose};
use crate::error::{Error, Result};
use crate::part::Extent;
use crate::query::execute;
use crate::session::{Session, now};
use crate::source::Input;
use crate::stack::deeply;
use crate::trace::{Pen, carry};
use crate::write::{Landed, Sink};

/// A piece of a stream.
#[derive(Clone, Debug, Default)]
pub struct Feed {
    /// Where it starts and ends, in each partition that it has anything of.
    pub extents: Vec<Extent>,
    /// How many records there are between, also those that could not be decoded.
    pub records: u64,
    /// The others, as [`Log::read`](crate::part::Log::read) gives them.
    pub batches: Vec<RecordBatch>,
}

/// What rows are sent to, in place of a table's files.
#[async_trait]
pub trait Outlet: Send + Sync {
    /// Sends rows, in their order, and gives the columns of their receipts.
    async fn send(&self, rows: &RecordBatch) -> Result<Vec<ArrayRef>>;
}

/// What a landing has made of a piece. Nothing of it is visible yet.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Fired {
    /// The records that have given a row, and are not retracted.
    pub accepted: Records,
    pub(super) landed: Landed,
    pub(super) extents: Vec<Extent>,
    pub(super) records: u64,
    /// What standing retractions have found, by their ids.
    pub(super) ruled: Vec<(String, Records)>,
    /// The retracted records that it was not run on, and those whose rows are for the reserve.
    pub(super) dropped: Records,
    pub(super) withheld: Records,
    pub(super) times: Option<String>,
    pub(super) started: u64,
}

impl Fired {
    /// The rows that it has made.
    pub fn rows(&self) -> &Records {
        &self.landed.run.added
    }
}

impl Landing {
    /// Runs the query, and writes its rows to files, or else their receipts. With a pen, it notes their edges.
    pub async fn run(
        &self,
        feed: Feed,
        pen: Option<Arc<dyn BulkPen>>,
        outlet: Option<&dyn Outlet>,
    ) -> Result<Fired> {
        match deeply(Box::pin(self.run_on(feed, pen.map(Pen), outlet))).await {
            Err(Error::Lake(propnet_lake::Error::FormerType(_))) => {
                self.session.engine.optimize(self.table().name()).await.and(Err(Error::CONFLICT))
            }
            outcome => outcome,
        }
    }

    async fn run_on(
        &self,
        Feed { extents, records, batches }: Feed,
        pen: Option<Pen>,
        outlet: Option<&dyn Outlet>,
    ) -> Result<Fired> {
        let mut session = self.session.clone().quiet();
        session.micros = now();
        let input = self.feed.1.holding(batches.iter().cloned());
        let ruled = self.rulings.newly_ruled(&session, &input, self.has_columns).await?;
        let all = Extent::all_of(&extents);
        let retracted =
            &ruled.iter().fold(self.rulings.records(None), |all, (_, own)| &all | own) & &all;
        // The rows of a retracted record are made all the same, so that a restore needs no stream.
        let mut dropped = match pen.is_some() && outlet.is_none() {
            true => &self.rulings.purged_with(&ruled) & &all,
            false => retracted.clone(),
        };
        let times = match pen {
            Some(_) => Times::in_batches(&batches).store(&session.engine, &self.table()).await?,
            None => None,
        };
        let spaces = extents.iter().map(|extent| extent.space).collect();
        let mut outcome = self
            .write(&session, input.clone().without(&dropped), &spaces, pen.clone(), outlet)
            .await;
        // It may have been retracted because no row can be made of it.
        if matches!(outcome, Err(Error::Query(_) | Error::Lake(propnet_lake::Error::Refused(_))))
            && dropped != retracted
            && batches.iter().map(RecordBatch::num_rows).sum::<usize>() == 1
        {
            dropped.clone_from(&retracted);
            outcome = self.write(&session, input.without(&dropped), &spaces, pen, outlet).await;
        }
        let (landed, given) = outcome?;
        let (accepted, withheld) = (&given - &retracted, &retracted - &dropped);
        Ok(Fired {
            accepted,
            landed,
            extents,
            records,
            ruled,
            dropped,
            withheld,
            times,
            started: session.micros,
        })
    }

    /// Gives what has been written, and the records that have given a row.
    async fn write(
        &self,
        session: &Session,
        feed: Input,
        spaces: &BTreeSet<Space>,
        pen: Option<Pen>,
        outlet: Option<&dyn Outlet>,
    ) -> Result<(Landed, Records)> {
        let (mut binder, table) = (Binder::new(session, Purpose::Again)?, self.table());
        binder.bindings.clone_from(&self.recipe.bindings);
        // Decoding takes another core, and more come from more processes.
        binder.state.config_mut().options_mut().execution.target_partitions = 1;
        binder.give(&self.feed.0, Arc::new(feed))?;
        for (name, rows, _) in &self.lookups {
            binder.give(name, Arc::clone(rows))?;
        }
        let prepared = plan(&self.statement, &mut binder, &table).await?;
        // Stamps are carried in any case, since they say which records have been accepted.
        let carried = carry(&prepared.plan, &pen.clone().unwrap_or_else(|| Pen(Arc::new(Dry))))?;
        let (mut batches, width) =
            (execute(&binder.state, &carried).await?, prepared.plan.schema().fields().len());
        let mut sink = match outlet {
            Some(_) => Sink::new(&table, table.writer()?, vec![Some(0), Some(1)], 2, pen)?,
            None => Sink::new(
                &table,
                table.writer()?,
                prepared.sources(table.schema()?.fields().len())?,
                width,
                pen,
            )?,
        };
        let (mut given, mut unsent) = (Records::default(), Vec::new());
        while let Some(batch) = batches.try_next().await? {
            let Some(records) = records_of(&batch.columns()[width..], spaces) else { continue };
            records
                .as_primitive::<UInt64Type>()
                .values()
                .iter()
                .for_each(|&stamp| given.insert(stamp));
            session.engine.0.progress.wrote(batch.num_rows() as u64);
            match outlet {
                Some(_) => unsent.push(batch),
                None => sink.add(&batch, false).await?,
            }
        }
        let rows = concat_batches(&batches.schema(), &unsent)?;
        if let Some((outlet, records)) = outlet.zip(records_of(&rows.columns()[width..], spaces)) {
            // A join may have changed their order.
            let rows = take_record_batch(&rows, &sort_to_indices(records, None, None)?)?;
            let receipts = outlet.send(&rows.project(&Vec::from_iter(0..width))?).await?;
            let columns = receipts.into_iter().chain(rows.columns()[width..].iter().cloned());
            let columns = Vec::from_iter(columns.map(|column| ("", column)));
            sink.add(&RecordBatch::try_from_iter(columns)?, false).await?;
        }
        Ok((sink.finish().await?, given))
    }
}

/// That one of a batch's columns of stamps which has the stream's records, unless it has no rows.
fn records_of<'a>(stamps: &'a [ArrayRef], spaces: &BTreeSet<Space>) -> Option<&'a ArrayRef> {
    stamps.iter().find(|column| {
        let column = column.as_primitive::<UInt64Type>();
        !column.is_empty()
            && column.is_valid(0)
            && spaces.contains(&Space::split(column.value(0)).0)
    })
}

/// A pen that notes nothing.
struct Dry;

impl BulkPen for Dry {
    fn fresh(&self, _: usize) -> u64 {
        0
    }

    fn derived(&self, _: &[u64], _: &[u64]) {}

    fn replaced(&self, _: &[u64], _: &[u64]) {}
}
