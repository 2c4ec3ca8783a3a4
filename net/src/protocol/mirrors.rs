//! The synchronization propagators of one link: one for each cell that both ends mirror.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use propnet_runtime::hooks::{
    CellId, Deposit, Exchange, Flow, Opening, Parcel, ParcelError, SharedCell,
};

use super::LinkError;
use super::frame::MAX_MESSAGE;
use super::message::{Declared, Message};
use crate::{Grants, Right};

/// How many cells a peer may declare, and how many go in one message.
const MAX_CELLS: usize = 1 << 20;
const CELLS_PER_MESSAGE: usize = 256;

/// How many bytes their names and signatures may have in all.
const MAX_DECLARED: usize = 64 << 20;

/// The most that a parcel's bytes may add up to. The rest of a message is under this margin.
const MAX_PARCEL: usize = MAX_MESSAGE - 1024;

pub(super) struct Mirrors {
    exchange: Exchange,
    grants: Grants,
    /// This host's name, and the peer's.
    hosts: [String; 2],
    /// The cells that this end has declared, and their positions.
    ours: Vec<SharedCell>,
    our_names: HashMap<Arc<str>, usize>,
    our_ids: HashMap<CellId, usize>,
    /// For each cell that the peer has declared, the position of ours while it is mirrored.
    theirs: Vec<Option<usize>>,
    /// Those that this end has no cell for yet, with their positions.
    unmatched: HashMap<String, (usize, Declared)>,
    declared_bytes: usize,
    /// The positions of those that flow both ways, with their companions.
    flowing: HashSet<usize>,
    /// What both ends hash with, once they have greeted each other.
    pub seed: u64,
    sent_epoch: u64,
    peer_epoch: u64,
    /// The names of the cells that have been stopped, with the reasons, for the node to report.
    pub stopped: Vec<(String, String)>,
}

impl Mirrors {
    pub fn new(exchange: Exchange, grants: Grants, hosts: [&str; 2]) -> Self {
        Self {
            exchange,
            grants,
            hosts: hosts.map(str::to_owned),
            ours: Vec::new(),
            our_names: HashMap::new(),
            our_ids: HashMap::new(),
            theirs: Vec::new(),
            unmatched: HashMap::new(),
            declared_bytes: 0,
            flowing: HashSet::new(),
            seed: 0,
            sent_epoch: 0,
            peer_epoch: 0,
            stopped: Vec::new(),
        }
    }

    /// Whether there is nothing to send, now or once the peer has caught up.
    pub fn is_drained(&self) -> bool {
        self.exchange.is_drained() && self.sent_epoch == self.exchange.epoch()
    }

    /// Whether all that this end has declared flows both ways.
    pub fn carries_all(&self) -> bool {
        self.flowing.len() == self.ours.len()
    }

    pub fn waiting(&self) -> usize {
        self.exchange.waiting()
    }

    pub fn poll(&mut self) -> Option<Message> {
        self.declare().or_else(|| self.announce_epoch()).or_else(|| self.take())
    }

    fn declare(&mut self) -> Option<Message> {
        let mut declared = Vec::new();
        while declared.len() < CELLS_PER_MESSAGE
            && let Some(cell) = self.exchange.next_shared()
        {
            let position = self.ours.len();
            let (name, signature) = (cell.name.to_string(), cell.signature.clone());
            declared.push(Declared { name, signature, compares: self.compares(&cell) });
            self.our_names.insert(Arc::clone(&cell.name), position);
            self.our_ids.insert(cell.id, position);
            let waiting = self.unmatched.remove(&*cell.name);
            self.ours.push(cell);
            if let Some((theirs, declared)) = waiting {
                self.pair(position, theirs, &declared);
            }
        }
        (!declared.is_empty()).then_some(Message::Declare(declared))
    }

    /// Whether this end would catch up by digests. They tell something of a cell's values, so they
    /// are only for those who may read it.
    fn compares(&self, cell: &SharedCell) -> bool {
        let reads = |host: &String| self.grants.allows(host, Right::Read, &cell.name);
        !cell.is_empty && (cell.name.starts_with('#') || self.hosts.iter().all(reads))
    }

    fn announce_epoch(&mut self) -> Option<Message> {
        let epoch = self.exchange.epoch();
        (std::mem::replace(&mut self.sent_epoch, epoch) != epoch).then_some(Message::Epoch(epoch))
    }

    fn take(&mut self) -> Option<Message> {
        let (cell, parcel) = self.exchange.take(self.peer_epoch)?;
        let ours = self.our_ids[&cell];
        let size = |Parcel { elements, enclosure, wanted, digests, .. }: &Parcel| {
            elements.len() + enclosure.len() + wanted.len() + digests.len()
        };
        Some(match parcel {
            Ok(parcel) if size(&parcel) <= MAX_PARCEL => Message::Parcel(ours, parcel),
            Ok(_) => self.stop(
                ours,
                format!("an element and its enclosure take over {} MiB", MAX_MESSAGE >> 20),
            ),
            Err(error) => self.stop(ours, error.to_string()),
        })
    }

    /// Starts to mirror a cell that both ends have declared, if they agree on what it holds.
    fn pair(&mut self, ours: usize, theirs: usize, declared: &Declared) {
        let cell = &self.ours[ours];
        if cell.signature == declared.signature {
            self.theirs[theirs] = Some(ours);
            let flow = |from, to| self.grants.flow(from, to, &cell.name, cell.companion.as_deref());
            let [here, there] = &self.hosts;
            let opening = match declared.compares && self.compares(cell) {
                true => Opening::Compare { seed: self.seed, leads: here < there },
                false => Opening::SendAll,
            };
            let (outward, inward) = (flow(here, there), flow(there, here));
            let full = if cell.companion.is_some() { Flow::WithStamps } else { Flow::Values };
            self.flowing.extend(([outward, inward] == [full; 2]).then_some(ours));
            self.exchange.open(cell.id, outward, inward, opening);
        } else {
            // The peer finds the same, so it need not be told.
            let (here, there) = (&cell.signature, declared.signature.escape_debug());
            self.stop(ours, format!("its lattice is {here} here, but {there} there"));
        }
    }

    fn stop(&mut self, ours: usize, reason: String) -> Message {
        self.exchange.close(self.ours[ours].id);
        self.flowing.remove(&ours);
        self.stopped.push((self.ours[ours].name.to_string(), reason.clone()));
        Message::Stop(ours, reason)
    }

    pub fn handle_declare(&mut self, cells: Vec<Declared>) -> Result<(), LinkError> {
        if self.theirs.len() + cells.len() > MAX_CELLS {
            return Err(LinkError::TooLarge { what: "mirrored cells", limit: MAX_CELLS });
        }
        for mut cell in cells {
            self.declared_bytes += cell.name.len() + cell.signature.len();
            if self.declared_bytes > MAX_DECLARED {
                return Err(LinkError::TooLarge {
                    what: "bytes in the names of cells",
                    limit: MAX_DECLARED,
                });
            }
            let name = std::mem::take(&mut cell.name);
            let theirs = self.theirs.len();
            self.theirs.push(None);
            match self.our_names.get(&*name) {
                Some(&ours) => self.pair(ours, theirs, &cell),
                None => _ = self.unmatched.insert(name, (theirs, cell)),
            }
        }
        Ok(())
    }

    pub fn handle_epoch(&mut self, epoch: u64) {
        self.peer_epoch = epoch;
    }

    /// Merges a parcel. If its values do not fit, gives the message that stops the cell.
    pub fn handle_parcel(
        &mut self,
        theirs: usize,
        parcel: &Parcel,
    ) -> Result<Option<Message>, LinkError> {
        let Some(ours) = *self.declared(theirs)? else { return Ok(None) };
        match self.exchange.put(self.ours[ours].id, parcel) {
            Ok(()) => Ok(None),
            // Most likely a type has changed and its version has not. The other cells are sound.
            Err(error @ ParcelError::Value(_)) => {
                self.theirs[theirs] = None;
                Ok(Some(self.stop(ours, error.to_string())))
            }
            Err(error) => Err(LinkError::malformed(error)),
        }
    }

    pub fn sends_inputs(&self, cell: &str) -> bool {
        self.our_id(cell).is_some_and(|cell| self.exchange.sends_inputs(cell))
    }

    pub fn takes_inputs(&self, cell: &str) -> bool {
        self.our_id(cell).is_some_and(|cell| self.exchange.takes_inputs(cell))
    }

    /// Tells a deposit to its cell, if its values fit.
    pub fn accept(&self, deposit: &Deposit, origin: &str) -> bool {
        let cell = self.our_id(&deposit.cell);
        cell.is_some_and(|cell| self.exchange.accept(cell, deposit, origin).is_ok())
    }

    fn our_id(&self, name: &str) -> Option<CellId> {
        self.our_names.get(name).map(|&ours| self.ours[ours].id)
    }

    pub fn handle_stop(&mut self, theirs: usize, reason: &str) -> Result<(), LinkError> {
        if let Some(ours) = self.declared(theirs)?.take() {
            self.stop(ours, format!("the peer stopped it: {}", reason.escape_debug()));
        }
        Ok(())
    }

    fn declared(&mut self, theirs: usize) -> Result<&mut Option<usize>, LinkError> {
        self.theirs
            .get_mut(theirs)
            .ok_or_else(|| LinkError::malformed("its cell was never declared"))
    }
}
