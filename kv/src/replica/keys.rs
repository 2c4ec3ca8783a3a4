//! The columns in order, and by when they expire. A table has neither order, so this follows its changes.

use std::collections::{BTreeMap, BTreeSet};

use propnet_provenance::trail::{Subject, Version};

#[derive(Default)]
pub(super) struct Keys {
    all: BTreeSet<Subject>,
    deadlines: BTreeMap<Subject, u64>,
    by_deadline: BTreeSet<(u64, Subject)>,
}

impl Keys {
    pub fn insert(&mut self, column: &Subject) {
        if !self.all.contains(column) {
            self.all.insert(column.clone());
        }
    }

    pub fn has_deadline(&self, column: &Subject) -> bool {
        self.deadlines.contains_key(column)
    }

    pub fn set_deadline(&mut self, column: &Subject, deadline: Option<u64>) {
        if let Some(old) = self.deadlines.remove(column) {
            self.by_deadline.remove(&(old, column.clone()));
        }
        self.deadlines.extend(deadline.map(|deadline| (column.clone(), deadline)));
        self.by_deadline.extend(deadline.map(|deadline| (deadline, column.clone())));
    }

    pub fn page(&self, under: &Subject, from: &Subject, limit: usize) -> Vec<Subject> {
        let all = self.all.range::<Subject, _>(from..);
        all.take_while(|column| under.covers(column)).take(limit).cloned().collect()
    }

    /// Some of those whose deadline has come.
    pub fn due(&self, now: Version, limit: usize) -> Vec<Subject> {
        let due = self.by_deadline.iter().take_while(|(deadline, _)| *deadline <= now.micros());
        due.take(limit).map(|(_, column)| column.clone()).collect()
    }
}
