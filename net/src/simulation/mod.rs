//! Runs networks on simulated hosts, in virtual time, from a seed.
//!
//! The cells, the store and the [protocol](crate::protocol) are those that real hosts run. The
//! simulation stands in for the threads, the disks, the clocks and QUIC. The same seed and the same
//! calls give the same run.
//!
//! ```
//! use propnet_net::Mirror;
//! use propnet_net::simulation::{Simulation, for_each_seed};
//! use propnet_runtime::Blueprint;
//! use propnet_runtime::lattice::Max;
//!
//! let auction = || {
//!     let mut plan = Blueprint::new("auction");
//!     let bid = plan.cell::<Max<u32>>("bid");
//!     plan.mirror(bid);
//!     (plan, bid)
//! };
//! let (_, bid) = auction();
//! for_each_seed(20, |seed| {
//!     let mut sim = Simulation::new(seed);
//!     for host in ["oslo", "bergen"] {
//!         sim.add_host(host, move |options| auction().0.start_with(options));
//!     }
//!     sim.link("oslo", "bergen");
//!
//!     let receipt = sim.network("oslo").source("floor").on_hosts(2).tell(bid, Max(40)).unwrap();
//!     sim.run("oslo", receipt).unwrap();
//!     sim.lose_disk("oslo");
//!     sim.recover();
//!     sim.settle().unwrap();
//!     assert_eq!(sim.network("oslo").read(bid), Some(Max(40)));
//! });
//! ```

mod connection;
mod faults;
mod machine;
mod seeds;
mod task;
mod timeline;
mod wire;

use std::collections::BTreeMap;
use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use propnet_runtime::{BuildError, Network, Options, SettleError};

use self::connection::{Connection, ConnectionId, Route};
use self::machine::{HostId, Machine};
pub use self::seeds::for_each_seed;
pub use self::task::Task;
use self::timeline::{Event, Timeline};
pub use self::wire::Conditions;
use self::wire::Wire;
use crate::{Grants, Notice};

/// Some hosts and the links between them. `N` is a [`Network`], or a traced one.
///
/// Nothing happens between calls, and time passes only in [`run`](Self::run),
/// [`run_for`](Self::run_for) and [`settle`](Self::settle). So never block on a simulated network
/// with `.wait()`. A method that takes a host's name panics if there is no such host.
pub struct Simulation<N = Network> {
    seed: u64,
    timeline: Arc<Timeline>,
    grants: Grants,
    machines: Vec<Machine<N>>,
    routes: Vec<Route>,
    connections: BTreeMap<ConnectionId, Connection>,
    connections_made: u64,
    wire: Wire,
}

impl<N: AsRef<Network>> Simulation<N> {
    /// A simulation with no hosts, in which all have every grant.
    pub fn new(seed: u64) -> Self {
        Self::with_grants(seed, Grants::all())
    }

    /// A simulation with no hosts, in which all will be held to these grants.
    pub fn with_grants(seed: u64, grants: Grants) -> Self {
        Self {
            seed,
            timeline: Arc::new(Timeline::new(seed)),
            grants,
            machines: Vec::new(),
            routes: Vec::new(),
            connections: BTreeMap::new(),
            connections_made: 0,
            wire: Wire::default(),
        }
    }

    /// Adds a host with an empty disk, and starts it. `start` is called again at each restart. It must
    /// start the network with the options that it is given, and add neither threads nor a store.
    ///
    /// # Panics
    ///
    /// If the name is taken. Here and at a restart, if `start` fails.
    pub fn add_host(
        &mut self,
        name: &str,
        start: impl Fn(Options) -> Result<N, BuildError> + 'static,
    ) {
        assert!(self.hosts().all(|host| host != name), "there is a host named {name:?} already");
        self.machines.push(Machine::new(name, Box::new(start), &self.timeline));
        self.restart(name);
    }

    /// Has one host dial another whenever the two have no link.
    pub fn link(&mut self, dialler: &str, answerer: &str) {
        self.routes.push(Route::new([self.find(dialler), self.find(answerer)]));
        self.start_dialling(self.routes.len() - 1);
    }

    /// The hosts' names, in the order added.
    pub fn hosts(&self) -> impl Iterator<Item = &str> {
        self.machines.iter().map(|machine| &*machine.name)
    }

    /// Whether a host is running.
    pub fn is_up(&self, host: &str) -> bool {
        self.machines[self.find(host)].run.is_some()
    }

    /// A host's network. A restart makes a new one, for which the old handles hold.
    ///
    /// # Panics
    ///
    /// If the host is down.
    pub fn network(&self, host: &str) -> &N {
        let run = self.machines[self.find(host)].run.as_ref();
        &run.unwrap_or_else(|| panic!("the host {host:?} is down")).network
    }

    /// Takes the notices that a host has given since it started, or since the last call.
    pub fn notices(&mut self, host: &str) -> Vec<Notice> {
        let node = self.machines[self.find(host)].node();
        node.map_or_else(Vec::new, |mut node| std::iter::from_fn(|| node.poll_notice()).collect())
    }

    /// How much virtual time has passed.
    pub fn elapsed(&self) -> Duration {
        self.timeline.now()
    }

    /// The bytes of all frames that hosts have sent. Packets that were sent again count once.
    pub fn bytes_sent(&self) -> u64 {
        self.wire.bytes_sent
    }

    /// A number below `bound`, which follows from the seed.
    pub fn random(&mut self, bound: usize) -> usize {
        self.timeline.random(|random| random.usize(..bound))
    }

    /// Lets virtual time pass.
    pub fn run_for(&mut self, duration: Duration) {
        let end = self.elapsed() + duration;
        self.stir_all();
        while let Some(event) = self.timeline.next(Some(end)) {
            self.handle(event);
        }
    }

    /// Lets time pass until the hosts have settled, as the first one that is up finds.
    ///
    /// # Errors
    ///
    /// As for [`Network::settle`], whose deadline is in virtual time. It waits for all hosts that have
    /// not been shut out, so [`recover`](Self::recover) first.
    pub fn settle(&mut self) -> Result<(), SettleError> {
        let Some(host) = self.hosts().find(|host| self.is_up(host)).map(str::to_owned) else {
            return Ok(());
        };
        let mut node = self.machines[self.find(&host)].node().expect("it is up");
        self.hosts().for_each(|other| node.expect(other));
        drop(node);
        let network = self.network(&host).as_ref().clone();
        self.run(&host, async move { network.settle().await })
    }

    fn start_dialling(&self, route: usize) {
        let [dialler, answerer] = self.routes[route].hosts.map(|host| &self.machines[host]);
        dialler.node().into_iter().for_each(|mut node| node.set_dialling(&answerer.name, true));
        self.timeline.after(Duration::ZERO, Event::Dial(route));
    }

    fn find(&self, host: &str) -> HostId {
        let found = self.hosts().position(|name| name == host);
        found.unwrap_or_else(|| panic!("the simulation has no host named {host:?}"))
    }

    /// Whoever called may have told any host something.
    fn stir_all(&self) {
        (0..self.machines.len()).for_each(|host| self.stir(host));
    }

    fn handle(&mut self, event: Event) {
        match event {
            Event::Fire(host) => self.fire(host),
            Event::Save(host) => self.save(host),
            Event::Poll(host, task) => self.poll_task(host, task),
            Event::Wake(waker) => waker.wake(),
            Event::Dial(route) => self.dial(route),
            Event::Transmit(end) => self.transmit(end),
            Event::Tick(end) => self.tick(end),
            Event::Arrive(packet) => self.arrive(packet),
        }
    }
}

impl<N> fmt::Debug for Simulation<N> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Simulation").field("seed", &self.seed).finish_non_exhaustive()
    }
}
