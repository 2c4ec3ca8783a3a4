//! Passing an input on to other hosts, and their receipts back.
//!
//! A host offers a deposit on all its links. One that takes it passes it on only if too few have
//! been asked so far, so in a mesh it crosses each of the origin's links once, and no other. Each
//! receipt goes back as soon as its host has saved the input, so the quickest hosts decide.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::task::Poll;

use parking_lot::Mutex;
use propnet_runtime::hooks::{self, Deposit};
use serde::{Deserialize, Serialize};

use super::message::{Message, Serial};
use super::replication::Receipts;
use super::roster::hosts;
use super::{LinkError, LinkId, Node};

/// How many deposits a host passes on at a time.
const MAX_RELAYS: usize = 1 << 16;

/// A deposit on its way.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Offer {
    pub origin: String,
    /// How many other hosts to ask at least.
    pub wanted: usize,
    /// Those that have been asked, as far as the sender knows.
    #[serde(deserialize_with = "hosts")]
    pub asked: BTreeSet<String>,
    /// Those that have it from an earlier round, and need only pass it on.
    #[serde(deserialize_with = "hosts")]
    pub holders: BTreeSet<String>,
    pub deposit: Deposit,
}

pub(super) struct Relay {
    back: Back,
    /// The links that more receipts may come from.
    awaited: BTreeSet<LinkId>,
    /// Whether this host's own is still to come.
    is_saving: bool,
}

/// Where the receipts go.
pub(super) enum Back {
    Peer(LinkId),
    Here(Arc<Mutex<Receipts>>),
}

impl Node {
    pub(super) fn start_relay(
        &mut self,
        id: Serial,
        mut offer: Offer,
        back: Back,
        is_saving: bool,
    ) {
        let mut awaited = BTreeSet::new();
        if offer.asked.len() < offer.wanted {
            for (&onward, link) in &self.links {
                let takes_it = link.peer != offer.origin && link.has_room_for(&offer.deposit);
                if takes_it && offer.asked.insert(link.peer.clone()) {
                    awaited.insert(onward);
                }
            }
        }
        for &onward in &awaited {
            self.link(onward).send(Message::Deposit(id, offer.clone()));
        }
        self.relays.insert(id, Relay { back, awaited, is_saving });
        self.finish_relay(id);
    }

    pub(super) fn handle_deposit(
        &mut self,
        from: LinkId,
        id: Serial,
        offer: Offer,
    ) -> Result<(), LinkError> {
        if self.relays.len() >= MAX_RELAYS {
            return Err(LinkError::TooLarge { what: "unanswered deposits", limit: MAX_RELAYS });
        }
        let (mirrors, is_held) = (&self.links[&from].mirrors, offer.holders.contains(&self.name));
        let is_taken = !self.relays.contains_key(&id)
            && mirrors.takes_inputs(&offer.deposit.cell)
            && (is_held || mirrors.accept(&offer.deposit, &offer.origin));
        if !is_taken {
            self.link(from).send(Message::Receipt(id, None));
            return Ok(());
        }
        if !is_held {
            let mark = hooks::mark(&self.network);
            let link = self.link(from);
            link.unsaved.push_back((mark, id));
            link.waker.wake_by_ref();
        }
        self.start_relay(id, offer, Back::Peer(from), !is_held);
        Ok(())
    }

    /// Gives a receipt for each of a link's deposits that is on disk by now.
    pub(super) fn acknowledge_saved(&mut self, from: LinkId) {
        while let link = &self.links[&from]
            && let Some(&(mark, id)) = link.unsaved.front()
            && let Poll::Ready(saved) = hooks::poll_saved(&self.network, mark, &link.waker)
        {
            self.link(from).unsaved.pop_front();
            if saved.is_ok() {
                self.send_back(id, self.name.clone());
            }
            self.stop_saving(id);
        }
    }

    /// A receipt with no host is a link's last for that deposit.
    pub(super) fn handle_receipt(&mut self, from: LinkId, id: Serial, host: Option<String>) {
        let Some(relay) = self.relays.get_mut(&id).filter(|relay| relay.awaited.contains(&from))
        else {
            return;
        };
        if let Some(host) = host {
            return self.send_back(id, host);
        }
        relay.awaited.remove(&from);
        self.link(from).unanswered -= 1;
        self.finish_relay(id);
    }

    pub(super) fn abandon_relays(&mut self, link: LinkId) {
        for (_, id) in std::mem::take(&mut self.link(link).unsaved) {
            self.stop_saving(id);
        }
        for id in Vec::from_iter(self.relays.keys().copied()) {
            self.handle_receipt(link, id, None);
        }
    }

    fn stop_saving(&mut self, id: Serial) {
        self.relays.entry(id).and_modify(|relay| relay.is_saving = false);
        self.finish_relay(id);
    }

    fn send_back(&mut self, id: Serial, host: String) {
        if let Some(relay) = self.relays.remove(&id) {
            self.answer(&relay.back, id, Some(host));
            self.relays.insert(id, relay);
        }
    }

    fn finish_relay(&mut self, id: Serial) {
        let is_done = |_: &_, relay: &mut Relay| relay.awaited.is_empty() && !relay.is_saving;
        let done = self.relays.extract_if(id..=id, is_done).next();
        done.into_iter().for_each(|(_, relay)| self.answer(&relay.back, id, None));
    }

    fn answer(&mut self, back: &Back, id: Serial, host: Option<String>) {
        match back {
            Back::Here(receipts) => receipts.lock().add(host),
            Back::Peer(link) => {
                if let Some(link) = self.links.get_mut(link) {
                    link.send(Message::Receipt(id, host));
                }
            }
        }
    }
}
