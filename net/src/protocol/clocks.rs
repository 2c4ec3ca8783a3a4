//! Noticing wall clocks that are wrong. Nothing is lost by one, but it decides which of two
//! rulings, or of two writes to a register, counts as the later.

use std::time::Duration;

use propnet_runtime::hooks;

use super::Node;
use crate::Notice;

const TOLERANCE: Duration = Duration::from_secs(300);

impl Node {
    /// Gives a notice if the wall clock has jumped since the last call. `elapsed` is the time since
    /// the node was made, by a clock that does not jump.
    pub fn check_clock(&mut self, elapsed: Duration) {
        let started = self.micros().saturating_sub(elapsed.as_micros() as u64);
        if let Some((by, forward)) = gap(started, std::mem::replace(&mut self.started, started)) {
            self.notices.push_back(Notice::ClockJumped { by, forward });
        }
    }

    pub(super) fn compare_clocks(&mut self, peer: &str, theirs: u64) {
        if let Some((by, ahead)) = gap(theirs, self.micros()) {
            self.notices.push_back(Notice::ClockApart { peer: peer.to_owned(), by, ahead });
        }
    }

    pub(super) fn micros(&self) -> u64 {
        hooks::world(&self.network).micros()
    }
}

/// How far two readings are apart, and whether the first is the later, if that is too far.
fn gap(first: u64, second: u64) -> Option<(Duration, bool)> {
    let by = Duration::from_micros(first.abs_diff(second));
    (by > TOLERANCE).then_some((by, first > second))
}
