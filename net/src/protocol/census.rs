//! What one wave found on all hosts.

use std::cell::LazyCell;
use std::collections::btree_map::Entry;
use std::collections::{BTreeMap, BTreeSet};
use std::iter;

use propnet_runtime::Outstanding;
use serde::{Deserialize, Serialize};

use super::message::Serial;
use super::roster::{Roster, Standing, hosts};

/// The state of one host at one moment.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct Report {
    pub host: String,
    pub incarnation: u64,
    pub epoch: Option<u64>,
    /// `None` if it has nothing to fire.
    pub busy: Option<Vec<String>>,
    pub links: Vec<Tally>,
    /// The members that it dials, and has no link to.
    #[serde(deserialize_with = "hosts")]
    pub unlinked: BTreeSet<String>,
}

/// One end's count of a link's messages.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct Tally {
    pub link: Serial,
    pub peer: String,
    pub sent: u64,
    pub received: u64,
    pub drained: bool,
    /// Whether every cell that this end mirrors flows both ways on it.
    pub carries_all: bool,
}

/// The reports by host and incarnation, since two processes may share a name.
#[derive(Debug, PartialEq, Eq)]
pub(super) struct Census(BTreeMap<(String, u64), Report>);

impl Census {
    pub fn new(reports: &[Report]) -> Self {
        let keyed = |report: &Report| ((report.host.clone(), report.incarnation), report.clone());
        Self(reports.iter().map(keyed).collect())
    }

    fn of(&self, host: &str) -> impl Iterator<Item = &Report> {
        self.0.range((host.to_owned(), 0)..=(host.to_owned(), u64::MAX)).map(|(_, report)| report)
    }

    /// The hosts that have an epoch, and another than `host`'s.
    pub fn out_of_step_with(&self, host: &str) -> impl Iterator<Item = &String> {
        let own = self.of(host).next().and_then(|report| report.epoch);
        let differs =
            move |report: &&Report| own.zip(report.epoch).is_some_and(|(own, other)| own != other);
        self.0.values().filter(differs).map(|report| &report.host)
    }

    pub fn outstanding(&self, asker: &str, roster: &Roster) -> Outstanding {
        let mut outstanding = Outstanding::default();
        for Report { host, busy, links, .. } in self.0.values() {
            match busy.as_deref() {
                None => {}
                Some([]) => outstanding.busy.push(format!("a writer on {host}")),
                Some(busy) => {
                    outstanding.busy.extend(busy.iter().map(|busy| format!("{busy} on {host}")));
                }
            }
            let loaded = links.iter().filter(|tally| !self.is_delivered(tally));
            outstanding
                .busy
                .extend(loaded.map(|tally| format!("the link from {host} to {}", tally.peer)));
        }
        let members = roster.standings().filter(|&(_, standing)| standing == Standing::Member);
        let absent = members.filter(|(host, _)| self.of(host).next().is_none());
        let apart = self.missed_links().map(|(host, peer)| if peer == asker { host } else { peer });
        let out_of_reach = BTreeSet::from_iter(absent.map(|(host, _)| host).chain(apart));
        outstanding.out_of_reach = out_of_reach.into_iter().cloned().collect();
        outstanding
    }

    /// The links that are down between hosts which have reported, and that no others make up for.
    /// The hosts on another way might not mirror some cell, or lack a grant for it.
    fn missed_links(&self) -> impl Iterator<Item = (&String, &String)> {
        let groups = LazyCell::new(|| self.groups());
        let down =
            self.0.values().flat_map(|report| iter::repeat(&report.host).zip(&report.unlinked));
        down.filter(move |&(host, peer)| {
            groups.get(peer).is_some_and(|group| *group != groups[host])
        })
    }

    /// For each host, the first of those that it is joined to by links that carry all.
    fn groups(&self) -> BTreeMap<&String, &String> {
        let mut groups = BTreeMap::new();
        for Report { host: first, .. } in self.0.values() {
            let mut reached = vec![first];
            while let Some(host) = reached.pop() {
                let Entry::Vacant(group) = groups.entry(host) else { continue };
                group.insert(first);
                let links = self.of(host).flat_map(|report| &report.links);
                let full = links.filter(|near| {
                    near.carries_all && self.far_ends(near).any(|far| far.carries_all)
                });
                reached.extend(full.map(|link| &link.peer));
            }
        }
        groups
    }

    fn far_ends(&self, near: &Tally) -> impl Iterator<Item = &Tally> {
        self.of(&near.peer).flat_map(|peer| &peer.links).filter(|far| far.link == near.link)
    }

    /// Whether one end has nothing more to send, and the other has had all that it sent.
    fn is_delivered(&self, tally: &Tally) -> bool {
        tally.drained && self.far_ends(tally).any(|far| far.received == tally.sent)
    }
}
