//! The other hosts of a network.

use std::collections::BTreeSet;
use std::pin::Pin;
use std::sync::Arc;

use super::Deposit;
use crate::error::{Outstanding, SettleError};
use crate::network::Network;

/// Which hosts to wait for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Reach {
    /// Every host that is known, until it is within reach and has settled.
    All,
    /// Those that are within reach now. One that has settled at another epoch counts as out of reach.
    Reachable,
}

/// Whatever links a network to other hosts.
pub trait Surroundings: Send + Sync + 'static {
    /// Waits until the hosts have nothing to fire and nothing in flight. It keeps `outstanding` up
    /// to date as it goes, since it is dropped at the deadline.
    fn settle<'a>(
        &'a self,
        reach: Reach,
        outstanding: &'a mut Outstanding,
    ) -> Pin<Box<dyn Future<Output = ()> + Send + 'a>>;

    /// Waits until this many other hosts keep a deposit. It adds them to `peers` as it goes.
    fn replicate<'a>(
        &'a self,
        deposit: Deposit,
        wanted: usize,
        peers: &'a mut BTreeSet<String>,
    ) -> Pin<Box<dyn Future<Output = ()> + Send + 'a>>;
}

/// The [epoch](super::Paused::set_epoch) of a network that has a stamper.
pub fn epoch(network: &Network) -> Option<u64> {
    network.core.stamper().map(|_| network.core.inspector().epoch())
}

/// Sets the name by which other hosts know this one.
pub fn name_host(network: &Network, name: &str) {
    *network.core.host.lock() = Some(name.into());
}

/// Gives a network its surroundings, for as long as the result lives. If it has some already,
/// `make` is not called.
pub fn surround<S: Surroundings>(network: &Network, make: impl FnOnce() -> S) -> Option<Arc<S>> {
    let mut current = network.core.surroundings.lock();
    let surroundings = current
        .as_ref()
        .is_none_or(|current| current.strong_count() == 0)
        .then(make)
        .map(Arc::new)?;
    *current = Some(Arc::<S>::downgrade(&surroundings));
    Some(surroundings)
}

/// Waits until this host has nothing to fire. Unlike `settle`, it has no deadline and leaves faults
/// unreported.
pub async fn idle(network: &Network) {
    network.core.idle().await;
}

/// `None` if this host has nothing to fire or to save, and no write is under way; otherwise, some of
/// what is busy.
pub fn busy(network: &Network) -> Option<Vec<String>> {
    let core = &network.core;
    // The scheduler is asked first: a firing wakes the store before it ends.
    (!core.scheduler.is_idle() || core.store_busy().is_some()).then(|| core.busy())
}

/// Settles the hosts that are within reach, and leaves faults unreported. Gives what is outstanding
/// at the end, if anything: the hosts out of reach and, if the deadline came first, what was busy.
pub async fn settle_reachable(network: &Network) -> Option<Outstanding> {
    let core = &network.core;
    match core.settle(Some(Reach::Reachable), core.options.settle_deadline).await {
        Ok(outstanding) if outstanding.out_of_reach.is_empty() => None,
        Ok(outstanding) | Err(SettleError::Deadline { outstanding, .. }) => Some(outstanding),
        Err(_) => Some(Outstanding { busy: core.busy(), ..Outstanding::default() }),
    }
}
