//! What a query keeps of a change log: the events that its current rows are made of.

use std::mem::take;
use std::sync::Arc;

use arrow::array::RecordBatch;
use propnet_provenance::bulk::Records;
use serde::{Deserialize, Serialize};

use super::open::JOINED_BYTES;
use super::segment::Segments;
use crate::changes::{Latest, Picks, Shift, sifted};
use crate::error::Result;
use crate::part::{Extent, Stream};
use crate::source::{Supply, all_but, stamps};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct Kept {
    /// All that it has read, and how many records those were, whether they could be decoded or not.
    pub extents: Vec<Extent>,
    pub records: u64,
    /// The retracted ones among them, which it has left out.
    pub lost: Records,
    /// Those of these that its rows were made of. Its files still have them, so that a restore needs no stream.
    pub spare: Records,
    /// How its files have been decoded, and the columns that they all have.
    pub stream: Stream,
    pub columns: Vec<String>,
    /// The oldest first. They may also have events that later ones have outdated.
    pub files: Vec<String>,
}

/// What is known of those files.
pub(super) struct Store {
    pub latest: Latest,
    parts: Vec<Part>,
}

struct Part {
    file: String,
    events: Records,
    /// The memory that those take.
    bytes: usize,
}

impl Kept {
    /// Whether its files are all that it takes to give these columns of a stream, without the `lost` events.
    pub fn suffices(&self, stream: &Stream, columns: &[String], lost: &Records) -> bool {
        self.stream == *stream
            && self.lost == *lost
            && columns.iter().all(|own| self.columns.contains(own))
    }
}

impl Store {
    /// One with no files yet.
    pub fn new(latest: Latest) -> Self {
        Self { latest, parts: Vec::new() }
    }

    pub async fn load(files: &Segments, kept: &Kept, key: &[String]) -> Result<Self> {
        let mut store = Self::new(Latest::new(key));
        for file in &kept.files {
            let batches = files.read(file).await?;
            for batch in &batches {
                store.latest.add(&all_but(batch, &kept.lost), &mut Shift::default())?;
            }
            store.parts.push(Part::of(file.clone(), &batches));
        }
        Ok(store)
    }

    /// Gives some rows, from its files and from `new` events.
    pub fn supply(&self, files: &Segments, picks: Picks, new: &[RecordBatch]) -> Arc<Supply> {
        let parts = self.parts.iter().filter(|part| picks.meets(&part.events));
        let names = Vec::from_iter(parts.map(|part| part.file.clone()));
        let (files, picks, new) = (files.clone(), Arc::new(picks), new.to_vec());
        Arc::new(move |_| Arc::clone(&picks).rows(files.read_all(names.clone(), new.clone())))
    }

    /// Writes those of some new events that are needed or `spare`, and gives the names of all its files.
    ///
    /// A file is written again once half of it is outdated, or with half as much that is newer. So the
    /// files are at most twice what is needed, and an event is written a few times in its life.
    pub async fn keep(
        &mut self,
        files: &Segments,
        generation: u64,
        new: &[RecordBatch],
        spare: &Records,
    ) -> Result<Vec<String>> {
        let needed = &(self.latest.needed() | spare);
        let sift = |batches: &[RecordBatch]| {
            let each = batches.iter().filter_map(|batch| sifted(batch, needed).transpose());
            each.collect::<Result<Vec<_>>>()
        };
        // Both go from the newest to the oldest.
        let (mut done, mut open) = (Vec::new(), sift(new)?);
        while let Some(part) = self.parts.pop() {
            let (live, all) = ((&part.events & needed).len(), part.events.len());
            if live == 0 {
                continue;
            }
            let newer = open.iter().map(RecordBatch::num_rows).sum::<usize>() as u64;
            let share = (part.bytes as u64 * live / all) as usize;
            let joins = live <= 2 * newer && share + bytes(&open) <= JOINED_BYTES;
            if !joins {
                write(files, generation, take(&mut open), &mut done).await?;
            }
            if joins || 2 * live < all {
                open.splice(..0, sift(&files.read(&part.file).await?)?);
            } else {
                done.push(part);
            }
        }
        write(files, generation, open, &mut done).await?;
        self.parts.extend(done.into_iter().rev());
        Ok(self.parts.iter().map(|part| part.file.clone()).collect())
    }
}

impl Part {
    fn of(file: String, batches: &[RecordBatch]) -> Self {
        let events = batches.iter().flat_map(stamps).copied().collect();
        Self { file, events, bytes: bytes(batches) }
    }
}

/// Puts events in files, the newest first.
async fn write(
    files: &Segments,
    generation: u64,
    mut batches: Vec<RecordBatch>,
    done: &mut Vec<Part>,
) -> Result<()> {
    while !batches.is_empty() {
        let mut size = 0;
        let fitting = batches.iter().rev().take_while(|batch| {
            size += batch.get_array_memory_size();
            size <= JOINED_BYTES
        });
        let last = batches.split_off(batches.len() - fitting.count().max(1));
        done.push(Part::of(files.write(generation, &last).await?, &last));
    }
    Ok(())
}

fn bytes(batches: &[RecordBatch]) -> usize {
    batches.iter().map(RecordBatch::get_array_memory_size).sum()
}
