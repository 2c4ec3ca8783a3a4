//! A network's end of one link.

use std::collections::VecDeque;
use std::fmt;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::task::{Wake, Waker};

use foldhash::HashMap;
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};

use super::{Courier, inspect};
use crate::cell::Port;
use crate::fault::panic_message;
use crate::id::CellId;
use crate::network::Network;

/// Some changes of one cell, for one peer. Parcels must arrive in the order they were taken.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Parcel {
    /// The sender's epoch.
    pub epoch: u64,
    /// A MessagePack pair for each element: its key, and a list of its writes.
    #[serde(with = "serde_bytes")]
    pub elements: Vec<u8>,
    /// For a stamped cell, what its [`Courier`] sends with those writes.
    #[serde(with = "serde_bytes")]
    pub enclosure: Vec<u8>,
    /// A MessagePack key for each element that the receiver should offer again.
    #[serde(with = "serde_bytes")]
    pub wanted: Vec<u8>,
    /// Whether the receiver's courier should [start afresh](Courier::start_afresh).
    pub afresh: bool,
    /// Whether the receiver should offer every element again. It stands for `wanted` where the
    /// receiver may see no keys.
    pub wants_all: bool,
}

/// What of a cell may cross a link in one direction.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Flow {
    /// No value and no key.
    Nothing,
    /// Keys and values, with no enclosure.
    Values,
    /// Keys and values, with what the cell's companion has for them.
    WithStamps,
}

/// A parcel that could not be made or used.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum ParcelError {
    /// A key or a value does not fit the cell's types.
    #[error("a value cannot be encoded, decoded or merged: {0}")]
    Value(String),
    /// The courier refused the enclosure.
    #[error("a malformed enclosure: {0}")]
    Enclosure(String),
}

/// A cell that may be mirrored.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct SharedCell {
    /// Its id here.
    pub id: CellId,
    /// Its name on every host.
    pub name: Arc<str>,
    /// What it and its companion hold. It must be the same at both ends.
    pub signature: String,
    /// The name of its companion, if it has one.
    pub companion: Option<Arc<str>>,
}

/// Turns the changes of shared cells into parcels for one peer, and that peer's parcels into writes.
///
/// Changes merge while they wait, so a peer that takes nothing costs no more than the cells' size.
pub struct Exchange {
    network: Network,
    /// How many of the network's shared cells [`next_shared`](Self::next_shared) has given.
    listed: usize,
    ports: HashMap<CellId, OpenPort>,
    /// Each open cell is in one of these two, unless its port has nothing and holds its waker.
    ready: Arc<Mutex<VecDeque<CellId>>>,
    held_back: Vec<CellId>,
    courier: Option<Box<dyn Courier>>,
    waker: Arc<Waker>,
}

struct OpenPort {
    port: Box<dyn Port>,
    stamped: bool,
    waker: Waker,
}

/// Puts a cell among the ready ones.
struct Bell {
    cell: CellId,
    ready: Arc<Mutex<VecDeque<CellId>>>,
    link: Arc<Waker>,
}

impl Wake for Bell {
    fn wake(self: Arc<Self>) {
        self.ready.lock().push_back(self.cell);
        self.link.wake_by_ref();
    }
}

impl Exchange {
    /// `waker` is woken when there may be a new parcel, shared cell or epoch. It must not block.
    pub fn new(network: &Network, peer: &str, waker: Waker) -> Self {
        let waker = Arc::new(waker);
        network.core.links.lock().push(Arc::downgrade(&waker));
        // That also drops the wakers of links that have ended.
        network.core.wake_links();
        Self {
            network: network.clone(),
            listed: 0,
            ports: HashMap::default(),
            ready: Arc::default(),
            held_back: Vec::new(),
            courier: network.core.stamper().map(|stamper| stamper.courier(peer)),
            waker,
        }
    }

    /// This host's epoch, which the peer needs for its [`take`](Self::take).
    pub fn epoch(&self) -> u64 {
        self.network.core.epoch.load(Ordering::Acquire)
    }

    /// Each shared cell once, also those that the network grows later.
    pub fn next_shared(&mut self) -> Option<SharedCell> {
        let core = &self.network.core;
        let id = *core.shared.get(self.listed)?;
        self.listed += 1;
        let spec = &core.cell(id).spec;
        let signature = match spec.companion {
            Some(with) => format!("{} with {}", spec.signature(), core.cell(with).spec.signature()),
            None => spec.signature(),
        };
        let companion = spec.companion.map(|with| Arc::clone(&core.cell(with).spec.name));
        Some(SharedCell { id, name: Arc::clone(&spec.name), signature, companion })
    }

    /// Starts to mirror a shared cell, from all that it holds.
    pub fn open(&mut self, cell: CellId, outward: Flow, inward: Flow) {
        let core = &self.network.core;
        let Some(store) = core.any_lattice(cell) else { return };
        let bell = Bell { cell, ready: Arc::clone(&self.ready), link: Arc::clone(&self.waker) };
        let waker = Waker::from(Arc::new(bell));
        let (port, stamped) =
            (Arc::clone(store).port(outward, inward), core.cell(cell).spec.companion.is_some());
        waker.wake_by_ref();
        self.ports.insert(cell, OpenPort { port, stamped, waker });
    }

    /// Stops mirroring a cell. Parcels that still come for it are ignored.
    pub fn close(&mut self, cell: CellId) {
        self.ports.remove(&cell);
        self.held_back.retain(|&held| held != cell);
    }

    /// The next parcel to send. Cells take turns, and stamped ones wait while the epochs differ.
    pub fn take(&mut self, peer_epoch: u64) -> Option<(CellId, Result<Parcel, ParcelError>)> {
        inspect(&self.network, |inspector| {
            let in_step = peer_epoch == inspector.epoch();
            if in_step {
                self.ready.lock().extend(self.held_back.drain(..));
            }
            loop {
                let cell = self.ready.lock().pop_front()?;
                let Some(OpenPort { port, stamped, waker }) = self.ports.get_mut(&cell) else {
                    continue;
                };
                if *stamped && !in_step {
                    self.held_back.push(cell);
                    continue;
                }
                let courier = self.courier.as_deref_mut().filter(|_| *stamped);
                if let Some(parcel) = guarded(|| port.take(waker, courier, inspector)).transpose() {
                    self.ready.lock().push_back(cell);
                    return Some((cell, parcel));
                }
            }
        })
    }

    /// Merges a parcel from the peer.
    ///
    /// # Errors
    ///
    /// If it is malformed, or its values do not fit the cell.
    pub fn put(&mut self, cell: CellId, parcel: &Parcel) -> Result<(), ParcelError> {
        let Some(OpenPort { port, stamped, .. }) = self.ports.get_mut(&cell) else { return Ok(()) };
        let courier = self.courier.as_deref_mut().filter(|_| *stamped);
        self.network.core.period.fetch_add(1, Ordering::Relaxed);
        self.network.core.visit(|firing| guarded(|| port.put(parcel, courier, firing)))
    }

    /// Whether there is nothing to list or to take, now or once the epochs are equal.
    pub fn is_drained(&self) -> bool {
        self.listed == self.network.core.shared.count()
            && self.held_back.is_empty()
            && self.ready.lock().is_empty()
    }
}

/// A user's `merge` or serde code that panics must not take the link down.
fn guarded<T>(code: impl FnOnce() -> Result<T, ParcelError>) -> Result<T, ParcelError> {
    catch_unwind(AssertUnwindSafe(code))
        .unwrap_or_else(|panic| Err(ParcelError::Value(panic_message(&*panic))))
}

impl fmt::Debug for Exchange {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Exchange").field("open", &self.ports.len()).finish_non_exhaustive()
    }
}
