//! Running a landing on a change log. After each time, its table is what its query gives on the log's rows.
//!
//! In general the query runs on all of those, and only the rows of its result that the table lacks are
//! written. That is also how it starts, and how it follows a lookup, a retraction or a rewording. Where
//! each of the log's rows gives the query's by itself, it then runs on just those that are new.

use std::collections::BTreeSet;
use std::sync::Arc;

use arrow::array::{AsArray, BooleanArray, RecordBatch};
use arrow::compute::filter_record_batch;
use arrow::datatypes::UInt64Type;
use futures::TryStreamExt;
use propnet_provenance::bulk::{Records, Space};

use super::kept::{Kept, Store};
use super::rebuild::{Past, Rebuilt};
use super::run::{Arrival, Dry, records_of};
use super::tags::{Summing, Tags, identities_of};
use super::{Fired, Intake, Landing, Open};
use crate::changes::{Shift, check_order};
use crate::error::Result;
use crate::part::Extent;
use crate::session::Session;
use crate::source::{Excerpt, Held, Input, all_but, shown, stamps};
use crate::trace::Pen;
use crate::write::{Landed, Sink};

/// What it would otherwise have to read each time: from the state of this generation, and from its table.
pub(super) struct Memory {
    generation: u64,
    store: Store,
    /// The table's rows: by their events if the query is per key, and else by what they are. There are
    /// none if those may be out of date.
    tags: Option<Tags>,
}

impl Landing {
    /// Takes over what an earlier landing of its query has in memory.
    pub fn succeed(&self, earlier: &Self) {
        let Some(mut memory) = earlier.memory.lock().take() else { return };
        let is_alike = (&self.step.write, self.step.shape, &self.recipe, self.is_traced)
            == (&earlier.step.write, earlier.step.shape, &earlier.recipe, earlier.is_traced);
        memory.tags.take_if(|_| !is_alike);
        *self.memory.lock() = Some(memory);
    }

    /// Whether it has brought its table into line with the state of its change log.
    pub fn is_in_line(&self, open: &Open) -> bool {
        let memory = self.memory.lock();
        memory.as_ref().is_some_and(|own| own.generation == open.generation && own.tags.is_some())
    }

    pub(super) async fn upsert(
        &self,
        arrival: Arrival,
        mut open: Open,
        pen: Option<Pen>,
    ) -> Result<Fired> {
        let Arrival { session, feed, ruled, mut retracted, times } = arrival;
        retracted |= &self.note_ruled(&ruled);
        let (inlet, mut kept) = (&self.inlets[0], open.changes.take().unwrap_or_default());
        let (Memory { mut store, tags, .. }, mut events) =
            self.recall(open.generation, &mut kept, &retracted).await?;

        let (files, mut shift, mut accepted) =
            (self.segments(inlet), Shift::default(), Records::default());
        for batch in &feed.batches {
            let batch = files.fitted(&all_but(batch, &retracted))?;
            check_order(&*inlet.log, &batch).await?;
            store.latest.add(&batch, &mut shift)?;
            accepted |= &Records::from_runs(stamps(&batch));
            events.push(batch);
        }
        feed.extents.iter().for_each(|extent| extent.add_to(&mut kept.extents));
        let spaces = kept.extents.iter().map(|extent| extent.space).collect();
        let input = |picks| inlet.input.showing(store.supply(&files, picks, &events));
        let (landed, tags) = match tags {
            Some(mut tags) if self.is_per_key => {
                let removed = tags.take_all(shift.gone.iter().map(|&event| event.into()));
                let input = input(store.latest.rows_of(&shift));
                let mut landed =
                    self.write_new(&session, input, &spaces, pen, None, &mut tags).await?;
                landed.run.removed = removed;
                (landed, tags)
            }
            known => {
                let mut before = match known {
                    Some(tags) => tags,
                    None => self.identities().await?,
                };
                let (input, mut tags) = (input(store.latest.rows()), Tags::default());
                let mut landed = self
                    .write_new(&session, input, &spaces, pen, Some(&mut before), &mut tags)
                    .await?;
                landed.run.removed = before.rows();
                (landed, tags)
            }
        };
        let Intake { stream, columns, .. } = inlet.intake.clone();
        store
            .latest
            .warning(&shift, shown(&stream.url))
            .inspect(|warning| session.engine.warn(warning));

        kept.spare -= &self.rulings.purged();
        kept.files = store.keep(&files, open.generation, &events, &kept.spare).await?;
        kept.records += feed.records;
        kept.lost = &retracted & &Extent::all_of(&kept.extents);
        (kept.stream, kept.columns) = (stream.clone(), columns.clone());
        let (held, dropped) = (Held::Changes { records: kept.records, columns }, kept.lost.clone());
        let excerpt = Excerpt { stream, extents: kept.extents.clone(), held, windows: None };
        (open.generation, open.changes) = (open.generation + 1, Some(kept));
        *self.memory.lock() = Some(Memory { generation: open.generation, store, tags: Some(tags) });
        Ok(Fired {
            accepted,
            open: Some(open),
            landed,
            dropped,
            withheld: Records::default(),
            stream: 0,
            extents: feed.extents,
            records: feed.records,
            excerpts: vec![excerpt],
            ruled,
            times,
            started: session.micros,
        })
    }

    /// What it knows of a state: from its memory, from the files, or else from the stream too. Then it also
    /// gives the events, which are yet to be written.
    async fn recall(
        &self,
        generation: u64,
        kept: &mut Kept,
        retracted: &Records,
    ) -> Result<(Memory, Vec<RecordBatch>)> {
        let (inlet, lost) = (&self.inlets[0], retracted & &Extent::all_of(&kept.extents));
        let (files, Intake { stream, columns, .. }) = (self.segments(inlet), &inlet.intake);
        let memory = self.memory.lock().take().filter(|own| own.generation == generation);
        let (store, events) = match (memory, kept.suffices(stream, columns, &lost)) {
            (Some(memory), true) => return Ok((memory, Vec::new())),
            (None, true) => {
                (Store::load(&files, kept, inlet.log.key().unwrap_or_default()).await?, Vec::new())
            }
            (_, false) => {
                let past = Past { log: &*inlet.log, files: &files, kept, has_files: true };
                let Rebuilt { replay, spare, doubt } = past.rebuild(columns, &lost).await?;
                doubt.inspect(|doubt| self.session.engine.warn(doubt));
                kept.spare = spare;
                (Store::new(replay.latest), replay.events)
            }
        };
        Ok((Memory { generation, store, tags: None }, events))
    }

    /// Runs the query, and adds its rows to `after`. Those that it finds `before` are taken from there, and
    /// the others are written.
    async fn write_new(
        &self,
        session: &Session,
        input: Input,
        spaces: &BTreeSet<Space>,
        pen: Option<Pen>,
        mut before: Option<&mut Tags>,
        after: &mut Tags,
    ) -> Result<Landed> {
        let summing = pen.clone().filter(|_| before.is_some()).map(Summing::new);
        let carrying = summing.clone().map(|summing| Pen(summing)).or(pen.clone());
        let carrying = carrying.or(self.is_per_key.then(|| Pen(Arc::new(Dry))));
        let (prepared, mut batches) = self.rows(session, vec![input], carrying.as_ref()).await?;
        let (table, width) = (self.table(), prepared.plan.schema().fields().len());
        let sources = prepared.sources(table.schema()?.fields().len())?;
        let mut sink = Sink::new(&table, table.writer()?, sources, width, pen)?;
        while let Some(batch) = batches.try_next().await? {
            let (stamps, mut found) = (&batch.columns()[width..], vec![None; batch.num_rows()]);
            let mut tags = Vec::new();
            if let Some(before) = &mut before {
                tags = identities_of(&sink.values(&batch)?, stamps, summing.as_deref())?;
                found = tags.iter().map(|&tag| before.take(tag)).collect();
            }
            if let Some(events) = records_of(stamps, self.is_per_key.then_some(spaces)) {
                let events = events.as_primitive::<UInt64Type>().values();
                tags = events.iter().map(|&event| event.into()).collect();
            }
            let is_new = BooleanArray::from_iter(found.iter().map(|row| Some(row.is_none())));
            let numbers = sink.add(&filter_record_batch(&batch, &is_new)?, false).await?;
            session.engine.0.progress.wrote(numbers.end - numbers.start);
            let mut new = numbers.map(|number| self.step.write.space.stamp(number));
            for (tag, found) in tags.into_iter().zip(found) {
                after.insert(tag, found.or_else(|| new.next()).expect("it is found or new"));
            }
        }
        sink.finish().await
    }
}
