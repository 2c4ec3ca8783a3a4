//! A running network.

mod changes;
mod core;
mod faults;
mod install;
mod live;
mod options;
mod ranking;
mod settle;
mod source;
mod worker;

use std::collections::BTreeMap;
use std::fmt;
use std::sync::Arc;

pub use self::changes::{Change, Changes, KeyedChanges};
pub(crate) use self::core::Core;
pub use self::options::Options;
pub use self::settle::Settle;
pub use self::source::Source;
pub(crate) use self::worker::Worker;
use crate::blueprint::Blueprint;
use crate::error::BuildError;
use crate::handle::{Element, Keyed};
use crate::lattice::Clock;

/// A running network. Clones share it, and its threads end when the last is dropped.
#[derive(Clone)]
pub struct Network {
    pub(crate) core: Arc<Core>,
    _workers: Arc<Workers>,
}

struct Workers(Arc<Core>);

impl Drop for Workers {
    fn drop(&mut self) {
        self.0.scheduler.stop();
    }
}

impl Network {
    pub(crate) fn start(mut plan: Blueprint, options: Options) -> Result<Self, BuildError> {
        let (core, deques) = Core::new(&mut plan, options);
        let core = Arc::new(core);
        let network = Self { core: Arc::clone(&core), _workers: Arc::new(Workers(core)) };
        network.core.install(plan, &mut network.core.growth.lock())?;
        for deque in deques {
            let core = Arc::clone(&network.core);
            std::thread::Builder::new()
                .name("propnet worker".to_owned())
                .spawn(move || core.scheduler.work(&deque, &mut Worker::new(&core)))
                .map_err(BuildError::Thread)?;
        }
        Ok(network)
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
    /// If a new cell's name is taken. Nothing is added then.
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
