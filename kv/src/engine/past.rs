//! Reading a row as it was. What has been retracted since is left out.

use propnet_provenance::trail::{Entry, Span, Subject, Version, Write};
use propnet_runtime::hooks::Right;

use super::Engine;
use super::call::{Call, Part};
use crate::expression::Level;
use crate::{Column, Past, Resource, Result, limits};

enum Then {
    Known(Option<Entry>),
    Unknown,
}

impl Call<'_> {
    pub fn as_of(&self, resource: &Resource, then: Version) -> Result<Past> {
        let subject =
            self.resolve_for("a read as of a time", &[Level::Row, Level::Column], resource)?;
        self.check(Right::Read, Part::Data, &subject)?;
        self.check(Right::Read, Part::History, &subject)?;
        let (engine, mut past, mut records, mut bytes) =
            (self.engine, Past::default(), Vec::new(), 0);
        for found in engine.columns.walk(subject.clone(), subject.clone()) {
            let (column, current) = found?;
            let Then::Known(entry) = engine.entry_as_of(&column, current, then)? else {
                past.unknown.push(Resource::of(&column));
                continue;
            };
            if let Some(entry) = entry
                && let Some(read) = Column::of(&column, &entry, then)
            {
                bytes += read.weight();
                limits::check("the row", bytes, limits::PAST_BYTES)?;
                records.extend(self.reading(&engine.policies(), &column, Some(entry.write))?);
                past.columns.push(read);
            }
        }
        self.record(records).map(|()| past)
    }
}

impl Engine {
    fn entry_as_of(&self, column: &Subject, current: Option<Entry>, then: Version) -> Result<Then> {
        let recorded = self.trail.standing(column, then)?;
        let later = self
            .trail
            .writes(column, Span::new(then.successor(), Version::LAST))
            .next()
            .transpose()?;
        // The earliest write after that time of which anything is known.
        let mut next =
            current.as_ref().map(|entry| entry.write.clone()).filter(|write| write.version > then);
        let mut other = current.filter(|_| next.is_none());
        if let Some(record) = later {
            let event = record.event();
            next = match event.seen.clone() {
                Some(seen) if seen.version <= then => {
                    let stands = self.trail.stands(column, &seen);
                    other = Entry::later(other, stands.then(|| Entry::new(seen, record.before())));
                    None
                }
                seen => Some(seen.unwrap_or_else(|| event.write.clone())),
            };
        }
        // Of one write, its own record has the value even after that has expired.
        let version = |entry: &Option<Entry>| entry.as_ref().map(|entry| entry.write.version);
        let found = if version(&other) > version(&recorded) { other } else { recorded };
        let revision = found.as_ref().map_or(0, |entry| entry.write.revision);
        let has_gap = next.is_some_and(|next: Write| next.revision > revision.saturating_add(1));
        let is_swept = found.as_ref().is_some_and(|Entry { write, value, .. }| {
            value.is_none() && write.expires.is_some() && !write.has_expired(then)
        });
        Ok(if has_gap || is_swept { Then::Unknown } else { Then::Known(found) })
    }
}
