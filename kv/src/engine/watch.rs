//! What the policies ask to have recorded of one access.

use std::sync::Arc;

use propnet_provenance::trail::{Subject, Version};

use super::Engine;
use super::policies::Policies;
use crate::expression::{Bindings, Key, Level, Watch};
use crate::request::Context;
use crate::{Resource, Result};

#[derive(Default)]
pub(super) struct Watched {
    pub reads: bool,
    pub writes: bool,
    /// Whether it is recorded that the subject comes or goes.
    pub presence: bool,
    /// What a write is marked with, if it is recorded.
    pub marker: Option<Arc<str>>,
}

impl Engine {
    pub(super) fn watched(
        &self,
        policies: &Policies,
        subject: &Subject,
        context: &Context,
    ) -> Result<Watched> {
        let (mut watched, mut marked) = (Watched::default(), None);
        for enabled in policies.around(subject) {
            let policy = &enabled.policy;
            if !self
                .stands_for(&policy.resource, &context.bindings)?
                .is_some_and(|reach| reach.covers(subject))
            {
                continue;
            }
            let column = policy.resource.column_name();
            if column
                .is_some_and(|own| Level::of(subject) != Level::Column || own != subject.last())
            {
                continue;
            }
            match &policy.watch {
                Watch::Access => (watched.reads, watched.writes) = (true, true),
                Watch::Schema => {
                    watched.presence |= policy.resource.level() as usize + 1 == subject.depth();
                }
                Watch::Write(marker) => {
                    watched.writes = true;
                    // Of several, the policy that was enabled last gives the marker.
                    marked = marked
                        .max(marker.value(&context.bindings).map(|own| (enabled.version, own)));
                }
            }
        }
        watched.marker = marked.map(|(_, marker)| marker.into()).or_else(|| context.marker.clone());
        Ok(watched)
    }

    /// What a policy's resource stands for now. Where a variable is unbound, that is the whole family.
    ///
    /// It reads with no grant and no record, since no one is shown what it reads.
    pub(super) fn stands_for(
        &self,
        resource: &Resource,
        bindings: &Bindings,
    ) -> Result<Option<Subject>> {
        let with = |row: Option<&str>| Subject::new(resource.names(row));
        Ok(match &resource.row {
            None => Some(with(None)),
            Some(Key::Term(term)) => Some(with(term.value(bindings))),
            Some(Key::Lookup(column)) => match self.stands_for(column, bindings)? {
                Some(column) if Level::of(&column) == Level::Column => {
                    let entry = self.columns.read(&column)?;
                    let key = entry.as_ref().and_then(|entry| entry.value_at(Version::now()));
                    key.and_then(|key| str::from_utf8(key).ok()).map(|key| with(Some(key)))
                }
                unbound => unbound.map(|_| with(None)),
            },
        })
    }
}
