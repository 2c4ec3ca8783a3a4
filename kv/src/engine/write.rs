//! Puts and deletes.
//!
//! If any write of a commit is recorded, all go by the history, so that they commit together. Those that no
//! policy covers are hidden there.

use bytes::Bytes;
use foldhash::HashMap;
use propnet_provenance::trail::{Draft, Entry, Event, Operation, Subject, Version, Write};
use propnet_runtime::hooks::Right;

use super::Engine;
use super::call::{Call, Part};
use super::policies::Policies;
use super::watch::Watched;
use crate::batch::Change;
use crate::expression::Level;
use crate::{Batch, Error, NAME, Resource, Result, Written, limits};

/// Writes and records that are to happen together.
#[derive(Default)]
pub(super) struct Commit {
    /// Those that policies ask for.
    pub records: Vec<Draft>,
    /// A write that is recorded has an accessor.
    pub writes: Vec<(Subject, Entry)>,
}

/// What to wait for, once the locks are let go.
#[must_use]
pub(super) enum Unsaved {
    Nothing,
    Records,
    Values,
}

impl Call<'_> {
    pub fn apply(&self, batch: Batch) -> Result<Vec<Written>> {
        batch.check()?;
        let mut changes = Vec::new();
        for Change { column, value, ttl } in batch.changes {
            let column = self.resolve_for("a write", &[Level::Column], &column)?;
            self.check(Right::Write, Part::Data, &column)?;
            changes.push(Change { column, value, ttl });
        }
        let mut puts = changes.iter().filter(|change| change.value.is_some());
        puts.try_for_each(|put| self.ensure_family(&put.column))?;
        self.write(&changes)
    }

    pub fn delete(&self, resource: &Resource) -> Result<u64> {
        let subject = self.resolve_for("delete", &[Level::Row, Level::Column], resource)?;
        self.check(Right::Write, Part::Data, &subject)?;
        self.clear(&subject)
    }

    /// Deletes every column at or under a subject, a batch at a time, and counts them.
    pub fn clear(&self, subject: &Subject) -> Result<u64> {
        let (mut changes, mut bytes, mut count) = (Vec::new(), 0, 0);
        for found in self.engine.columns.live(subject.clone(), subject.clone()) {
            let (column, entry) = found?;
            bytes +=
                column.prefix(Subject::DEPTH).len() + entry.value.map_or(0, |value| value.len());
            changes.push(Change { column, value: None, ttl: None });
            if changes.len() == limits::BATCH_WRITES || bytes >= limits::BATCH_BYTES {
                count += self.write(&std::mem::take(&mut changes))?.len();
                bytes = 0;
            }
        }
        Ok((count + self.write(&changes)?.len()) as u64)
    }

    fn write(&self, changes: &[Change<Subject>]) -> Result<Vec<Written>> {
        let (engine, mut commit) = (self.engine, Commit::default());
        let policies = engine.policies();
        let rows = engine.lock_rows(changes.iter().map(|change| &change.column));
        // Where each column's latest write is in the commit.
        let mut earlier = HashMap::<_, usize>::default();
        for change in changes {
            let replaced = match earlier.get(&change.column) {
                Some(&at) => Some(commit.writes[at].1.clone()),
                None => engine.current(&policies, &change.column)?,
            };
            if change.value.is_some()
                || replaced.as_ref().is_some_and(|entry| entry.value.is_some())
            {
                earlier
                    .extend((changes.len() > 1).then_some((&change.column, commit.writes.len())));
                let watched = engine.watched(&policies, &change.column, self.context)?;
                self.plan(change, replaced, watched, &mut commit);
            }
        }
        commit
            .writes
            .iter()
            .try_for_each(|(column, entry)| engine.check_open(column, &entry.write))?;
        let written =
            Vec::from_iter(commit.writes.iter().map(|(column, Entry { write, .. })| Written {
                resource: Resource::of(column),
                version: write.version,
                revision: write.revision,
                recorded: write.accessor.is_some(),
            }));
        let unsaved = engine.commit(commit)?;
        drop((rows, policies));
        engine.save(unsaved).map(|()| written)
    }

    fn plan(
        &self,
        change: &Change<Subject>,
        replaced: Option<Entry>,
        watched: Watched,
        commit: &mut Commit,
    ) {
        let Change { column, value, ttl } = change;
        let (seen, before) =
            replaced.map_or((None, None), |entry| (Some(entry.write), entry.value));
        seen.iter().for_each(|seen| self.engine.trail.observe(seen.version));
        if watched.presence && before.is_none() {
            commit.records.push(self.event(Operation::Add, column).into());
        }
        let mut write = self.engine.next_write(seen.as_ref());
        write.expires = ttl.map(|ttl| {
            (Version::now().micros() + ttl.as_micros() as u64).max(write.version.micros() + 1)
        });
        if watched.writes {
            (write.accessor, write.marker) = (Some(self.caller.holder().into()), watched.marker);
            let mut event = event_of(column, &write, value.as_ref());
            event.seen = seen;
            commit.records.push(Draft::with_values(event, before, value.clone()));
        }
        if watched.presence && value.is_none() {
            commit.records.push(self.event(Operation::Drop, column).into());
        }
        commit.writes.push((column.clone(), Entry::new(write, value.clone())));
    }
}

impl Engine {
    /// What a column holds, after ending its TTL if that is due. Its row must be locked.
    fn current(&self, policies: &Policies, column: &Subject) -> Result<Option<Entry>> {
        let mut entry = self.columns.read(column)?;
        if let Some(entry) = &mut entry
            && entry.value.is_some()
            && entry.write.has_expired(Version::now())
        {
            self.expire(policies, &[(column.clone(), entry.write.clone())])?;
            entry.value = None;
        }
        Ok(entry)
    }

    /// A retraction that was made as on any network, of a source's prefix, is of the writes to come too.
    fn check_open(&self, column: &Subject, write: &Write) -> Result<()> {
        let mut later = write.clone();
        later.version = Version::LAST;
        if self.trail.stands(column, &later) {
            return Ok(());
        }
        let (column, source) = (Resource::of(column), column.source(NAME));
        Err(Error::Refused(format!(
            "{column} takes no writes, since the source {source} is retracted as a whole; see `rulings`"
        )))
    }

    pub(super) fn next_write(&self, replaced: Option<&Write>) -> Write {
        replaced.iter().for_each(|replaced| self.trail.observe(replaced.version));
        Write::new(
            self.trail.version(),
            replaced.map_or(0, |replaced| replaced.revision).saturating_add(1),
        )
    }

    pub(super) fn commit(&self, Commit { mut records, writes }: Commit) -> Result<Unsaved> {
        if writes.is_empty() {
            return Ok(Unsaved::Nothing);
        } else if records.is_empty() && self.columns.is_atomic(&writes) {
            return self.columns.commit(records, writes).map(|()| Unsaved::Values);
        }
        for (column, Entry { write, value, .. }) in &writes {
            if write.accessor.is_none() {
                let mut event = event_of(column, write, value.as_ref());
                event.hidden = true;
                records.push(Draft::with_values(event, None, value.clone()));
            }
        }
        self.columns.commit(records, writes).map(|()| Unsaved::Records)
    }

    pub(super) fn save(&self, unsaved: Unsaved) -> Result<()> {
        match unsaved {
            Unsaved::Nothing => Ok(()),
            Unsaved::Records => Ok(self.trail.sync()?),
            Unsaved::Values => self.columns.save(),
        }
    }
}

fn event_of(column: &Subject, write: &Write, value: Option<&Bytes>) -> Event {
    let operation = if value.is_some() { Operation::Put } else { Operation::Delete };
    let mut event = Event::new(operation, column.clone(), write.version, None);
    event.write = write.clone();
    event
}
