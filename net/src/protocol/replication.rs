//! Waiting until enough hosts keep an input.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::task::{Poll, Waker};

use parking_lot::Mutex;
use propnet_runtime::hooks::Deposit;

use super::Node;
use super::relay::{Back, Offer};

/// One wait for other hosts to keep a deposit.
#[derive(Debug)]
pub struct Replication {
    deposit: Deposit,
    wanted: usize,
    receipts: Arc<Mutex<Receipts>>,
    is_asking: bool,
    has_failed: bool,
}

#[derive(Debug, Default)]
pub(super) struct Receipts {
    holders: BTreeSet<String>,
    /// Whether the round has brought all that it will.
    is_over: bool,
    waker: Option<Waker>,
}

impl Receipts {
    pub fn add(&mut self, host: Option<String>) {
        self.is_over = host.is_none();
        self.holders.extend(host);
        self.waker.take().into_iter().for_each(Waker::wake);
    }
}

impl Replication {
    /// A wait for this many other hosts.
    pub fn new(deposit: Deposit, wanted: usize) -> Self {
        Self { deposit, wanted, receipts: Arc::default(), is_asking: false, has_failed: false }
    }

    /// Starts a round, or looks at the one under way. It gives true once enough hosts keep the
    /// deposit, and false if a round has ended with too few. Then poll again after a pause.
    pub fn poll(&mut self, node: &mut Node, waker: &Waker) -> Poll<bool> {
        if !std::mem::replace(&mut self.is_asking, true) {
            let offer = Offer {
                origin: node.name.clone(),
                // Some of the nearest cannot take it, so all are asked.
                wanted: if self.has_failed { u32::MAX as usize } else { self.wanted },
                asked: BTreeSet::new(),
                holders: self.holders(),
                deposit: self.deposit.clone(),
            };
            let id = node.next_serial();
            node.start_relay(id, offer, Back::Here(Arc::clone(&self.receipts)), false);
        }
        let mut receipts = self.receipts.lock();
        if receipts.holders.len() >= self.wanted {
            Poll::Ready(true)
        } else if std::mem::take(&mut receipts.is_over) {
            (self.is_asking, self.has_failed) = (false, true);
            Poll::Ready(false)
        } else {
            receipts.waker = Some(waker.clone());
            Poll::Pending
        }
    }

    /// The other hosts that keep it so far.
    pub fn holders(&self) -> BTreeSet<String> {
        self.receipts.lock().holders.clone()
    }
}
