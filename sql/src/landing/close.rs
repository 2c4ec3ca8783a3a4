//! Running a landing on the windows that close.
//!
//! Nothing is worked out before that. The query then runs on their records as it would on a table, so it
//! may have any aggregate, and its lineage is that of any statement.

use std::sync::Arc;

use arrow::array::RecordBatch;
use futures::{StreamExt, TryStreamExt};
use propnet_provenance::bulk::Records;

use super::open::{Piece, Segment};
use super::run::Arrival;
use super::segment::Segments;
use super::{Fired, Intake, Landing, Open, Outlet};
use crate::error::Result;
use crate::part::Extent;
use crate::source::{Closed, Excerpt, Held, Input, Supply, all_but};
use crate::trace::Pen;
use crate::window::{Grid, Span, Spans};
use crate::write::Sink;

/// Windows that are overdue close in rounds, and not all in one statement. A round takes about this many of
/// the kept records, beside the new ones: so closing is never slower than reading.
const ROUND_RECORDS: u64 = 1 << 19;

/// How far a query has come that keeps records.
#[derive(Clone, Debug, Default)]
pub struct Tide {
    /// As they were last committed.
    pub open: Open,
    /// The windows that end by this time may close. Those that count rows close as they fill.
    pub watermark: i64,
}

impl Landing {
    /// Whether a watermark closes a window that may have records.
    pub fn is_due(&self, open: &Open, watermark: i64) -> bool {
        let (grids, span) = (self.grids(), Span { after: open.closed(), until: watermark });
        pieces(open).any(|(at, Piece { first, last, .. })| {
            !grids[at].counts_rows() && grids[at].ends(*first, *last, span).next().is_some()
        })
    }

    pub(super) async fn close(
        &self,
        arrival: Arrival,
        Tide { mut open, watermark }: Tide,
        pen: Option<Pen>,
        outlet: Option<&dyn Outlet>,
    ) -> Result<Fired> {
        let Arrival { session, feed, ruled, mut retracted, times } = arrival;
        retracted |= &self.note_ruled(&ruled);
        let (grids, new) = (self.grids(), Piece::all(&feed.batches));
        let spans = match grids[feed.stream].counts_rows() {
            true => filled(&open, &new),
            false => {
                let span = overdue(&open, &grids, watermark);
                let all = pieces(&open).map(|(_, piece)| piece).chain(&new);
                let spans = all.map(|piece| (piece.extent.space, span)).collect();
                open.closed = Some(span.until);
                spans
            }
        };

        let (mut excerpts, mut inputs) = (Vec::new(), Vec::new());
        for at in 0..self.inlets.len() {
            let new = if at == feed.stream { &feed.batches[..] } else { &[] };
            let (excerpt, input) = self.closing(at, &open, new, &spans, &retracted).await?;
            excerpts.push(excerpt);
            inputs.push(input);
        }
        let landed = match excerpts.iter().all(|excerpt| excerpt.extents.is_empty()) {
            true => {
                Sink::new(&self.table(), self.table().writer()?, Vec::new(), 0, None)?
                    .finish()
                    .await?
            }
            false => self.write(&session, inputs, None, pen, outlet).await?.0,
        };

        let inlet = &self.inlets[feed.stream];
        let (files, purged) = (self.segments(inlet), self.rulings.purged_with(&ruled));
        open.free(&grids, &spans);
        open.keep(feed.stream, grids[feed.stream], &files, &feed.batches, &spans, &purged).await?;
        open.generation += 1;
        let mut read = feed.extents.clone();
        excerpts.iter().flat_map(|own| &own.extents).for_each(|extent| extent.add_to(&mut read));
        Ok(Fired {
            accepted: &inlet.passing(&session, &feed.batches)? - &retracted,
            open: Some(open),
            landed,
            dropped: &retracted & &Extent::all_of(&read),
            withheld: Records::default(),
            stream: feed.stream,
            extents: feed.extents,
            records: feed.records,
            excerpts,
            ruled,
            times,
            started: session.micros,
        })
    }

    /// The windows of one stream that close, from the records that are kept and the new ones.
    async fn closing(
        &self,
        stream: usize,
        open: &Open,
        new: &[RecordBatch],
        spans: &Spans,
        retracted: &Records,
    ) -> Result<(Excerpt, Input)> {
        let (inlet, grid) = (&self.inlets[stream], self.grids()[stream]);
        let (files, mut names) = (self.segments(inlet), Vec::new());
        let wanted = |space| spans.get(&space).map_or(0..0, |&span| grid.places(span));
        let mut due = Piece::those(new, wanted)?;
        for Segment { file, pieces, .. } in open.segments.iter().filter(|own| own.stream == stream)
        {
            let mut own = pieces.clone();
            own.retain(|piece| {
                let wanted = wanted(piece.extent.space);
                wanted.start.max(piece.first) < wanted.end.min(piece.last + 1)
            });
            let is_whole = |piece: &Piece| {
                let wanted = wanted(piece.extent.space);
                wanted.contains(&piece.first) && wanted.contains(&piece.last)
            };
            // A correction needs all the records that are noted here, so they must be no more than it takes.
            if !own.iter().all(is_whole) {
                own = Piece::those(&files.read_places(file).await?, wanted)?;
            }
            names.extend((!own.is_empty()).then(|| file.clone()));
            due.extend(own);
        }
        let (mut closed, mut extents) = (Closed::default(), Vec::new());
        for Piece { extent, records, first, .. } in due {
            closed.spans.insert(extent.space, spans[&extent.space]);
            closed.records |= &records;
            closed.note_first(extent.space, first);
            extent.add_to(&mut extents);
        }
        let Intake { stream, windows, .. } = inlet.intake.clone();
        let records = supply(files, names, new.to_vec(), retracted & &closed.records);
        let input = inlet.input.spreading(closed.spans.clone(), records);
        Ok((Excerpt { stream, extents, held: Held::Closed(closed), windows }, input))
    }

    /// Adds to what standing retractions have found since it was prepared, and gives all of that. Those
    /// records may still be among those that it keeps.
    pub(super) fn note_ruled(&self, ruled: &[(String, Records)]) -> Records {
        let mut all = self.ruled.lock();
        ruled.iter().for_each(|(_, records)| *all |= records);
        all.clone()
    }

    fn grids(&self) -> Vec<Grid> {
        self.inlets.iter().filter_map(|inlet| Some(inlet.intake.windows.as_ref()?.grid)).collect()
    }
}

/// Those that are kept, each with the position of its stream.
fn pieces(open: &Open) -> impl Iterator<Item = (usize, &Piece)> {
    open.segments.iter().flat_map(|own| own.pieces.iter().map(|piece| (own.stream, piece)))
}

/// The windows of rows that some new records have filled. Those of a partition that has been replaced
/// never will be, and are given up.
fn filled(open: &Open, new: &[Piece]) -> Spans {
    let span = |piece: &Piece| Span { after: piece.first, until: piece.last + 1 };
    let is_read = |old: &Extent| new.iter().any(|piece| piece.extent.partition == old.partition);
    let old = pieces(open).map(|(_, piece)| &piece.extent).filter(|old| is_read(old));
    let mut spans = Spans::from_iter(old.map(|old| (old.space, Span::BEYOND)));
    spans.extend(new.iter().map(|piece| (piece.extent.space, span(piece))));
    spans
}

/// The first of the open windows of time that end by `until`, as many as make one round.
fn overdue(open: &Open, grids: &[Grid], until: i64) -> Span {
    let (after, mut pieces) = (open.closed(), Vec::from_iter(pieces(open)));
    pieces.sort_by_key(|(_, piece)| piece.last);
    let mut records = 0;
    let limit = pieces.iter().find_map(|&(stream, piece)| {
        records += piece.records.len();
        (records > ROUND_RECORDS).then(|| grids[stream].first_end(piece.last.max(after)))
    });
    Span { after, until: until.min(limit.unwrap_or(i64::MAX)).max(after) }
}

/// The records of some files and the new ones, all but the `retracted`.
fn supply(
    files: Segments,
    names: Vec<String>,
    new: Vec<RecordBatch>,
    retracted: Records,
) -> Arc<Supply> {
    Arc::new(move |_| {
        let (batches, retracted) = (files.read_all(names.clone(), new.clone()), retracted.clone());
        batches.map_ok(move |batch| all_but(&batch, &retracted)).boxed()
    })
}
