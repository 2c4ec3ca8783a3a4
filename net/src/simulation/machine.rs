//! One simulated host: its disk and clock, and the process that runs on it.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::{Mutex, MutexGuard};
use propnet_runtime::hooks::{self, MemoryDisk};
use propnet_runtime::{BuildError, Network, Options};

use super::Simulation;
use super::task::Spawned;
use super::timeline::{Alarm, Event, HostWorld, Timeline};
use crate::Grants;
use crate::protocol::Node;
use crate::surroundings::{Drive, Hosts};

/// The most that a firing takes, and a step in saving.
const FIRING: Duration = Duration::from_micros(200);
const SAVING: Duration = Duration::from_millis(4);

pub(super) type HostId = usize;

type Start<N> = Box<dyn Fn(Options) -> Result<N, BuildError>>;

pub(super) struct Machine<N> {
    pub name: String,
    start: Start<N>,
    pub disk: MemoryDisk,
    pub world: Arc<HostWorld>,
    /// `None` while it is down.
    pub run: Option<Run<N>>,
}

/// A process, from its start to its crash.
pub(super) struct Run<N> {
    pub network: N,
    pub started: Duration,
    pub tasks: BTreeMap<u64, Spawned>,
    hosts: Arc<Hosts<Process>>,
    fire: Arc<Alarm>,
    save: Arc<Alarm>,
}

struct Process {
    network: Network,
    node: Mutex<Node>,
}

impl Drive for Process {
    fn network(&self) -> &Network {
        &self.network
    }

    fn with_node<T>(&self, action: impl FnOnce(&mut Node) -> T) -> T {
        action(&mut self.node.lock())
    }
}

impl<N: AsRef<Network>> Machine<N> {
    pub fn new(name: &str, start: Start<N>, timeline: &Arc<Timeline>) -> Self {
        let world = Arc::new(HostWorld { timeline: Arc::clone(timeline), skew: 0.into() });
        Self { name: name.to_owned(), start, disk: MemoryDisk::default(), world, run: None }
    }

    pub fn boot(&mut self, id: HostId, grants: &Grants) {
        let Self { name, start, disk, world, .. } = self;
        let options = Options::default().threads(0).store_in_memory(disk.clone());
        let started = start(options.world(world.clone()));
        let started = started.unwrap_or_else(|error| panic!("{name} does not start: {error}"));
        let network = started.as_ref().clone();
        let hosts = hooks::surround(started.as_ref(), || {
            let node = Mutex::new(Node::new(&network, name, grants.clone()));
            Hosts(Arc::new(Process { network, node }))
        });
        self.run = Some(Run {
            hosts: hosts.unwrap_or_else(|| panic!("the network of {name} has a host already")),
            network: started,
            started: world.timeline.now(),
            tasks: BTreeMap::new(),
            fire: Alarm::new(&world.timeline, Event::Fire(id)),
            save: Alarm::new(&world.timeline, Event::Save(id)),
        });
    }

    pub fn node(&self) -> Option<MutexGuard<'_, Node>> {
        Some(self.run.as_ref()?.hosts.0.node.lock())
    }
}

impl<N: AsRef<Network>> Simulation<N> {
    /// A host may have something new to fire and to save.
    pub(super) fn stir(&self, host: HostId) {
        if let Some(run) = &self.machines[host].run {
            run.fire.ring_within(FIRING);
            run.save.ring_within(SAVING);
        }
    }

    pub(super) fn fire(&self, host: HostId) {
        let Some(run) = &self.machines[host].run else { return };
        run.fire.reset();
        if hooks::step(run.network.as_ref(), self.timeline.random(|random| random.u64(..))) {
            self.stir(host);
        }
    }

    pub(super) fn save(&self, host: HostId) {
        let Some(run) = &self.machines[host].run else { return };
        run.save.reset();
        if hooks::step_store(run.network.as_ref()) {
            run.save.ring_within(SAVING);
        }
    }
}

impl<N> Drop for Simulation<N> {
    fn drop(&mut self) {
        self.machines.clear();
        self.timeline.clear();
    }
}
