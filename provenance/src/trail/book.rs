//! The policies and rulings of a trail, which are kept in memory too.

use std::collections::BTreeSet;
use std::sync::Arc;

use foldhash::HashSet;

use super::topic::Kind;
use super::{Event, Operation, Result, Scope, Sealed, Span, Subject, Topic, Trail, Version, Write};
use crate::Ruling;
use crate::ruling::{Decision, Motion, Rulings};

/// How many records are erased at a time.
const ERASURES: usize = 256;

#[derive(Default)]
pub(super) struct Book {
    /// In the order that this trail heard of them.
    rules: Vec<Event>,
    versions: HashSet<Version>,
    rulings: Rulings,
}

impl Trail {
    pub(super) fn load_rules(&self, first: Version) -> Result<()> {
        for record in self.listed(Topic::global(Kind::Rules, ""), Span::new(first, Version::LAST)) {
            self.enter(record?.event());
        }
        Ok(())
    }

    pub(super) fn enter(&self, event: &Event) {
        if !event.operation.is_rule() {
            return;
        }
        let mut book = self.book.write();
        if book.versions.insert(event.version()) {
            self.observe(event.version());
            if let Some(ruling) = &event.ruling {
                // What is written from now on must be past the retraction's reach.
                let up_to = ruling.filter().and_then(|filter| filter.up_to.parse().ok());
                up_to.into_iter().for_each(|up_to| self.observe(up_to));
                book.rulings.add(ruling);
            }
            book.rules.push(event.clone());
        }
    }

    /// The changes of policy and the rulings, in the order that it heard of them, but for the first few.
    pub fn rules(&self, skip: usize) -> Vec<Event> {
        self.book.read().rules.get(skip..).unwrap_or_default().to_vec()
    }

    /// Whether a write is believed.
    pub fn stands(&self, subject: &Subject, write: &Write) -> bool {
        let rulings = &self.book.read().rulings;
        rulings.is_empty() || rulings.let_stand(&self.source(subject, write))
    }

    /// Whether a write's value is erased, or is about to be.
    pub fn is_purged(&self, subject: &Subject, write: &Write) -> bool {
        let rulings = &self.book.read().rulings;
        rulings.purged().next().is_some() && rulings.have_purged(&self.source(subject, write))
    }

    /// A copy of a record without its purged values, if it has any.
    pub fn without_purged(&self, record: &Sealed) -> Option<Sealed> {
        record.erased(|write| self.is_purged(&record.event().subject, write))
    }

    /// The writes that a ruling is about, or more, if it is about any of this trail's.
    pub fn scope_of(&self, ruling: &Ruling) -> Option<Scope> {
        Scope::of(self.name, ruling)
    }

    /// Whether a ruling is about a write that is in its [scope](Self::scope_of).
    pub fn is_about(&self, ruling: &Ruling, subject: &Subject, write: &Write) -> bool {
        ruling.chooses(&self.source(subject, write))
    }

    /// The retraction with this id, and whether it has been undone.
    pub fn retraction(&self, id: &str) -> Option<(Ruling, bool)> {
        let rulings = &self.book.read().rulings;
        let found =
            rulings.with_id(id).filter(|found| found.is_retraction() && !found.is_purge())?;
        Some((found.clone(), rulings.is_undone(found)))
    }

    /// Whether a retraction has been purged. Another host may have undone it meanwhile.
    pub fn has_purge_of(&self, retraction: &Ruling) -> bool {
        let rules = &self.book.read().rules;
        rules.iter().filter_map(|event| event.ruling.as_ref()).any(|own| own.purges(retraction))
    }

    /// The id of the retraction that a ruling makes, undoes or purges.
    pub fn id_of(&self, ruling: &Ruling) -> String {
        let purged = || self.book.read().rulings.purged_by(ruling).map(Ruling::id);
        ruling.undoes().or_else(purged).unwrap_or_else(|| ruling.id())
    }

    /// Takes back those writes in a scope whose versions are before any that it gives from now on.
    pub fn retract(&self, scope: &Scope, by: &str, reason: Option<String>) -> Result<Ruling> {
        let (source, filter) =
            (scope.subject.source(self.name), Some(scope.filter(self.version())));
        self.rule(Motion { reason, filter, ..Motion::new(source, Decision::Retract) }, by)
    }

    /// Cancels a retraction.
    pub fn undo(&self, retraction: &Ruling, by: &str) -> Result<Ruling> {
        self.rule(Motion::after(retraction, Decision::Restore), by)
    }

    /// Makes a retraction final. Its values are gone once it has been passed to [`erase`](Self::erase).
    pub fn purge(&self, retraction: &Ruling, by: &str) -> Result<Ruling> {
        self.rule(Motion::after(retraction, Decision::Purge), by)
    }

    fn rule(&self, motion: Motion, by: &str) -> Result<Ruling> {
        let mut book = self.book.write();
        book.rulings.check(&motion)?;
        let ruling = book.rulings.draft(motion, Some(by.to_owned()), &self.clock);
        drop(book);
        self.record_ruling(&ruling)?;
        self.table().map_or(Ok(()), |table| table.reconcile())?;
        Ok(ruling)
    }

    /// Records a ruling, if it is new and about this trail. The event is the same on every host that does.
    pub(super) fn record_ruling(&self, ruling: &Ruling) -> Result<()> {
        let is_new = !self.book.read().rulings.has(ruling);
        let Some(scope) = self.scope_of(ruling).filter(|_| is_new) else { return Ok(()) };
        let operation = match (ruling.is_purge(), ruling.is_retraction()) {
            (true, _) => Operation::Purge,
            (false, true) => Operation::Retract,
            (false, false) => Operation::Restore,
        };
        let version = Version::new(ruling.clock(), ruling.key());
        let event = Event::new(operation, scope.subject, version, ruling.who().map(Arc::from));
        self.record(vec![Event { ruling: Some(ruling.clone().into()), ..event }.into()])?;
        self.sync()
    }

    /// Erases every purged value from the records of the registers that a scope has writes to, and gives those.
    pub fn erase(&self, scope: &Scope) -> Result<BTreeSet<Subject>> {
        let (registers, mut erased) = (self.registers_in(scope)?, Vec::new());
        for register in &registers {
            for record in self.listed(Topic::new(Kind::Writes, register, ""), Span::ALL) {
                erased.extend(self.without_purged(&record?));
                if erased.len() == ERASURES {
                    self.history.erase(&std::mem::take(&mut erased))?;
                }
            }
        }
        self.history.erase(&erased).map(|()| registers)
    }
}
