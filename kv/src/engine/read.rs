//! Gets, scans and listings. Nothing is given out until the record of that has been written.

use std::iter;

use propnet_provenance::trail::{Draft, Entry, Operation, Subject, Version, Write};
use propnet_runtime::hooks::Right;

use super::call::{Call, Part};
use super::policies::Policies;
use crate::columns::past;
use crate::expression::Level;
use crate::pages::Page;
use crate::{Column, Error, Resource, Result, Scan, limits};

impl Call<'_> {
    pub fn get(&self, column: &Resource) -> Result<Option<Column>> {
        let (engine, column) = (self.engine, self.resolve_for("get", &[Level::Column], column)?);
        self.check(Right::Read, Part::Data, &column)?;
        let policies = engine.policies();
        // So that the record's version is between those of the write that it read and the next.
        let row = engine.lock_rows([&column]);
        let entry = engine.columns.read(&column)?;
        let found = entry.as_ref().and_then(|entry| Column::of(&column, entry, Version::now()));
        let seen = entry.filter(|_| found.is_some()).map(|entry| entry.write);
        let record = self.reading(&policies, &column, seen)?;
        drop((row, policies));
        self.record(Vec::from_iter(record)).map(|()| found)
    }

    pub fn scan(&self, scan: &Scan, limit: usize) -> Result<Page<Column>> {
        let under = self.resolve_for("a scan", &[Level::Family, Level::Row], &scan.resource)?;
        self.check(Right::Read, Part::Data, &under)?;
        let (engine, from, mut records) = (self.engine, self.start(&under, scan)?, Vec::new());
        let policies = engine.policies();
        let row = engine.lock_rows(scan.resource.has_row().then_some(&under));
        let found = engine.columns.live(under.clone(), from);
        let found = found
            .take_while(|found| found.as_ref().map_or(true, |(at, _)| starts(&under, at, scan)));
        let mut read = |(column, entry): (Subject, Entry)| {
            let read = Column::of(&column, &entry, Version::FIRST);
            records.extend(self.reading(&policies, &column, Some(entry.write))?);
            Ok(read)
        };
        let page = Page::fill(
            found.filter_map(|found| found.and_then(&mut read).transpose()),
            limit,
            Column::weight,
        )?;
        drop((row, policies));
        self.record(records).map(|()| page)
    }

    pub fn list(&self, scan: &Scan, limit: usize) -> Result<Page<Resource>> {
        let levels = [Level::Root, Level::Keyspace, Level::Family, Level::Row];
        let (engine, under) = (self.engine, self.resolve_for("list", &levels, &scan.resource)?);
        let from = self.start(&under, scan)?;
        let names: Box<dyn Iterator<Item = Result<Subject>>> = if Level::of(&under) < Level::Family
        {
            Box::new(
                self.visible_children(&under)?
                    .into_iter()
                    .filter(move |name| *name >= from)
                    .map(Ok),
            )
        } else {
            self.check(Right::Read, Part::Data, &under)?;
            let first = |from| {
                let found = engine.columns.live(under.clone(), from).next()?;
                Some(found.map(|(column, _)| column.ancestor(under.depth() + 1)))
            };
            Box::new(iter::successors(first(from), move |last| first(past(last.as_ref().ok()?))))
        };
        let names =
            names.take_while(|name| name.as_ref().map_or(true, |name| starts(&under, name, scan)));
        let page = Page::fill(names.map(|name| Ok(Resource::of(&name?))), limit, |_| 0)?;
        let holder = under.ancestor(Level::Family as usize);
        if page.items.is_empty() && holder.depth() > 0 {
            self.check(Right::Read, Part::Data, &holder)?;
            if !engine.exists(&holder)? {
                return Err(Error::Refused(format!("there is no {}", Resource::of(&holder))));
            }
        }
        let record = self.reading(&engine.policies(), &under, None)?;
        self.record(Vec::from_iter(record)).map(|()| page)
    }

    /// The record of a read, if a policy asks for one.
    pub fn reading(
        &self,
        policies: &Policies,
        subject: &Subject,
        seen: Option<Write>,
    ) -> Result<Option<Draft>> {
        Ok(self.engine.watched(policies, subject, self.context)?.reads.then(|| {
            seen.iter().for_each(|seen| self.engine.trail.observe(seen.version));
            let mut event = self.event(Operation::Get, subject);
            event.seen = seen;
            event.into()
        }))
    }

    pub fn record(&self, mut records: Vec<Draft>) -> Result<()> {
        while !records.is_empty() {
            let rest = records.split_off(records.len().min(limits::PAGE_ITEMS));
            self.engine.trail.record(std::mem::replace(&mut records, rest))?;
        }
        Ok(())
    }

    /// The least subject that a scan may give.
    fn start(&self, under: &Subject, scan: &Scan) -> Result<Subject> {
        limits::check("a prefix", scan.prefix.len(), limits::KEY_BYTES)?;
        let first = under.child(&scan.prefix);
        let Some(after) = &scan.after else { return Ok(first) };
        match self.resolve(after)? {
            after if under.covers(&after) && after != *under => Ok(past(&after).max(first)),
            _ => Err(Error::Invalid(format!("{after} is not in {}", scan.resource))),
        }
    }
}

/// Whether the name that follows `under` in a subject has a scan's prefix.
fn starts(under: &Subject, subject: &Subject, scan: &Scan) -> bool {
    scan.prefix.is_empty()
        || subject.segments().nth(under.depth()).is_some_and(|name| name.starts_with(&scan.prefix))
}
