//! The two ends of a SHIP.

use std::sync::Arc;

use propnet_runtime::lattice::Once;
use propnet_runtime::{Blueprint, Cell, Network};
use propnet_sql::Error;
use tokio::sync::mpsc;

use super::Spool;
use super::cargo::Cargo;
use crate::Result;

/// How many pieces may be on their way.
const WINDOW: u64 = 8;

/// The cells of one SHIP. Its sender and its receiver mirror them, and nobody else may.
#[derive(Clone, Copy)]
pub(super) struct Cells {
    /// Like a stream's floors, this is left out of the rewrite, which would keep what has been freed.
    pub cargo: Cell<Cargo>,
    /// How many pieces there were. The sending fragment writes it once they have all been put away, and it
    /// is what the receiving one waits for. So provenance travels with this.
    pub arrived: Cell<Once<u64>>,
}

impl Cells {
    /// `digest` is that of the whole plan, so hosts that were given different plans have no cell in common.
    pub fn names(digest: &str, number: usize) -> [String; 2] {
        ["cargo", "ship"].map(|kind| format!("{kind} {number} of {digest}"))
    }

    pub fn add(plan: &mut Blueprint, [cargo, arrived]: &[String; 2]) -> Self {
        Self { cargo: plan.cell(cargo), arrived: plan.cell(arrived) }
    }

    /// Sends pieces, and gives their count once the receiver has them all.
    pub async fn send(self, network: &Network, mut pieces: mpsc::Receiver<Vec<u8>>) -> Result<u64> {
        let mut count = 0;
        while let Some(piece) = pieces.recv().await {
            self.tell(network, Cargo::of(count, piece))?;
            count += 1;
            self.until_above(network, count.saturating_sub(WINDOW)).await;
        }
        self.until_above(network, count).await;
        Ok(count)
    }

    /// Puts pieces away as they come. It ends only if that fails.
    pub async fn receive(self, network: Network, spool: Arc<Spool>) -> Result<()> {
        let (mut changes, mut next) = (network.changes(self.cargo), 0);
        loop {
            let cargo = network.read(self.cargo).unwrap_or_default();
            while let Some(piece) = cargo.piece(next) {
                spool.push(piece)?;
                next += 1;
                self.tell(&network, Cargo::above(next))?;
            }
            changes.next().await;
        }
    }

    async fn until_above(self, network: &Network, floor: u64) {
        if floor > 0 {
            network.threshold(self.cargo, Cargo::above(floor)).await;
        }
    }

    fn tell(self, network: &Network, cargo: Cargo) -> Result<()> {
        network
            .source("ship")
            .tell(self.cargo, cargo)
            .map_err(|error| Error::Refused(error.to_string()))
    }
}
