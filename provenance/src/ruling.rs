//! Retractions, restores and purges, as facts that every host applies.

use std::collections::BTreeSet;
use std::time::{Duration, SystemTime};

use foldhash::{HashMap, HashSet};
use indexmap::IndexMap;
use propnet_runtime::hooks::Right;
use propnet_runtime::hooks::World;
use serde::{Deserialize, Serialize};

pub(crate) type RulingId = u64;

/// What a ruling says of its source.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Decision {
    Restore,
    Retract,
    Purge,
}

impl Decision {
    pub fn right(self) -> Right {
        if self == Self::Purge { Right::Purge } else { Right::Retract }
    }
}

/// A ruling's clock and decision. The greater wins.
type Precedence = (u64, Decision);

/// The record of a retraction, a restore or a purge.
///
/// Of the rulings on a source and on its prefixes, a purge decides, or else the latest. A ruling is later than all
/// that its host had applied; otherwise the hosts' clocks decide.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Ruling {
    id: RulingId,
    /// A hybrid logical clock.
    clock: u64,
    decision: Decision,
    source: String,
    host: Option<String>,
    micros: u64,
    reason: Option<String>,
    /// The retraction that it cancels, if it does only that.
    undoes: Option<RulingId>,
}

impl Ruling {
    /// The source, or prefix of sources.
    pub fn source(&self) -> &str {
        &self.source
    }

    /// True for a retraction or a purge, false for a restore.
    pub fn is_retraction(&self) -> bool {
        self.decision != Decision::Restore
    }

    /// Whether it has the source's values [erased](crate::TracedNetwork::purge).
    pub fn is_purge(&self) -> bool {
        self.decision == Decision::Purge
    }

    /// The host or caller that made it, if that had a name.
    pub fn host(&self) -> Option<&str> {
        self.host.as_deref()
    }

    /// When it was made, by that host's clock.
    pub fn time(&self) -> SystemTime {
        SystemTime::UNIX_EPOCH + Duration::from_micros(self.micros)
    }

    /// The reason that was given.
    pub fn reason(&self) -> Option<&str> {
        self.reason.as_deref()
    }

    /// Its name on every host: sixteen hexadecimal digits.
    pub fn id(&self) -> String {
        format!("{:016x}", self.id)
    }

    /// The id of the retraction that it [undoes](crate::TracedNetwork::undo), if it does only that.
    pub fn undoes(&self) -> Option<String> {
        self.undoes.map(|id| format!("{id:016x}"))
    }

    pub(crate) fn key(&self) -> RulingId {
        self.id
    }

    fn precedence(&self) -> Precedence {
        (self.clock, self.decision)
    }
}

/// The rulings that a host has applied.
#[derive(Default)]
pub(crate) struct Rulings {
    applied: IndexMap<RulingId, Ruling>,
    /// The precedence of the rulings on each path, but for those that have been undone.
    by_path: HashMap<String, BTreeSet<(Precedence, RulingId)>>,
    undone: HashSet<RulingId>,
    purged: BTreeSet<String>,
    clock: u64,
    /// The sum of their random ids, which is equal on hosts that have applied the same.
    epoch: u64,
}

impl Rulings {
    /// A ruling that is later than all of these.
    pub fn draft(
        &mut self,
        source: String,
        decision: Decision,
        host: Option<String>,
        reason: Option<String>,
        undoes: Option<RulingId>,
        world: &dyn World,
    ) -> Ruling {
        let (id, micros) = (world.random(), world.micros());
        // Following the wall clock lets a host that has not caught up yet overrule the past.
        self.clock = self.clock.saturating_add(1).max(micros);
        Ruling { id, clock: self.clock, decision, source, host, micros, reason, undoes }
    }

    pub fn has(&self, ruling: &Ruling) -> bool {
        self.applied.contains_key(&ruling.id)
    }

    pub fn add(&mut self, ruling: &Ruling) {
        if self.applied.insert(ruling.id, ruling.clone()).is_some() {
            return;
        }
        let on_path = self.by_path.entry(ruling.source.clone()).or_default();
        if ruling.is_purge() {
            self.purged.insert(ruling.source.clone());
        } else if let Some(undone) = ruling.undoes {
            self.undone.insert(undone);
            on_path.retain(|&(_, id)| id != undone);
        } else if !self.undone.contains(&ruling.id) {
            on_path.insert((ruling.precedence(), ruling.id));
        }
        self.clock = self.clock.max(ruling.clock);
        self.epoch = self.epoch.wrapping_add(ruling.id);
    }

    pub fn is_empty(&self) -> bool {
        self.applied.is_empty()
    }

    pub fn epoch(&self) -> u64 {
        self.epoch
    }

    /// Whether a source is believed.
    pub fn let_stand(&self, source: &str) -> bool {
        let latest = prefixes(source).filter_map(|prefix| self.by_path.get(prefix)?.last()).max();
        latest.is_none_or(|&((_, decision), _)| decision == Decision::Restore)
            && !self.have_purged(source)
    }

    /// A source at or under `prefix` that is believed, if any is.
    pub fn believed_under<'a>(&'a self, prefix: &'a str) -> Option<&'a str> {
        let ruled = self.applied.values().map(Ruling::source);
        let below = ruled.filter(|source| prefixes(source).any(|own| own == prefix));
        std::iter::once(prefix).chain(below).find(|source| self.let_stand(source))
    }

    pub fn purged(&self) -> impl Iterator<Item = &str> {
        self.purged.iter().map(String::as_str)
    }

    pub fn have_purged(&self, source: &str) -> bool {
        !self.purged.is_empty() && prefixes(source).any(|prefix| self.purged.contains(prefix))
    }

    pub fn overrule(&self, ruling: &Ruling) -> bool {
        self.has(ruling) && self.let_stand(&ruling.source) == ruling.is_retraction()
    }

    /// All of them, in an order that every host agrees on.
    pub fn sorted(&self) -> Vec<Ruling> {
        let mut rulings = Vec::from_iter(self.applied.values().cloned());
        rulings.sort_by_key(|ruling| (ruling.precedence(), ruling.id));
        rulings
    }
}

/// A source's prefixes by whole segments, and itself.
fn prefixes(source: &str) -> impl Iterator<Item = &str> {
    source.match_indices('/').map(|(end, _)| &source[..end]).chain([source])
}
