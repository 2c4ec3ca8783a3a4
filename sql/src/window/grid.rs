//! Where windows start and end.

use std::fmt;
use std::ops::Range;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

use crate::error::{Error, Result};

/// No place is farther from 0, and no window longer, so that their sums cannot overflow. In
/// microseconds it is some 9,000 years.
pub(super) const FARTHEST: i64 = 1 << 58;
/// How many windows one record may be in.
const MAX_OVERLAP: i64 = 100_000;

/// Windows of one size that start at each multiple of a step. A record's *place* among them is its time
/// in microseconds, or the number of records before it in its partition.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Grid {
    pub(crate) unit: Unit,
    pub(crate) size: i64,
    advance: i64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Unit {
    Micros,
    Rows,
}

/// The windows that end after one place, and by another.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Span {
    pub after: i64,
    pub until: i64,
}

impl Span {
    pub const ALL: Self = Self { after: i64::MIN, until: i64::MAX };
    /// It has no window, and all end before it.
    pub const BEYOND: Self = Self { after: 4 * FARTHEST, until: 4 * FARTHEST };
}

impl Grid {
    pub(crate) fn new(unit: Unit, size: i64, advance: i64) -> Result<Self> {
        let cause = match () {
            () if size < 1 || advance < 1 => "a window's size and its advance are at least 1",
            () if size > FARTHEST => "a window cannot be that long",
            () if advance > size => {
                "a window advances by no more than its size, or records would be in none"
            }
            () if size / advance > MAX_OVERLAP => "a record may be in up to 100,000 windows",
            () => return Ok(Self { unit, size, advance }),
        };
        Err(Error::Syntax(cause.to_owned()))
    }

    /// Whether its places are numbers of records, and not times.
    pub fn counts_rows(self) -> bool {
        self.unit == Unit::Rows
    }

    /// The end of the first window that holds a place.
    pub fn first_end(self, place: i64) -> i64 {
        let first = (place - self.size).div_euclid(self.advance) + 1;
        (if self.counts_rows() { first.max(0) } else { first }) * self.advance + self.size
    }

    fn last_end(self, place: i64) -> i64 {
        place.div_euclid(self.advance) * self.advance + self.size
    }

    /// The ends of the windows within a span that hold any place from `first` to `last`.
    pub(crate) fn ends(self, first: i64, last: i64, span: Span) -> impl Iterator<Item = i64> {
        let (start, stop) =
            (self.first_end(first.max(span.after)), self.last_end(last).min(span.until));
        (0..).map(move |step| start + step * self.advance).take_while(move |&end| end <= stop)
    }

    /// The places around one that are in just the same windows.
    pub(crate) fn pane(self, place: i64) -> Range<i64> {
        let since = place.rem_euclid(self.advance);
        let since_end = (place - self.size).rem_euclid(self.advance);
        place - since.min(since_end)..place + self.advance - since.max(since_end)
    }

    /// The places that are in any window within a span.
    pub(crate) fn places(self, span: Span) -> Range<i64> {
        let [after, until] = [span.after, span.until].map(|end| end.clamp(-FARTHEST, 4 * FARTHEST));
        let (first, beyond) = (self.first_end(after), self.first_end(until));
        if first < beyond { first - self.size..beyond - self.advance } else { 0..0 }
    }

    /// Refuses a join with other windows, unless each of these ends together with one of those.
    pub(crate) fn check_join(self, other: Self) -> Result<()> {
        let cause = match () {
            () if self.counts_rows() || other.counts_rows() => {
                "streams are joined by windows of time, since each partition counts its own rows"
            }
            () if self.advance != other.advance || (self.size - other.size) % self.advance != 0 => {
                "the windows of a join must end together; give both sides the same advance, and sizes that are multiples of it"
            }
            () => return Ok(()),
        };
        Err(Error::refused(cause))
    }
}

/// As it is written within a table's name.
impl fmt::Display for Grid {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let unit = if self.counts_rows() { "rows" } else { "micros" };
        write!(f, "{} {} {unit}", self.size, self.advance)
    }
}

impl FromStr for Grid {
    type Err = ();

    fn from_str(text: &str) -> std::result::Result<Self, ()> {
        let [size, advance, unit] = Vec::from_iter(text.split(' '))[..] else { return Err(()) };
        let unit = if unit == "rows" { Unit::Rows } else { Unit::Micros };
        Self::new(unit, size.parse().map_err(drop)?, advance.parse().map_err(drop)?).map_err(drop)
    }
}
