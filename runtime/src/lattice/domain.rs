//! A small number, known to be one of some.

use std::fmt;

use serde::{Deserialize, Serialize};

use super::{Invalid, Lattice};

/// The numbers below 64 that an unknown may still be. A merge keeps those that both allow, and none
/// is a contradiction.
///
/// Making one with a number of 64 or more panics.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(into = "Vec<u8>", try_from = "Vec<u8>")]
pub struct Domain(u64);

impl Domain {
    /// Any number below 64.
    pub const ANY: Self = Self(u64::MAX);

    /// No number at all.
    pub const CONTRADICTION: Self = Self(0);

    /// Exactly this number.
    pub fn only(number: u8) -> Self {
        Self(1_u64.checked_shl(number.into()).expect("a domain's numbers are below 64"))
    }

    /// Any number but this one.
    pub fn except(number: u8) -> Self {
        Self(!Self::only(number).0)
    }

    /// The number, if only one is left.
    pub fn value(self) -> Option<u8> {
        self.0.is_power_of_two().then(|| self.0.trailing_zeros() as u8)
    }

    /// Whether it may be this number.
    pub fn contains(self, number: u8) -> bool {
        self.0.checked_shr(number.into()).is_some_and(|bits| bits & 1 == 1)
    }

    /// How many numbers are left.
    pub fn count(self) -> usize {
        self.0.count_ones() as usize
    }

    /// The numbers that are left, from the lowest.
    pub fn iter(self) -> impl Iterator<Item = u8> {
        crate::id::bits(self.0).map(|number| number as u8)
    }
}

impl Lattice for Domain {
    fn name() -> String {
        "domain".into()
    }

    fn merge(&mut self, other: &Self) -> Option<Self> {
        let excluded = self.0 & !other.0;
        self.0 &= other.0;
        (excluded != 0).then_some(Self(!excluded))
    }

    fn is_contradiction(&self) -> bool {
        *self == Self::CONTRADICTION
    }

    fn bottom() -> Option<Self> {
        Some(Self::ANY)
    }
}

impl FromIterator<u8> for Domain {
    fn from_iter<I: IntoIterator<Item = u8>>(numbers: I) -> Self {
        Self(numbers.into_iter().fold(0, |bits, number| bits | Self::only(number).0))
    }
}

impl From<Domain> for Vec<u8> {
    fn from(domain: Domain) -> Self {
        domain.iter().collect()
    }
}

impl TryFrom<Vec<u8>> for Domain {
    type Error = Invalid;

    fn try_from(numbers: Vec<u8>) -> Result<Self, Invalid> {
        match numbers.iter().all(|&number| Self::ANY.contains(number)) {
            true => Ok(numbers.into_iter().collect()),
            false => Err(Invalid::new("a domain's numbers are below 64")),
        }
    }
}

/// The numbers that are left or, if those are most, the ones that are not.
impl fmt::Debug for Domain {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.count() {
            0 => f.write_str("contradiction"),
            1..=32 => f.debug_set().entries(self.iter()).finish(),
            _ => write!(f, "not {:?}", std::collections::BTreeSet::from_iter(Self(!self.0).iter())),
        }
    }
}
