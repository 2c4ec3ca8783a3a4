//! What one commit takes of a query's records, and the part of that for each of its landings.

use arrow::array::RecordBatch;
use propnet_sql::part::{Extent, Feed, Intake, Open, Tide, those};
use serde::{Deserialize, Serialize};

use super::aside::Aside;
use super::backlog::Cut;
use super::watermark::Admission;
use crate::Result;
use crate::chunk::Chunk;

/// Its records are all of one stream. It has none if it only closes windows, or follows a lookup or a retraction.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct Round {
    /// The position of that stream among the query's.
    pub stream: usize,
    pub cut: Cut,
    /// It is there if the query has windows.
    pub admission: Option<Admission>,
}

impl Round {
    /// The tables that it sets some of its records aside in.
    pub fn asides(&self, chunks: &[Chunk]) -> Vec<Aside> {
        let has_rejects = chunks.iter().any(|chunk| chunk.rejects.num_rows() > 0);
        let has_late = self.admission.as_ref().is_some_and(|own| !own.late.is_empty());
        [has_rejects.then_some(Aside::Rejects), has_late.then_some(Aside::Late)]
            .into_iter()
            .flatten()
            .collect()
    }

    /// What the query itself is run on.
    pub fn rows(&self, chunks: &[Chunk], intake: &Intake, open: &Open) -> Result<Feed> {
        let Some((windows, admission)) = intake.windows.as_ref().zip(self.admission.as_ref())
        else {
            let tide = intake.key.as_ref().map(|_| Tide { open: open.clone(), ..Tide::default() });
            return Ok(Feed {
                tide,
                ..feed(chunks, chunks.iter().map(|chunk| chunk.rows.clone()))
            });
        };
        let mut batches = Vec::new();
        for own in Chunk::by_partition(chunks) {
            let space = own[0].extent.space;
            let mut before = admission.reached[&space].0.unwrap_or(0);
            for Chunk { rows, .. } in own {
                let mut placed = windows.placed(rows, before)?;
                before += rows.num_rows() as i64;
                for late in admission.late_in(space) {
                    placed = those(&placed, |stamp| !late.records.contains(stamp));
                }
                batches.push(placed);
            }
        }
        let tide = Tide { open: open.clone(), watermark: admission.watermark };
        Ok(Feed { stream: self.stream, tide: Some(tide), ..feed(chunks, batches) })
    }

    /// What is set aside in one table, if anything is.
    pub fn aside(&self, aside: Aside, chunks: &[Chunk], intake: &Intake) -> Result<Option<Feed>> {
        let mut batches = Vec::new();
        for Chunk { extent, rows, rejects, .. } in chunks {
            match (aside, intake.windows.as_ref().zip(self.admission.as_ref())) {
                (Aside::Rejects, _) => batches.push(rejects.clone()),
                (Aside::Late, Some((windows, admission))) => {
                    for late in admission.late_in(extent.space) {
                        batches.push(late.among(rows, windows, &intake.columns)?);
                    }
                }
                (Aside::Late, None) => {}
            }
        }
        let records = batches.iter().map(|batch| batch.num_rows() as u64).sum();
        Ok((records > 0).then(|| Feed { records, ..feed(chunks, batches) }))
    }
}

fn feed(chunks: &[Chunk], batches: impl IntoIterator<Item = RecordBatch>) -> Feed {
    let extents = Chunk::by_partition(chunks).map(|own| Extent {
        offsets: own[0].extent.offsets.start..own[own.len() - 1].extent.offsets.end,
        ..own[0].extent.clone()
    });
    Feed {
        extents: extents.collect(),
        records: chunks.iter().map(Chunk::records).sum(),
        batches: batches.into_iter().filter(|batch| batch.num_rows() > 0).collect(),
        ..Feed::default()
    }
}
