//! Old versions, and what has been retracted since.

use std::sync::Arc;

use propnet_lake::{Scan, Table};
use propnet_provenance::bulk::Difference;

use super::{Ruling, Rulings, State, Steps};
use crate::error::{Error, Result};
use crate::session::Session;
use crate::source::space_of;

impl Session {
    /// Warns if an old version still shows what a retraction has taken back.
    pub async fn warn_of_retractions(&self, past: &Table) -> Result<()> {
        let (space, rulings) = (space_of(past.id())?, Rulings::load(&self.engine).await?);
        if !rulings.any_restorable() {
            return Ok(());
        }
        let steps = Arc::new(Steps::upstream(&self.engine, space).await?);
        let stored = steps.history.stored(space, past.version().0);
        for stored_ruling in self.engine.catalog().list::<Ruling>("").await? {
            let ruling = &stored_ruling.value;
            if ruling.state == State::Retracted
                && stored_ruling.created > past.version()
                && (ruling.changed.contains(&space)
                    || self
                        .resting_on(&rulings.records(Some(&ruling.id)), &steps)
                        .await?
                        .meets(&stored))
            {
                self.warn(format!(
                    "version {} of {} may show what retraction {} took back",
                    past.version(),
                    past.name(),
                    ruling.id
                ));
            }
        }
        Ok(())
    }

    /// The rows that an old version would have had under today's retractions, if those are other than
    /// it has. A write reads these, so that nothing retracted comes back that way.
    pub async fn corrected_past(&self, past: &Table) -> Result<Option<(Scan, Difference)>> {
        let (space, time) = (space_of(past.id())?, past.version().0);
        let steps = Steps::upstream(&self.engine, space).await?;
        let retracted = Rulings::load(&self.engine).await?.records(None);
        let history = steps.history.clone();
        let wanted =
            self.engine.walk(move |shelf| history.corrected(space, time, &retracted, shelf));
        let wanted = wanted.await?.ok_or_else(|| {
            Error::refused(format!(
                "version {time} of {} is out of line with today's retractions, and has not been kept corrected; read the table as it is now",
                past.name()
            ))
        })?;
        let difference = Difference::between(&steps.history.stored(space, time), &wanted);
        if difference.is_empty() {
            return Ok(None);
        }
        let (scan, missing) =
            past.recall(&wanted.rows(space), past.version(), &[], space.stamp(0)).await?;
        if !missing.is_empty() {
            return Err(Error::refused(format!(
                "version {time} of {} cannot be corrected, since rows of it have been vacuumed away",
                past.name()
            )));
        }
        self.warn(format!(
            "version {time} of {} is read as today's retractions would have had it",
            past.name()
        ));
        Ok(Some((scan, difference)))
    }
}
