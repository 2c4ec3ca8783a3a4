//! Bytes that are no frames, or frames that make no sense.

use std::task::Waker;

use propnet_net::protocol::{Node, Role, Settlement};
use propnet_net::{Authority, Grants, Mirror};
use propnet_runtime::lattice::{Interval, Set};
use propnet_runtime::{Blueprint, Options, Wait};

use crate::certificates::dial;
use crate::hosts::{ANY_PORT, Peer};

#[tokio::test]
async fn a_malformed_or_oversized_frame_ends_that_link_only() {
    let authority = Authority::generate().unwrap();
    let identity = authority.issue("a").unwrap();
    let ((a, ()), b) = (Peer::with(&identity, ANY_PORT, |_| ()), Peer::new(&authority, "b"));
    b.host.connect("a", a.host.address());
    b.network.settle().await.unwrap();

    let cases: [(&[u8], _); 4] = [
        (b"\x01\x00\xff\xff\xff\xff", "over the limit of 262144 bytes in a frame"),
        (b"\x01\x00\x00\x00\x00\x02\xc1\xc1", "a malformed frame"),
        (
            b"\x01\x00\x00\x00\x00\x08\x81\xa5Epoch\x00",
            "a malformed frame: a greeting must come first",
        ),
        (b"\x02\x00\x00\x00\x00\x01\x00", "protocol version 2 was received"),
    ];
    for (number, (bytes, reason)) in (0..).zip(cases) {
        let name = format!("faulty-{number}");
        let connection = dial(&a, &identity, Some(&authority.issue(&name).unwrap())).await;
        let (mut stream, _answers) = connection.open_bi().await.unwrap();
        stream.write_all(bytes).await.unwrap();
        assert!(connection.closed().await.to_string().contains(reason));
        a.notice(&format!("no link to {name}: {reason}")).await;

        b.tell(number);
        b.network.settle().await.unwrap();
        assert!(a.seen().contains(&number));
    }
    let mut notices = b.host.notices();
    assert_eq!(
        Vec::from_iter(std::iter::from_fn(|| notices.try_next())).len(),
        1,
        "b's link never broke"
    );
}

/// A traced network with each kind of cell. With `tells`, it has values and a retraction to send.
fn node(name: &str, tells: bool) -> (propnet_provenance::TracedNetwork, Node) {
    let mut plan = Blueprint::new("fuzzed");
    let (ranges, words) =
        (plan.family::<Interval>("ranges", 2), plan.table::<String, Set<u8>>("words"));
    plan.propagator("copy", ranges.at(0), ranges.at(1), |range| range);
    plan.mirror(ranges);
    plan.mirror(words);
    let network =
        propnet_provenance::rewrite(plan).start_with(Options::default().threads(0)).unwrap();
    if tells {
        network.source("a/1").tell(ranges.at(0), Interval::new(1.0, 2.0)).unwrap();
        (1..3).for_each(|n| network.source("b").tell(words.at("word".into()), Set::of(n)).unwrap());
    }
    network.settle().wait().unwrap();
    let node = Node::new(&network, name, Grants::all());
    (network, node)
}

/// All that one host sends another in a short, sound conversation.
fn conversation() -> Vec<u8> {
    let [(network, mut a), (other, mut b)] = [node("a", true), node("b", false)];
    let to_b = a.connect("b", Role::Dialler, Waker::noop().clone());
    let to_a = b.connect("a", Role::Answerer, Waker::noop().clone());
    let (mut sent, mut settlements) = (Vec::new(), [Settlement::default(), Settlement::default()]);
    for round in 0..6 {
        if round == 2 {
            network.retract("a").because("a test").detach().unwrap();
        }
        [&network, &other].iter().for_each(|network| network.settle().wait().unwrap());
        settlements[0].poll(&mut a, Waker::noop());
        settlements[1].poll(&mut b, Waker::noop());
        let bytes = a.poll_transmit(to_b).unwrap().unwrap_or_default();
        b.handle_bytes(to_a, &bytes).unwrap();
        a.handle_bytes(to_b, &b.poll_transmit(to_a).unwrap().unwrap_or_default()).unwrap();
        sent.extend(bytes);
    }
    sent
}

#[test]
fn no_damage_to_a_conversation_causes_a_panic() {
    let (sound, mut random) = (conversation(), fastrand::Rng::with_seed(1));
    let (mut ended, mut stopped, mut survived) = (0, 0, 0);
    for _ in 0..10_000 {
        let mut bytes = sound.clone();
        for _ in 0..random.usize(1..3) {
            let (at, from) = (random.usize(..bytes.len()), random.usize(..bytes.len()));
            bytes[at] = [random.u8(..), random.u8(..4), bytes[at] ^ 1, bytes[from], 0xdd]
                [random.usize(..5)];
        }
        let (network, mut b) = node("b", false);
        let link = b.connect("a", Role::Answerer, Waker::noop().clone());
        let outcome = bytes.chunks(200).try_for_each(|chunk| {
            network.settle().wait().unwrap();
            b.poll_transmit(link).and_then(|_| b.handle_bytes(link, chunk))
        });
        network.retract("b").wait().unwrap();
        let notices =
            Vec::from_iter(std::iter::from_fn(|| b.poll_notice()).map(|notice| notice.to_string()));
        assert!(!notices.iter().any(|notice| notice.contains("panicked")), "{notices:?}");
        *match (outcome, notices.len()) {
            (Err(_), _) => &mut ended,
            (Ok(()), 2..) => &mut stopped,
            (Ok(()), _) => &mut survived,
        } += 1;
    }
    assert!(ended > 100 && stopped > 100 && survived > 100, "{ended}, {stopped}, {survived}");
}
