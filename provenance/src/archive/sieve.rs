//! What of the ledger outlasts a compaction.
//!
//! It keeps the rulings, the history, and the derivations that a stored write or the ledger in
//! memory leads to. It drops the writes that have fallen, and all that a purged source has told.

use std::sync::Arc;

use propnet_runtime::hooks::{Copying, Sieve, Tag};

use super::entries::Record;
use super::{Entries, Rescued, Stored};
use crate::names::Name;
use crate::ruling::Rulings;

pub(super) struct LedgerSieve {
    /// The stored derivations that the ledger has in memory.
    cached: Vec<Name>,
    /// Those that are committed. The ledger may be ahead.
    rulings: Rulings,
    _rescued: Arc<Rescued>,
}

impl LedgerSieve {
    pub fn new(cached: Vec<Name>, rescued: Arc<Rescued>) -> Self {
        Self { cached, rulings: Rulings::default(), _rescued: rescued }
    }

    fn copy_history(&self, copying: &mut Copying) -> Stored<()> {
        let (old, new) = shelves(copying);
        let mut told = Vec::new();
        for entry in self.rulings.purged().flat_map(|source| old.told_under(source)) {
            let (source, name) = entry?;
            told.extend(self.rulings.have_purged(&source).then_some(name));
        }
        let mut purged = old.descendants(told.clone(), |_| Ok(true))?;
        purged.extend(told);

        new.set_history_length(old.history_length()?);
        for write in old.history() {
            let (element, position, name) = write?;
            if !purged.contains(&name) {
                new.put_history(element, position, name);
                copy(name, copying)?;
            }
        }
        Ok(())
    }
}

impl Sieve for LedgerSieve {
    fn start(&mut self, copying: &mut Copying) -> Stored<()> {
        let (old, new) = shelves(copying);
        self.rulings = old.rulings()?;
        self.rulings.sorted().iter().for_each(|ruling| new.put_ruling(ruling));
        self.copy_history(copying)?;
        std::mem::take(&mut self.cached).into_iter().try_for_each(|name| copy(name, copying))
    }

    fn keeps_write(&mut self, tag: Tag, copying: &mut Copying) -> Stored<bool> {
        let (old, _) = shelves(copying);
        let stands = self.rulings.is_empty()
            || match source_of(tag, &old)? {
                Some(source) => self.rulings.let_stand(&source),
                None => !old.has_fallen(tag)?,
            };
        copy_if(stands, tag, copying)
    }

    fn keeps_input(&mut self, tag: Tag, copying: &mut Copying) -> Stored<bool> {
        let is_purged = self.rulings.purged().next().is_some()
            && source_of(tag, &shelves(copying).0)?
                .is_some_and(|source| self.rulings.have_purged(&source));
        copy_if(!is_purged, tag, copying)
    }
}

fn shelves(copying: &Copying) -> (Entries, Entries) {
    (Entries(copying.from().clone()), Entries(copying.to().clone()))
}

fn source_of(name: Name, entries: &Entries) -> Stored<Option<String>> {
    match entries.get(name)? {
        Record::Alias(name) => source_of(name, entries),
        Record::Told(_, source) => Ok(Some(source)),
        _ => Ok(None),
    }
}

fn copy_if(keeps: bool, name: Name, copying: &mut Copying) -> Stored<bool> {
    if keeps {
        copy(name, copying)?;
    }
    Ok(keeps)
}

/// Copies a derivation with its ancestors.
fn copy(name: Name, copying: &mut Copying) -> Stored<()> {
    let ((old, new), mut stack) = (shelves(copying), vec![name]);
    while let Some(name) = stack.pop() {
        if new.find(name)?.is_some() {
            continue;
        }
        stack.extend(old.copy(name, &new)?.parents());
        copying.spill()?;
    }
    Ok(())
}
