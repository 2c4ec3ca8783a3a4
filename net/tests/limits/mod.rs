//! The limits of `docs/limits.md`, tried on a host that has 512 MiB and aborts if it needs more.
#![cfg(target_os = "linux")]

mod victim;

use std::iter;

use quinn::{ConnectionError, TransportErrorCode};
use serde_bytes::Bytes;

use self::victim::{COUNTS, NESTED, TEXT, Victim, greeting};
use crate::forged::{MAX_FRAME, frames, header, message};

const MAX_LINKS: usize = 1024;
const MAX_MESSAGE: usize = 64 << 20;

/// Sends `pieces` on a new link, which the victim must end for this reason. They may be endless.
async fn assert_refused(pieces: impl IntoIterator<Item = Vec<u8>>, reason: &str) {
    let mut victim = Victim::start().await;
    let mut faulty = victim.link("faulty").await;
    for piece in pieces {
        if !faulty.send(&piece).await {
            break;
        }
    }
    let refusal = faulty.refusal().await;
    assert!(refusal.contains(reason), "{refusal}");
    victim.notice(&format!("no link to faulty: {reason}")).await;
    victim.assert_unharmed().await;
}

fn parcel(cell: usize, elements: &[u8]) -> Vec<u8> {
    let (elements, none) = (Bytes::new(elements), Bytes::new(&[]));
    message("Parcel", (cell, (0, elements, none, none, false, false, none)))
}

/// Endless declarations of `at_once` cells each, whose names have this length.
fn declarations(at_once: usize, length: usize) -> impl Iterator<Item = Vec<u8>> {
    let cell = move |number| ("x".repeat(length - 8) + &format!("{number:08}"), "", false);
    let declare = move |from| message("Declare", Vec::from_iter((from..).take(at_once).map(cell)));
    (0_usize..).step_by(at_once).map(declare)
}

#[tokio::test]
async fn a_frame_over_the_limit_is_refused_by_its_header_alone() {
    let reason = "over the limit of 262144 bytes in a frame";
    assert_refused([header(u32::MAX as usize, false)], reason).await;
}

#[tokio::test]
async fn a_message_that_never_ends_is_refused() {
    let frame = [header(MAX_FRAME, true), vec![0; MAX_FRAME]].concat();
    assert_refused(iter::repeat(frame), "over the limit of 67108864 bytes in a message").await;
}

#[tokio::test]
async fn a_large_message_with_no_values_is_refused_before_it_is_decoded() {
    let reason = "over the limit of 2097152 bytes in a message with no values";
    assert_refused([message("Declare", vec![("", "", false); 1 << 20])], reason).await;
}

#[tokio::test]
async fn too_many_declared_cells_are_refused() {
    assert_refused(declarations(1 << 14, 32), "over the limit of 1048576 mirrored cells").await;
}

#[tokio::test]
async fn cells_with_long_names_are_refused_by_their_bytes() {
    let reason = "over the limit of 67108864 bytes in the names of cells";
    assert_refused(declarations(1, 1 << 20), reason).await;
}

#[tokio::test]
async fn a_peer_that_asks_and_never_reads_the_answers_is_refused() {
    let probes = |run: u64| (0..1000).flat_map(move |number| message("Probe", (run, number)));
    assert_refused((1..).map(|run| probes(run).collect()), "over the limit of 65536").await;
}

#[tokio::test]
async fn a_length_that_is_claimed_and_not_sent_takes_no_memory() {
    let mut victim = Victim::start().await;
    // Four billion cells, bytes of a name, and bytes of elements.
    let claims: [&[u8]; 3] = [
        b"\x81\xa7Declare\xdd\xff\xff\xff\xff",
        b"\x81\xa7Declare\x91\x93\xdb\xff\xff\xff\xff",
        b"\x81\xa6Parcel\x92\x00\x97\x00\xc6\xff\xff\xff\xff",
    ];
    for claim in claims {
        let mut faulty = victim.link("faulty").await;
        faulty.send(&frames(claim)).await;
        victim.notice("no link to faulty: a malformed frame").await;
    }
    // The same within a parcel: writes to an element, and bytes of a value.
    let mut faulty = victim.link("faulty").await;
    faulty.send(&parcel(COUNTS, b"\x92\x00\xdd\xff\xff\xff\xff")).await;
    victim.notice("cell \"counts\" is not mirrored with faulty: a value cannot be").await;
    faulty.send(&parcel(TEXT, b"\x92\x00\x91\xdb\xff\xff\xff\xff")).await;
    victim.notice("cell \"text\" is not mirrored with faulty: a value cannot be").await;
    victim.assert_unharmed().await;
}

#[tokio::test]
async fn a_value_nested_a_million_deep_stops_its_cell() {
    let mut victim = Victim::start().await;
    let mut faulty = victim.link("faulty").await;
    let element = [&b"\x92\x00\x91\x81\xa5Value"[..], &vec![0x91; 1_000_000], b"\x90"].concat();
    faulty.send(&parcel(NESTED, &element)).await;
    let notice = victim.notice("cell \"nested\" is not mirrored with faulty").await;
    assert!(notice.ends_with("over the limit of 128 levels of nesting"), "{notice}");
    assert!(faulty.is_linked());
    victim.assert_unharmed().await;
}

#[tokio::test]
async fn the_largest_message_of_the_smallest_elements_stops_its_cell() {
    let mut victim = Victim::start().await;
    let mut faulty = victim.link("faulty").await;
    faulty.send(&parcel(COUNTS, &b"\x92\x00\x91\x00".repeat(MAX_MESSAGE / 4 - 16))).await;
    let notice = victim.notice("cell \"counts\" is not mirrored with faulty").await;
    assert!(notice.ends_with("over the limit of 1048576 elements in a message"), "{notice}");
    victim.assert_unharmed().await;
}

#[tokio::test]
async fn writes_that_a_peer_never_reads_do_not_pile_up() {
    let mut victim = Victim::start().await;
    let faulty = victim.link("faulty").await;
    victim.rewrite_text().await;
    assert!(faulty.is_linked());
    victim.assert_unharmed().await;
}

#[tokio::test]
async fn one_connection_too_many_is_refused_while_the_others_each_claim_a_full_frame() {
    let (mut victim, mut crowd) = (Victim::start().await, Vec::new());
    // A slow machine lets some handshakes time out, which leaves room for others.
    let (mut numbers, mut is_full) = (0..4 * MAX_LINKS, false);
    while !is_full {
        // Every link is sent news of every host that joins, so it is far less work if they come in groups.
        let mut dialled = Vec::new();
        while dialled.len() < 32 && !is_full {
            let name = format!("faulty-{}", numbers.next().expect("none was refused"));
            match victim.dial(&name).await {
                Ok(faulty) => dialled.push((faulty, name)),
                Err(ConnectionError::ConnectionClosed(close)) => {
                    is_full = close.error_code == TransportErrorCode::CONNECTION_REFUSED;
                }
                Err(_) => {}
            }
        }
        for (mut faulty, name) in dialled {
            faulty.send(&[greeting(&name), header(MAX_FRAME, true)].concat()).await;
            crowd.push(faulty);
        }
    }
    // The good peer has the first.
    assert!(crowd.len() >= MAX_LINKS - 1, "only {} were let in", crowd.len());
    victim.notice("this host has 1024 links already").await;
    victim.assert_unharmed().await;
}
