//! Where a network gets the time and its random numbers.

use std::fmt::Debug;
use std::pin::Pin;
use std::sync::Arc;
use std::time::{Duration, Instant, SystemTime};

use futures_timer::Delay;
use uuid::Uuid;

use crate::network::Network;

/// The clocks and the random numbers of one host. A simulation has its own, so that a run can be
/// repeated. See [`Options::world`](crate::Options::world).
pub trait World: Debug + Send + Sync + 'static {
    /// Microseconds since the Unix epoch. It may jump either way.
    fn micros(&self) -> u64;

    /// A number that no other call gives, on any host.
    fn random(&self) -> u64;

    /// A wait, by a clock that does not jump. The default needs no async runtime.
    fn sleep(&self, duration: Duration) -> Pin<Box<dyn Future<Output = ()> + Send>> {
        Box::pin(Delay::new(duration))
    }

    /// Starts a turn in which a waiting caller fires propagators itself. The result says, after each
    /// firing, whether the turn goes on. The default is for 10 ms.
    fn turn(&self) -> Box<dyn FnMut() -> bool> {
        let started = Instant::now();
        Box::new(move || started.elapsed() < Duration::from_millis(10))
    }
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
