//! The stream cell: the records that have been read and not yet committed.

use std::collections::BTreeMap;
use std::ops::Range;

use propnet_provenance::bulk::Space;
use propnet_runtime::lattice::Lattice;
use serde::{Deserialize, Serialize};

use crate::chunk::Chunk;

/// Records by partition and offset, above a floor for each partition.
///
/// A merge trims what is delivered again to what is new, wherever its chunks start and end, and drops
/// what is below the higher floor. A position has the same record whoever has read it, so two are equal
/// if they have the same floors and offsets.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(super) struct Backlog(BTreeMap<Space, Lane>);

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
struct Lane {
    floor: u64,
    /// In order, with no overlap.
    chunks: Vec<Chunk>,
}

/// The offset to land up to, in each partition that has anything to land.
pub(super) type Cut = BTreeMap<Space, u64>;

impl Backlog {
    pub fn of(chunk: Chunk) -> Self {
        Self([(chunk.extent.space, Lane { floor: 0, chunks: vec![chunk] })].into())
    }

    /// It says that all before these offsets has been committed.
    pub fn above(floors: &Cut) -> Self {
        Self(
            floors
                .iter()
                .map(|(&space, &floor)| (space, Lane { floor, chunks: Vec::new() }))
                .collect(),
        )
    }

    /// What follows the floors with nothing missing, in some partitions and up to so many rows.
    pub fn cut(&self, mut rows: usize, is_wanted: impl Fn(Space) -> bool) -> Cut {
        let mut cut = Cut::new();
        for (&space, lane) in self.0.iter().filter(|(space, _)| is_wanted(**space)) {
            let mut end = lane.floor;
            for chunk in &lane.chunks {
                if chunk.extent.offsets.start != end || rows == 0 {
                    break;
                }
                end = chunk.offset_of(rows).unwrap_or(chunk.extent.offsets.end);
                rows = rows.saturating_sub(chunk.rows.num_rows());
            }
            cut.extend((end > lane.floor).then_some((space, end)));
        }
        cut
    }

    /// Its chunks up to a cut, by partition and in order.
    pub fn before(&self, cut: &Cut) -> Vec<Chunk> {
        let lanes = cut.iter().filter_map(|(space, &end)| Some((self.0.get(space)?, end)));
        lanes
            .flat_map(|(lane, end)| {
                lane.chunks.iter().filter_map(move |chunk| chunk.within(0..end))
            })
            .collect()
    }

    fn outline(&self) -> impl Iterator<Item = (Space, u64, Vec<Range<u64>>)> {
        let lanes = self.0.iter().map(|(&space, lane)| (space, lane.floor, lane.ranges()));
        lanes.filter(|(_, floor, ranges)| *floor > 0 || !ranges.is_empty())
    }
}

impl Lane {
    /// The parts of a chunk that it lacks, above a floor.
    fn missing(&self, chunk: &Chunk, floor: u64) -> Vec<Chunk> {
        let (mut start, mut parts) = (floor.max(chunk.extent.offsets.start), Vec::new());
        let later =
            &self.chunks[self.chunks.partition_point(|own| own.extent.offsets.end <= start)..];
        for own in later
            .iter()
            .map(|own| &own.extent.offsets)
            .take_while(|own| own.start < chunk.extent.offsets.end)
        {
            parts.extend(chunk.within(start..own.start));
            start = own.end;
        }
        parts.extend(chunk.within(start..u64::MAX));
        parts
    }

    fn merge(&mut self, other: &Self) -> Option<Self> {
        let floor = self.floor.max(other.floor);
        let new = Vec::from_iter(other.chunks.iter().flat_map(|chunk| self.missing(chunk, floor)));
        let delta = Self { floor: if floor > self.floor { floor } else { 0 }, chunks: new };
        if floor > self.floor {
            self.chunks =
                self.chunks.iter().filter_map(|chunk| chunk.within(floor..u64::MAX)).collect();
            self.floor = floor;
        }
        for chunk in &delta.chunks {
            let at = self
                .chunks
                .partition_point(|own| own.extent.offsets.start < chunk.extent.offsets.start);
            self.chunks.insert(at, chunk.clone());
        }
        (delta.floor > 0 || !delta.chunks.is_empty()).then_some(delta)
    }

    fn ranges(&self) -> Vec<Range<u64>> {
        let rows =
            self.chunks.chunk_by(|one, next| one.extent.offsets.end == next.extent.offsets.start);
        rows.map(|row| row[0].extent.offsets.start..row[row.len() - 1].extent.offsets.end).collect()
    }
}

impl PartialEq for Backlog {
    fn eq(&self, other: &Self) -> bool {
        self.outline().eq(other.outline())
    }
}

impl Lattice for Backlog {
    fn name() -> String {
        "stream backlog".to_owned()
    }

    fn merge(&mut self, other: &Self) -> Option<Self> {
        let new = other.0.iter().filter_map(|(&space, lane)| {
            Some((space, self.0.entry(space).or_default().merge(lane)?))
        });
        Some(Self(new.collect())).filter(|delta| !delta.0.is_empty())
    }

    fn covers(&self, other: &Self) -> bool {
        let none = Lane::default();
        other.0.iter().all(|(space, lane)| {
            let own = self.0.get(space).unwrap_or(&none);
            own.floor >= lane.floor
                && lane.chunks.iter().all(|chunk| own.missing(chunk, own.floor).is_empty())
        })
    }

    fn bottom() -> Option<Self> {
        Some(Self::default())
    }
}

#[cfg(test)]
mod tests {
    use arrow::datatypes::Fields;
    use proptest::prelude::*;

    use super::*;
    use crate::decode::Builder;
    use crate::source::Partition;

    /// Every third offset has a reject, and the others a row.
    fn delivery(number: u64, offsets: Range<u64>) -> Backlog {
        let partition = Partition {
            number: number as i32,
            space: Space::new(number).unwrap(),
            source: String::new(),
            file: None,
        };
        let mut builder = Builder::new(&partition, offsets.start, &Fields::empty());
        for offset in offsets {
            builder
                .add(offset, None, &[], |row| {
                    Ok(if offset % 3 == 0 { Err("bad".into()) } else { row.push_parts(|_| Ok(())) })
                })
                .unwrap();
        }
        builder.finish().unwrap().map(Backlog::of).unwrap_or_default()
    }

    fn merged(parts: impl IntoIterator<Item = Backlog>) -> Backlog {
        parts
            .into_iter()
            .fold(Backlog::default(), |mut all, part| all.merge(&part).map_or(all.clone(), |_| all))
    }

    #[test]
    fn it_is_a_lattice() {
        let chunk = (1..3_u64, 0..12_u64, 0..6_u64)
            .prop_map(|(number, start, length)| delivery(number, start..start + length));
        let floor = (1..3_u64, 0..12_u64).prop_map(|(number, floor)| {
            Backlog::above(&[(Space::new(number).unwrap(), floor)].into())
        });
        propnet_runtime::laws::check(
            prop::collection::vec(prop_oneof![3 => chunk, 1 => floor], 0..4).prop_map(merged),
        )
        .unwrap();
    }

    #[test]
    fn a_redelivery_is_trimmed_to_what_is_new_wherever_its_chunks_end() {
        let space = Space::new(1).unwrap();
        for seed in 0..200 {
            let mut random = fastrand::Rng::with_seed(seed);
            let floor = random.u64(..20);
            let mut parts = Vec::from_iter(
                (0..8).map(|_| random.u64(..30)).map(|start| delivery(1, start..30.min(start + 9))),
            );
            parts.extend([
                delivery(1, 0..13),
                delivery(1, 13..30),
                Backlog::above(&[(space, floor)].into()),
            ]);
            random.shuffle(&mut parts);
            let backlog = merged(parts);
            let mut stamps = Vec::from_iter(
                backlog.before(&backlog.cut(usize::MAX, |_| true)).iter().flat_map(Chunk::stamps),
            );
            stamps.sort_unstable();
            assert_eq!(stamps, Vec::from_iter(space.range(floor..30).iter()), "seed {seed}");
        }
    }

    #[test]
    fn a_cut_ends_at_a_missing_offset_or_after_so_many_rows() {
        let (space, backlog) = (
            Space::new(1).unwrap(),
            merged([delivery(1, 0..4), delivery(1, 4..8), delivery(1, 9..12)]),
        );
        assert_eq!([usize::MAX, 3, 1].map(|rows| backlog.cut(rows, |_| true)[&space]), [8, 5, 2]);
    }
}
