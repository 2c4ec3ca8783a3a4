//! The traced table whose inputs a trail holds.
//!
//! The ledger keeps of each register only the write that stands. When a ruling turns one, the trail offers
//! again for the registers that the ruling's writes went to. Readers wait for that, by the network's epoch.

use std::fmt;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use foldhash::HashSet;
use parking_lot::Mutex;
use propnet_runtime::Table;
use propnet_runtime::hooks::{self, CellId, Editor};

use super::tap::{self, Mirror};
use super::{Entry, Result, Scope, Sealed, Subject, Trail, TrailError, Version};
use crate::TracedNetwork;
use crate::ruling::RulingId;

/// A running table that was given a trail by [`Tracing::with_trail`](crate::Tracing::with_trail).
pub struct TrailTable {
    network: TracedNetwork,
    table: Table<Subject, Entry>,
    trail: Arc<Trail>,
    followed: Mutex<Followed>,
    /// The network's epoch when it had just the rulings that have been followed up.
    epoch: AtomicU64,
}

#[derive(Default)]
struct Followed {
    rulings: HashSet<RulingId>,
    /// How many of the trail's rules the network has been given.
    rules: usize,
}

impl TrailTable {
    /// Fills the table from a trail that is [in a folder](Trail::in_folder), and keeps the two in step for as
    /// long as it lives.
    pub fn attach(
        network: &TracedNetwork,
        table: Table<Subject, Entry>,
        trail: &Arc<Trail>,
    ) -> Result<Arc<Self>> {
        let (network, followed, epoch) = (network.clone(), Mutex::default(), AtomicU64::default());
        let attached = Arc::new(Self { network, table, trail: Arc::clone(trail), followed, epoch });
        attached.follow(|_| Ok(()))?;
        attached.refill(&Scope::default())?;
        *trail.table.lock() = Arc::downgrade(&attached);
        Ok(attached)
    }

    /// The latest write to a register that is believed.
    pub fn read(&self, register: &Subject) -> Result<Option<Entry>> {
        loop {
            let read = hooks::inspect(&self.network, |network| {
                let is_in_step = network.epoch() == self.epoch.load(Ordering::Acquire);
                is_in_step.then(|| self.network.read(self.table.at(register.clone())))
            });
            match read {
                Some(entry) => return Ok(entry),
                None => self.reconcile()?,
            }
        }
    }

    /// Tells the table a write that has been recorded.
    pub fn tell(&self, register: &Subject, entry: Entry) -> Result<()> {
        let source = self.network.source(self.trail.source(register, &entry.write));
        source.tell(self.table.at(register.clone()), entry).map_err(TrailError::store)
    }

    /// Follows up what a peer has sent.
    pub(super) fn hear(&self, records: &[Sealed]) -> Result<()> {
        if records.iter().any(|record| record.event().ruling.is_some()) {
            self.reconcile()?;
        }
        for record in records {
            record.entry().map_or(Ok(()), |entry| self.tell(&record.event().subject, entry))?;
        }
        Ok(())
    }

    pub(super) fn reconcile(&self) -> Result<()> {
        self.follow(|scope| self.refill(scope))
    }

    /// Gives the trail and the network each other's rulings.
    fn follow(&self, refill: impl Fn(&Scope) -> Result<()>) -> Result<()> {
        let mut followed = self.followed.lock();
        let rules = self.trail.rules(followed.rules);
        followed.rules += rules.len();
        let recorded = Vec::from_iter(rules.into_iter().filter_map(|event| Some(*event.ruling?)));
        if !recorded.is_empty() {
            self.network.apply(&recorded);
            self.network.publish(recorded);
        }
        for ruling in self.network.rulings() {
            if !followed.rulings.contains(&ruling.key()) {
                self.trail.record_ruling(&ruling)?;
                self.trail.scope_of(&ruling).map_or(Ok(()), |scope| refill(&scope))?;
                followed.rulings.insert(ruling.key());
                self.epoch.fetch_add(ruling.key(), Ordering::Release);
            }
        }
        Ok(())
    }

    fn refill(&self, scope: &Scope) -> Result<()> {
        for register in self.trail.registers_in(scope)? {
            let standing = self.trail.standing(&register, Version::LAST)?;
            standing.map_or(Ok(()), |entry| self.tell(&register, entry))?;
        }
        Ok(())
    }
}

impl Trail {
    pub(crate) fn install(self: &Arc<Self>, table: CellId, editor: &mut Editor) {
        editor.leave_unsaved(table);
        let mirror = Arc::new(Mirror(Arc::clone(self)));
        editor.add_feed(&format!("history#{}", self.name), tap::SIGNATURE, mirror);
    }

    pub(crate) fn after_pause(&self) {
        let Some(table) = self.table() else { return };
        if hooks::inspect(&table.network, |network| network.epoch())
            != table.epoch.load(Ordering::Acquire)
        {
            // The next reader tries again, and is told if it fails.
            let _ = table.reconcile();
        }
    }
}

impl fmt::Debug for TrailTable {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("TrailTable").field(&self.trail).finish()
    }
}
