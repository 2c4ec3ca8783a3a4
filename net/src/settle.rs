//! Paces the rounds of a `settle` across hosts.

use std::future::poll_fn;
use std::pin::Pin;
use std::sync::Arc;
use std::task::Poll;
use std::time::Duration;

use futures_timer::Delay;
use propnet_runtime::Outstanding;
use propnet_runtime::hooks::{self, Reach, Surroundings};

use crate::driver::Driver;
use crate::protocol::{Progress, Settlement};

/// The first and the longest pause after a round that found work. They affect only how soon the end
/// is noticed, never whether it has come.
const PAUSES: (Duration, Duration) = (Duration::from_micros(200), Duration::from_millis(50));

pub(crate) struct Hosts(pub Arc<Driver>);

impl Surroundings for Hosts {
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
                // Not tokio's timer, so that `settle` can be waited for on any thread.
                Delay::new(pause).await;
                pause = PAUSES.1.min(pause * 2);
                hooks::idle(&self.0.network).await;
            }
        })
    }
}
