//! Ending TTLs. A reader goes by the clock, so this is only for the record, and to free the value.

use propnet_provenance::trail::{Event, Operation, Subject, Version, Write};

use super::Engine;
use super::policies::Policies;
use crate::Result;
use crate::request::Context;

impl Engine {
    pub(super) fn sweep(&self) -> Result<()> {
        let now = Version::now();
        self.columns.due(now, &mut |columns| {
            let (policies, mut expired) = (self.policies(), Vec::new());
            let _rows = self.lock_rows(&columns);
            for column in columns {
                let entry = self.columns.read(&column)?;
                let entry =
                    entry.filter(|entry| entry.value.is_some() && entry.write.has_expired(now));
                expired.extend(entry.map(|entry| (column, entry.write)));
            }
            self.expire(&policies, &expired)
        })
    }

    /// The records are on disk first. After a crash the value is found again, and they are not made twice.
    pub(super) fn expire(&self, policies: &Policies, expired: &[(Subject, Write)]) -> Result<()> {
        let mut records = Vec::new();
        for (column, write) in expired {
            let watched = self.watched(policies, column, &Context::default())?;
            let is_recorded = watched.writes || write.accessor.is_some();
            let operations = [
                is_recorded.then_some(Operation::Expire),
                watched.presence.then_some(Operation::Drop),
            ];
            for event in operations
                .into_iter()
                .filter_map(|operation| Event::lapse(operation?, column, write))
            {
                self.trail.observe(event.version());
                if !self.trail.has(&event)? {
                    records.push(event.into());
                }
            }
        }
        if !records.is_empty() {
            self.trail.record(records)?;
            self.trail.sync()?;
        }
        expired.iter().try_for_each(|(column, write)| self.columns.blank(column, write))
    }
}
