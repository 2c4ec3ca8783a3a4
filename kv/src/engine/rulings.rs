//! Retracting, restoring and purging. The trail decides what is believed; this counts, and erases.

use foldhash::HashSet;
use propnet_provenance::trail::{Scope, Sealed, Span, Subject, TrailError, Write};
use propnet_provenance::{RetractError, Ruling};
use propnet_runtime::hooks::Right;

use super::Engine;
use super::call::{Call, Part};
use crate::{Error, NAME, Outcome, Reach, Resource, Result, Retraction, Version, limits};

impl Call<'_> {
    pub fn retract(&self, retraction: Retraction) -> Result<Outcome> {
        let Retraction { resource, accessor, marker, reason, dry_run } = retraction;
        limits::check("a reason", reason.as_deref().map_or(0, str::len), limits::REASON_BYTES)?;
        let mut labels = accessor.iter().chain(&marker);
        labels.try_for_each(|label| limits::check("a key", label.len(), limits::KEY_BYTES))?;
        let (engine, scope) = (self.engine, Scope::new(self.resolve(&resource)?, accessor, marker));
        if scope == Scope::default() {
            return Err(Error::Invalid(
                "name a resource, an accessor or a marker to retract".to_owned(),
            ));
        }
        self.caller.check(Right::Retract, &scope.subject.source(NAME))?;
        let columns = engine.count(&scope, |column, write| engine.trail.stands(column, write))?;
        if dry_run {
            return Ok(Outcome { id: None, columns, pending: None });
        }
        let ruling = engine.trail.retract(&scope, self.caller.holder(), reason)?;
        Ok(engine.ruled(&ruling, columns))
    }

    pub fn restore(&self, id: String) -> Result<Option<Outcome>> {
        let engine = self.engine;
        let Some((retraction, scope, is_undone)) = self.retraction(&id, Right::Retract)? else {
            return Ok(None);
        };
        if is_undone {
            return Ok(Some(engine.ruled(&retraction, 0)));
        }
        engine
            .trail
            .undo(&retraction, self.caller.holder())
            .map_err(|error| reworded(error, &id))?;
        let columns = engine
            .count(&scope, |column, write| engine.trail.is_about(&retraction, column, write))?;
        Ok(Some(engine.ruled(&retraction, columns)))
    }

    pub fn purge(&self, id: String) -> Result<Option<Outcome>> {
        let engine = self.engine;
        let Some((retraction, scope, _)) = self.retraction(&id, Right::Purge)? else {
            return Ok(None);
        };
        engine
            .trail
            .purge(&retraction, self.caller.holder())
            .map_err(|error| reworded(error, &id))?;
        engine.carry_out_purges(|_| false)?;
        let columns = engine
            .count(&scope, |column, write| engine.trail.is_about(&retraction, column, write))?;
        Ok(Some(engine.ruled(&retraction, columns)))
    }

    pub fn reach(&self, id: &str, writes: &[(Resource, Version)]) -> Result<Vec<Option<Reach>>> {
        let trail = &self.engine.trail;
        let found =
            trail.retraction(id).filter(|(own, is_undone)| !is_undone || trail.has_purge_of(own));
        let found = found.and_then(|(own, _)| Some((trail.scope_of(&own)?, own)));
        self.reach_by(writes, |column, write| {
            found.as_ref().is_some_and(|(scope, own)| {
                scope.covers(column, write) && trail.is_about(own, column, write)
            })
        })
    }

    pub fn would_reach(
        &self,
        retraction: Retraction,
        writes: &[(Resource, Version)],
    ) -> Result<Vec<Option<Reach>>> {
        let scope =
            Scope::new(self.resolve(&retraction.resource)?, retraction.accessor, retraction.marker);
        self.reach_by(writes, |column, write| scope.covers(column, write))
    }

    fn reach_by(
        &self,
        writes: &[(Resource, Version)],
        is_about: impl Fn(&Subject, &Write) -> bool,
    ) -> Result<Vec<Option<Reach>>> {
        let trail = &self.engine.trail;
        let reach = |(resource, version): &(Resource, Version)| {
            let subject = self.resolve(resource)?;
            self.check(Right::Read, Part::History, &subject)?;
            let is_about = |write: &Write| is_about(&subject, write);
            let record =
                trail.records(&subject, Span::new(*version, *version)).next().transpose()?;
            Ok(match record.as_ref().map(Sealed::event) {
                None => is_about(&Write::new(*version, 0)).then_some(Reach::Write),
                Some(event) if !event.operation.is_write() => None,
                Some(event) if is_about(&event.write) => Some(Reach::Write),
                Some(event) => event.seen.as_ref().is_some_and(is_about).then_some(Reach::Replaced),
            })
        };
        writes.iter().map(reach).collect()
    }

    fn retraction(&self, id: &str, right: Right) -> Result<Option<(Ruling, Scope, bool)>> {
        let trail = &self.engine.trail;
        // Another writer to the same history may have made it just now.
        self.engine.columns.tidy()?;
        let Some((retraction, is_undone)) = trail.retraction(id) else { return Ok(None) };
        self.caller.check(right, retraction.source())?;
        Ok(trail.scope_of(&retraction).map(|scope| (retraction, scope, is_undone)))
    }
}

fn reworded(error: TrailError, id: &str) -> Error {
    match error {
        TrailError::Ruling(RetractError::Purged(_)) => Error::Refused(format!(
            "the writes of retraction {id} have been purged, which is final"
        )),
        TrailError::Ruling(RetractError::NotRetracted(_)) => Error::Refused(format!(
            "retraction {id} has been undone; only what is retracted can be purged"
        )),
        error => error.into(),
    }
}

impl Engine {
    fn ruled(&self, retraction: &Ruling, columns: u64) -> Outcome {
        Outcome { id: Some(retraction.id()), columns, pending: self.columns.spread() }
    }

    /// Counts the columns that have a chosen write in a scope. Versions from now on are later than all of those,
    /// whatever the clocks of their writers.
    fn count(&self, scope: &Scope, is_chosen: impl Fn(&Subject, &Write) -> bool) -> Result<u64> {
        let mut columns = HashSet::default();
        let mut visit = |column: &Subject, write: &Write| {
            self.trail.observe(write.version);
            columns.extend(is_chosen(column, write).then(|| column.clone()));
        };
        for record in self.trail.writes_in(scope) {
            let record = record?;
            visit(&record.event().subject, &record.event().write);
        }
        for place in self.unrecorded_places(scope)? {
            self.columns.each_write(&place, &mut visit)?;
        }
        Ok(columns.len() as u64)
    }

    /// Where a scope may have writes that have no record.
    fn unrecorded_places(&self, scope: &Scope) -> Result<Vec<Subject>> {
        match (&scope.accessor, &scope.marker) {
            (None, None) => self.places(&scope.subject),
            _ => Ok(Vec::new()),
        }
    }

    /// Erases the values of the purges that it has heard of since it last did, but for those whose note says so.
    pub(super) fn carry_out_purges(&self, is_done: impl Fn(&str) -> bool) -> Result<()> {
        let mut purged = self.purged.lock();
        for event in self.trail.rules(*purged) {
            if let Some(purge) = event.ruling.filter(|ruling| ruling.is_purge())
                && let Some(scope) = self.trail.scope_of(&purge)
                && let note = format!("erased/{}", purge.id())
                && !is_done(&note)
            {
                let mut places = self.unrecorded_places(&scope)?;
                let registers = self.trail.erase(&scope)?;
                if places.is_empty() {
                    places.extend(registers);
                }
                self.columns.erase(&places)?;
                self.trail.history().note(&note, 1)?;
            }
            *purged += 1;
        }
        Ok(())
    }
}
