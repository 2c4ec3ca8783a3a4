//! Hosts that run the real protocol over byte queues, one event at a time.

use std::collections::VecDeque;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::task::{Wake, Waker};

use fastrand::Rng;
use propnet::net::protocol::{LinkError, LinkId, Node, Progress, Role, Settlement};
use propnet::provenance::TracedNetwork;
use propnet::{Options, hooks};

use super::{Design, Handles, Toy};

pub struct Host<L> {
    pub network: TracedNetwork,
    pub handles: Handles<L>,
    node: Node,
}

pub struct Cluster<L> {
    pub hosts: Vec<Host<L>>,
    wires: Vec<Wire>,
    /// The ends of broken links whose hosts have not noticed yet.
    dangling: Vec<(usize, LinkId)>,
}

struct Wire {
    hosts: [usize; 2],
    /// Each host's end, while it is up.
    ends: Option<[End; 2]>,
}

struct End {
    link: LinkId,
    incoming: VecDeque<u8>,
    due: Arc<Due>,
}

/// Whether a link has been woken. Only then is it polled, so a lost wake-up keeps it from settling.
#[derive(Default)]
struct Due(AtomicBool);

impl Wake for Due {
    fn wake(self: Arc<Self>) {
        self.0.store(true, Relaxed);
    }
}

impl<L: Toy> Cluster<L> {
    pub fn new(design: &Design) -> Self {
        let host = |number| {
            let (plan, handles) = design.blueprint(number);
            let network = design
                .tracing(number, &handles)
                .rewrite(plan)
                .start_with(Options::default().threads(0))
                .unwrap();
            let mut node = Node::new(&network, &format!("h{number}"), design.grants());
            (0..design.hosts).for_each(|other| node.expect(&format!("h{other}")));
            Host { network, handles, node }
        };
        let wires = design.links.iter().map(|&hosts| Wire { hosts, ends: None }).collect();
        Self { hosts: (0..design.hosts).map(host).collect(), wires, dangling: Vec::new() }
    }

    /// Fires one propagator, or moves some bytes one stage along one link.
    pub fn step(&mut self, random: &mut Rng) {
        let choice = random.usize(..self.hosts.len() + 2 * self.wires.len());
        let Some(end) = choice.checked_sub(self.hosts.len()) else {
            hooks::step(&self.hosts[choice].network, random.u64(..));
            return;
        };
        let (wire, side) = (&mut self.wires[end / 2], end % 2);
        let Some(ends) = &mut wire.ends else { return };
        let (node, End { link, incoming, due }) =
            (&mut self.hosts[wire.hosts[side]].node, &mut ends[side]);
        let outcome = if random.bool() {
            let length =
                if random.bool() { incoming.len() } else { random.usize(..=incoming.len()) };
            node.handle_bytes(*link, &Vec::from_iter(incoming.drain(..length)))
        } else if due.0.swap(false, Relaxed) {
            let bytes = node.poll_transmit(*link);
            due.0.fetch_or(matches!(bytes, Ok(Some(_))), Relaxed);
            bytes.map(|bytes| ends[1 - side].incoming.extend(bytes.unwrap_or_default()))
        } else {
            Ok(())
        };
        if let Err(error) = outcome {
            // An end that dangles can win over a link that was dialled the other way.
            assert_eq!(error, LinkError::Replaced);
            self.cut(end / 2, random);
        }
    }

    /// Breaks a link that is up, losing what is on it, or makes one that is down.
    pub fn toggle_link(&mut self, random: &mut Rng) {
        if let Some(wire) = random.choice(0..self.wires.len()) {
            if self.wires[wire].ends.is_some() {
                self.cut(wire, random);
            } else {
                self.join(wire, random);
            }
        }
    }

    fn cut(&mut self, wire: usize, random: &mut Rng) {
        let Wire { hosts, ends } = &mut self.wires[wire];
        for (&host, End { link, .. }) in hosts.iter().zip(ends.take().into_iter().flatten()) {
            if random.bool() {
                self.hosts[host].node.disconnect(link);
            } else {
                self.dangling.push((host, link));
            }
        }
    }

    fn join(&mut self, wire: usize, random: &mut Rng) {
        let Wire { hosts, ends } = &mut self.wires[wire];
        random.shuffle(hosts);
        *ends = Some([(0, Role::Dialler), (1, Role::Answerer)].map(|(side, role)| {
            let peer = format!("h{}", hosts[1 - side]);
            let due = Arc::new(Due::default());
            let link = self.hosts[hosts[side]].node.connect(&peer, role, Arc::clone(&due).into());
            End { link, incoming: VecDeque::new(), due }
        }));
    }

    /// Makes every link, and steps until one host finds that all have settled.
    pub fn settle(&mut self, random: &mut Rng) {
        for (host, link) in self.dangling.drain(..) {
            self.hosts[host].node.disconnect(link);
        }
        for wire in 0..self.wires.len() {
            if self.wires[wire].ends.is_none() {
                self.join(wire, random);
            }
        }
        // A host that has yet to be greeted does not know that the link is there.
        while self.hosts.iter().map(|host| host.node.peers().count()).sum::<usize>()
            < 2 * self.wires.len()
        {
            self.step(random);
        }
        let (asker, mut settlement) = (random.usize(..self.hosts.len()), Settlement::default());
        for _ in 0..200_000 {
            if settlement.poll(&mut self.hosts[asker].node, Waker::noop()) == Progress::Quiet {
                assert_eq!(settlement.outstanding().out_of_reach, [""; 0]);
                return self.assert_silent();
            }
            self.step(random);
        }
        panic!("the hosts do not settle: {}", settlement.outstanding());
    }

    fn assert_silent(&mut self) {
        assert!(
            self.hosts.iter().all(|host| !hooks::step(&host.network, 0)),
            "a propagator is due"
        );
        for Wire { hosts, ends } in &self.wires {
            for (&host, End { link, incoming, .. }) in hosts.iter().zip(ends.iter().flatten()) {
                assert!(incoming.is_empty(), "bytes are in flight");
                assert_eq!(self.hosts[host].node.poll_transmit(*link), Ok(None));
            }
        }
    }
}
