//! A host under a memory cap, with a good peer that must never notice what faulty ones do.

use std::net::SocketAddr;
use std::task::Waker;

use propnet_net::protocol::{Node, Role};
use propnet_net::{Authority, Grants, Identity, Mirror, Pem};
use propnet_runtime::lattice::{Max, Once, Set};
use propnet_runtime::{Blueprint, Cell, Options, Table};
use quinn::{ConnectionError, Endpoint};
use serde::{Deserialize, Serialize};

use crate::forged::Forger;
use crate::hosts::{ANY_PORT, Peer};
use propnet_fixtures::{Parent, Process};

const CAP_MIB: usize = 512;

/// What the victim adds to each number that it is sent.
const ECHO: u32 = 1000;

/// The positions at which a greeting declares the cells that only faulty peers share.
pub const NESTED: usize = 0;
pub const TEXT: usize = 1;
pub const COUNTS: usize = 2;

/// A value that can be nested to any depth.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct Nest(Vec<Nest>);

fn add_cells(plan: &mut Blueprint) -> Cell<Max<String>> {
    let (nested, text) = (plan.cell::<Once<Nest>>("nested"), plan.cell("text"));
    let counts: Table<u32, Max<u32>> = plan.table("counts");
    plan.mirror(nested);
    plan.mirror(text);
    plan.mirror(counts);
    text
}

/// The first write of a sound peer, in which it greets and declares its cells.
pub fn greeting(name: &str) -> Vec<u8> {
    let mut plan = Blueprint::new("faulty");
    add_cells(&mut plan);
    let network = plan.start_with(Options::default().threads(0)).unwrap();
    let mut node = Node::new(&network, name, Grants::all());
    let link = node.connect("victim", Role::Dialler, Waker::noop().clone());
    node.poll_transmit(link).unwrap().unwrap()
}

pub struct Victim {
    process: Process,
    address: SocketAddr,
    authority: Authority,
    endpoint: Endpoint,
    good: Peer,
}

impl Victim {
    /// In the victim's own process, this plays it and never returns.
    pub async fn start() -> Self {
        if let Some(parent) = Parent::of_this_process() {
            serve(parent).await;
        }
        // It limits the heap and the stacks. Past that, an allocation fails and the process aborts.
        let mut process = Process::start_by(&format!("ulimit -d {} && exec", CAP_MIB << 10));
        let authority = Authority::generate().unwrap();
        process.send(authority.issue("victim").unwrap().pem());
        let (address, good) = (process.receive().await, Peer::new(&authority, "good"));
        good.host.connect("victim", address);
        good.network.settle().await.unwrap();
        Self { process, address, authority, endpoint: Endpoint::client(ANY_PORT).unwrap(), good }
    }

    pub async fn dial(&self, name: &str) -> Result<Forger, ConnectionError> {
        let identity = self.authority.issue(name).unwrap();
        Forger::dial(&self.endpoint, &identity, ("victim", self.address)).await
    }

    /// A faulty peer that has begun as a sound one does.
    pub async fn link(&self, name: &str) -> Forger {
        let mut forger = self.dial(name).await.unwrap();
        assert!(forger.send(&greeting(name)).await);
        forger.greeted().await;
        forger
    }

    /// Waits for the next of its notices that has this text in it.
    pub async fn notice(&mut self, text: &str) -> String {
        loop {
            let notice: String = self.process.receive().await;
            if notice.contains(text) {
                return notice;
            }
        }
    }

    /// Has it write the cell `text`, a mebibyte at a time, until that adds up to twice its cap.
    pub async fn rewrite_text(&mut self) {
        self.process.send(&(2 * CAP_MIB));
        self.notice("rewritten").await;
    }

    /// Checks that it still computes for the good peer, on their first link.
    pub async fn assert_unharmed(self) {
        self.good.tell(1);
        self.good.sees(1 + ECHO).await;
        assert_eq!(self.good.notices(), ["linked to victim"]);
    }
}

async fn serve(mut parent: Parent) -> ! {
    let identity = Identity::from_pem(parent.receive::<Pem>().await).unwrap();
    // Each thread's stack counts against the cap, so their number must not follow the machine's.
    let (victim, text) =
        Peer::with_options(&identity, ANY_PORT, Options::default().threads(1), add_cells);
    let echo = |new: Set<u32>| Set::from_iter(new.iter().map(|number| number % ECHO + ECHO));
    victim.network.grow(|plan| plan.on_delta("echo", victim.seen, victim.seen, echo)).unwrap();
    Parent::send(&victim.host.address());

    let mut notices = victim.host.notices();
    loop {
        tokio::select! {
            notice = notices.next() => Parent::send(&notice.unwrap().to_string()),
            times = parent.receive::<usize>() => {
                for time in 0..times {
                    let value = format!("{time:08}").repeat(1 << 17);
                    victim.network.source("test").tell(text, Max(value)).unwrap();
                    tokio::task::yield_now().await;
                }
                Parent::send(&"rewritten");
            }
        }
    }
}
