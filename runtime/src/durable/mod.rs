//! Keeping a network's cells on disk.
//!
//! Each cell has a [journal](crate::cell::Journal), which gets its changes as a link does. One
//! thread, the [scribe], takes those to a [`Shelf`], and commits them there together with whatever
//! the stamper keeps for their stamps.

mod compaction;
mod database;
mod disk;
mod error;
mod folder;
mod gather;
mod memory;
mod progress;
mod record;
mod scribe;
mod shadow;
mod shelf;

use std::path::PathBuf;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, OnceLock};
use std::task::{Poll, Waker};

use foldhash::HashMap;
use parking_lot::{Mutex, RwLock};

pub use self::compaction::Copying;
use self::disk::{Disk, Stored};
pub use self::error::StoreError;
use self::folder::FileDisk;
pub use self::memory::MemoryDisk;
pub use self::progress::Mark;
use self::progress::Progress;
use self::record::{CELL, NOTE, WEAR, decode, encode};
pub(crate) use self::record::{Record, Records};
use self::scribe::Scribe;
pub use self::shelf::Shelf;
use crate::cell::{Journal, LoadError};
use crate::hooks::{Archivist, Stamper, StoreStatus};
use crate::id::CellId;
use crate::network::Core;
use crate::propagator::Firing;

/// Where a network keeps its cells.
#[derive(Clone, Debug)]
pub(crate) enum Location {
    Folder(PathBuf),
    Memory(MemoryDisk),
}

/// Gets the outcome of a compaction, unless its pass fails before that.
type Request = Arc<OnceLock<Stored<()>>>;

/// An open store.
pub(crate) struct Durable {
    shelf: Shelf,
    pub archivist: Option<Box<dyn Archivist>>,
    /// The number and signature of every cell that it has ever had, by name.
    cells: Mutex<HashMap<String, (u32, String)>>,
    journals: boxcar::Vec<Mutex<Box<dyn Journal>>>,
    scribe: Mutex<Scribe>,
    /// Shared by those whose writes must not be split between two commits. It is taken before the gate.
    pub sealing: RwLock<()>,
    requests: Mutex<Vec<Request>>,
    progress: Arc<Progress>,
    commits: AtomicU64,
}

impl Durable {
    pub fn open(location: &Location, stamper: Option<&dyn Stamper>) -> Stored<Self> {
        let disk: Arc<dyn Disk> = match location {
            Location::Folder(folder) => Arc::new(FileDisk::open(folder)?),
            Location::Memory(disk) => Arc::new(disk.clone()),
        };
        let shelf = Shelf::new(disk);
        shelf.resume_erasing()?;
        let cells = shelf.scan(CELL).map(|entry| {
            let (name, stored) = entry?;
            Ok((String::from_utf8_lossy(&name).into_owned(), decode(&shelf, &stored)?))
        });
        let wear = shelf.get(WEAR)?.map(|wear| decode(&shelf, &wear)).transpose()?;
        Ok(Self {
            cells: Mutex::new(cells.collect::<Stored<_>>()?),
            archivist: stamper.map(|stamper| stamper.archivist(shelf.for_stamper())).transpose()?,
            journals: boxcar::Vec::new(),
            scribe: Mutex::new(Scribe::new(wear.unwrap_or_default())),
            sealing: RwLock::default(),
            requests: Mutex::default(),
            progress: Arc::default(),
            commits: AtomicU64::default(),
            shelf,
        })
    }

    /// Fails if the store has a cell of this name that holds something else.
    pub fn check(&self, cell: &str, declared: String) -> Stored<()> {
        match self.cells.lock().get(cell) {
            Some((_, stored)) if *stored != declared => Err(StoreError::Lattice {
                path: self.shelf.disk().path().to_owned(),
                cell: cell.to_owned(),
                stored: stored.clone(),
                declared,
            }),
            _ => Ok(()),
        }
    }

    /// Fills a new cell from the store, and saves its changes from then on. A view has none.
    pub fn attach(&self, id: CellId, firing: &mut Firing) -> Stored<()> {
        let core = firing.core;
        let spec = &core.cell(id).spec;
        let Some(store) = core.any_lattice(id).filter(|_| spec.saved) else { return Ok(()) };
        let name = &spec.name;
        let records = Records::of_cell(&self.shelf, self.number(name, core.signature(id)));
        let journal = Arc::clone(store).journal(records, self.archivist.as_deref(), firing);
        self.journals.push(Mutex::new(journal.map_err(|error| match error {
            LoadError::Store(error) => self.shelf.fail(error),
            LoadError::Value(reason) => {
                self.shelf.fail(StoreError::Value { cell: name.to_string(), reason })
            }
        })?));
        self.mark();
        Ok(())
    }

    fn number(&self, cell: &str, signature: String) -> u32 {
        let mut cells = self.cells.lock();
        let next = cells.len() as u32;
        let (number, _) = cells.entry(cell.to_owned()).or_insert_with(|| {
            self.shelf.put(&[CELL, cell.as_bytes()].concat(), encode(&(next, &signature)));
            (next, signature)
        });
        *number
    }

    /// The scribe's thread. It saves what is left before it ends.
    pub fn work(&self, core: &Core) {
        loop {
            let is_last = self.progress.wait_for_work();
            while self.scribe.lock().step(self, core) {}
            if is_last {
                return;
            }
        }
    }

    /// Takes one step of the scribe's on this thread, if there is any to take.
    pub fn step(&self, core: &Core) -> bool {
        let has_work = !self.progress.is_idle();
        has_work && (self.scribe.lock().step(self, core) || self.progress.failure().is_none())
    }

    pub fn stop(&self) {
        self.progress.stop();
    }

    pub fn close(&self) {
        self.shelf.disk().close();
    }

    pub fn mark(&self) -> Mark {
        self.progress.mark()
    }

    pub fn poll_saved(&self, mark: Mark, waker: &Waker) -> Poll<Stored<()>> {
        self.progress.poll(mark, waker)
    }

    /// The next pass will end with one.
    pub fn ask_for_compaction(&self) -> Request {
        let request = Request::default();
        self.requests.lock().push(Arc::clone(&request));
        request
    }

    /// What it is doing, in words, unless all is saved.
    pub fn busy(&self) -> Option<String> {
        let failed = |failure| format!("the store ({failure})");
        (!self.progress.is_idle())
            .then(|| self.progress.failure().map_or("the store".to_owned(), failed))
    }

    pub fn status(&self) -> StoreStatus {
        let (commits, bytes) = (self.commits.load(Relaxed), self.shelf.disk().size());
        StoreStatus { commits, bytes, failed: self.progress.failure().is_some() }
    }

    pub fn jot(&self, name: &str, note: Vec<u8>) {
        self.shelf.put(&[NOTE, name.as_bytes()].concat(), note);
        self.mark();
    }

    pub fn jotted(&self, name: &str) -> Stored<Option<Vec<u8>>> {
        self.shelf.get(&[NOTE, name.as_bytes()].concat())
    }
}
