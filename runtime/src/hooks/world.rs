//! Where a network gets the time of day and its random numbers.

use std::fmt::Debug;
use std::sync::Arc;
use std::time::SystemTime;

use uuid::Uuid;

use crate::network::Network;

/// The wall clock and the random numbers of one host. A simulation has its own, so that a run can be
/// repeated. See [`Options::world`](crate::Options::world).
pub trait World: Debug + Send + Sync + 'static {
    /// Microseconds since the Unix epoch. It may jump either way.
    fn micros(&self) -> u64;

    /// A number that no other call gives, on any host.
    fn random(&self) -> u64;
}

#[derive(Debug)]
pub(crate) struct RealWorld;

impl World for RealWorld {
    fn micros(&self) -> u64 {
        let micros = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_micros();
        micros.try_into().unwrap_or(u64::MAX)
    }

    fn random(&self) -> u64 {
        // A UUID's few fixed bits are at different positions in its two halves.
        let (high, low) = Uuid::new_v4().as_u64_pair();
        high ^ low
    }
}

/// The world that a network runs in.
pub fn world(network: &Network) -> &Arc<dyn World> {
    &network.core.options.world
}
