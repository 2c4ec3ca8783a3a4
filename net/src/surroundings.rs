//! Paces the rounds in which a caller waits for other hosts.

use std::collections::BTreeSet;
use std::future::poll_fn;
use std::pin::Pin;
use std::sync::Arc;
use std::task::Poll;
use std::time::Duration;

use propnet_runtime::hooks::{self, Deposit, Reach, Surroundings};
use propnet_runtime::{Network, Outstanding};

use crate::driver::Driver;
use crate::protocol::{Node, Progress, Replication, Settlement};

/// The first and the longest pause after a round that found work. They affect only how soon the end
/// is noticed, never whether it has come.
const PAUSES: (Duration, Duration) = (Duration::from_micros(200), Duration::from_millis(50));

/// The same after a round in which too few hosts took a deposit.
const RETRIES: (Duration, Duration) = (Duration::from_millis(2), Duration::from_secs(1));

/// Whatever moves a node's bytes: QUIC, or a simulation.
pub(crate) trait Drive: Send + Sync + 'static {
    fn network(&self) -> &Network;

    fn with_node<T>(&self, action: impl FnOnce(&mut Node) -> T) -> T;
}

impl Drive for Driver {
    fn network(&self) -> &Network {
        &self.network
    }

    fn with_node<T>(&self, action: impl FnOnce(&mut Node) -> T) -> T {
        self.with_node(action)
    }
}

pub(crate) struct Hosts<D = Driver>(pub Arc<D>);

impl<D: Drive> Surroundings for Hosts<D> {
    fn settle<'a>(
        &'a self,
        reach: Reach,
        outstanding: &'a mut Outstanding,
    ) -> Pin<Box<dyn Future<Output = ()> + Send + 'a>> {
        Box::pin(async move {
            let (mut settlement, mut pause) = (Settlement::default(), PAUSES.0);
            loop {
                let progress = poll_fn(|context| {
                    let progress = self.0.with_node(|node| settlement.poll(node, context.waker()));
                    outstanding.clone_from(settlement.outstanding());
                    if progress == Progress::Asking { Poll::Pending } else { Poll::Ready(progress) }
                });
                let quiet = progress.await == Progress::Quiet;
                if quiet && reach == Reach::Reachable {
                    return outstanding
                        .out_of_reach
                        .extend(self.0.with_node(|node| settlement.out_of_step(node)));
                } else if quiet && outstanding.out_of_reach.is_empty() {
                    return;
                }
                hooks::world(self.0.network()).sleep(pause).await;
                pause = PAUSES.1.min(pause * 2);
                hooks::idle(self.0.network()).await;
            }
        })
    }

    fn replicate<'a>(
        &'a self,
        deposit: Deposit,
        wanted: usize,
        peers: &'a mut BTreeSet<String>,
    ) -> Pin<Box<dyn Future<Output = ()> + Send + 'a>> {
        Box::pin(async move {
            let (mut replication, mut pause) = (Replication::new(deposit, wanted), RETRIES.0);
            loop {
                let has_enough = poll_fn(|context| {
                    let round = self.0.with_node(|node| replication.poll(node, context.waker()));
                    *peers = replication.holders();
                    round
                });
                if has_enough.await {
                    return;
                }
                hooks::world(self.0.network()).sleep(pause).await;
                pause = RETRIES.1.min(pause * 2);
            }
        })
    }
}
