//! How a network runs.

use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::sync::{Arc, LazyLock};
use std::time::Duration;

use crate::durable::Location;
use crate::hooks::{MemoryDisk, RealWorld, World};

/// How a network runs. Pass it to [`Blueprint::start_with`](crate::Blueprint::start_with).
#[derive(Clone, Debug)]
#[must_use]
pub struct Options {
    pub(crate) threads: usize,
    pub(crate) firing_budget: u32,
    pub(crate) settle_deadline: Duration,
    pub(crate) world: Arc<dyn World>,
    pub(crate) store: Option<Location>,
}

impl Options {
    /// The number of worker threads. The default is one per core.
    ///
    /// With none, propagators fire only while someone waits in `settle`, on that thread.
    pub fn threads(self, threads: usize) -> Self {
        Self { threads, ..self }
    }

    /// How often one propagator may fire with no new write from outside. Past that, its cycle is
    /// taken not to converge, and it is halted until it is woken after the next such write. The
    /// default is 2,000,000.
    pub fn firing_budget(self, firing_budget: u32) -> Self {
        Self { firing_budget: firing_budget.clamp(1, u32::MAX - 1), ..self }
    }

    /// How long `settle` waits unless it is told otherwise. The default is a minute.
    pub fn settle_deadline(self, settle_deadline: Duration) -> Self {
        Self { settle_deadline, ..self }
    }

    /// Keeps the cells in a store in this folder, which is made if need be. The network starts with
    /// what is there, by the cells' names, and so does a cell that it grows later.
    ///
    /// Changes are saved in the background. [`saved`](crate::Network::saved) and `settle` wait for
    /// that, and so does dropping the network.
    pub fn store(self, folder: impl Into<PathBuf>) -> Self {
        Self { store: Some(Location::Folder(folder.into())), ..self }
    }

    /// Keeps the cells on a simulated disk.
    #[doc(hidden)]
    pub fn store_in_memory(self, disk: MemoryDisk) -> Self {
        Self { store: Some(Location::Memory(disk)), ..self }
    }

    /// Replaces the clocks and the random numbers, as a simulation does.
    #[doc(hidden)]
    pub fn world(self, world: Arc<dyn World>) -> Self {
        Self { world, ..self }
    }
}

impl Default for Options {
    fn default() -> Self {
        // Asking reads several files.
        static CORES: LazyLock<usize> =
            LazyLock::new(|| std::thread::available_parallelism().map_or(1, NonZeroUsize::get));
        Self {
            threads: *CORES,
            firing_budget: 2_000_000,
            settle_deadline: Duration::from_secs(60),
            world: Arc::new(RealWorld),
            store: None,
        }
    }
}
