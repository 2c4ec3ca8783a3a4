//! A hybrid logical clock.

use std::sync::Arc;
use std::time::{Duration, SystemTime};

use parking_lot::Mutex;
use serde::{Deserialize, Serialize};

use crate::hooks::{RealWorld, World};

/// A reading of a [`Clock`]. Readings are ordered by time and then by host.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Timestamp {
    micros: u64,
    host: Arc<str>,
}

impl Timestamp {
    /// The reading of `host`'s clock at this many microseconds after the Unix epoch.
    pub fn new(micros: u64, host: &str) -> Self {
        Self { micros, host: host.into() }
    }

    /// The time that the clock showed.
    pub fn time(&self) -> SystemTime {
        SystemTime::UNIX_EPOCH + Duration::from_micros(self.micros)
    }

    /// The host whose clock it was.
    pub fn host(&self) -> &str {
        &self.host
    }
}

/// A hybrid logical clock: it follows the system's, but each reading is later than all that it
/// has given or [observed](Self::observe).
#[derive(Debug)]
pub struct Clock {
    host: Arc<str>,
    latest: Mutex<u64>,
    world: Arc<dyn World>,
}

impl Clock {
    /// The clock of one host. No two running clocks should have the same name.
    pub fn new(host: &str) -> Self {
        Self::in_world(host.into(), Arc::new(RealWorld))
    }

    pub(crate) fn in_world(host: Arc<str>, world: Arc<dyn World>) -> Self {
        Self { host, latest: Mutex::new(0), world }
    }

    /// A reading later than all before it.
    pub fn now(&self) -> Timestamp {
        let mut latest = self.latest.lock();
        *latest = latest.saturating_add(1).max(self.world.micros());
        Timestamp { micros: *latest, host: Arc::clone(&self.host) }
    }

    /// Moves the clock past another's reading, so that the next write here wins over that one.
    pub fn observe(&self, seen: &Timestamp) {
        let mut latest = self.latest.lock();
        *latest = seen.micros.max(*latest);
    }
}
