//! Hosts that join, leave and are shut out.

use std::collections::BTreeSet;

use propnet_runtime::hooks;

use super::roster::{Entry, Standing};
use super::{LinkError, LinkId, Node};
use crate::Notice;

/// What the roster is called in a store.
const NOTE: &str = "roster";

/// A host that this one knows of, and its traffic with this one.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Member {
    /// Its name.
    pub name: String,
    /// Whether it belongs.
    pub standing: Standing,
    /// Whether there is a link to it now.
    pub linked: bool,
    /// The bytes of the frames sent to it, over all links since this host started.
    pub bytes_sent: u64,
    /// The same of the frames received.
    pub bytes_received: u64,
    /// How many changed elements wait to be sent to it.
    pub waiting: usize,
}

#[derive(Clone, Copy, Default)]
pub(super) struct Traffic {
    pub sent: u64,
    pub received: u64,
}

impl Node {
    /// Makes a [`Settlement`](super::Settlement) wait for a host that has not been linked yet, on
    /// every host. One that has left or is shut out stays so.
    pub fn expect(&mut self, peer: &str) {
        self.roster.add(peer);
        self.spread_roster(None);
    }

    /// Says whether this host keeps dialling a peer. If so, a [`Settlement`](super::Settlement) waits
    /// for that link, unless others carry all that it would.
    pub fn set_dialling(&mut self, peer: &str, dialling: bool) {
        if dialling {
            self.dialled.insert(peer.to_owned());
            self.expect(peer);
        } else {
            self.dialled.remove(peer);
        }
    }

    /// The members that it dials, and has no link to.
    pub(super) fn unlinked(&self) -> BTreeSet<String> {
        let linked = BTreeSet::from_iter(self.peers());
        let is_missed = |peer: &&String| {
            !linked.contains(&***peer) && self.roster.standing(peer) == Some(Standing::Member)
        };
        self.dialled.iter().filter(is_missed).cloned().collect()
    }

    /// Lets all hosts know that this one is leaving, so that none waits for it. It is a member again
    /// when it next starts.
    pub fn leave(&mut self) {
        self.roster.leave();
        self.spread_roster(None);
    }

    /// Has every host end its links to a host, refuse it from now on, and no longer wait for it. The
    /// caller checks the [grant](crate::Right::Admit).
    pub fn shut_out(&mut self, host: &str) {
        self.roster.set_shut_out(host, true);
        self.spread_roster(None);
    }

    /// Undoes [`shut_out`](Self::shut_out).
    pub fn admit(&mut self, host: &str) {
        if self.is_shut_out(host) {
            self.roster.set_shut_out(host, false);
            self.spread_roster(None);
        }
    }

    /// Whether a name is shut out, as far as this host has heard.
    pub fn is_shut_out(&self, host: &str) -> bool {
        self.roster.standing(host) == Some(Standing::ShutOut)
    }

    /// The other hosts that this one knows of, by name.
    pub fn members(&self) -> Vec<Member> {
        let member = |(name, standing): (&String, _)| {
            let links = self.links.values().filter(|link| link.is_up() && link.peer == *name);
            let traffic = self.traffic.get(name).copied().unwrap_or_default();
            Member {
                name: name.clone(),
                standing,
                linked: links.clone().next().is_some(),
                bytes_sent: traffic.sent,
                bytes_received: traffic.received,
                waiting: links.map(|link| link.mirrors.waiting()).sum(),
            }
        };
        self.roster.standings().filter(|(name, _)| **name != self.name).map(member).collect()
    }

    /// Takes up the hosts that an earlier run knew, so that `settle` waits for them and those that
    /// were shut out stay so.
    pub(super) fn load_roster(&mut self) {
        if let Some(saved) = hooks::jotted(&self.network, NOTE)
            && let Err(error) = self.roster.load(&saved)
        {
            tracing::error!("the stored list of hosts cannot be read: {error}");
        }
        self.spread_roster(None);
    }

    pub(super) fn handle_roster(
        &mut self,
        from: LinkId,
        entries: Vec<(String, Entry)>,
    ) -> Result<(), LinkError> {
        let merged = entries.into_iter().try_for_each(|(name, entry)| {
            let is_behind = self.roster.merge(&name, entry)?;
            if is_behind && name == self.name {
                let own = self.roster.entry(&name);
                self.link(from).announce(name, own);
            }
            Ok(())
        });
        self.spread_roster(Some(from));
        merged
    }

    /// Passes on what has changed in the roster, but not to where it came from, and acts on it.
    pub(super) fn spread_roster(&mut self, from: Option<LinkId>) {
        let shared = std::mem::take(&mut self.roster.shared);
        self.notices.extend(shared.into_iter().map(|host| Notice::SharedIdentity { host }));
        let changed = std::mem::take(&mut self.roster.changed);
        if changed.is_empty() {
            return;
        }
        hooks::jot(&self.network, NOTE, || self.roster.save());
        for id in Vec::from_iter(self.links.keys().copied()) {
            if Some(id) != from {
                let link = self.links.get_mut(&id).expect("it was just listed");
                changed
                    .iter()
                    .for_each(|name| link.announce(name.clone(), self.roster.entry(name)));
            }
            self.refuse_if_shut_out(id);
        }
    }

    pub(super) fn refuse_if_shut_out(&mut self, link: LinkId) {
        let peer = &self.links[&link].peer;
        if self.is_shut_out(peer) {
            self.fail(link, LinkError::ShutOut(peer.clone()));
        }
    }
}
