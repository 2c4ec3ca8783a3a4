//! Peers and subscribers that do not read, or that write back.

use propnet_runtime::Change;
use propnet_runtime::lattice::Max;

use crate::hosts::{Peer, mirrored, pair, patiently};
use crate::wire::{Station, Wire};

#[test]
fn a_peer_that_stops_reading_holds_up_no_other_and_costs_one_entry_per_key() {
    const KEYS: u32 = 100;
    let [a, reading, stalled] = ["a", "reading", "stalled"].map(Station::new);
    let [to_reading, to_stalled] = [&reading, &stalled].map(|peer| Wire::between(&a, peer));
    Wire::drain([&to_reading, &to_stalled]);

    let mut bytes_of_a_round = 0;
    for round in 0..200 {
        (0..KEYS).for_each(|key| a.tell("test", key, round));
        bytes_of_a_round = Wire::drain([&to_reading]);
        assert!(reading.counts().into_iter().eq((0..KEYS).map(|key| (key, round))));
        assert_eq!([a.waiting_for("reading"), a.waiting_for("stalled")], [0, KEYS as usize]);
    }
    assert!(Wire::drain([&to_stalled]) < 2 * bytes_of_a_round);
    assert_eq!(stalled.counts(), a.counts());
}

#[tokio::test]
async fn subscribers_that_write_to_their_cell_or_never_read_cause_no_deadlock() {
    const LAST: u32 = 2000;
    let ((a, count), (b, _)) = pair(mirrored::<Max<u32>>, mirrored::<Max<u32>>);
    a.network.source("test").tell(count, Max(0)).unwrap();
    a.network.settle().await.unwrap();
    let mut unread = [&a, &b].map(|peer| peer.network.changes(count));

    // Each takes its turn only when the other's write has crossed the link.
    let take_turns = async |peer: &Peer, parity| {
        let mut changes = peer.network.changes(count);
        while let Change::Grew(Max(seen)) | Change::Became(Some(Max(seen))) = changes.next().await
            && seen < LAST
        {
            if seen % 2 == parity {
                peer.network.source("subscriber").tell(count, Max(seen + 1)).unwrap();
            }
        }
    };
    patiently(async { tokio::join!(take_turns(&a, 0), take_turns(&b, 1)) }).await;
    for changes in &mut unread {
        assert_eq!(changes.try_next(), Some(Change::Became(Some(Max(LAST)))));
        assert_eq!(changes.try_next(), None);
    }
}
