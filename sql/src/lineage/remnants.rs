//! Trying a condition on records that their stream may no longer have.
//!
//! What is left of a record is its position, which is its stamp; its time, which a landing keeps; and
//! the columns that were landed as they were, in the rows that its edges lead to.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::Arc;

use arrow::array::{
    ArrayRef, AsArray, Int32Array, Int64Array, RecordBatch, TimestampMicrosecondArray, UInt64Array,
};
use arrow::datatypes::{Schema, UInt64Type};
use futures::TryStreamExt;
use propnet_lake::{Table, assign};
use propnet_provenance::bulk::{Records, Shelf, Space};

use super::Step;
use crate::bind::Binding;
use crate::dialect::columns_in;
use crate::error::{Error, Result};
use crate::landing::Times;
use crate::part::{Extent, HIDDEN, Log, OFFSET, PARTITION, TIMESTAMP};
use crate::session::Session;
use crate::show::type_name;
use crate::source::{Content, Input, ROW};
use crate::trace::{Origin, Use};

/// How many records a condition is tried on at once.
const PIECE: usize = 1 << 18;

/// What a condition says of some records.
pub(super) struct Verdict {
    pub matched: Records,
    pub tried: Records,
    /// Whether that rests on the rows that were made of them, and not just on their positions.
    pub is_by_rows: bool,
}

/// One condition on the remnants of one step.
struct Trial<'a> {
    session: &'a Session,
    url: &'a str,
    predicate: &'a str,
    partitions: HashMap<Space, i32>,
    times: Times,
    waiting: Vec<RecordBatch>,
    matched: Records,
    tried: Records,
}

impl Step {
    /// The offsets that it has read of the stream with this URL.
    pub(super) fn read_of(&self, url: &str) -> Records {
        if let Some(arrived) = self.landed.as_ref().and_then(|landed| landed.arrived.as_ref()) {
            return arrived.get(url).cloned().unwrap_or_default();
        }
        let mut all = Records::default();
        if self.landed.is_some() && self.datasets.contains(url) {
            let ranges = self.write.reads.iter().filter_map(|read| Some((read.space, read.rows?)));
            ranges.for_each(|(space, (start, end))| all |= &space.range(start..end));
        }
        for binding in self.recipe.iter().flat_map(|recipe| recipe.bindings.values()) {
            if let Binding::Stream(excerpt) = binding
                && excerpt.stream.url == url
            {
                all |= &Extent::all_of(&excerpt.extents);
            }
        }
        all
    }

    /// For each column of a stream that it has landed unchanged, the position of the table's column.
    fn copies(&self, url: &str) -> BTreeMap<&str, usize> {
        let columns = self
            .lineage
            .iter()
            .filter(|_| self.landed.is_some() && !self.reads_again())
            .flat_map(|lineage| &lineage.columns);
        let copies =
            columns.enumerate().filter_map(|(at, origins)| match Vec::from_iter(origins)[..] {
                [Origin { dataset, column, how: Use::Identity }] if dataset == url => {
                    Some((&**column, at))
                }
                _ => None,
            });
        copies.filter(|(column, _)| !HIDDEN.contains(column)).collect()
    }
}

impl Session {
    /// Of the records that a step has `read`: those that meet a condition, and those that it could be
    /// tried on. There is no answer if it needs what the step has not kept.
    pub(super) async fn matching_remnants(
        &self,
        step: &Step,
        log: &Arc<dyn Log>,
        read: &Records,
        predicate: &str,
    ) -> Result<Option<Verdict>> {
        let (url, names) = (&*log.stream().url, columns_in(predicate)?);
        let Some(table) = self.engine.lake().table_by_id(step.write.space.number()).await? else {
            return Ok(None);
        };
        let times = step.landed.as_ref().and_then(|landed| landed.times.as_deref());
        if table.is_gone() || names.contains(TIMESTAMP) && step.landed.is_none() {
            return Ok(None);
        }
        let mut partitions = HashMap::new();
        for space in read.spaces() {
            if let Some(Content::Partition { number, .. }) =
                self.engine.edition(space).await?.map(|edition| edition.content)
            {
                partitions.insert(space, number);
            }
        }
        let times = Times::load(&self.engine, &table, times).await?;
        let (waiting, matched, tried) = Default::default();
        let mut trial =
            Trial { session: self, url, predicate, partitions, times, waiting, matched, tried };
        let mut copies = step.copies(url);
        copies.retain(|column, _| names.contains(*column));
        let outcome = match copies.is_empty() {
            true => trial.on_positions(read).await,
            false => trial.on_rows(step, &table, &copies, &log.schema()).await,
        };
        match outcome {
            // The condition has another column, or one has been vacuumed away.
            Err(Error::Query(_) | Error::Lake(propnet_lake::Error::Refused(_))) => Ok(None),
            outcome => outcome.map(|()| {
                Some(Verdict {
                    matched: trial.matched,
                    tried: trial.tried,
                    is_by_rows: !copies.is_empty(),
                })
            }),
        }
    }
}

impl Trial<'_> {
    async fn on_positions(&mut self, read: &Records) -> Result<()> {
        // The times say which offsets have had a record.
        let known = &self.times.records() & read;
        let mut stamps = if known.is_empty() { read } else { &known }.iter().peekable();
        while stamps.peek().is_some() {
            let piece = Vec::from_iter(stamps.by_ref().take(PIECE));
            self.add(Vec::new(), piece).await?;
        }
        self.flush().await
    }

    async fn on_rows(
        &mut self,
        step: &Step,
        table: &Table,
        copies: &BTreeMap<&str, usize>,
        stream: &Schema,
    ) -> Result<()> {
        let (space, runs) = (step.write.space, &step.write.runs);
        let names = BTreeSet::from_iter(runs.iter().filter_map(|run| run.edges.clone()));
        let partitions = self.partitions.clone();
        let parents = self.session.engine.walk(move |shelf| {
            let mut parents = Vec::new();
            for name in names {
                shelf.open(space, &name)?.each_direct(|row, record| {
                    parents.extend(
                        partitions.contains_key(&Space::split(record).0).then_some((row, record)),
                    );
                })?;
            }
            parents.sort_unstable();
            Ok(parents)
        });
        let (parents, rows) =
            (parents.await?, runs.iter().fold(Records::default(), |all, run| &all | &run.added));
        let then = step.shape.map_or_else(|| Ok(table.clone()), |shape| table.in_shape(shape))?;
        let (scan, _) =
            then.recall(&rows.rows(space), table.version(), &[], space.stamp(0)).await?;
        let mut batches = scan.numbered(ROW).batches();
        while let Some(batch) = batches.try_next().await? {
            let rows = batch.column(batch.num_columns() - 1).as_primitive::<UInt64Type>();
            let parent = |row: &u64| {
                parents.get(parents.partition_point(|(own, _)| own < row)).map_or(0, |edge| edge.1)
            };
            // A condition means something else on another type, and an item is not its list.
            let columns = copies.iter().map(|(&name, &at)| {
                let (values, own) = (batch.column(at), batch.column(at).data_type());
                match stream.field_with_name(name).map_or(own, |field| field.data_type()) {
                    kind if kind.is_nested() && type_name(kind) != type_name(own) => {
                        Err(Error::Query(String::new()))
                    }
                    kind => Ok((name, assign(name, values, kind)?)),
                }
            });
            let (columns, stamps) =
                (columns.collect::<Result<_>>()?, Vec::from_iter(rows.values().iter().map(parent)));
            self.add(columns, stamps).await?;
        }
        self.flush().await
    }

    async fn add(&mut self, mut columns: Vec<(&str, ArrayRef)>, stamps: Vec<u64>) -> Result<()> {
        let each = || stamps.iter().map(|&stamp| Space::split(stamp));
        let partitions =
            Int32Array::from_iter(each().map(|(space, _)| self.partitions.get(&space).copied()));
        let offsets = Int64Array::from_iter_values(each().map(|(_, offset)| offset as i64));
        let times =
            TimestampMicrosecondArray::from_iter(stamps.iter().map(|&stamp| self.times.of(stamp)));
        stamps.iter().for_each(|&stamp| self.tried.insert(stamp));
        columns.extend([
            (PARTITION, Arc::new(partitions) as ArrayRef),
            (OFFSET, Arc::new(offsets)),
            (TIMESTAMP, Arc::new(times.with_timezone_utc())),
            (ROW, Arc::new(UInt64Array::from(stamps))),
        ]);
        let nullable = columns.into_iter().map(|(name, values)| (name, values, true));
        self.waiting.push(RecordBatch::try_from_iter_with_nullable(nullable)?);
        match self.waiting.iter().map(RecordBatch::num_rows).sum::<usize>() {
            ..PIECE => Ok(()),
            _ => self.flush().await,
        }
    }

    async fn flush(&mut self) -> Result<()> {
        let Some(first) = self.waiting.first() else { return Ok(()) };
        let schema = Schema::new(&first.schema_ref().fields()[..first.num_columns() - 1]);
        let input = Input::of_batches(self.url, schema.into(), self.waiting.drain(..));
        self.matched |= &self.session.matching(&input, Some(self.predicate)).await?;
        Ok(())
    }
}
