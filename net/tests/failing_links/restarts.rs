//! Hosts that come back, and hosts that are there twice.

use std::time::Duration;

use propnet_net::Authority;
use propnet_runtime::SettleError;

use super::relay::Relay;
use crate::hosts::{ANY_PORT, Peer};

#[tokio::test]
async fn a_new_link_takes_over_from_one_that_looks_alive() {
    let authority = Authority::generate().unwrap();
    let [a, old, new] = ["a", "b", "b"].map(|name| Peer::new(&authority, name));
    let relay = Relay::to(a.host.address()).await;
    old.host.connect("a", relay.address());
    old.network.settle().await.unwrap();

    // From here on `a` hears nothing on the old link, not even that it ends.
    relay.drop_what_is_sent();
    new.host.connect("a", a.host.address());
    old.notice("it closed the link: another link between the two hosts has taken over").await;
    a.tell(1);
    new.tell(2);
    a.network.settle().await.unwrap();
    assert_eq!([a.seen(), new.seen()], [[1, 2]; 2]);
    assert_eq!(a.notices(), ["linked to b"; 2]);
}

#[tokio::test]
async fn a_host_that_restarts_empty_is_refilled_with_what_it_was_sent_before() {
    let authority = Authority::generate().unwrap();
    let (a, identity) = (Peer::new(&authority, "a"), authority.issue("b").unwrap());
    let (b, ()) = Peer::with(&identity, ANY_PORT, |_| ());
    let address = b.host.address();
    a.host.connect("b", address);
    a.tell(0);
    b.tell(1);
    a.network.settle().await.unwrap();

    b.host.close().await;
    a.notice("no link to b: it closed the link: the host is shutting down").await;
    a.tell(2);
    let Err(SettleError::Deadline { outstanding, .. }) =
        a.network.settle().within(Duration::from_millis(50)).await
    else {
        panic!("it settled without b");
    };
    assert_eq!(outstanding.out_of_reach, ["b"]);
    a.network.settle().locally().await.unwrap();

    let (b, ()) = Peer::with(&identity, address, |_| ());
    a.network.settle().await.unwrap();
    assert_eq!(b.seen(), [0, 1, 2]);
}

#[tokio::test]
async fn a_host_that_is_killed_and_back_on_its_port_is_linked_without_the_idle_timeout() {
    let authority = Authority::generate().unwrap();
    let (a, identity) = (Peer::new(&authority, "a"), authority.issue("b").unwrap());
    let (killed, ()) = Peer::with(&identity, ANY_PORT, |_| ());
    let port = Relay::to(killed.host.address()).await;
    a.host.connect("b", port.address());
    a.tell(1);
    a.network.settle().await.unwrap();

    // The port changes hands before the old host can say goodbye.
    let (restarted, ()) = Peer::with(&identity, ANY_PORT, |_| ());
    port.lead_to(restarted.host.address());
    drop(killed);
    restarted.sees(1).await;
    assert_eq!(a.notices(), ["linked to b", "no link to b: it has restarted", "linked to b"]);
}

#[tokio::test]
async fn two_processes_with_one_identity_are_reported_and_neither_loses_a_write() {
    let authority = Authority::generate().unwrap();
    let hosts = ["hub", "twin", "twin"].map(|name| Peer::new(&authority, name));
    let [hub, twins @ ..] = &hosts;
    for (number, twin) in (1..).zip(twins) {
        twin.tell(number);
        twin.host.connect("hub", hub.host.address());
    }
    for host in &hosts {
        host.notice("two processes have run as twin at the same time").await;
    }
    (3..).zip(&hosts).for_each(|(number, host)| host.tell(number));
    for twin in twins {
        twin.network.settle().await.unwrap();
    }
    assert_eq!(hosts.each_ref().map(Peer::seen), [[1, 2, 3, 4, 5]; 3]);
    assert_eq!(hub.host.peers(), ["twin"; 2]);
}
