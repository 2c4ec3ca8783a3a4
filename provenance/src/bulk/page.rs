//! Some thousand edges, packed.
//!
//! The stamps that were made, then those that were used. Each list is in blocks of 256. A block has
//! its least stamp, and then the low and the high halves of each stamp's distance from that, each
//! after one byte that says how many bits they take.

use std::io;
use std::ops::RangeInclusive;

use bitpacking::{BitPacker, BitPacker8x};
use xxhash_rust::xxh3::xxh3_64;

const BLOCK: usize = BitPacker8x::BLOCK_LEN;

/// The most edges in a page.
pub(super) const CAPACITY: usize = 32 * BLOCK;

/// Edges, in the order that they were noted.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(super) struct Page {
    pub made: Vec<u64>,
    pub used: Vec<u64>,
    /// Whether each leads from an earlier form of a record to a later one.
    pub replaces: bool,
}

/// What an index says of a page.
#[derive(Clone, Debug)]
pub(super) struct Summary {
    pub made: RangeInclusive<u64>,
    pub used: RangeInclusive<u64>,
    pub offset: u64,
    pub bytes: u32,
    pub edges: u16,
    pub replaces: bool,
    pub checksum: u64,
}

impl Page {
    pub fn pairs(&self) -> impl DoubleEndedIterator<Item = (u64, u64)> {
        self.made.iter().copied().zip(self.used.iter().copied())
    }

    /// Packs from one to [`CAPACITY`] edges. The summary has no offset yet.
    pub fn pack(made: &[u64], used: &[u64], replaces: bool) -> (Summary, Vec<u8>) {
        let mut packed = Vec::with_capacity(made.len() * 4);
        let summary = Summary {
            made: pack_list(made, &mut packed),
            used: pack_list(used, &mut packed),
            offset: 0,
            bytes: packed.len() as u32,
            edges: made.len() as u16,
            replaces,
            checksum: xxh3_64(&packed),
        };
        (summary, packed)
    }

    /// Becomes the page that was packed so.
    pub fn unpack(&mut self, summary: &Summary, mut packed: &[u8]) -> io::Result<()> {
        self.replaces = summary.replaces;
        let whole = xxh3_64(packed) == summary.checksum
            && unpack_list(&mut packed, summary.edges.into(), &mut self.made).is_some()
            && unpack_list(&mut packed, summary.edges.into(), &mut self.used).is_some();
        if whole { Ok(()) } else { Err(damaged()) }
    }
}

impl Summary {
    pub const BYTES: usize = 7 * 8;

    pub fn encode(&self) -> impl Iterator<Item = u8> + use<> {
        let sizes =
            u64::from(self.bytes) | u64::from(self.edges) << 32 | u64::from(self.replaces) << 48;
        let (made, used) = (&self.made, &self.used);
        let words = [
            *made.start(),
            *made.end(),
            *used.start(),
            *used.end(),
            self.offset,
            sizes,
            self.checksum,
        ];
        words.into_iter().flat_map(u64::to_le_bytes)
    }

    pub fn decode(bytes: &[u8; Self::BYTES]) -> Self {
        let word = |at: usize| u64::from_le_bytes(bytes.as_chunks().0[at]);
        Self {
            made: word(0)..=word(1),
            used: word(2)..=word(3),
            offset: word(4),
            bytes: word(5) as u32,
            edges: (word(5) >> 32) as u16,
            replaces: word(5) >> 48 != 0,
            checksum: word(6),
        }
    }
}

pub(super) fn damaged() -> io::Error {
    io::Error::new(io::ErrorKind::InvalidData, "it is cut short or damaged")
}

/// Gives the range of the stamps.
fn pack_list(stamps: &[u64], packed: &mut Vec<u8>) -> RangeInclusive<u64> {
    let (packer, mut half) = (BitPacker8x::new(), [0; BLOCK]);
    let (mut first, mut last) = (u64::MAX, 0);
    for block in stamps.chunks(BLOCK) {
        let (least, most) = block
            .iter()
            .fold((u64::MAX, 0), |(least, most), &stamp| (stamp.min(least), stamp.max(most)));
        (first, last) = (first.min(least), last.max(most));
        packed.extend(least.to_le_bytes());
        half[block.len()..].fill(0);
        let all_bits = u64::BITS - (most - least).leading_zeros();
        for (shift, bits) in [(0, all_bits.min(32)), (32, all_bits.saturating_sub(32))] {
            packed.push(bits as u8);
            if bits > 0 {
                half.iter_mut()
                    .zip(block)
                    .for_each(|(half, stamp)| *half = ((stamp - least) >> shift) as u32);
                let start = packed.len();
                packed.resize(start + BitPacker8x::compressed_block_size(bits as u8), 0);
                packer.compress(&half, &mut packed[start..], bits as u8);
            }
        }
    }
    first..=last
}

fn unpack_list(packed: &mut &[u8], count: usize, stamps: &mut Vec<u64>) -> Option<()> {
    let (packer, mut half) = (BitPacker8x::new(), [0; BLOCK]);
    stamps.resize(count, 0);
    for block in stamps.chunks_mut(BLOCK) {
        block.fill(u64::from_le_bytes(packed.split_off(..8)?.try_into().ok()?));
        for shift in [0, 32] {
            let bits = packed.split_off_first().copied().filter(|&bits| bits <= 32)?;
            if bits > 0 {
                packer.decompress(
                    packed.split_off(..BitPacker8x::compressed_block_size(bits))?,
                    &mut half,
                    bits,
                );
                for (stamp, half) in block.iter_mut().zip(half) {
                    *stamp = stamp.wrapping_add(u64::from(half) << shift);
                }
            }
        }
    }
    Some(())
}
