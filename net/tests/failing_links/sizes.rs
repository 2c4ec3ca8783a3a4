//! More than a link can carry at once.

use std::time::{Duration, Instant};

use propnet_net::{Authority, Mirror};
use propnet_runtime::lattice::{Flag, Max, Set};
use propnet_runtime::{Blueprint, TellError};

use super::relay::Relay;
use crate::hosts::{Peer, mirrored, pair};
use crate::wire::{Station, Wire};

const IDLE_TIMEOUT: Duration = Duration::from_secs(10);
const FRAME: usize = 256 << 10;

#[tokio::test]
async fn a_first_sync_that_outlasts_the_idle_timeout_finishes_on_its_first_link() {
    let authority = Authority::generate().unwrap();
    let [a, b] = ["a", "b"].map(|name| Peer::new(&authority, name));
    // At five bytes each they are one message, which takes 12 s and has no answer until its end.
    let numbers = 1_000_000..1_240_000;
    let relay = Relay::throttled(b.host.address(), 100_000).await;
    a.network.source("test").tell(a.seen, numbers.clone().collect()).unwrap();

    let started = Instant::now();
    a.host.connect("b", relay.address());
    a.network.settle().await.unwrap();
    assert!(started.elapsed() > IDLE_TIMEOUT, "the relay is too quick to show anything");
    assert!(b.seen().into_iter().eq(numbers));
    assert_eq!([a.notices(), b.notices()], [["linked to b"], ["linked to a"]]);
}

#[tokio::test]
async fn a_set_larger_than_a_frame_goes_in_pieces() {
    let ((a, ()), (b, ())) = pair(|_| (), |_| ());
    a.network.source("test").tell(a.seen, (0..500_000).collect()).unwrap();
    a.network.settle().await.unwrap();
    assert!(b.seen().into_iter().eq(0..500_000));
}

#[test]
fn a_burst_of_small_updates_is_merged_as_it_waits_and_leaves_in_small_writes() {
    const UPDATES: u32 = 100_000;
    for keys in [100, UPDATES] {
        let [a, b] = ["a", "b"].map(Station::new);
        let wire = Wire::between(&a, &b);
        Wire::drain([&wire]);
        (0..UPDATES).for_each(|update| a.tell("burst", update % keys, update));
        assert_eq!(a.waiting_for("b"), keys as usize);

        let writes = Vec::from_iter(std::iter::from_fn(|| wire.carry_from(&a)));
        assert!(writes.iter().all(|&bytes| bytes < FRAME), "{writes:?}");
        assert!(writes.iter().sum::<usize>() < 100 * keys as usize, "{writes:?}");
        let latest = (UPDATES - keys..UPDATES).map(|update| (update % keys, update));
        assert!(b.counts().into_iter().eq(latest));
    }
}

#[tokio::test]
async fn the_writer_of_an_element_over_the_limit_gets_an_error_and_the_link_lives() {
    let ((a, text), (b, _)) = pair(mirrored::<Max<String>>, mirrored::<Max<String>>);
    a.network.settle().await.unwrap();
    let tell = |length| a.network.source("test").tell(text, Max("x".repeat(length)));
    let Err(TellError::TooLarge { limit, .. }) = tell(64 << 20) else { panic!("it was taken") };
    assert_eq!(a.network.read(text), None);

    // The key and the string's length take a few bytes.
    tell(limit - 16).unwrap();
    a.network.settle().await.unwrap();
    assert_eq!(b.network.read(text).map(|text| text.0.len()), Some(limit - 16));
    assert_eq!(a.notices(), ["linked to b"]);
}

#[tokio::test]
async fn a_thousand_cells_share_a_link_also_those_that_grow_later() {
    let ((a, ()), (b, ())) = pair(|_| (), |_| ());
    a.network.settle().await.unwrap();
    let add = |plan: &mut Blueprint| {
        let cells =
            Vec::from_iter((0..1000).map(|number| plan.cell::<Flag>(format!("cell {number}"))));
        let family = plan.family::<Set<u8>>("family", 100);
        cells.iter().for_each(|&cell| plan.mirror(cell));
        plan.mirror(family);
        (cells, family.at(99))
    };
    let (cells, last) = a.network.grow(add).unwrap();
    cells.iter().for_each(|&cell| a.network.source("test").tell(cell, Flag(true)).unwrap());
    a.network.source("test").tell(last, Set::of(1)).unwrap();
    a.network.settle().await.unwrap();

    b.network.grow(add).unwrap();
    a.network.settle().await.unwrap();
    assert!(cells.iter().all(|&cell| b.network.read(cell) == Some(Flag(true))));
    assert_eq!(b.network.read(last), Some(Set::of(1)));
}
