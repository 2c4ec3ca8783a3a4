//! Which policies are in force, and changing that. Of the records about one policy, the latest decides.

use foldhash::HashMap;
use parking_lot::{RwLockReadGuard, RwLockWriteGuard};
use propnet_provenance::trail::{Draft, Operation, Subject, Trail, Version};
use propnet_runtime::hooks::Right;

use super::Engine;
use super::call::{Call, Part, subject};
use crate::expression::{Bindings, Key, Level, Watch};
use crate::{Enabled, Policy, Result, limits};

#[derive(Default)]
pub(super) struct Policies {
    /// How many of the trail's rules it has taken in.
    heard: usize,
    decided: HashMap<Policy, Version>,
    /// By as much of each one's resource as is literal.
    enabled: HashMap<Subject, Vec<Enabled>>,
}

impl Policies {
    /// Those that may cover a subject, or something under it.
    pub fn around(&self, subject: &Subject) -> impl Iterator<Item = &Enabled> {
        let depths = if self.enabled.is_empty() { 0 } else { subject.depth() };
        (1..=depths).filter_map(|depth| self.enabled.get(subject.prefix(depth))).flatten()
    }

    fn has(&self, anchor: &Subject, policy: &Policy) -> bool {
        self.enabled.get(anchor).is_some_and(|all| all.iter().any(|own| own.policy == *policy))
    }

    fn catch_up(&mut self, trail: &Trail) {
        for event in trail.rules(self.heard) {
            self.heard += 1;
            let Some(policy) = event.note.as_ref().and_then(|text| text.parse::<Policy>().ok())
            else {
                continue;
            };
            let (version, accessor) =
                (event.version(), event.write.accessor.as_deref().map(String::from));
            if self.decided.get(&policy).is_some_and(|decided| *decided > version) {
                continue;
            }
            self.decided.insert(policy.clone(), version);
            let mut here = self.enabled.remove(&event.subject).unwrap_or_default();
            here.retain(|own| own.policy != policy);
            here.extend((event.operation == Operation::Enable).then_some(Enabled {
                policy,
                version,
                accessor,
            }));
            self.enabled.extend((!here.is_empty()).then_some((event.subject, here)));
        }
    }
}

impl Engine {
    pub(super) fn policies(&self) -> RwLockReadGuard<'_, Policies> {
        let policies = self.policies.read();
        if self.trail.rules(policies.heard).is_empty() {
            return policies;
        }
        drop(policies);
        RwLockWriteGuard::downgrade(self.policies_alone())
    }

    fn policies_alone(&self) -> RwLockWriteGuard<'_, Policies> {
        let mut policies = self.policies.write();
        policies.catch_up(&self.trail);
        policies
    }
}

impl Call<'_> {
    pub fn enable(&self, policy: Policy) -> Result<bool> {
        self.decide(Operation::Enable, policy)
    }

    pub fn disable(&self, policy: Policy) -> Result<bool> {
        self.decide(Operation::Disable, policy)
    }

    pub fn policies(&self) -> Vec<Enabled> {
        let policies = self.engine.policies();
        let is_shown = |anchor| {
            [Right::Read, Right::Write]
                .iter()
                .any(|&right| self.allows(right, Part::History, anchor))
        };
        let shown = policies.enabled.iter().filter(|(anchor, _)| is_shown(anchor));
        let mut all = Vec::from_iter(shown.flat_map(|(_, all)| all).cloned());
        all.sort_by_key(|enabled| enabled.version);
        all
    }

    fn decide(&self, operation: Operation, mut policy: Policy) -> Result<bool> {
        policy.bind(&self.context.bindings);
        let (anchor, text) =
            (subject(&policy.resource, policy.resource.row_key())?, policy.to_string());
        limits::check("a policy", text.len(), limits::EXPRESSION_BYTES)?;
        self.check(Right::Write, Part::History, &anchor)?;
        // What it records would give away the keys that it looks up.
        let mut resource = &policy.resource;
        while let Some(Key::Lookup(column)) = &resource.row {
            self.check(Right::Read, Part::Data, &subject(column, None)?)?;
            resource = column;
        }
        let policies = self.engine.policies_alone();
        if policies.has(&anchor, &policy) == (operation == Operation::Enable) {
            return Ok(false);
        }
        if operation == Operation::Enable && policy.watch == Watch::Schema {
            self.record_present(&anchor, &policy)?;
        }
        self.engine.trail.record(vec![self.event(operation, &anchor).noted(text).into()])?;
        drop(policies);
        self.engine.trail.sync()?;
        Ok(true)
    }

    /// Records the families or the columns that a schema has when its policy begins.
    fn record_present(&self, anchor: &Subject, policy: &Policy) -> Result<()> {
        let (engine, mut drafts) = (self.engine, Vec::<Draft>::new());
        let mut add = |present: Subject| {
            drafts.push(self.event(Operation::Add, &present).noted("present").into());
            match drafts.len() {
                limits::PAGE_ITEMS => engine.trail.record(std::mem::take(&mut drafts)),
                _ => Ok(()),
            }
        };
        if Level::of(anchor) == Level::Keyspace {
            engine.children(anchor)?.into_iter().try_for_each(add)?;
        } else if let Some(rows) = engine.stands_for(&policy.resource, &Bindings::new())? {
            for found in engine.columns.live(rows.clone(), rows) {
                add(found?.0)?;
            }
        }
        Ok(engine.trail.record(drafts)?)
    }
}
