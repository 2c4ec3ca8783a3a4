//! Waiting until nothing is left to do.

use std::future::poll_fn;
use std::pin::{Pin, pin};
use std::sync::atomic::Ordering;
use std::task::Poll;
use std::time::Duration;

use indexmap::IndexSet;

use super::live::Task;
use super::{Core, Network, Worker};
use crate::error::{Outstanding, SettleError};
use crate::hooks::Reach;

/// How many busy propagators a deadline names.
const NAMED: usize = 8;

impl Network {
    /// Waits until nothing is left to fire or to save, and, if the network is linked to other hosts, until
    /// that holds on all of them with nothing in flight. Write `.await` or
    /// [`.wait()`](crate::Wait::wait) after it.
    ///
    /// # Errors
    ///
    /// [`SettleError::Faults`] names this host's propagators that have panicked or failed since the
    /// last `settle`, or that are halted. [`SettleError::Deadline`] names what is still busy or out
    /// of reach. [`SettleError::Store`] says why this host's store cannot be written.
    pub fn settle(&self) -> Settle<'_> {
        Settle {
            network: self,
            deadline: self.core.options.settle_deadline,
            reach: Some(Reach::All),
        }
    }
}

/// A wait for a network to settle. See [`Network::settle`].
#[derive(Debug)]
#[must_use = "it waits only with `.await` or `.wait()`"]
pub struct Settle<'a> {
    network: &'a Network,
    deadline: Duration,
    reach: Option<Reach>,
}

impl Settle<'_> {
    /// Gives up after this long, and not after [`Options::settle_deadline`](crate::Options::settle_deadline).
    pub fn within(self, deadline: Duration) -> Self {
        Self { deadline, ..self }
    }

    /// Waits for this host alone.
    pub fn locally(self) -> Self {
        Self { reach: None, ..self }
    }
}

impl<'a> IntoFuture for Settle<'a> {
    type Output = Result<(), SettleError>;
    type IntoFuture = Pin<Box<dyn Future<Output = Self::Output> + Send + 'a>>;

    fn into_future(self) -> Self::IntoFuture {
        let core = &self.network.core;
        Box::pin(async move {
            core.settle(self.reach, self.deadline).await?;
            let faults = core.take_faults();
            if faults.is_empty() { Ok(()) } else { Err(SettleError::Faults(faults)) }
        })
    }
}

impl Core {
    /// Settles this host and those within `reach`. Gives what is outstanding at the end.
    pub async fn settle(
        &self,
        reach: Option<Reach>,
        deadline: Duration,
    ) -> Result<Outstanding, SettleError> {
        let mut outstanding = Outstanding::default();
        let settled = self.within(deadline, async {
            self.idle().await;
            self.saved().await?;
            if let (Some(reach), Some(hosts)) = (reach, self.surroundings()) {
                hosts.settle(reach, &mut outstanding).await;
            }
            Ok(())
        });
        if let Some(outcome) = settled.await {
            return outcome.map(|()| outstanding);
        }
        if outstanding.busy.is_empty() {
            outstanding.busy = self.busy();
        }
        Err(SettleError::Deadline { waited: deadline, outstanding })
    }

    /// Waits until this host has nothing to fire. With no workers, it does the firing.
    pub async fn idle(&self) {
        let mut since = None;
        poll_fn(|context| {
            if self.scheduler.workers() > 0 {
                return self.scheduler.poll_idle(&mut since, context);
            }
            let mut worker = Worker::new(self);
            let mut turn = self.options.world.turn();
            while self.scheduler.step(None, &mut worker) && turn() {}
            if self.scheduler.is_idle() {
                return Poll::Ready(());
            }
            context.waker().wake_by_ref();
            Poll::Pending
        })
        .await;
    }

    /// Some of the propagators that are firing, and then some that are due to.
    pub fn busy(&self) -> Vec<String> {
        let with = |test: fn(&Task) -> bool| {
            let all = self.propagators.iter().map(|(_, propagator)| propagator);
            all.filter(move |propagator| propagator.tasks.iter().any(test))
        };
        let running = with(|task| task.running.load(Ordering::Relaxed));
        let due = with(|task| task.ticket.is_raised());
        let names: IndexSet<_> =
            running.chain(due).take(NAMED).map(|busy| &busy.spec.name).collect();
        let names = names.into_iter().map(|name| format!("propagator \"{name}\""));
        names.chain(self.store_busy()).collect()
    }

    pub fn store_busy(&self) -> Option<String> {
        self.durable.get()?.busy()
    }

    /// The result of `work`, if it is done in time. The timer is set only if there is something to
    /// wait for.
    pub async fn within<T>(&self, deadline: Duration, work: impl Future<Output = T>) -> Option<T> {
        const FOR_EVER: Duration = Duration::from_secs(100 * 365 * 24 * 3600);
        let (mut work, mut timer) = (pin!(work), None);
        poll_fn(|context| {
            if let Poll::Ready(result) = work.as_mut().poll(context) {
                return Poll::Ready(Some(result));
            }
            let timer =
                timer.get_or_insert_with(|| self.options.world.sleep(deadline.min(FOR_EVER)));
            timer.as_mut().poll(context).map(|()| None)
        })
        .await
    }
}
