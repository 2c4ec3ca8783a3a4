//! One host's side of the protocol.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::fmt;
use std::sync::Arc;
use std::task::Waker;

use propnet_runtime::Network;
use propnet_runtime::hooks::{self, Exchange};

use super::LinkError;
use super::link::Link;
use super::membership::Traffic;
use super::message::{Message, Serial};
use super::mirrors::Mirrors;
use super::relay::Relay;
use super::roster::Roster;
use super::wave::Wave;
use crate::{Grants, Notice};

/// One of a node's links.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct LinkId(u64);

/// Which end of a link a node is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Role {
    /// It made the connection.
    Dialler,
    /// It accepted the connection.
    Answerer,
}

/// One host's side of the protocol.
///
/// A method that takes a [`LinkId`] panics if that link has been [disconnected](Self::disconnect).
pub struct Node {
    pub(super) name: String,
    pub(super) network: Network,
    /// The last that it gave out. Its incarnation is new at each start.
    pub(super) serial: Serial,
    pub(super) links: BTreeMap<LinkId, Link>,
    pub(super) roster: Roster,
    pub(super) dialled: BTreeSet<String>,
    pub(super) traffic: BTreeMap<String, Traffic>,
    /// When it was made, by the wall clock as that was last read.
    pub(super) started: u64,
    pub(super) waves: BTreeMap<Serial, Wave>,
    pub(super) relays: BTreeMap<Serial, Relay>,
    grants: Grants,
    pub(super) notices: VecDeque<Notice>,
}

impl Node {
    /// A node with no links, for the host with this name. The network is held to that host's grants.
    pub fn new(network: &Network, name: &str, grants: Grants) -> Self {
        hooks::restrict(network, Arc::new(grants.of(name)));
        hooks::name_host(network, name);
        let world = hooks::world(network);
        let incarnation = world.random();
        let mut node = Self {
            name: name.to_owned(),
            network: network.clone(),
            serial: Serial { incarnation, number: 0 },
            links: BTreeMap::new(),
            roster: Roster::new(name, incarnation),
            dialled: BTreeSet::new(),
            traffic: BTreeMap::new(),
            started: world.micros(),
            waves: BTreeMap::new(),
            relays: BTreeMap::new(),
            grants,
            notices: VecDeque::new(),
        };
        node.load_roster();
        node
    }

    /// Replaces the grants. The links end, and are held to the new ones when they are made again.
    pub fn set_grants(&mut self, grants: Grants) {
        hooks::restrict(&self.network, Arc::new(grants.of(&self.name)));
        self.grants = grants;
        for link in Vec::from_iter(self.links.keys().copied()) {
            self.fail(link, LinkError::Regranted);
        }
    }

    /// The hosts that it has a link to now.
    pub fn peers(&self) -> impl Iterator<Item = &str> {
        self.links.values().filter(|link| link.is_up()).map(|link| &*link.peer)
    }

    /// Adds a link to a peer that has proved its name. `waker` is woken, from any thread, when
    /// [`poll_transmit`](Self::poll_transmit) may have more for it, and must not block.
    pub fn connect(&mut self, peer: &str, role: Role, waker: Waker) -> LinkId {
        let (hello, mirrors) = (
            self.next_serial(),
            Mirrors::new(
                Exchange::new(&self.network, peer, waker.clone()),
                self.grants.clone(),
                [&self.name, peer],
            ),
        );
        let (id, mut link) = (LinkId(hello.number), Link::new(peer, role, hello, mirrors, waker));
        link.send(Message::Hello(hello, self.micros()));
        for (host, entry) in self.roster.entries() {
            link.announce(host.clone(), entry);
        }
        self.links.insert(id, link);
        self.refuse_if_shut_out(id);
        id
    }

    /// Removes a link. What it had not delivered is sent again on the next.
    pub fn disconnect(&mut self, link: LinkId) {
        self.abandon_relays(link);
        self.links.remove(&link);
        self.abandon_waves(link);
    }

    /// Whether the peer's greeting has arrived on a link.
    pub fn was_greeted(&self, link: LinkId) -> bool {
        self.links[&link].peer_hello.is_some()
    }

    /// Takes the next bytes from a link, cut anywhere.
    ///
    /// # Errors
    ///
    /// If the link must end. The caller closes it, and [disconnects](Self::disconnect) it.
    pub fn handle_bytes(&mut self, link: LinkId, bytes: &[u8]) -> Result<(), LinkError> {
        self.traffic(link).received += bytes.len() as u64;
        let outcome = self.read(link, bytes).inspect_err(|error| self.fail(link, error.clone()));
        self.note_stopped_cells(link);
        outcome
    }

    /// The next bytes to send on a link. Call it only when they can be sent: until then, changes
    /// merge where they wait.
    ///
    /// # Errors
    ///
    /// As for [`handle_bytes`](Self::handle_bytes).
    pub fn poll_transmit(&mut self, link: LinkId) -> Result<Option<Vec<u8>>, LinkError> {
        self.acknowledge_saved(link);
        let bytes = self.live(link)?.transmit();
        if let Some(bytes) = &bytes {
            self.traffic(link).sent += bytes.len() as u64;
        }
        self.note_stopped_cells(link);
        Ok(bytes)
    }

    /// The next thing that whoever runs the host should know.
    pub fn poll_notice(&mut self) -> Option<Notice> {
        self.notices.pop_front()
    }

    fn read(&mut self, link: LinkId, mut bytes: &[u8]) -> Result<(), LinkError> {
        while let Some(message) = self.live(link)?.reader.read(&mut bytes)? {
            self.handle(link, Message::decode(&message)?)?;
        }
        self.link(link).check_backlog()
    }

    fn handle(&mut self, id: LinkId, message: Message) -> Result<(), LinkError> {
        let link = self.link(id);
        link.received += u64::from(message.is_counted());
        if link.peer_hello.is_none() != matches!(message, Message::Hello(..)) {
            return Err(LinkError::malformed("a greeting must come first, and only once"));
        }
        match message {
            Message::Hello(hello, micros) => self.greet(id, hello, micros)?,
            Message::Roster(entries) => self.handle_roster(id, entries)?,
            Message::Declare(cells) => link.mirrors.handle_declare(cells)?,
            Message::Epoch(epoch) => {
                link.mirrors.handle_epoch(epoch);
                link.waker.wake_by_ref();
            }
            Message::Parcel(cell, parcel) => {
                let stop = link.mirrors.handle_parcel(cell, &parcel)?;
                stop.into_iter().for_each(|stop| link.send(stop));
            }
            Message::Stop(cell, reason) => link.mirrors.handle_stop(cell, &reason)?,
            Message::Probe(wave) => self.handle_probe(id, wave)?,
            Message::Echo(wave, reports) => self.handle_echo(id, wave, reports),
            Message::Deposit(relay, offer) => self.handle_deposit(id, relay, offer)?,
            Message::Receipt(relay, host) => self.handle_receipt(id, relay, host),
        }
        Ok(())
    }

    /// Brings a link up. A new link takes over from an older one to the same host, unless the two
    /// have dialled each other: then both keep the one that the lesser name dialled. Two
    /// processes that are known to share a name each keep theirs.
    fn greet(&mut self, id: LinkId, hello: Serial, micros: u64) -> Result<(), LinkError> {
        let (peer, role) = (self.links[&id].peer.clone(), self.links[&id].role);
        if peer == self.name {
            return Err(LinkError::SameName);
        }
        let rival = self.links.iter().find_map(|(&old, link)| {
            let greeted = link.peer_hello.filter(|_| link.is_up() && link.peer == peer)?;
            let runs = [greeted.incarnation, hello.incarnation];
            (!self.roster.are_twins(&peer, runs)).then_some((old, link.role, runs[0] == runs[1]))
        });
        if let Some((old, old_role, same_run)) = rival {
            let preferred = if self.name < peer { Role::Dialler } else { Role::Answerer };
            if same_run && old_role != role && role != preferred {
                return Err(LinkError::Replaced);
            }
            self.fail(old, LinkError::Replaced);
        }
        let link = self.link(id);
        link.peer_hello = Some(hello);
        link.mirrors.seed = link.own_hello.mix() ^ hello.mix();
        self.expect(&peer);
        self.compare_clocks(&peer, micros);
        self.notices.push_back(Notice::Linked { peer });
        Ok(())
    }

    pub(super) fn fail(&mut self, id: LinkId, error: LinkError) {
        let link = self.link(id);
        link.failure.get_or_insert(error);
        link.waker.wake_by_ref();
        self.abandon_waves(id);
        self.abandon_relays(id);
    }

    fn note_stopped_cells(&mut self, id: LinkId) {
        for (cell, reason) in std::mem::take(&mut self.link(id).mirrors.stopped) {
            self.notices.push_back(Notice::CellStopped {
                peer: self.links[&id].peer.clone(),
                cell,
                reason,
            });
        }
    }

    pub(super) fn link(&mut self, id: LinkId) -> &mut Link {
        self.links.get_mut(&id).expect("the link has not been disconnected")
    }

    fn traffic(&mut self, id: LinkId) -> &mut Traffic {
        self.traffic.entry(self.links[&id].peer.clone()).or_default()
    }

    fn live(&mut self, id: LinkId) -> Result<&mut Link, LinkError> {
        let link = self.link(id);
        link.failure.clone().map_or(Ok(link), Err)
    }

    pub(super) fn next_serial(&mut self) -> Serial {
        self.serial.number += 1;
        self.serial
    }
}

impl fmt::Debug for Node {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Node").field("name", &self.name).finish_non_exhaustive()
    }
}
