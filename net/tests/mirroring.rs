//! Cells that cross real QUIC links.

use std::sync::{Mutex, mpsc};
use std::time::Duration;

use propnet_net::{Authority, BindError, Host};
use propnet_runtime::Blueprint;
use propnet_runtime::lattice::Max;

use crate::hosts::{ANY_PORT, Peer, mirrored, pair};

#[tokio::test]
async fn a_middle_host_forwards_and_settle_covers_the_hosts_beyond_it() {
    let authority = Authority::generate().unwrap();
    let [a, b, c] = ["a", "b", "c"].map(|name| Peer::new(&authority, name));
    a.host.connect("b", b.host.address());
    c.host.connect("b", b.host.address());
    a.host.expect("c");
    a.tell(1);
    c.tell(3);
    a.network.settle().await.unwrap();
    assert_eq!([a.seen(), b.seen(), c.seen()], [[1, 3]; 3]);
    assert_eq!(a.host.peers(), ["b"]);
}

#[tokio::test]
async fn settle_waits_for_a_cycle_that_runs_across_hosts() {
    let raise = |parity| {
        move |plan: &mut Blueprint| {
            let count = mirrored::<Max<u32>>(plan);
            plan.propagator("raise", count, count, move |Max(n)| {
                Max((n + u32::from(n % 2 == parity)).min(500))
            });
            count
        }
    };
    let ((a, count), (b, _)) = pair(raise(0), raise(1));
    a.network.source("test").tell(count, Max(0)).unwrap();
    a.network.settle().await.unwrap();
    assert_eq!([a.network.read(count), b.network.read(count)], [Some(Max(500)); 2]);
}

#[tokio::test]
async fn two_hosts_that_dial_each_other_keep_one_link() {
    let ((a, ()), (b, ())) = pair(|_| (), |_| ());
    b.host.connect("a", a.host.address());
    for number in 0..20 {
        a.tell(number);
        b.network.settle().await.unwrap();
    }
    assert_eq!((a.host.peers().len(), b.host.peers().len(), b.seen().len()), (1, 1, 20));
}

#[tokio::test]
async fn a_deadline_names_a_busy_propagator_on_another_host() {
    let (release, held) = mpsc::channel::<()>();
    let held = Mutex::new(held);
    let ((a, ()), _b) = pair(
        |_| (),
        |plan| plan.propagator("slow", (), (), move |()| _ = held.lock().unwrap().recv()),
    );
    a.notice("linked to b").await;
    let error = a.network.settle().within(Duration::from_secs(1)).await.unwrap_err();
    assert!(error.to_string().contains("still busy: propagator \"slow\" on b"), "{error}");
    drop(release);
    a.network.settle().await.unwrap();
}

#[tokio::test]
async fn a_cell_with_another_lattice_is_stopped_and_the_others_go_on() {
    let ((a, whole), (b, float)) = pair(mirrored::<Max<u64>>, mirrored::<Max<f64>>);
    a.network.source("test").tell(whole, Max(1)).unwrap();
    a.tell(1);
    a.network.settle().await.unwrap();
    assert_eq!((b.seen(), b.network.read(float)), (vec![1], None));
    a.notice("cell \"x\" is not mirrored with b: its lattice is max<u64> here, but max<f64> there")
        .await;
    b.notice("cell \"x\" is not mirrored with a: its lattice is max<f64> here, but max<u64> there")
        .await;
}

#[tokio::test]
async fn a_derived_element_over_the_limit_stops_its_cell_and_not_the_link() {
    let inflate = |plan: &mut Blueprint| {
        let text = mirrored::<Max<String>>(plan);
        plan.propagator("inflate", (), text, |()| Max("x".repeat(64 << 20)));
    };
    let ((a, ()), (b, text)) = pair(inflate, mirrored::<Max<String>>);
    a.tell(1);
    a.network.settle().await.unwrap();
    assert_eq!((b.seen(), b.network.read(text).is_some()), (vec![1], false));
    b.notice(
        "cell \"x\" is not mirrored with a: the peer stopped it: an element and its enclosure take over 64 MiB",
    )
    .await;
}

#[tokio::test]
async fn a_network_has_one_host_at_a_time() {
    let authority = Authority::generate().unwrap();
    let (a, identity) = (Peer::new(&authority, "a"), authority.issue("other").unwrap());
    assert!(matches!(Host::bind(&a.network, &identity, ANY_PORT), Err(BindError::Taken)));
    drop(a.host);
    Host::bind(&a.network, &identity, ANY_PORT).unwrap();
}
