//! What one wave found on all hosts.

use std::collections::BTreeMap;

use propnet_runtime::Outstanding;
use serde::{Deserialize, Serialize};

use super::message::Serial;
use super::roster::{Roster, Standing};

/// The state of one host at one moment.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct Report {
    pub host: String,
    pub incarnation: u64,
    pub epoch: Option<u64>,
    /// `None` if it has nothing to fire.
    pub busy: Option<Vec<String>>,
    pub links: Vec<Tally>,
}

/// One end's count of a link's messages.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct Tally {
    pub link: Serial,
    pub peer: String,
    pub sent: u64,
    pub received: u64,
    pub drained: bool,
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

    pub fn outstanding(&self, roster: &Roster) -> Outstanding {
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
        outstanding.out_of_reach = absent.map(|(host, _)| host.clone()).collect();
        outstanding
    }

    /// Whether one end has nothing more to send, and the other has had all that it sent.
    fn is_delivered(&self, tally: &Tally) -> bool {
        let mut far_ends = self.of(&tally.peer).flat_map(|peer| &peer.links);
        tally.drained && far_ends.any(|far| far.link == tally.link && far.received == tally.sent)
    }
}
