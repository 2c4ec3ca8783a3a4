//! The user's futures, on simulated hosts.

use std::cell::RefCell;
use std::pin::Pin;
use std::rc::Rc;
use std::sync::Arc;
use std::task::{Context, Waker};

use propnet_runtime::Network;

use super::Simulation;
use super::machine::HostId;
use super::timeline::{Alarm, Event};

/// A future that has been [spawned](Simulation::spawn).
#[derive(Debug)]
pub struct Task<T>(Rc<RefCell<Option<T>>>);

impl<T> Task<T> {
    /// Takes its output, if it has ended. If its host has crashed first, it never will.
    pub fn take(&self) -> Option<T> {
        self.0.take()
    }
}

pub(super) struct Spawned {
    future: Pin<Box<dyn Future<Output = ()>>>,
    alarm: Arc<Alarm>,
}

impl<N: AsRef<Network>> Simulation<N> {
    /// Has a host run a future as time passes, such as a wait for a receipt or a retraction. It may wait
    /// only for simulated networks. A crash of the host drops it, and so does a host that is down.
    pub fn spawn<T: 'static>(
        &mut self,
        host: &str,
        future: impl IntoFuture<Output = T> + 'static,
    ) -> Task<T> {
        let (host, output) = (self.find(host), Rc::new(RefCell::new(None)));
        let task = Task(Rc::clone(&output));
        if let Some(run) = &mut self.machines[host].run {
            let id = self.timeline.random(|random| random.u64(..));
            let alarm = Alarm::new(&self.timeline, Event::Poll(host, id));
            Waker::from(Arc::clone(&alarm)).wake();
            let future = Box::pin(async move { _ = output.replace(Some(future.await)) });
            run.tasks.insert(id, Spawned { future, alarm });
        }
        task
    }

    /// [Spawns](Self::spawn) a future, and lets time pass until it ends.
    ///
    /// # Panics
    ///
    /// If the host is down, or the future has not ended after a virtual day.
    pub fn run<T: 'static>(
        &mut self,
        host: &str,
        future: impl IntoFuture<Output = T> + 'static,
    ) -> T {
        const DAY: std::time::Duration = std::time::Duration::from_secs(24 * 3600);
        assert!(self.is_up(host), "the host {host:?} is down");
        let (task, end) = (self.spawn(host, future), self.elapsed() + DAY);
        self.stir_all();
        loop {
            if let Some(output) = task.take() {
                return output;
            }
            let event = self.timeline.next(Some(end));
            self.handle(event.expect("the future still waits after a virtual day"));
        }
    }

    pub(super) fn poll_task(&mut self, host: HostId, id: u64) {
        let Some(run) = &mut self.machines[host].run else { return };
        let Some(Spawned { future, alarm }) = run.tasks.get_mut(&id) else { return };
        alarm.reset();
        let waker = Waker::from(Arc::clone(alarm));
        if future.as_mut().poll(&mut Context::from_waker(&waker)).is_ready() {
            run.tasks.remove(&id);
        }
        self.stir(host);
    }
}
