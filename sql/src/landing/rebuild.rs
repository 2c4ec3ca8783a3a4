//! The rows that a change log has without some of its events.
//!
//! They are made of the events that the stream still has, and those of the others that its query has kept.
//! So one bad event can be taken back long after the start of the log has expired.

use std::future::ready;
use std::sync::Arc;

use arrow::array::RecordBatch;
use arrow::datatypes::Schema;
use futures::stream::BoxStream;
use futures::{StreamExt, TryStreamExt};
use propnet_lake::Table;
use propnet_provenance::bulk::Records;

use super::Open;
use super::kept::{Kept, Store};
use super::segment::Segments;
use crate::changes::{Replay, sifted};
use crate::error::{Error, Result};
use crate::lineage::Step;
use crate::part::{Home, Log, UNCHANGED};
use crate::session::Session;
use crate::source::{Excerpt, Held, Input, ROW, all_but, expired, shown, stamps};

/// What a query has read of its change log.
pub(super) struct Past<'a> {
    pub log: &'a dyn Log,
    pub files: &'a Segments,
    /// Without its `files`, the stream must have all the records.
    pub kept: &'a Kept,
    pub has_files: bool,
}

pub(super) struct Rebuilt {
    /// The `spare` events are among those that it holds.
    pub replay: Replay,
    pub spare: Records,
    /// Why it may not be what the whole log would give.
    pub doubt: Option<String>,
}

impl Past<'_> {
    /// Goes through it again, for these columns and without the `lost` events.
    pub async fn rebuild(&self, columns: &[String], lost: &Records) -> Result<Rebuilt> {
        let Self { log, files, kept, has_files } = *self;
        let (key, name) = (log.key().unwrap_or_default(), shown(&log.stream().url));
        let (mut replay, mut present) = (Replay::new(key), Records::default());
        if !kept.extents.is_empty() && !kept.suffices(log.stream(), columns, lost) {
            let events = log.read(kept.extents.clone(), columns.to_vec());
            let events = events.inspect_ok(|batch| present |= &Records::from_runs(stamps(batch)));
            let events = events.map(|batch| files.fitted(&all_but(&batch?, lost)));
            replay.add_all(log, events.boxed()).await?;
        }
        let before = Store::load(files, kept, key).await?.latest;
        let held = before.needed() | &kept.spare;
        let (gone, spare) = (&(&held - &present) - lost, &held & lost);
        replay.add_all(log, self.events(&gone)).await?;
        replay.events.extend(self.events(&spare).try_collect::<Vec<_>>().await?);

        let are_back = (&(&(&kept.lost - lost) - &present) - &held).is_empty();
        let is_sure = has_files && are_back && replay.latest.makes_up_for(&before, lost, &present);
        let unkept = columns.iter().find(|column| !kept.columns.contains(column));
        let doubt = match is_sure || log.present(&kept.extents).await?.len() == kept.records {
            false if !has_files => return Err(expired(log.stream())),
            false => Some("a key may lack its row, or have an outdated one".to_owned()),
            true => unkept
                .filter(|_| !gone.is_empty())
                .map(|column| format!("some rows have a null for {column}")),
        };
        let doubt = doubt.map(|doubt| format!("{name} no longer has all its events, so {doubt}"));
        Ok(Rebuilt { replay, spare, doubt })
    }

    /// Some of the events in its files.
    fn events<'a>(&self, wanted: &'a Records) -> BoxStream<'a, Result<RecordBatch>> {
        let names = if wanted.is_empty() { Vec::new() } else { self.kept.files.clone() };
        let all = self.files.read_all(names, Vec::new());
        all.try_filter_map(move |batch| ready(sifted(&batch, wanted))).boxed()
    }
}

impl Session {
    /// The rows that a cumulative step would have read without the `lost` events, and any doubt about them.
    pub(crate) async fn rows_again(
        &self,
        step: &Step,
        excerpt: &Excerpt,
        lost: &Records,
    ) -> Result<(Input, Option<String>)> {
        let Excerpt { stream, extents, held: Held::Changes { records, columns }, .. } = excerpt
        else {
            return Ok((excerpt.input(self, lost.clone()).await?, None));
        };
        let log = Home::of(&self.engine).open(stream).await?;
        let (files, kept) = self.kept_by(step, &*log, Some(columns)).await?;
        // The query may have gone on since, and then no longer has the events that it had.
        let kept = kept.filter(|kept| kept.extents == *extents);
        let read = Kept { extents: extents.clone(), records: *records, ..Kept::default() };
        let past = Past {
            log: &*log,
            files: &files,
            kept: kept.as_ref().unwrap_or(&read),
            has_files: kept.is_some(),
        };
        let Rebuilt { replay, doubt, .. } = past.rebuild(columns, lost).await?;
        let rows = replay.into_rows();
        Ok((Input::of_stream(self, &log, None).showing(Arc::new(move |_| rows())), doubt))
    }

    /// Of the events that a step's query keeps: those that meet a condition, and all. There is no answer
    /// if it needs a column that they lack.
    pub(crate) async fn matching_kept(
        &self,
        step: &Step,
        log: &Arc<dyn Log>,
        predicate: &str,
    ) -> Result<Option<(Records, Records)>> {
        let (files, Some(kept)) = self.kept_by(step, &**log, None).await? else { return Ok(None) };
        let (mut matched, mut tried) = (Records::default(), Records::default());
        for file in kept.files.iter().filter(|_| log.key().is_some()) {
            let batches = files.read(file).await?;
            let Some(first) = batches.first() else { continue };
            let fields = first.schema_ref().fields().iter();
            let fields = fields.filter(|field| ![ROW, UNCHANGED].contains(&&**field.name()));
            let schema = Schema::new(Vec::from_iter(fields.cloned()));
            tried |= &batches.iter().flat_map(stamps).copied().collect();
            let events = Input::of_batches(&log.stream().url, schema.into(), batches);
            match self.matching(&events, Some(predicate)).await {
                Err(Error::Query(_)) => return Ok(None),
                more => matched |= &more?,
            }
        }
        Ok((!tried.is_empty()).then_some((matched, tried)))
    }

    /// What a step's query keeps now, and its files, for these columns or else for all that they have.
    async fn kept_by(
        &self,
        step: &Step,
        log: &dyn Log,
        columns: Option<&[String]>,
    ) -> Result<(Segments, Option<Kept>)> {
        let (engine, query) = (&self.engine, step.landed.as_ref().map_or("", |own| &own.query));
        let table = engine.lake().table_by_id(step.write.space.number()).await?;
        let table =
            table.ok_or_else(|| Error::refused("the catalog has lost one of its tables"))?;
        let open = engine.catalog().get::<Open>(query).await?.filter(|_| !table.is_gone());
        let kept = open.and_then(|open| open.value.changes);
        let columns = columns.or(kept.as_ref().map(|kept| &*kept.columns)).unwrap_or_default();
        let folder = Table::state_folder(table.location()).join(query);
        Ok((Segments::new(engine.storage(), folder, log, columns), kept))
    }
}
