//! A running network.

mod changes;
mod core;
mod faults;
mod install;
mod live;
mod options;
mod ranking;
mod replicate;
mod save;
mod settle;
mod source;
mod worker;

use std::collections::BTreeMap;
use std::fmt;
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::thread::JoinHandle;

pub use self::changes::{Change, Changes, KeyedChanges};
pub(crate) use self::core::Core;
pub use self::options::Options;
pub use self::replicate::{Receipt, Replicated};
pub use self::settle::Settle;
pub use self::source::Source;
pub(crate) use self::worker::Worker;
use crate::blueprint::Blueprint;
use crate::durable::{Durable, Location};
use crate::error::BuildError;
use crate::handle::{Element, Keyed};
use crate::lattice::Clock;

/// A running network. Clones share it, and its threads end when the last is dropped. If it has a
/// store, that waits until what the cells hold is saved.
#[derive(Clone)]
pub struct Network {
    pub(crate) core: Arc<Core>,
    _threads: Arc<Threads>,
}

struct Threads {
    core: Arc<Core>,
    scribe: Option<JoinHandle<()>>,
}

impl Drop for Threads {
    fn drop(&mut self) {
        self.core.scheduler.stop();
        if let Some(durable) = self.core.durable.get() {
            durable.stop();
            self.scribe.take().map(JoinHandle::join);
            durable.close();
        }
    }
}

impl Network {
    pub(crate) fn start(mut plan: Blueprint, options: Options) -> Result<Self, BuildError> {
        let (core, deques) = Core::new(&mut plan, options);
        let core = Arc::new(core);
        let mut threads = Threads { core: Arc::clone(&core), scribe: None };
        if let Some(location) = &core.options.store {
            let durable = Durable::open(location, core.stamper())?;
            let epoch = durable.archivist.as_ref().map_or(0, |archivist| archivist.epoch());
            core.epoch.store(epoch, Ordering::Release);
            core.durable.get_or_init(|| durable);
        }
        core.install(plan, &mut core.growth.lock())?;

        for deque in deques {
            spawn("propnet worker", &core, move |core| {
                core.scheduler.work(&deque, &mut Worker::new(core));
            })?;
        }
        if let Some(Location::Folder(_)) = core.options.store {
            let work =
                |core: &Core| core.durable.get().into_iter().for_each(|durable| durable.work(core));
            threads.scribe = Some(spawn("propnet store", &core, work)?);
        }
        Ok(Self { core, _threads: Arc::new(threads) })
    }

    /// A copy of the value that a cell, a view or one key has now, if it has one.
    pub fn read<E: Element>(&self, element: E) -> Option<E::Value> {
        let (cell, key) = element.address();
        self.core.store(cell).get(&key)
    }

    /// A copy of a table or a keyed view.
    ///
    /// Writers are not stopped for it, so while they work some keys may be newer than others.
    pub fn snapshot<H: Keyed>(&self, keyed: H) -> BTreeMap<H::Key, H::Value> {
        self.core.store(keyed.into()).snapshot()
    }

    /// Adds to the network while it runs, and returns what `build` does, such as new handles.
    ///
    /// # Errors
    ///
    /// If a new cell's name is taken, or is stored with another lattice. Nothing is added then.
    pub fn grow<T>(&self, build: impl FnOnce(&mut Blueprint) -> T) -> Result<T, BuildError> {
        self.core.grow(None, build)
    }

    /// A new clock with this host's name, to write registers by. In a simulation, it follows the
    /// host's simulated time.
    pub fn clock(&self) -> Clock {
        let host = self.core.host.lock().clone().unwrap_or_default();
        Clock::in_world(host, Arc::clone(&self.core.options.world))
    }
}

fn spawn(
    name: &str,
    core: &Arc<Core>,
    work: impl FnOnce(&Core) + Send + 'static,
) -> Result<JoinHandle<()>, BuildError> {
    let core = Arc::clone(core);
    std::thread::Builder::new()
        .name(name.to_owned())
        .spawn(move || work(&core))
        .map_err(BuildError::Thread)
}

impl AsRef<Self> for Network {
    fn as_ref(&self) -> &Self {
        self
    }
}

impl fmt::Debug for Network {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Network").field("name", &self.core.name).finish_non_exhaustive()
    }
}
