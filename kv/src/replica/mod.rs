//! The store as a network, which hosts can mirror.

mod cells;
mod keys;

use std::fs::{self, File, TryLockError};
use std::ops::Deref;
use std::path::Path;
use std::sync::Arc;
use std::time::{Duration, Instant};
use std::{fmt, thread};

use propnet_net::Host;
use propnet_provenance::TracedNetwork;
use propnet_provenance::trail::{Folder, Trail};

use self::cells::Cells;
use crate::engine::Engine;
use crate::running::Running;
use crate::socket::Listener;
use crate::{Error, NAME, Result, Store};

/// How long to wait for a command that has the folder open.
const PATIENCE: Duration = Duration::from_secs(20);

/// One host's copy of a store. It is a [`Store`], whose [network](Self::network) can be linked to others.
///
/// ```
/// use propnet_kv::{Replica, Resource, Store};
/// use propnet_net::{Authority, Host};
///
/// # #[tokio::main] async fn main() -> Result<(), Box<dyn std::error::Error>> {
/// # let folder = tempfile::tempdir()?;
/// let (authority, replica) = (Authority::generate()?, Replica::open(folder.path())?);
/// let host = Host::bind(replica.network(), &authority.issue("clinic")?, "127.0.0.1:0".parse()?)?;
/// replica.serve(&host);
///
/// let (lee, address) = (authority.issue("lee")?, host.address());
/// let ward = Resource::column("PI", "Patient", "John", "ward");
/// let written = tokio::task::spawn_blocking(move || Store::connect(&lee, address)?.put(&ward, "4")).await??;
/// assert_eq!(replica.get(&written.resource)?.unwrap().value, "4");
/// # Ok(()) }
/// ```
pub struct Replica {
    store: Store,
    running: Arc<Running>,
    network: TracedNetwork,
    trail: Arc<Trail>,
}

impl Replica {
    /// Opens the store in a folder, which is made if need be. [`Store::open`] in other processes asks this one.
    ///
    /// # Errors
    ///
    /// If the folder is damaged, or another process keeps it open.
    pub fn open(folder: impl AsRef<Path>) -> Result<Self> {
        let folder = std::path::absolute(&folder).map_err(Error::at(folder.as_ref()))?;
        patiently(&folder, PATIENCE, || Self::try_open(&folder))
    }

    /// Gives `None` if another has it open.
    pub(crate) fn try_open(folder: &Path) -> Result<Option<Self>> {
        let Some(lock) = lock(folder)? else { return Ok(None) };
        let history = folder.join("history");
        Self::start(folder, &history, lock).map_err(|error| match error {
            Error::Damaged(damage) => Folder::examine(&history).unwrap_or(damage).into(),
            error => error,
        })
    }

    fn start(folder: &Path, history: &Path, lock: File) -> Result<Option<Self>> {
        let history = Arc::new(Folder::open(history)?);
        let trail = Arc::new(Trail::in_folder(NAME, Arc::clone(&history))?);
        let Some(cells) = Cells::open(&folder.join("cells"), &trail, history, lock)? else {
            return Ok(None);
        };
        let network = cells.network().clone();
        let mut running = Running::start(Engine::new(Arc::clone(&trail), Box::new(cells))?)?;
        // Some file systems have no sockets. Other processes then wait their turn.
        running.listener = Listener::start(folder, Arc::clone(&running.engine)).ok();
        let running = Arc::new(running);
        Ok(Some(Self { store: Store::here(Arc::clone(&running)), running, network, trail }))
    }

    pub(crate) fn into_running(self) -> Arc<Running> {
        self.running
    }

    /// The network to start a [`Host`] with. Hosts that have the grants `*#kv` to read and write mirror the store.
    pub fn network(&self) -> &TracedNetwork {
        &self.network
    }

    /// Lets callers [connect](Store::connect) to the store on a host, under their grants. The host keeps it open.
    pub fn serve(&self, host: &Host) {
        host.offer(NAME, Arc::clone(&self.running) as _);
    }

    /// Waits until every linked host has all the writes and records that this one has, and the other way round.
    /// The records of another host's latest reads are not waited for; they follow within 200 ms.
    ///
    /// # Errors
    ///
    /// If a host is out of reach for a minute, or a disk fails.
    pub async fn settle(&self) -> Result<()> {
        self.trail.sync()?;
        self.network.settle().await.map_err(Error::unavailable)
    }
}

/// Only its user may enter a folder that this makes.
fn lock(folder: &Path) -> Result<Option<File>> {
    let mut builder = fs::DirBuilder::new();
    #[cfg(unix)]
    std::os::unix::fs::DirBuilderExt::mode(&mut builder, 0o700);
    let made = folder
        .parent()
        .map_or(Ok(()), fs::create_dir_all)
        .and_then(|()| builder.recursive(true).create(folder));
    let file = made.and_then(|()| File::create(folder.join("lock"))).map_err(Error::at(folder))?;
    match file.try_lock() {
        Ok(()) => Ok(Some(file)),
        Err(TryLockError::WouldBlock) => Ok(None),
        Err(TryLockError::Error(error)) => Err(Error::at(folder)(error)),
    }
}

/// Tries until something comes of it, while another process opens or closes a folder.
pub(crate) fn patiently<T>(
    folder: &Path,
    patience: Duration,
    mut attempt: impl FnMut() -> Result<Option<T>>,
) -> Result<T> {
    let started = Instant::now();
    loop {
        match attempt()? {
            Some(done) => return Ok(done),
            None if started.elapsed() < patience => thread::sleep(Duration::from_millis(5)),
            None => {
                let folder = folder.display();
                return Err(Error::Unavailable(format!(
                    "{folder}: another process has the store open"
                )));
            }
        }
    }
}

impl Deref for Replica {
    type Target = Store;

    fn deref(&self) -> &Store {
        &self.store
    }
}

impl fmt::Debug for Replica {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Replica").field(&self.store).finish()
    }
}
