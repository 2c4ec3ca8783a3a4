//! Bytes that are no frames, or frames that make no sense.

use std::cell::Cell;
use std::panic;

use propnet_net::Authority;
use quinn::Endpoint;

use crate::conversation::{HEADER, Party, record};
use crate::forged::Forger;
use crate::hosts::{ANY_PORT, Peer};

#[tokio::test]
async fn a_malformed_or_oversized_frame_ends_that_link_only() {
    let authority = Authority::generate().unwrap();
    let [a, b] = ["a", "b"].map(|name| Peer::new(&authority, name));
    let endpoint = Endpoint::client(ANY_PORT).unwrap();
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
        let identity = authority.issue(&name).unwrap();
        let mut faulty = Forger::dial(&endpoint, &identity, ("a", a.host.address())).await.unwrap();
        faulty.send(bytes).await;
        assert!(faulty.refusal().await.contains(reason));
        a.notice(&format!("no link to {name}: {reason}")).await;

        b.tell(number);
        b.network.settle().await.unwrap();
        assert!(a.seen().contains(&number));
    }
    assert_eq!(b.notices(), ["linked to a"]);
}

#[test]
fn the_conversation_that_gets_damaged_has_every_kind_of_message_and_is_sound() {
    let frames = record();
    for kind in "Hello Roster Declare Epoch Parcel Stop Probe Echo Deposit Receipt".split(' ') {
        // The name comes after the marks of a map and of a string.
        let is_one = |frame: &Vec<u8>| frame[HEADER + 2..].starts_with(kind.as_bytes());
        assert!(frames.iter().any(is_one), "there is no {kind}");
    }
    let mut listener = Party::listener();
    frames.iter().for_each(|frame| _ = listener.hear(frame).unwrap());
    assert_eq!(listener.carry_on(), ["the peer stopped it: enough"]);
}

/// Counts this thread's panics from now on, also those that a host catches to keep its link.
fn count_panics() -> impl Fn() -> usize {
    thread_local!(static PANICS: Cell<usize> = const { Cell::new(0) });
    let report = panic::take_hook();
    panic::set_hook(Box::new(move |panic| {
        PANICS.set(PANICS.get() + 1);
        report(panic);
    }));
    || PANICS.get()
}

#[test]
fn no_damage_to_a_conversation_causes_a_panic() {
    let (sound, panics) = (record(), count_panics());
    let (mut ended, mut stopped, mut survived) = (0, 0, 0);
    for seed in 0..10_000 {
        let (mut frames, mut random) = (sound.clone(), fastrand::Rng::with_seed(seed));
        for _ in 0..random.usize(1..3) {
            let bytes = &mut frames[random.usize(..sound.len())];
            let (at, from) = (random.usize(..bytes.len()), random.usize(..bytes.len()));
            bytes[at] = [random.u8(..), random.u8(..4), bytes[at] ^ 1, bytes[from], 0xdd]
                [random.usize(..5)];
        }
        let mut listener = Party::listener();
        let has_lasted = frames.iter().all(|frame| listener.hear(frame).is_ok());
        // The sound conversation stops one cell too.
        *match (has_lasted, listener.carry_on().len()) {
            (false, _) => &mut ended,
            (true, 2..) => &mut stopped,
            (true, _) => &mut survived,
        } += 1;
        assert_eq!(panics(), 0, "seed {seed}");
    }
    assert!(ended > 100 && stopped > 100 && survived > 100, "{ended}, {stopped}, {survived}");
}
