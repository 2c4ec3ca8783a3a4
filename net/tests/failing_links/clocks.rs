//! Wall clocks that stand still or jump.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use propnet_net::Authority;
use propnet_runtime::Options;
use propnet_runtime::hooks::World;
use propnet_runtime::lattice::Register;

use crate::hosts::{ANY_PORT, Peer};
use crate::wire::{Station, Wire};

const DAY: u64 = 86_400_000_000;
const TODAY: u64 = 20_000 * DAY;

/// A world whose clock shows what it is set to.
#[derive(Debug)]
struct Stopped(AtomicU64);

impl Stopped {
    fn today() -> (Arc<Self>, Options) {
        let world = Arc::new(Self(TODAY.into()));
        (Arc::clone(&world), Options::default().world(world))
    }

    fn set(&self, micros: u64) {
        self.0.store(micros, Ordering::Relaxed);
    }
}

impl World for Stopped {
    fn micros(&self) -> u64 {
        self.0.load(Ordering::Relaxed)
    }

    fn random(&self) -> u64 {
        fastrand::u64(..)
    }
}

/// Writes the register, later than what the station has read of it.
fn write(station: &Station, value: u32) {
    let (network, clock) = (&station.network, station.network.clock());
    network.read(station.register).inspect(|held| clock.observe(held.written()));
    network.source("test").tell(station.register, Register::new(clock.now(), value)).unwrap();
}

fn read(station: &Station) -> Option<u32> {
    station.network.read(station.register)?.get().copied()
}

#[test]
fn writes_to_a_register_at_one_clock_value_have_the_same_winner_in_any_order() {
    for order in [[0, 1], [1, 0]] {
        let stations @ [a, b, reader] =
            &["a", "b", "reader"].map(|name| Station::with_options(name, Stopped::today().1));
        write(a, 2);
        write(b, 1);
        let time = |writer: &Station| writer.network.read(a.register).unwrap().written().time();
        assert_eq!(time(a), time(b));

        let wires = order.map(|writer| Wire::between(&stations[writer], reader));
        Wire::drain([&wires[0]]);
        Wire::drain(wires.each_ref());
        assert_eq!(stations.each_ref().map(read), [Some(1); 3], "the greater name wins");
    }
}

#[tokio::test]
async fn a_clock_that_jumps_by_a_day_is_named_by_its_host_and_by_a_new_peer() {
    let authority = Authority::generate().unwrap();
    let [(clock, a), (_, b)] = ["a", "b"].map(|name| {
        let (identity, (clock, options)) = (authority.issue(name).unwrap(), Stopped::today());
        (clock, Peer::with_options(&identity, ANY_PORT, options, |_| ()).0)
    });
    a.tell(1);
    clock.set(TODAY + DAY);
    // The time that the test has run counts against the jump.
    a.notice("this host's clock has jumped forward by 86").await;
    a.tell(2);
    a.host.connect("b", b.host.address());
    b.notice("the clock of a is 86400 s ahead of this host's").await;
    a.network.settle().await.unwrap();
    assert_eq!(b.seen(), [1, 2]);
}

#[test]
fn what_is_done_after_a_clock_was_a_day_ahead_still_counts_as_later() {
    let (clock, options) = Stopped::today();
    let (a, b) =
        (Station::with_options("a", options), Station::with_options("b", Stopped::today().1));
    a.tell("doubted", 1, 10);
    clock.set(TODAY + DAY);
    let wire = Wire::between(&a, &b);
    write(&a, 1);
    a.network.retract("doubted").detach().unwrap();
    Wire::drain([&wire]);
    assert_eq!((read(&b), b.counts()), (Some(1), vec![]));
    assert!(b.notices().iter().any(|notice| notice.contains("86400 s ahead")));

    clock.set(TODAY);
    write(&b, 2);
    b.network.restore("doubted").detach().unwrap();
    Wire::drain([&wire]);
    for station in [&a, &b] {
        assert_eq!((read(station), station.counts()), (Some(2), vec![(1, 10)]));
    }
}
