//! Ordered byte streams over lossy packets, with the timers that real hosts give QUIC.
//!
//! Each end finds out by itself that a connection is over, so one may go on for seconds after the other.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::task::Waker;
use std::time::Duration;

use propnet_runtime::Network;

use super::Simulation;
use super::machine::HostId;
use super::timeline::{Alarm, Event};
use super::wire::{Body, Packet};
use crate::protocol::{LinkId, Role};
use crate::transport::{IDLE_TIMEOUT, KEEP_ALIVE};

/// The most bytes in a packet, and the most packets that an end leaves unacknowledged before it
/// takes no more from its node.
const PACKET: usize = 1200;
const WINDOW: usize = 64;

/// The longest pause before dialling again.
const REDIAL: Duration = Duration::from_millis(200);

pub(super) type ConnectionId = u64;

/// A host that dials, and the host that it dials.
pub(super) struct Route {
    pub hosts: [HostId; 2],
    is_open: bool,
}

impl Route {
    pub fn new(hosts: [HostId; 2]) -> Self {
        Self { hosts, is_open: false }
    }
}

/// A connection, and 0 for its dialler's end or 1 for the other.
#[derive(Clone, Copy, Debug)]
pub(super) struct EndId(ConnectionId, usize);

impl EndId {
    fn far(self) -> Self {
        Self(self.0, 1 - self.1)
    }
}

pub(super) struct Connection {
    route: usize,
    ends: [Option<End>; 2],
    was_answered: bool,
}

struct End {
    /// Its host, and the far end's.
    hosts: [HostId; 2],
    /// The dialler has none until it is answered.
    link: Option<LinkId>,
    alarm: Arc<Alarm>,
    /// The pieces that wait to be acknowledged, each with when it was last sent.
    unacknowledged: BTreeMap<u64, (Duration, Vec<u8>)>,
    sent: u64,
    /// How many pieces have gone to the node, and those that have come ahead of their turn.
    delivered: u64,
    early: BTreeMap<u64, Vec<u8>>,
    last_heard: Duration,
    next_tick: Duration,
}

impl<N: AsRef<Network>> Simulation<N> {
    pub(super) fn dial(&mut self, route: usize) {
        let Route { hosts: [dialler, answerer], is_open: false } = self.routes[route] else {
            return;
        };
        let Some(node) = self.machines[dialler].node() else { return };
        let peer = &self.machines[answerer].name;
        if node.peers().any(|linked| linked == peer) || node.is_shut_out(peer) {
            return self.timeline.after(KEEP_ALIVE, Event::Dial(route));
        }
        drop(node);
        self.routes[route].is_open = true;
        self.connections_made += 1;
        let id = EndId(self.connections_made, 0);
        let ends = [Some(self.new_end(id, [dialler, answerer])), None];
        self.connections.insert(id.0, Connection { route, ends, was_answered: false });
        self.tick(id);
    }

    pub(super) fn arrive(&mut self, Packet { hosts: [from, host], to: id, body }: Packet) {
        if self.machines[host].run.is_none() {
            return;
        }
        if let (Body::Open, Some(connection)) = (&body, self.connections.get_mut(&id.0))
            && !std::mem::replace(&mut connection.was_answered, true)
        {
            let end = self.new_end(id, [host, from]);
            self.connections.entry(id.0).and_modify(|connection| connection.ends[1] = Some(end));
            self.tick(id);
        }
        let now = self.elapsed();
        let end = match (self.end(id), &body) {
            (_, Body::Reset) => return self.close(id),
            (None, _) => return self.send([host, from], id, Body::Reset),
            (Some(end), _) => end,
        };
        end.last_heard = now;
        let link = end.link.unwrap_or_else(|| self.attach(id, [host, from]));
        match body {
            Body::Open => self.send([host, from], id, Body::Ping),
            Body::Data(number, bytes) => self.receive(id, link, number, bytes),
            Body::Ack(number) => self.end(id).into_iter().for_each(|end| end.acknowledge(number)),
            Body::Ping | Body::Reset => {}
        }
    }

    /// Gives an end to its host's node.
    fn attach(&mut self, id: EndId, [host, peer]: [HostId; 2]) -> LinkId {
        let end = self.connections.get_mut(&id.0).and_then(|both| both.ends[id.1].as_mut());
        let (end, mut node) =
            end.zip(self.machines[host].node()).expect("a packet has come for it");
        let (role, waker) = ([Role::Dialler, Role::Answerer][id.1], Arc::clone(&end.alarm).into());
        *end.link.insert(node.connect(&self.machines[peer].name, role, waker))
    }

    fn receive(&mut self, id: EndId, link: LinkId, number: u64, bytes: Vec<u8>) {
        let Some(end) = self.end(id) else { return };
        let (hosts, in_order) = (end.hosts, end.reorder(number, bytes));
        self.send(hosts, id, Body::Ack(number));
        self.stir(hosts[0]);
        let outcome =
            self.machines[hosts[0]].node().map(|mut node| node.handle_bytes(link, &in_order));
        if let Some(Err(_)) = outcome {
            self.abort(id, hosts);
        }
    }

    pub(super) fn transmit(&mut self, id: EndId) {
        let Some(end) = self.end(id) else { return };
        end.alarm.reset();
        let (Some(link), hosts, true) = (end.link, end.hosts, end.unacknowledged.len() < WINDOW)
        else {
            return;
        };
        let polled = self.machines[hosts[0]].node().map(|mut node| node.poll_transmit(link));
        let bytes = match polled {
            Some(Ok(Some(bytes))) => bytes,
            Some(Err(_)) => return self.abort(id, hosts),
            _ => return,
        };
        self.wire.bytes_sent += bytes.len() as u64;
        let (now, size) =
            (self.elapsed(), self.timeline.random(|random| random.usize(PACKET / 8..=PACKET)));
        for piece in bytes.chunks(size) {
            let Some(end) = self.end(id) else { return };
            let number = end.sent;
            end.sent += 1;
            end.unacknowledged.insert(number, (now, piece.to_vec()));
            Waker::from(Arc::clone(&end.alarm)).wake();
            self.send(hosts, id, Body::Data(number, piece.to_vec()));
        }
        self.tick_within(id, self.wire.patience());
    }

    /// Sends again what is overdue, keeps the connection alive, or gives it up.
    pub(super) fn tick(&mut self, id: EndId) {
        let (now, patience) = (self.elapsed(), self.wire.patience());
        let Some(end) = self.end(id).filter(|end| end.next_tick <= now) else { return };
        if now - end.last_heard >= IDLE_TIMEOUT {
            return self.close(id);
        }
        let overdue =
            end.unacknowledged.iter_mut().filter(|(_, (sent, _))| now - *sent >= patience);
        let mut bodies = Vec::from_iter(overdue.map(|(&number, (sent, piece))| {
            *sent = now;
            Body::Data(number, piece.clone())
        }));
        let is_calling = end.link.is_none() && id.1 == 0;
        bodies.push(if is_calling { Body::Open } else { Body::Ping });
        // It tries ever less often while it hears nothing.
        let pause = match is_calling || !end.unacknowledged.is_empty() {
            true => patience.max((now - end.last_heard) / 2).min(KEEP_ALIVE),
            false => KEEP_ALIVE,
        };
        end.next_tick = Duration::MAX;
        let hosts = end.hosts;
        bodies.into_iter().for_each(|body| self.send(hosts, id, body));
        self.tick_within(id, pause);
    }

    fn tick_within(&mut self, id: EndId, pause: Duration) {
        let due = self.elapsed() + pause;
        if let Some(end) = self.end(id).filter(|end| due < end.next_tick) {
            end.next_tick = due;
            self.timeline.after(pause, Event::Tick(id));
        }
    }

    /// Drops all of a host's ends, without a word to their peers.
    pub(super) fn close_all(&mut self, host: HostId) {
        let ends = self.connections.keys().flat_map(|&id| [EndId(id, 0), EndId(id, 1)]);
        for id in Vec::from_iter(ends) {
            if self.end(id).is_some_and(|end| end.hosts[0] == host) {
                self.close(id);
            }
        }
    }

    fn abort(&mut self, id: EndId, hosts: [HostId; 2]) {
        self.send(hosts, id, Body::Reset);
        self.close(id);
    }

    fn close(&mut self, id: EndId) {
        let Some(connection) = self.connections.get_mut(&id.0) else { return };
        let Some(end) = connection.ends[id.1].take() else { return };
        if id.1 == 0 {
            self.routes[connection.route].is_open = false;
            self.timeline.within(REDIAL, Event::Dial(connection.route));
        }
        if connection.ends.iter().all(Option::is_none) {
            self.connections.remove(&id.0);
        }
        if let Some((link, mut node)) = end.link.zip(self.machines[end.hosts[0]].node()) {
            node.disconnect(link);
        }
    }

    fn send(&self, hosts: [HostId; 2], from: EndId, body: Body) {
        self.wire.send(Packet { hosts, to: from.far(), body }, &self.timeline);
    }

    fn end(&mut self, EndId(connection, side): EndId) -> Option<&mut End> {
        self.connections.get_mut(&connection)?.ends[side].as_mut()
    }

    fn new_end(&self, id: EndId, hosts: [HostId; 2]) -> End {
        End {
            hosts,
            link: None,
            alarm: Alarm::new(&self.timeline, Event::Transmit(id)),
            unacknowledged: BTreeMap::new(),
            sent: 0,
            delivered: 0,
            early: BTreeMap::new(),
            last_heard: self.elapsed(),
            next_tick: Duration::ZERO,
        }
    }
}

impl End {
    /// Takes a piece, and gives the bytes that are next in the stream.
    fn reorder(&mut self, number: u64, piece: Vec<u8>) -> Vec<u8> {
        if number >= self.delivered {
            self.early.insert(number, piece);
        }
        let mut in_order = Vec::new();
        while let Some(piece) = self.early.remove(&self.delivered) {
            in_order.extend(piece);
            self.delivered += 1;
        }
        in_order
    }

    /// It asks its node for more only if the window had been full, so a wake-up that the node owes
    /// and does not give stalls the link, as it would a real one.
    fn acknowledge(&mut self, number: u64) {
        if self.unacknowledged.remove(&number).is_some() && self.unacknowledged.len() == WINDOW - 1
        {
            Waker::from(Arc::clone(&self.alarm)).wake();
        }
    }
}
