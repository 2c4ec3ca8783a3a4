//! Stamps for records, and sets of them.

use std::fmt;
use std::ops::{BitAnd, BitOr, BitOrAssign, Range, RangeInclusive, Sub, SubAssign};

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use roaring::{RoaringBitmap, RoaringTreemap};
use serde::{Deserialize, Deserializer, Serialize, Serializer, de, ser};

const ROW_BITS: u32 = 40;

/// Stamps below this are those of partial results, which mean nothing outside their firing.
pub(super) const FIRST_RECORD: u64 = 1 << ROW_BITS;

/// What numbers its records: a table, or one state of a file. A record's stamp is its space and its number.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Space(u32);

impl Space {
    /// The greatest number that a record can have.
    pub const LAST_ROW: u64 = FIRST_RECORD - 1;

    /// The space with a number from 1 to 2²⁴ − 1.
    pub fn new(number: u64) -> Option<Self> {
        (1..1 << (u64::BITS - ROW_BITS)).contains(&number).then_some(Self(number as u32))
    }

    /// The space of a stamp, and the record's number in it.
    pub fn split(stamp: u64) -> (Self, u64) {
        (Self((stamp >> ROW_BITS) as u32), stamp & Self::LAST_ROW)
    }

    /// Its number.
    pub fn number(self) -> u64 {
        self.0.into()
    }

    /// The stamp of a record. Those of the records that follow it are consecutive.
    pub fn stamp(self, row: u64) -> u64 {
        self.number() << ROW_BITS | row & Self::LAST_ROW
    }

    /// The stamps of the records with these numbers.
    pub fn records(self, rows: &RoaringTreemap) -> Records {
        let first = self.0 << (ROW_BITS - 32);
        let own = rows.bitmaps().filter(|&(high, _)| high >> (ROW_BITS - 32) == 0);
        Records(RoaringTreemap::from_bitmaps(own.map(|(high, low)| (first | high, low.clone()))))
    }

    /// The stamps of the records with the numbers in a range.
    pub fn range(self, rows: Range<u64>) -> Records {
        let mut all = RoaringTreemap::new();
        all.insert_range(rows.start..rows.end.min(FIRST_RECORD));
        self.records(&all)
    }

    fn of_high_half(high: u32) -> Self {
        Self(high >> (ROW_BITS - 32))
    }
}

impl fmt::Display for Space {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

/// A set of records, by their stamps.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Records(RoaringTreemap);

impl Records {
    /// Some stamps that mostly follow one another. It is quicker for those than collecting them.
    pub fn from_runs(stamps: &[u64]) -> Self {
        let mut all = RoaringTreemap::new();
        for run in stamps.chunk_by(|one, next| one.checked_add(1) == Some(*next)) {
            all.insert_range(run[0]..=run[run.len() - 1]);
        }
        Self(all)
    }

    /// How many there are.
    pub fn len(&self) -> u64 {
        self.0.len()
    }

    /// Whether there are none.
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Whether it has this one.
    pub fn contains(&self, stamp: u64) -> bool {
        self.0.contains(stamp)
    }

    /// Adds one.
    pub fn insert(&mut self, stamp: u64) {
        self.0.insert(stamp);
    }

    /// Takes one out.
    pub fn remove(&mut self, stamp: u64) {
        self.0.remove(stamp);
    }

    /// Whether the two have a record in common.
    pub fn meets(&self, other: &Self) -> bool {
        !self.0.is_disjoint(&other.0)
    }

    /// Their stamps, in ascending order.
    pub fn iter(&self) -> impl Iterator<Item = u64> {
        self.0.iter()
    }

    /// The spaces that they are in, in ascending order.
    pub fn spaces(&self) -> Vec<Space> {
        let mut spaces = Vec::from_iter(self.halves().map(|(high, _)| Space::of_high_half(high)));
        spaces.dedup();
        spaces
    }

    /// Those of one space.
    pub fn within(&self, space: Space) -> Self {
        space.records(&self.rows(space))
    }

    /// The numbers of those of one space.
    pub fn rows(&self, space: Space) -> RoaringTreemap {
        let own = self.halves().filter(|&(high, _)| Space::of_high_half(high) == space);
        RoaringTreemap::from_bitmaps(
            own.map(|(high, low)| (high % (1 << (ROW_BITS - 32)), low.clone())),
        )
    }

    pub(super) fn any_in(&self, stamps: RangeInclusive<u64>) -> bool {
        let (first, last) = stamps.into_inner();
        self.halves().any(|(high, low)| {
            let start = u64::from(high) << 32;
            let end = start | u64::from(u32::MAX);
            first <= end
                && start <= last
                && low.range_cardinality(first.max(start) as u32..=last.min(end) as u32) > 0
        })
    }

    fn halves(&self) -> impl Iterator<Item = (u32, &RoaringBitmap)> {
        self.0.bitmaps().filter(|(_, low)| !low.is_empty())
    }
}

impl FromIterator<u64> for Records {
    fn from_iter<I: IntoIterator<Item = u64>>(stamps: I) -> Self {
        Self(stamps.into_iter().collect())
    }
}

impl BitOr for &Records {
    type Output = Records;

    fn bitor(self, other: Self) -> Records {
        Records(&self.0 | &other.0)
    }
}

impl BitAnd for &Records {
    type Output = Records;

    fn bitand(self, other: Self) -> Records {
        Records(&self.0 & &other.0)
    }
}

impl Sub for &Records {
    type Output = Records;

    fn sub(self, other: Self) -> Records {
        Records(&self.0 - &other.0)
    }
}

impl BitOrAssign<&Self> for Records {
    fn bitor_assign(&mut self, other: &Self) {
        self.0 |= &other.0;
    }
}

impl SubAssign<&Self> for Records {
    fn sub_assign(&mut self, other: &Self) {
        self.0 -= &other.0;
    }
}

/// As Base64 of the portable format of 64-bit Roaring bitmaps.
impl Serialize for Records {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let (mut compact, mut bytes) = (self.0.clone(), Vec::new());
        compact.optimize();
        compact.serialize_into(&mut bytes).map_err(ser::Error::custom)?;
        BASE64_STANDARD.encode(bytes).serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for Records {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let bytes = BASE64_STANDARD
            .decode(String::deserialize(deserializer)?)
            .map_err(de::Error::custom)?;
        RoaringTreemap::deserialize_from(&bytes[..]).map(Self).map_err(de::Error::custom)
    }
}
