//! Traced networks on real QUIC links.

use std::net::SocketAddr;

use propnet_net::{Authority, Host, Identity, Mirror};
use propnet_provenance::{TracedNetwork, rewrite};
use propnet_runtime::lattice::Set;
use propnet_runtime::{Blueprint, Cell};

use crate::hosts::{ANY_PORT, Peer};

/// A host whose own `input` is copied to the mirrored `seen`.
fn traced(identity: &Identity, address: SocketAddr) -> (TracedNetwork, Host, [Cell<Set<u32>>; 2]) {
    let mut plan = Blueprint::new("traced");
    let [input, seen] = ["input", "seen"].map(|name| plan.cell(name));
    plan.on_delta("copy", input, seen, |new| new);
    plan.mirror(seen);
    let network = rewrite(plan).start().unwrap();
    let host = Host::bind(&network, identity, address).unwrap();
    (network, host, [input, seen])
}

#[tokio::test]
async fn a_retraction_is_pending_while_a_host_is_away_and_that_host_brings_nothing_back() {
    let authority = Authority::generate().unwrap();
    let identities = ["a", "b", "c"].map(|name| authority.issue(name).unwrap());
    let [(a, host_a, [input, seen]), (b, host_b, _), (c, host_c, _)] =
        identities.each_ref().map(|identity| traced(identity, ANY_PORT));
    host_a.connect("b", host_b.address());
    host_c.connect("b", host_b.address());
    host_a.expect("c");
    for (source, number) in [("good", 1), ("bad", 2)] {
        c.source(source).tell(input, Set::of(number)).unwrap();
        a.settle().await.unwrap();
    }
    host_c.close().await;

    let outcome = a.retract("bad").await.unwrap();
    assert_eq!(
        (outcome.seen, outcome.pending.unwrap().to_string()),
        (true, "out of reach: c".to_owned())
    );
    assert_eq!([a.read(seen), b.read(seen)], [Some(Set::of(1)), Some(Set::of(1))]);
    assert_eq!(
        a.why(seen).to_string(),
        "seen = {1}, by \"copy\" on c\n└─ input, told by good on c"
    );
    assert_eq!(c.read(seen), Some(Set::from([1, 2])));

    let host_c = Host::bind(&c, &identities[2], ANY_PORT).unwrap();
    host_c.connect("b", host_b.address());
    a.settle().await.unwrap();
    assert!([&a, &b, &c].iter().all(|network| network.read(seen) == Some(Set::of(1))));
    assert_eq!(c.rulings()[0].who(), Some("a"));
    assert_eq!(b.restore("bad").await.unwrap().pending, None);
    assert_eq!(a.read(seen), Some(Set::from([1, 2])));
}

#[tokio::test]
async fn a_traced_cell_is_not_mirrored_with_a_host_that_could_not_take_it_back() {
    let authority = Authority::generate().unwrap();
    let ((a, host, [_, seen]), plain) =
        (traced(&authority.issue("a").unwrap(), ANY_PORT), Peer::new(&authority, "b"));
    host.connect("b", plain.host.address());
    plain.tell(1);
    a.settle().await.unwrap();
    assert_eq!(a.read(seen), None);
    plain.notice("its lattice is set<u32> here, but set<u32> with provenance v1 there").await;
}

#[tokio::test]
async fn a_host_that_has_not_caught_up_can_overrule_an_earlier_restore() {
    let authority = Authority::generate().unwrap();
    let [(a, host_a, [input, seen]), (b, host_b, _)] =
        ["a", "b"].map(|name| traced(&authority.issue(name).unwrap(), ANY_PORT));
    a.source("x").tell(input, Set::of(1)).unwrap();
    a.retract("x").await.unwrap();
    a.restore("x").await.unwrap();

    b.retract("x").detach().unwrap();
    host_b.connect("a", host_a.address());
    b.settle().await.unwrap();
    assert_eq!([a.read(seen), b.read(seen)], [None, None]);
}

#[tokio::test]
async fn a_retraction_is_pending_on_a_host_that_only_an_untraced_one_leads_to() {
    let authority = Authority::generate().unwrap();
    let [(a, host_a, _), (_c, host_c, _)] =
        ["a", "c"].map(|name| traced(&authority.issue(name).unwrap(), ANY_PORT));
    let plain = Peer::new(&authority, "b");
    plain.host.connect("a", host_a.address());
    plain.host.connect("c", host_c.address());
    plain.network.settle().await.unwrap();
    assert_eq!(a.retract("x").await.unwrap().pending.unwrap().out_of_reach, ["c"]);
}
