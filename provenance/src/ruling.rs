//! Retractions, restores and purges, as facts that every host applies.

use std::collections::{BTreeMap, BTreeSet};
use std::time::{Duration, SystemTime};

use foldhash::{HashMap, HashSet};
use indexmap::IndexMap;
use propnet_runtime::hooks::Right;
use propnet_runtime::hooks::World;
use serde::{Deserialize, Serialize};

use crate::RetractError;
use crate::filter::Filter;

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
    /// Which of the sources under `source` it is about, if not all.
    #[serde(default)]
    filter: Option<Filter>,
}

/// What a ruling is to say.
#[derive(Debug)]
pub(crate) struct Motion {
    pub source: String,
    pub decision: Decision,
    pub reason: Option<String>,
    pub undoes: Option<RulingId>,
    pub filter: Option<Filter>,
}

impl Motion {
    pub fn new(source: String, decision: Decision) -> Self {
        Self { source, decision, reason: None, undoes: None, filter: None }
    }

    /// To undo or to purge just what a retraction took back.
    pub fn after(retraction: &Ruling, decision: Decision) -> Self {
        let undoes = (decision == Decision::Restore).then_some(retraction.id);
        let filter = retraction.filter.clone();
        Self { undoes, filter, ..Self::new(retraction.source.clone(), decision) }
    }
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
    pub fn who(&self) -> Option<&str> {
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

    /// Whether it is the purge of just what a retraction took back.
    pub fn purges(&self, retraction: &Self) -> bool {
        let is_alike = self.source == retraction.source && self.filter == retraction.filter;
        self.is_purge() && retraction.decision == Decision::Retract && is_alike
    }

    pub(crate) fn key(&self) -> RulingId {
        self.id
    }

    pub(crate) fn clock(&self) -> u64 {
        self.clock
    }

    pub(crate) fn filter(&self) -> Option<&Filter> {
        self.filter.as_ref()
    }

    /// Whether it is about a source that is under its own.
    pub(crate) fn chooses(&self, source: &str) -> bool {
        self.filter.as_ref().is_none_or(|filter| filter.chooses(source))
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
    /// The purges on each path.
    purged: BTreeMap<String, Vec<RulingId>>,
    clock: u64,
    /// The sum of their random ids, which is equal on hosts that have applied the same.
    epoch: u64,
}

impl Rulings {
    /// A ruling that is later than all of these.
    pub fn draft(&mut self, motion: Motion, host: Option<String>, world: &dyn World) -> Ruling {
        let Motion { source, decision, reason, undoes, filter } = motion;
        let (id, micros) = (world.random(), world.micros());
        // Following the wall clock lets a host that has not caught up yet overrule the past.
        self.clock = self.clock.saturating_add(1).max(micros);
        Ruling { id, clock: self.clock, decision, source, host, micros, reason, undoes, filter }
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
            self.purged.entry(ruling.source.clone()).or_default().push(ruling.id);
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
        let latest_on = |prefix| {
            self.by_path.get(prefix)?.iter().rfind(|(_, id)| self.applied[id].chooses(source))
        };
        let latest = prefixes(source).filter_map(latest_on).max();
        latest.is_none_or(|&((_, decision), _)| decision == Decision::Restore)
            && !self.have_purged(source)
    }

    /// A source at or under `prefix` that is believed, if any is.
    fn believed_under<'a>(&'a self, prefix: &'a str) -> Option<&'a str> {
        let ruled = self.applied.values().map(Ruling::source);
        let below = ruled.filter(|source| prefixes(source).any(|own| own == prefix));
        std::iter::once(prefix).chain(below).find(|source| self.let_stand(source))
    }

    pub fn purged(&self) -> impl Iterator<Item = &str> {
        self.purged.keys().map(String::as_str)
    }

    pub fn have_purged(&self, source: &str) -> bool {
        let mut purges = prefixes(source).filter_map(|prefix| self.purged.get(prefix)).flatten();
        !self.purged.is_empty() && purges.any(|id| self.applied[id].chooses(source))
    }

    /// Fails if a motion would restore what is purged, or purge what is believed.
    pub fn check(&self, motion: &Motion) -> Result<(), RetractError> {
        let Motion { source, decision, filter, .. } = motion;
        let alike = || {
            let all = self.applied.values();
            all.filter(|ruling| ruling.source == *source && ruling.filter == *filter)
        };
        let is_in_force = |ruling: &Ruling| ruling.is_retraction() && !self.is_undone(ruling);
        let believed = || match filter {
            Some(_) => (!alike().any(is_in_force)).then_some(source.as_str()),
            None => self.believed_under(source),
        };
        match decision {
            Decision::Restore if self.have_purged(source) || alike().any(Ruling::is_purge) => {
                Err(RetractError::Purged(source.clone()))
            }
            Decision::Purge if let Some(believed) = believed() => {
                Err(RetractError::NotRetracted(believed.to_owned()))
            }
            _ => Ok(()),
        }
    }

    pub fn with_id(&self, id: &str) -> Option<&Ruling> {
        self.applied.get(&RulingId::from_str_radix(id, 16).ok()?).filter(|found| found.id() == id)
    }

    pub fn purged_by(&self, purge: &Ruling) -> Option<&Ruling> {
        self.applied.values().find(|retraction| purge.purges(retraction))
    }

    pub fn is_undone(&self, ruling: &Ruling) -> bool {
        self.undone.contains(&ruling.id)
    }

    pub fn overrule(&self, ruling: &Ruling) -> bool {
        let is_opposed = || self.let_stand(&ruling.source) == ruling.is_retraction();
        self.has(ruling) && ruling.filter.is_none() && is_opposed()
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
