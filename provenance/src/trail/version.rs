//! The names of chains, and of the events in them.

use std::fmt;
use std::str::FromStr;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::{Duration, SystemTime};

use propnet_runtime::hooks::World;
use ring::rand::{self, SystemRandom};
use serde::{Deserialize, Serialize};

use super::TrailError;

/// The most that sixteen digits can say, which is in the year 2286.
const LAST_MICROS: u64 = 9_999_999_999_999_999;

/// The name of one writer's chain of records. It displays as sixteen hexadecimal digits.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Chain(pub(super) u64);

impl Chain {
    pub(super) fn random() -> Self {
        Self(u64::from_be_bytes(random()))
    }
}

impl fmt::Display for Chain {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:016x}", self.0)
    }
}

impl FromStr for Chain {
    type Err = TrailError;

    fn from_str(text: &str) -> Result<Self, TrailError> {
        let name = sixteen_digits(text, 16).map(Self);
        name.ok_or_else(|| TrailError::Malformed(format!("{text:?} is not the name of a chain")))
    }
}

/// When something happened, by a hybrid logical clock, and for which writer. No two events have the same.
///
/// It displays as `MICROSECONDS-WRITER`, and those texts sort as the versions do.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Version(u64, u64);

impl Version {
    /// No version is earlier.
    pub const FIRST: Self = Self(0, 0);

    /// No version is later.
    pub const LAST: Self = Self(LAST_MICROS, u64::MAX);

    pub(super) fn new(micros: u64, writer: u64) -> Self {
        Self(micros.min(LAST_MICROS), writer)
    }

    /// The last version of a microsecond.
    pub fn at(time: SystemTime) -> Self {
        let micros = time.duration_since(SystemTime::UNIX_EPOCH).unwrap_or_default().as_micros();
        Self::new(micros.try_into().unwrap_or(u64::MAX), u64::MAX)
    }

    /// The last version of this microsecond, by the wall clock.
    pub fn now() -> Self {
        Self::at(SystemTime::now())
    }

    /// Its time.
    pub fn time(self) -> SystemTime {
        SystemTime::UNIX_EPOCH + Duration::from_micros(self.0)
    }

    /// Its time, in microseconds since the Unix epoch.
    pub fn micros(self) -> u64 {
        self.0
    }

    /// Bytes that sort as the versions do.
    pub fn to_bytes(self) -> [u8; 16] {
        self.number().to_be_bytes()
    }

    /// The least version after it.
    #[must_use]
    pub fn successor(self) -> Self {
        Self::from_number(self.number().saturating_add(1))
    }

    pub(super) fn predecessor(self) -> Option<Self> {
        self.number().checked_sub(1).map(Self::from_number)
    }

    pub(super) fn is_valid(self) -> bool {
        self <= Self::LAST
    }

    fn number(self) -> u128 {
        u128::from(self.0) << u64::BITS | u128::from(self.1)
    }

    fn from_number(number: u128) -> Self {
        Self((number >> u64::BITS) as u64, number as u64)
    }
}

impl fmt::Display for Version {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:016}-{:016x}", self.0, self.1)
    }
}

impl fmt::Debug for Version {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl FromStr for Version {
    type Err = TrailError;

    fn from_str(text: &str) -> Result<Self, TrailError> {
        let version = text.split_once('-').and_then(|(micros, writer)| {
            Some(Self(sixteen_digits(micros, 10)?, sixteen_digits(writer, 16)?))
        });
        version.ok_or_else(|| {
            TrailError::Malformed(format!(
                "{text:?} is no version; write one as in 1767225600000000-5f0c41d27be3a968"
            ))
        })
    }
}

fn sixteen_digits(text: &str, radix: u32) -> Option<u64> {
    u64::from_str_radix(text, radix).ok().filter(|_| text.len() == 16 && !text.starts_with('+'))
}

#[derive(Debug)]
pub(super) struct Clock {
    writer: u64,
    latest: AtomicU64,
}

impl Clock {
    pub fn new(writer: Chain) -> Self {
        Self { writer: writer.0, latest: AtomicU64::new(0) }
    }

    pub fn next(&self) -> Version {
        self.observe_micros(self.micros().saturating_sub(1));
        Version::new(self.latest.fetch_add(1, Ordering::Relaxed) + 1, self.writer)
    }

    pub fn observe_micros(&self, micros: u64) {
        self.latest.fetch_max(micros.min(LAST_MICROS), Ordering::Relaxed);
    }
}

impl World for Clock {
    fn micros(&self) -> u64 {
        Version::now().micros()
    }

    fn random(&self) -> u64 {
        u64::from_be_bytes(random())
    }
}

pub(super) fn random<T: rand::RandomlyConstructable>() -> T {
    rand::generate(&SystemRandom::new()).expect("the system has random numbers").expose()
}
