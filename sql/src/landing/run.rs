//! Running a landing on one piece of its stream.

use std::collections::BTreeSet;
use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, RecordBatch};
use arrow::compute::{concat_batches, sort_to_indices, take_record_batch};
use arrow::datatypes::UInt64Type;
use async_trait::async_trait;
use datafusion::execution::SendableRecordBatchStream;
use futures::TryStreamExt;
use propnet_provenance::bulk::{Records, Space};
use propnet_runtime::hooks::BulkPen;
use serde::{Deserialize, Serialize};

use super::prepare::plan;
use super::{Landing, Open, Tide, Times};
use crate::bind::{Binder, Purpose};
use crate::error::{Error, Result};
use crate::part::Extent;
use crate::query::execute;
use crate::session::{Session, now};
use crate::source::{Excerpt, Held, Input};
use crate::stack::deeply;
use crate::trace::{Pen, carry};
use crate::window::{END, START};
use crate::write::{Landed, Prepared, Sink};

/// A piece of a stream.
#[derive(Clone, Debug, Default)]
pub struct Feed {
    /// The position of its stream among the query's.
    pub stream: usize,
    /// Where it starts and ends, in each partition that it has anything of.
    pub extents: Vec<Extent>,
    /// How many records there are between, also those that could not be decoded.
    pub records: u64,
    /// The others, as [`Log::read`](crate::part::Log::read) gives them. For windows, they are
    /// [placed](crate::part::Windows::placed), and none is late.
    pub batches: Vec<RecordBatch>,
    /// It is there if the query has windows or reads a change log.
    pub tide: Option<Tide>,
}

/// A piece, and what is known of it before the query runs.
pub(super) struct Arrival {
    pub session: Session,
    pub feed: Feed,
    /// What standing retractions have found in it, by their ids.
    pub ruled: Vec<(String, Records)>,
    /// Those, and all other retracted records of any source.
    pub retracted: Records,
    /// The file that has been given its times.
    pub times: Option<String>,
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
    /// The records that have given a row, entered a window or changed a key, and are not retracted.
    pub accepted: Records,
    /// What the query keeps now, if anything. The caller commits that.
    pub open: Option<Open>,
    pub(super) landed: Landed,
    /// The piece, as its feed has had it.
    pub(super) stream: usize,
    pub(super) extents: Vec<Extent>,
    pub(super) records: u64,
    /// What the query has been run on, of each stream.
    pub(super) excerpts: Vec<Excerpt>,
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
        mut feed: Feed,
        pen: Option<Pen>,
        outlet: Option<&dyn Outlet>,
    ) -> Result<Fired> {
        let (mut session, inlet) = (self.session.clone().quiet(), &self.inlets[feed.stream]);
        session.micros = now();
        let input = inlet.holding(&feed.batches);
        let ruled = self.rulings.newly_ruled(&session, &input, inlet.has_columns()).await?;
        let retracted = ruled.iter().fold(self.rulings.records(None), |all, (_, own)| &all | own);
        let times = match pen {
            Some(_) => {
                Times::in_batches(&feed.batches).store(&session.engine, &self.table()).await?
            }
            None => None,
        };
        let tide = feed.tide.take();
        let arrival = Arrival { session, feed, ruled, retracted, times };
        match tide {
            Some(tide) if inlet.intake.key.is_some() => self.upsert(arrival, tide.open, pen).await,
            Some(tide) => self.close(arrival, tide, pen, outlet).await,
            None => self.pass_on(arrival, input, pen, outlet).await,
        }
    }

    /// Runs a query with no windows, in which each record gives its rows at once.
    async fn pass_on(
        &self,
        Arrival { session, feed, ruled, retracted, times }: Arrival,
        input: Input,
        pen: Option<Pen>,
        outlet: Option<&dyn Outlet>,
    ) -> Result<Fired> {
        let Feed { stream, extents, records, batches, .. } = feed;
        let all = Extent::all_of(&extents);
        let retracted = &retracted & &all;
        // The rows of a retracted record are made all the same, so that a restore needs no stream.
        let mut dropped = match pen.is_some() && outlet.is_none() {
            true => &self.rulings.purged_with(&ruled) & &all,
            false => retracted.clone(),
        };
        let spaces = extents.iter().map(|extent| extent.space).collect();
        let without = |dropped: &Records| vec![input.clone().without(dropped)];
        let mut outcome =
            self.write(&session, without(&dropped), Some(&spaces), pen.clone(), outlet).await;
        // It may have been retracted because no row can be made of it.
        if matches!(outcome, Err(Error::Query(_) | Error::Lake(propnet_lake::Error::Refused(_))))
            && dropped != retracted
            && batches.iter().map(RecordBatch::num_rows).sum::<usize>() == 1
        {
            dropped.clone_from(&retracted);
            outcome = self.write(&session, without(&dropped), Some(&spaces), pen, outlet).await;
        }
        let (landed, given) = outcome?;
        let (accepted, withheld) = (&given - &retracted, &retracted - &dropped);
        let excerpt = Excerpt {
            stream: self.intake(stream).stream.clone(),
            extents: extents.clone(),
            held: Held::Records(records),
            windows: None,
        };
        Ok(Fired {
            accepted,
            open: None,
            landed,
            stream,
            extents,
            records,
            excerpts: vec![excerpt],
            ruled,
            dropped,
            withheld,
            times,
            started: session.micros,
        })
    }

    /// Runs the query with these rows for its streams. Gives what has been written, and, if each row is
    /// made of one record in some `spaces`, those records.
    pub(super) async fn write(
        &self,
        session: &Session,
        inputs: Vec<Input>,
        spaces: Option<&BTreeSet<Space>>,
        pen: Option<Pen>,
        outlet: Option<&dyn Outlet>,
    ) -> Result<(Landed, Records)> {
        // Stamps say which records have been accepted.
        let carrying = pen.clone().or(spaces.map(|_| Pen(Arc::new(Dry))));
        let (prepared, mut batches) = self.rows(session, inputs, carrying.as_ref()).await?;
        let (table, width) = (self.table(), prepared.plan.schema().fields().len());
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
            if let Some(records) = records_of(&batch.columns()[width..], spaces) {
                records
                    .as_primitive::<UInt64Type>()
                    .values()
                    .iter()
                    .for_each(|&stamp| given.insert(stamp));
            }
            session.engine.0.progress.wrote(batch.num_rows() as u64);
            match outlet {
                Some(_) => unsent.push(batch),
                None => _ = sink.add(&batch, false).await?,
            }
        }
        let mut rows = concat_batches(&batches.schema(), &unsent)?;
        if let Some(outlet) = outlet.filter(|_| rows.num_rows() > 0) {
            // A join or an aggregate may have changed their order.
            let bound = || [END, START].into_iter().find_map(|name| rows.column_by_name(name));
            if let Some(order) = records_of(&rows.columns()[width..], spaces).or_else(bound) {
                rows = take_record_batch(&rows, &sort_to_indices(order, None, None)?)?;
            }
            let receipts = outlet.send(&rows.project(&Vec::from_iter(0..width))?).await?;
            let columns = receipts.into_iter().chain(rows.columns()[width..].iter().cloned());
            let columns = Vec::from_iter(columns.map(|column| ("", column)));
            sink.add(&RecordBatch::try_from_iter(columns)?, false).await?;
        }
        Ok((sink.finish().await?, given))
    }

    /// Starts the query with these rows for its streams. With a pen, stamps follow its own columns.
    pub(super) async fn rows(
        &self,
        session: &Session,
        inputs: Vec<Input>,
        pen: Option<&Pen>,
    ) -> Result<(Prepared, SendableRecordBatchStream)> {
        let mut binder = Binder::new(session, Purpose::Again)?;
        binder.bindings.clone_from(&self.recipe.bindings);
        binder.delivered.clone_from(&self.delivered);
        // Decoding takes another core, and more come from more processes.
        binder.state.config_mut().options_mut().execution.target_partitions = 1;
        for (inlet, input) in self.inlets.iter().zip(inputs) {
            binder.give(&inlet.name, Arc::new(input))?;
        }
        for (name, rows, _) in &self.lookups {
            binder.give(name, Arc::clone(rows))?;
        }
        let prepared = plan(&self.statement, &mut binder, &self.table()).await?;
        let carried =
            pen.map_or_else(|| Ok(prepared.plan.clone()), |pen| carry(&prepared.plan, pen))?;
        Ok((prepared, execute(&binder.state, &carried).await?))
    }
}

/// That one of a batch's columns of stamps which has the stream's records, unless it has no rows.
pub(super) fn records_of<'a>(
    stamps: &'a [ArrayRef],
    spaces: Option<&BTreeSet<Space>>,
) -> Option<&'a ArrayRef> {
    let spaces = spaces?;
    stamps.iter().find(|column| {
        let column = column.as_primitive::<UInt64Type>();
        !column.is_empty()
            && column.is_valid(0)
            && spaces.contains(&Space::split(column.value(0)).0)
    })
}

/// A pen that notes nothing.
pub(super) struct Dry;

impl BulkPen for Dry {
    fn fresh(&self, _: usize) -> u64 {
        0
    }

    fn derived(&self, _: &[u64], _: &[u64]) {}

    fn replaced(&self, _: &[u64], _: &[u64]) {}
}
