//! Keyspaces and families.
//!
//! A name is a column like any other, in the keyspace that has no name. A family is there if it is named, or
//! has a value: one host may put while another drops, and the value is not to be left where no one looks.

use bytes::Bytes;
use propnet_provenance::trail::{Entry, Operation, Subject, Version};
use propnet_runtime::hooks::Right;

use super::Engine;
use super::call::{Call, Part};
use super::write::Commit;
use crate::expression::Level;
use crate::{Resource, Result};

const LEVELS: &[Level] = &[Level::Keyspace, Level::Family];

/// The row that has the names of the store's keyspaces, or of a keyspace's families.
fn names_in(parent: &Subject) -> Subject {
    Subject::new(["", "names", &parent.last()])
}

fn name_of(subject: &Subject) -> Subject {
    names_in(&subject.ancestor(subject.depth() - 1)).child(&subject.last())
}

impl Engine {
    pub(super) fn exists(&self, subject: &Subject) -> Result<bool> {
        let name = self.columns.read(&name_of(subject))?;
        Ok(name.is_some_and(|name| name.value_at(Version::now()).is_some())
            || match Level::of(subject) {
                Level::Keyspace => !self.children(subject)?.is_empty(),
                _ => self
                    .columns
                    .live(subject.clone(), subject.clone())
                    .next()
                    .transpose()?
                    .is_some(),
            })
    }

    /// The store's keyspaces, or a keyspace's families.
    pub(super) fn children(&self, parent: &Subject) -> Result<Vec<Subject>> {
        let exists = |child| self.exists(&child).map(|exists| exists.then_some(child)).transpose();
        self.ever_named(parent)?.into_iter().filter_map(exists).collect()
    }

    fn ever_named(&self, parent: &Subject) -> Result<Vec<Subject>> {
        let names = self.columns.walk(names_in(parent), names_in(parent));
        names.map(|found| Ok(parent.child(&found?.0.last()))).collect()
    }

    /// Every family that has ever been under a subject, or else the subject itself.
    pub(super) fn places(&self, subject: &Subject) -> Result<Vec<Subject>> {
        if Level::of(subject) >= Level::Family {
            return Ok(vec![subject.clone()]);
        }
        let each = self.ever_named(subject)?.into_iter().map(|child| self.places(&child));
        Ok(each.collect::<Result<Vec<_>>>()?.concat())
    }
}

impl Call<'_> {
    pub fn create(&self, resource: &Resource) -> Result<bool> {
        let subject = self.resolve_for("create", LEVELS, resource)?;
        self.check(Right::Write, Part::Data, &subject)?;
        self.name(&subject)
    }

    pub fn remove(&self, resource: &Resource) -> Result<bool> {
        let (engine, subject) = (self.engine, self.resolve_for("drop", LEVELS, resource)?);
        self.check(Right::Write, Part::Data, &subject)?;
        let _naming = engine.naming.lock();
        if !engine.exists(&subject)? {
            return Ok(false);
        }
        let is_keyspace = Level::of(&subject) == Level::Keyspace;
        for family in if is_keyspace { engine.children(&subject)? } else { vec![subject.clone()] } {
            engine.named.write().remove(&family);
            self.clear(&family)?;
            self.set_name(&family, None, Some(Operation::Drop))?;
        }
        if is_keyspace {
            self.set_name(&subject, None, None)?;
        }
        Ok(true)
    }

    /// Those that the caller may read something of.
    pub fn visible_children(&self, parent: &Subject) -> Result<Vec<Subject>> {
        let (mut visible, is_root) = (Vec::new(), Level::of(parent) == Level::Root);
        for child in self.engine.children(parent)? {
            if self.allows(Right::Read, Part::Data, &child)
                || is_root && !self.visible_children(&child)?.is_empty()
            {
                visible.push(child);
            }
        }
        Ok(visible)
    }

    /// Makes a column's keyspace and family, if they are missing.
    pub fn ensure_family(&self, column: &Subject) -> Result<()> {
        let (engine, depth) = (self.engine, Level::Family as usize);
        if !engine.named.read().contains(column.prefix(depth)) {
            return self.name(&column.ancestor(depth)).map(drop);
        }
        // Another host may have dropped it, which matters only if its coming back is to be recorded.
        let family = column.ancestor(depth);
        let is_watched = engine.watched(&engine.policies(), &family, self.context)?.presence;
        if is_watched && !engine.exists(&family)? {
            self.name(&family)?;
        }
        Ok(())
    }

    /// Says whether it is new.
    fn name(&self, subject: &Subject) -> Result<bool> {
        let _naming = self.engine.naming.lock();
        let is_new = !self.engine.exists(subject)?;
        self.set_name(&subject.ancestor(1), Some(Bytes::new()), None)?;
        if Level::of(subject) == Level::Family {
            self.set_name(subject, Some(Bytes::new()), is_new.then_some(Operation::Add))?;
            self.engine.named.write().insert(subject.clone());
        }
        Ok(is_new)
    }

    /// Writes a name's column, with the record of a change if a policy asks for that.
    fn set_name(
        &self,
        subject: &Subject,
        value: Option<Bytes>,
        change: Option<Operation>,
    ) -> Result<()> {
        let (engine, column, mut commit) = (self.engine, name_of(subject), Commit::default());
        let policies = engine.policies();
        let replaced = engine.columns.read(&column)?;
        if change.is_none() && replaced.as_ref().is_some_and(|name| name.value == value) {
            return Ok(());
        }
        let write = engine.next_write(replaced.as_ref().map(|name| &name.write));
        commit.writes.push((column, Entry::new(write, value)));
        if engine.watched(&policies, subject, self.context)?.presence {
            commit.records.extend(change.map(|change| self.event(change, subject).into()));
        }
        let unsaved = engine.commit(commit)?;
        drop(policies);
        engine.save(unsaved)
    }
}
