//! A network's end of one link.

use std::collections::VecDeque;
use std::fmt;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::task::{Wake, Waker};

use foldhash::HashMap;
use parking_lot::Mutex;

use super::{Courier, Deposit, Flow, Opening, Parcel, ParcelError, Tap, Teller, inspect};
use crate::cell::Port;
use crate::error::SourceError;
use crate::fault::panic_message;
use crate::id::CellId;
use crate::network::Network;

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
    /// Whether it had no value when it was listed.
    pub is_empty: bool,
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
    end: End,
    stamped: bool,
    outward: Flow,
    inward: Flow,
    waker: Waker,
}

enum End {
    Port(Box<dyn Port>),
    Tap(Box<dyn Tap>),
}

impl OpenPort {
    /// An input comes with its source's name, which is for those who may see stamps.
    fn lets_inputs_pass(&self, flow: Flow) -> bool {
        let is_told = matches!(self.end, End::Port(_));
        is_told && (flow == Flow::WithStamps || flow == Flow::Values && !self.stamped)
    }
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
        let signature = core.signature(id);
        let companion = spec.companion.map(|with| Arc::clone(&core.cell(with).spec.name));
        let is_empty = core.any_lattice(id).is_none_or(|store| store.is_empty());
        Some(SharedCell { id, name: Arc::clone(&spec.name), signature, companion, is_empty })
    }

    /// Starts to mirror a shared cell.
    pub fn open(&mut self, cell: CellId, outward: Flow, inward: Flow, opening: Opening) {
        let core = &self.network.core;
        let spec = &core.cell(cell).spec;
        let end = match (core.any_lattice(cell), spec.feed()) {
            (Some(store), _) => End::Port(Arc::clone(store).port(outward, inward, opening)),
            (_, Some(feed)) if ![outward, inward].contains(&Flow::Nothing) => End::Tap(feed.tap()),
            _ => return,
        };
        let bell = Bell { cell, ready: Arc::clone(&self.ready), link: Arc::clone(&self.waker) };
        let waker = Waker::from(Arc::new(bell));
        let stamped = spec.companion.is_some();
        waker.wake_by_ref();
        self.ports.insert(cell, OpenPort { end, stamped, outward, inward, waker });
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
                let Some(OpenPort { end, stamped, waker, .. }) = self.ports.get_mut(&cell) else {
                    continue;
                };
                if *stamped && !in_step {
                    self.held_back.push(cell);
                    continue;
                }
                let courier = self.courier.as_deref_mut().filter(|_| *stamped);
                let taken = guarded(|| match end {
                    End::Port(port) => port.take(waker, courier, inspector),
                    End::Tap(tap) => {
                        let piece = tap.take(waker).map_err(ParcelError::Value)?;
                        Ok(piece.map(|elements| Parcel { elements, ..Parcel::default() }))
                    }
                });
                if let Some(parcel) = taken.transpose() {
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
        let Some(OpenPort { end, stamped, .. }) = self.ports.get_mut(&cell) else { return Ok(()) };
        let courier = self.courier.as_deref_mut().filter(|_| *stamped);
        self.network.core.period.fetch_add(1, Ordering::Relaxed);
        match end {
            End::Port(port) => {
                self.network.core.visit(|firing| guarded(|| port.put(parcel, courier, firing)))
            }
            End::Tap(tap) => guarded(|| tap.put(&parcel.elements).map_err(ParcelError::Value)),
        }
    }

    /// Whether the peer may be sent a deposit for a cell.
    pub fn sends_inputs(&self, cell: CellId) -> bool {
        self.ports.get(&cell).is_some_and(|open| open.lets_inputs_pass(open.outward))
    }

    /// Whether a deposit for a cell may be taken from the peer.
    pub fn takes_inputs(&self, cell: CellId) -> bool {
        self.ports.get(&cell).is_some_and(|open| open.lets_inputs_pass(open.inward))
    }

    /// Tells a cell what a source has told it on the host `origin`.
    ///
    /// # Errors
    ///
    /// If the deposit is malformed, or its values do not fit the cell. Nothing is told then.
    pub fn accept(&self, cell: CellId, deposit: &Deposit, origin: &str) -> Result<(), ParcelError> {
        let core = &self.network.core;
        let Some(store) = core.any_lattice(cell) else { return Ok(()) };
        SourceError::check(&deposit.source).map_err(ParcelError::value)?;
        let teller = Teller { source: &deposit.source, host: Some(origin) };
        core.period.fetch_add(1, Ordering::Relaxed);
        core.visit(|firing| guarded(|| store.tell_encoded(teller, &deposit.records, firing)))
    }

    /// How many elements wait to be taken.
    pub fn waiting(&self) -> usize {
        let waiting = |open: &OpenPort| match &open.end {
            End::Port(port) => port.waiting(),
            End::Tap(tap) => tap.waiting(),
        };
        self.ports.values().map(waiting).sum()
    }

    /// Whether there is nothing to list or to take, now or once the epochs are equal.
    pub fn is_drained(&self) -> bool {
        self.listed == self.network.core.shared.count()
            && self.held_back.is_empty()
            && self.ready.lock().is_empty()
    }
}

/// A user's `merge` or serde code that panics must not take down a link, or the store.
pub(crate) fn guarded<T>(code: impl FnOnce() -> Result<T, ParcelError>) -> Result<T, ParcelError> {
    catch_unwind(AssertUnwindSafe(code))
        .unwrap_or_else(|panic| Err(ParcelError::Value(panic_message(&*panic))))
}

impl fmt::Debug for Exchange {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Exchange").field("open", &self.ports.len()).finish_non_exhaustive()
    }
}
