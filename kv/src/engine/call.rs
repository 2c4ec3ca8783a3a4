//! One request: who makes it, what they may do, and what its expressions stand for.

use std::sync::Arc;

use propnet_provenance::trail::{Event, Operation, Subject};
use propnet_runtime::hooks::{Permit, Right};

use super::Engine;
use crate::expression::{Key, Level};
use crate::request::Context;
use crate::{Error, NAME, Resource, Result, limits};

/// Someone on this machine. Whoever can open the store's files can do anything with it.
pub(crate) struct Owner(pub Arc<str>);

impl Permit for Owner {
    fn holder(&self) -> &str {
        &self.0
    }

    fn allows(&self, _: Right, _: &str) -> bool {
        true
    }
}

/// What a grant to read or to write is for.
#[derive(Clone, Copy)]
pub(super) enum Part {
    Data,
    /// Reading the history, or changing the policies.
    History,
}

pub(super) struct Call<'a> {
    pub engine: &'a Engine,
    pub caller: &'a dyn Permit,
    pub context: &'a Context,
}

impl<'a> Call<'a> {
    pub fn new(engine: &'a Engine, caller: &'a dyn Permit, context: &'a Context) -> Result<Self> {
        limits::check("an accessor", caller.holder().len(), limits::KEY_BYTES)?;
        limits::check(
            "a marker",
            context.marker.as_deref().map_or(0, str::len),
            limits::KEY_BYTES,
        )?;
        let mut values = context.bindings.values();
        values.try_for_each(|value| limits::check("a variable", value.len(), limits::KEY_BYTES))?;
        Ok(Self { engine, caller, context })
    }

    /// A grant is for the store, a keyspace or a family.
    pub fn allows(&self, right: Right, part: Part, subject: &Subject) -> bool {
        (0..=Level::Family as usize)
            .any(|depth| self.caller.allows(right, &grant(part, subject, depth)))
    }

    pub fn check(&self, right: Right, part: Part, subject: &Subject) -> Result<()> {
        match self.allows(right, part, subject) {
            true => Ok(()),
            false => Ok(self.caller.check(right, &grant(part, subject, Level::Family as usize))?),
        }
    }

    /// What the caller does now.
    pub fn event(&self, operation: Operation, subject: &Subject) -> Event {
        let accessor = Some(self.caller.holder().into());
        Event::new(operation, subject.clone(), self.engine.trail.version(), accessor)
    }

    /// As [`resolve`](Self::resolve), for something that applies only at some levels.
    pub fn resolve_for(
        &self,
        what: &str,
        levels: &[Level],
        resource: &Resource,
    ) -> Result<Subject> {
        match resource.level().refusal(what, levels) {
            Some(refusal) => Err(Error::Invalid(format!("{refusal}: {resource}"))),
            None => self.resolve(resource),
        }
    }

    /// A row key that is in a column is read as by a get: with a grant, and on record.
    pub fn resolve(&self, resource: &Resource) -> Result<Subject> {
        let read;
        let row = match &resource.row {
            None => None,
            Some(Key::Term(term)) => Some(term.require(&self.context.bindings)?),
            Some(Key::Lookup(column)) => {
                let refused =
                    |why| Error::Refused(format!("there is no row key in {column}: {why}"));
                read = self.get(column)?.ok_or_else(|| refused("it has no value"))?.value;
                Some(str::from_utf8(&read).map_err(|_| refused("its value is not text"))?)
            }
        };
        subject(resource, row)
    }
}

pub(super) fn subject(resource: &Resource, row: Option<&str>) -> Result<Subject> {
    // The store keeps things of its own there.
    if resource.keyspace_name() == Some("") {
        return Err(Error::Invalid("the name of a keyspace cannot be empty".to_owned()));
    }
    resource
        .names(row)
        .try_for_each(|name| limits::check("a key", name.len(), limits::KEY_BYTES))?;
    Ok(Subject::new(resource.names(row)))
}

fn grant(part: Part, subject: &Subject, depth: usize) -> String {
    let name = if depth == 0 { NAME.to_owned() } else { subject.ancestor(depth).source(NAME) };
    match part {
        Part::Data => name,
        Part::History => name + "#provenance",
    }
}
