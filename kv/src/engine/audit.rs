//! Reading the history, and checking it.

use propnet_provenance::trail::{Event, Operation, Scope, Sealed, Span, TrailError, Version};
use propnet_runtime::hooks::Right;

use super::call::{Call, Part};
use crate::expression::Selector;
use crate::pages::Page;
use crate::{Action, Error, Head, Query, Record, Resource, Result, State, Verified};

impl Call<'_> {
    pub fn query(&self, query: &Query, limit: usize) -> Result<Page<Record>> {
        query.refusal().map_or(Ok(()), |refusal| Err(Error::Invalid(refusal)))?;
        let (trail, bindings) = (&self.engine.trail, &self.context.bindings);
        let subject = self.resolve(&query.resource)?;
        self.check(Right::Read, Part::History, &subject)?;
        self.engine.sweep()?;
        let all = since(query.after);
        let (span, marker, most) = match &query.selector {
            Selector::All => (all, query.marker.as_deref(), usize::MAX),
            Selector::Last => (all.reversed(), query.marker.as_deref(), 1),
            Selector::For(marker) => (all.reversed(), Some(marker.require(bindings)?), 1),
            Selector::At(version) => {
                let version: Version = version.require(bindings)?.parse()?;
                (Span::new(version.max(all.first), version), query.marker.as_deref(), 1)
            }
        };
        let found: Box<dyn Iterator<Item = std::result::Result<Sealed, TrailError>>> = match marker
        {
            Some(marker) => Box::new(trail.marked(&subject, marker, span)),
            None => Box::new(trail.records(&subject, span)),
        };
        let page =
            Page::fill(found.take(most).map(|found| self.shown(found?)), limit, Record::weight)?;
        if page.items.iter().any(|record| record.before.is_some() || record.value.is_some()) {
            let asked = Query { resource: Resource::of(&subject), ..query.clone() };
            trail.record(vec![
                self.event(Operation::Review, &subject).noted(asked.to_string()).into(),
            ])?;
        }
        Ok(page)
    }

    fn shown(&self, record: Sealed) -> Result<Record> {
        let record = self.engine.trail.without_purged(&record).unwrap_or(record);
        let Event { operation, subject, write, seen, note, .. } = record.event();
        let concealed = operation.is_write() && !self.allows(Right::Read, Part::Data, subject);
        Ok(Record {
            version: write.version,
            accessor: write.accessor.as_deref().map(String::from),
            operation: *operation,
            resource: Resource::of(subject),
            before: record.before().filter(|_| !concealed),
            value: record.after().filter(|_| !concealed),
            marker: write.marker.as_deref().map(String::from),
            seen: seen.as_ref().map(|seen| seen.version),
            state: self.state(record.event())?,
            note: note.clone(),
            concealed,
        })
    }

    fn state(&self, Event { operation, subject, write, .. }: &Event) -> Result<Option<State>> {
        let trail = &self.engine.trail;
        Ok(match Event::lapse(Operation::Expire, subject, write) {
            _ if !operation.is_write() => None,
            _ if trail.is_purged(subject, write) => Some(State::Purged),
            _ if !trail.stands(subject, write) => Some(State::Retracted),
            Some(expiry) if trail.has(&expiry)? => Some(State::Expired),
            _ => None,
        })
    }

    pub fn actions(&self, after: Option<Version>, limit: usize) -> Result<Page<Action>> {
        let actions = self.engine.trail.actions(since(after)).filter_map(|record| match record {
            Ok(record) => self.action(record.event()).map(Ok),
            Err(error) => Some(Err(error.into())),
        });
        Page::fill(actions, limit, |action| action.target.len())
    }

    fn action(
        &self,
        Event { operation, subject, write, note, ruling, .. }: &Event,
    ) -> Option<Action> {
        let scope = ruling.as_ref().and_then(|ruling| self.engine.trail.scope_of(ruling));
        self.allows(Right::Read, Part::History, subject).then(|| Action {
            version: write.version,
            accessor: write.accessor.as_deref().map(String::from),
            operation: *operation,
            target: scope.map(described).or_else(|| note.clone()).unwrap_or_default(),
            id: ruling.as_ref().map(|ruling| self.engine.trail.id_of(ruling)),
            reason: ruling.as_ref().and_then(|ruling| ruling.reason()).map(String::from),
        })
    }

    pub fn head(&self) -> Result<Head> {
        self.check(Right::Read, Part::History, &Default::default())?;
        Ok(self.engine.trail.head()?)
    }

    pub fn verify(&self, noted: &Head) -> Result<Verified> {
        self.check(Right::Read, Part::History, &Default::default())?;
        self.engine.columns.tidy()?;
        Ok(self.engine.trail.verify(noted)?)
    }
}

fn since(after: Option<Version>) -> Span {
    Span::new(after.map_or(Version::FIRST, Version::successor), Version::LAST)
}

fn described(Scope { subject, accessor, marker, .. }: Scope) -> String {
    let label = |word, label: Option<String>| {
        label.map(|label| format!(" {word} {label:?}")).unwrap_or_default()
    };
    format!("{}{}{}", Resource::of(&subject), label("by", accessor), label("marked", marker))
}
