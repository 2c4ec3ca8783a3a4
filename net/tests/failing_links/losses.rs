//! Bytes that were sent and never arrived.

use crate::wire::{Station, Wire};

/// Lets two stations talk until `budget` bytes have arrived, and says whether any were then lost.
fn talk_until_cut(a: &Station, b: &Station, mut budget: usize) -> bool {
    let (wire, mut silent_turns) = (Wire::between(a, b), 0);
    for sender in [a, b].into_iter().cycle() {
        let bytes = wire.take_from(sender).unwrap_or_default();
        wire.deliver_from(sender, &bytes[..budget.min(bytes.len())]);
        let Some(left) = budget.checked_sub(bytes.len()) else { break };
        (budget, silent_turns) = (left, if bytes.is_empty() { silent_turns + 1 } else { 0 });
        if silent_turns == 2 {
            return false;
        }
    }
    true
}

#[test]
fn whichever_message_is_lost_with_its_link_the_hosts_converge_and_fall_silent() {
    // No frame is shorter than this step, so each is the first to be lost at least once.
    for budget in (0..).step_by(7) {
        let [a, b] = ["a", "b"].map(Station::new);
        a.tell("left", 1, 10);
        a.tell("wrong", 2, 99);
        b.tell("right", 2, 20);
        b.network.retract("wrong").detach().unwrap();
        let was_cut = talk_until_cut(&a, &b, budget);

        let wire = Wire::between(&a, &b);
        Wire::drain([&wire]);
        for station in [&a, &b] {
            assert_eq!(station.counts(), [(1, 10), (2, 20)], "cut after {budget} bytes");
            assert_eq!([1, 2].map(|key| station.sources_of(key)), [["left"], ["right"]]);
        }
        assert_eq!(Wire::drain([&wire]), 0);
        if !was_cut {
            return assert!(budget > 500, "the whole talk took only {budget} bytes");
        }
    }
}

#[test]
fn an_update_reaches_all_hosts_if_its_author_vanishes_after_reaching_one() {
    let [author, b, c, d] = ["author", "b", "c", "d"].map(Station::new);
    let lasting = [Wire::between(&b, &c), Wire::between(&c, &d)];
    let [to_b, to_c, to_d] = [&b, &c, &d].map(|peer| Wire::between(&author, peer));
    Wire::drain([&lasting[0], &lasting[1], &to_b, &to_c, &to_d]);

    author.tell("last words", 1, 10);
    to_b.carry_from(&author).unwrap();
    drop([to_b, to_c, to_d]);
    assert_eq!(d.counts(), []);
    Wire::drain(lasting.each_ref());
    for station in [&b, &c, &d] {
        assert_eq!(station.counts(), [(1, 10)]);
        assert_eq!(station.sources_of(1), ["last words"]);
    }
}
