//! Virtual time, and what is due in it.

use std::collections::BTreeMap;
use std::future::poll_fn;
use std::pin::Pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicI64, Ordering::Relaxed};
use std::task::{Poll, Wake, Waker};
use std::time::Duration;

use fastrand::Rng;
use parking_lot::Mutex;
use propnet_runtime::hooks::World;

use super::connection::EndId;
use super::machine::HostId;
use super::wire::Packet;

/// What the hosts' clocks show at the start: the first moment of 2030.
const START: Duration = Duration::from_secs(1_893_456_000);

/// How long a woken task may wait for a thread.
const WAKING: Duration = Duration::from_micros(100);

#[derive(Clone, Debug)]
pub(super) enum Event {
    /// A host fires a propagator, takes a step in saving, or polls one of its tasks.
    Fire(HostId),
    Save(HostId),
    Poll(HostId, u64),
    /// A timer is up.
    Wake(Waker),
    /// The route at this position is due to be dialled.
    Dial(usize),
    /// An end of a connection may have bytes to send, or has to look at its timers.
    Transmit(EndId),
    Tick(EndId),
    Arrive(Packet),
}

#[derive(Debug)]
pub(super) struct Timeline(Mutex<State>);

#[derive(Debug)]
struct State {
    now: Duration,
    random: Rng,
    /// By time, and then in the order added.
    due: BTreeMap<(Duration, u64), Event>,
    added: u64,
}

impl Timeline {
    pub fn new(seed: u64) -> Self {
        // Mixed, so that the draws are not those of a test's own generator with this seed.
        let random = Rng::with_seed(Rng::with_seed(!seed).u64(..));
        Self(Mutex::new(State { now: Duration::ZERO, random, due: BTreeMap::new(), added: 0 }))
    }

    pub fn now(&self) -> Duration {
        self.0.lock().now
    }

    pub fn random<T>(&self, draw: impl FnOnce(&mut Rng) -> T) -> T {
        draw(&mut self.0.lock().random)
    }

    pub fn after(&self, delay: Duration, event: Event) {
        let state = &mut *self.0.lock();
        state.added += 1;
        state.due.insert((state.now + delay, state.added), event);
    }

    /// Has it happen at a random time, up to `limit` from now.
    pub fn within(&self, limit: Duration, event: Event) {
        self.after(self.up_to(limit), event);
    }

    pub fn up_to(&self, limit: Duration) -> Duration {
        Duration::from_micros(self.random(|random| random.u64(..=limit.as_micros() as u64)))
    }

    /// Moves on to the next event, or to `end` if that comes first.
    pub fn next(&self, end: Option<Duration>) -> Option<Event> {
        let state = &mut *self.0.lock();
        let next = state.due.first_entry().filter(|next| end.is_none_or(|end| next.key().0 <= end));
        state.now = next.as_ref().map(|next| next.key().0).or(end)?;
        next.map(|next| next.remove())
    }

    /// Events hold wakers, which hold the timeline.
    pub fn clear(&self) {
        let due = std::mem::take(&mut self.0.lock().due);
        drop(due);
    }
}

/// A waker that makes an event due, unless that is due already.
#[derive(Debug)]
pub(super) struct Alarm {
    timeline: Arc<Timeline>,
    event: Event,
    is_due: AtomicBool,
}

impl Alarm {
    pub fn new(timeline: &Arc<Timeline>, event: Event) -> Arc<Self> {
        Arc::new(Self { timeline: Arc::clone(timeline), event, is_due: AtomicBool::new(false) })
    }

    pub fn ring_within(&self, limit: Duration) {
        if !self.is_due.swap(true, Relaxed) {
            self.timeline.within(limit, self.event.clone());
        }
    }

    /// Its event has come.
    pub fn reset(&self) {
        self.is_due.store(false, Relaxed);
    }
}

impl Wake for Alarm {
    fn wake(self: Arc<Self>) {
        self.ring_within(WAKING);
    }
}

/// One host's view of the timeline.
#[derive(Debug)]
pub(super) struct HostWorld {
    pub timeline: Arc<Timeline>,
    /// How many microseconds its wall clock is ahead.
    pub skew: AtomicI64,
}

impl World for HostWorld {
    fn micros(&self) -> u64 {
        let micros = (START + self.timeline.now()).as_micros() as u64;
        micros.saturating_add_signed(self.skew.load(Relaxed))
    }

    fn random(&self) -> u64 {
        self.timeline.random(|random| random.u64(..))
    }

    fn sleep(&self, duration: Duration) -> Pin<Box<dyn Future<Output = ()> + Send>> {
        let timeline = Arc::clone(&self.timeline);
        let (end, mut armed) = (timeline.now().saturating_add(duration), None::<Waker>);
        Box::pin(poll_fn(move |context| {
            let left = end.saturating_sub(timeline.now());
            if left.is_zero() {
                return Poll::Ready(());
            }
            if !armed.as_ref().is_some_and(|armed| armed.will_wake(context.waker())) {
                timeline.after(left, Event::Wake(armed.insert(context.waker().clone()).clone()));
            }
            Poll::Pending
        }))
    }

    /// One firing, so that other things happen between any two.
    fn turn(&self) -> Box<dyn FnMut() -> bool> {
        Box::new(|| false)
    }
}
