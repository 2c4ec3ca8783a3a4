//! Nodes linked in memory, where the test decides which bytes arrive and when.

use std::cell::RefCell;
use std::task::Waker;

use propnet_net::protocol::{LinkId, Node, Role};
use propnet_net::{Grants, Mirror};
use propnet_provenance::{TracedNetwork, rewrite};
use propnet_runtime::lattice::{Max, Register};
use propnet_runtime::{Blueprint, Cell, Options, Table, Wait};

/// How often each end of a wire may speak before it must have fallen silent.
const MAX_TURNS: usize = 100;

/// A traced network and its node. It fires only when a wire asks for its bytes.
pub struct Station {
    name: &'static str,
    pub network: TracedNetwork,
    pub node: RefCell<Node>,
    pub counts: Table<u32, Max<u32>>,
    pub register: Cell<Register<u32>>,
}

impl Station {
    pub fn new(name: &'static str) -> Self {
        Self::with_options(name, Options::default())
    }

    pub fn with_options(name: &'static str, options: Options) -> Self {
        let mut plan = Blueprint::new("test");
        let (counts, register) = (plan.table("counts"), plan.cell("register"));
        plan.mirror(counts);
        plan.mirror(register);
        let network = rewrite(plan).start_with(options.threads(0)).unwrap();
        let node = RefCell::new(Node::new(&network, name, Grants::all()));
        Self { name, network, node, counts, register }
    }

    pub fn tell(&self, source: &str, key: u32, count: u32) {
        self.network.source(source).tell(self.counts.at(key), Max(count)).unwrap();
    }

    pub fn counts(&self) -> Vec<(u32, u32)> {
        self.network.snapshot(self.counts).into_iter().map(|(key, count)| (key, count.0)).collect()
    }

    pub fn sources_of(&self, key: u32) -> Vec<String> {
        self.network.why(self.counts.at(key)).sources().into_iter().map(str::to_owned).collect()
    }

    /// How many changed elements it holds for a peer.
    pub fn waiting_for(&self, peer: &str) -> usize {
        self.node.borrow().members().iter().find(|member| member.name == peer).unwrap().waiting
    }

    /// What it has had to say since the last call.
    pub fn notices(&self) -> Vec<String> {
        let mut node = self.node.borrow_mut();
        std::iter::from_fn(|| node.poll_notice()).map(|notice| notice.to_string()).collect()
    }
}

/// A link, which breaks when this is dropped.
pub struct Wire<'a>([(&'a Station, LinkId); 2]);

impl<'a> Wire<'a> {
    pub fn between(a: &'a Station, b: &'a Station) -> Self {
        Self([(a, b, Role::Dialler), (b, a, Role::Answerer)].map(|(here, there, role)| {
            (here, here.node.borrow_mut().connect(there.name, role, Waker::noop().clone()))
        }))
    }

    /// One end's next write, which the other does not get unless it is delivered.
    pub fn take_from(&self, sender: &Station) -> Option<Vec<u8>> {
        let (_, link) = self.0.iter().find(|(end, _)| end.name == sender.name).unwrap();
        sender.network.settle().wait().unwrap();
        sender.node.borrow_mut().poll_transmit(*link).unwrap()
    }

    pub fn deliver_from(&self, sender: &Station, bytes: &[u8]) {
        let (receiver, link) = self.0.iter().find(|(end, _)| end.name != sender.name).unwrap();
        receiver.node.borrow_mut().handle_bytes(*link, bytes).unwrap();
    }

    /// Delivers one end's next write, and gives its length.
    pub fn carry_from(&self, sender: &Station) -> Option<usize> {
        let bytes = self.take_from(sender)?;
        self.deliver_from(sender, &bytes);
        Some(bytes.len())
    }

    /// Delivers everything until the wires are silent, and gives the number of bytes.
    pub fn drain<const N: usize>(wires: [&Self; N]) -> usize {
        let turn = |wire: &&Self| wire.0.map(|(end, _)| wire.carry_from(end).unwrap_or(0));
        let mut carried = 0;
        for _ in 0..MAX_TURNS {
            match wires.iter().flat_map(turn).sum::<usize>() {
                0 => return carried,
                bytes => carried += bytes,
            }
        }
        panic!("the hosts do not fall silent");
    }
}

impl Drop for Wire<'_> {
    fn drop(&mut self) {
        self.0.iter().for_each(|(end, link)| end.node.borrow_mut().disconnect(*link));
    }
}
