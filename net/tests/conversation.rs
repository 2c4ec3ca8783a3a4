//! A sound conversation between two hosts, and the host that hears it again once it has been
//! damaged. The crate in `fuzz/` uses this too.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::task::Waker;

use propnet_net::protocol::{LinkError, LinkId, Node, Replication, Role, Settlement};
use propnet_net::{Grants, Mirror, Notice};
use propnet_provenance::{RetractError, TracedNetwork, rewrite};
use propnet_runtime::hooks::World;
use propnet_runtime::lattice::{Interval, Set};
use propnet_runtime::{Blueprint, Options, Table, Wait};

/// The bytes of a frame before its message.
pub const HEADER: usize = 6;

/// That a source `kept` tells `words` the set {7} at the key `new`, as its record 1.
const DEPOSIT: &[u8] = b"\x93\xa5words\xa4kept\xc4\x08\x93\x01\xa3new\x91\x07";

/// The same in each run, so that the digests and serials of a recording fit a new listener.
#[derive(Debug)]
struct Repeatable(AtomicU64);

impl World for Repeatable {
    fn micros(&self) -> u64 {
        0
    }

    fn random(&self) -> u64 {
        self.0.fetch_add(1 << 32, Ordering::Relaxed)
    }
}

/// A traced host with each kind of cell, and one link.
pub struct Party {
    network: TracedNetwork,
    words: Table<String, Set<u8>>,
    node: Node,
    link: LinkId,
    settlement: Settlement,
    replication: Replication,
}

impl Party {
    fn new(name: &str, peer: &str, role: Role) -> Self {
        let mut plan = Blueprint::new("fuzzed");
        let (ranges, words) = (plan.family::<Interval>("ranges", 2), plan.table("words"));
        plan.propagator("copy", ranges.at(0), ranges.at(1), |range| range);
        plan.mirror(ranges);
        plan.mirror(words);
        let own = name.as_bytes()[0];
        let options =
            Options::default().threads(0).world(Arc::new(Repeatable(u64::from(own).into())));
        let network = rewrite(plan).start_with(options).unwrap();
        let mut node = Node::new(&network, name, Grants::all());

        // There are enough words, and one is large enough, for every step of catching up by digests.
        let source = network.source(name);
        source.tell(ranges.at(0), Interval::new(0.0, own.into())).unwrap();
        source.tell_all(words, (0..34).map(|word| (word.to_string(), Set::of(word)))).unwrap();
        source.tell(words.at("large".into()), (0..66).chain([own]).collect()).unwrap();
        network.settle().wait().unwrap();
        let link = node.connect(peer, role, Waker::noop().clone());
        let replication = Replication::new(rmp_serde::from_slice(DEPOSIT).unwrap(), 1);
        Self { network, words, node, link, settlement: Settlement::default(), replication }
    }

    /// The host that the recording was sent to, as it was at the start.
    pub fn listener() -> Self {
        let mut listener = Self::new("b", "a", Role::Answerer);
        listener.speak().unwrap();
        listener
    }

    /// Takes bytes, works out what follows, and gives its answer.
    pub fn hear(&mut self, bytes: &[u8]) -> Result<Vec<u8>, LinkError> {
        self.node.handle_bytes(self.link, bytes)?;
        self.speak()
    }

    fn speak(&mut self) -> Result<Vec<u8>, LinkError> {
        self.network.settle().wait().unwrap();
        self.settlement.poll(&mut self.node, Waker::noop());
        let _ = self.replication.poll(&mut self.node, Waker::noop());
        let mut said = Vec::new();
        while let Some(bytes) = self.node.poll_transmit(self.link)? {
            said.extend(bytes);
        }
        Ok(said)
    }

    /// Uses what it has taken in, as a program would, and gives the reasons of the cells it stopped.
    pub fn carry_on(mut self) -> Vec<String> {
        for word in self.network.snapshot(self.words).into_keys() {
            assert!(!self.network.why(self.words.at(word)).to_string().is_empty());
        }
        self.network.retract("a").wait().unwrap();
        // Damage can make the purge one of this source.
        let restored = self.network.restore("a").wait();
        assert!(matches!(restored, Ok(_) | Err(RetractError::Purged(_))));
        let reason = |notice| match notice {
            Notice::CellStopped { reason, .. } => Some(reason),
            _ => None,
        };
        std::iter::from_fn(|| self.node.poll_notice()).filter_map(reason).collect()
    }
}

/// The frames that a host sends a [listener](Party::listener). Every kind of message is among them.
pub fn record() -> Vec<Vec<u8>> {
    let (mut a, mut b) =
        (Party::new("a", "b", Role::Dialler), Party::new("b", "a", Role::Answerer));
    let (mut frames, mut answers) = (Vec::new(), b.speak().unwrap());
    for round in 0..10 {
        match round {
            4 => a.node.shut_out("c"),
            5 => _ = a.network.retract("b").because("a test").detach().unwrap(),
            7 => _ = a.network.purge("b").detach().unwrap(),
            _ => {}
        }
        let said = a.hear(&std::mem::take(&mut answers)).unwrap();
        let mut rest = &said[..];
        while let Some(&[_, _, length @ ..]) = rest.first_chunk::<HEADER>() {
            let frame = rest.split_off(..HEADER + u32::from_be_bytes(length) as usize).unwrap();
            answers.extend(b.hear(frame).unwrap());
            frames.push(frame.to_vec());
        }
    }
    frames.push(frame(b"\x81\xa4Stop\x92\x00\xa6enough"));
    frames
}

/// A message that fits in one frame.
pub fn frame(message: &[u8]) -> Vec<u8> {
    [&[1, 0][..], &(message.len() as u32).to_be_bytes(), message].concat()
}
