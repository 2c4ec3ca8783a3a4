//! Change streams and threshold reads.

use std::pin::pin;
use std::task::{Context, Waker};

use propnet::lattice::{Max, Set};
use propnet::{Blueprint, Change, Wait, provenance};

#[test]
fn a_slow_reader_gets_its_changes_merged() {
    let mut plan = Blueprint::new("log");
    let seen = plan.cell::<Set<u32>>("seen");
    let network = plan.start().unwrap();
    let source = network.source("a");
    source.tell(seen, Set::of(0)).unwrap();

    let mut changes = network.changes(seen);
    assert_eq!(changes.try_next(), Some(Change::Became(Some(Set::of(0)))));
    (0..1000).for_each(|number| source.tell(seen, Set::of(number)).unwrap());
    assert_eq!(changes.try_next(), Some(Change::Grew((1..1000).collect())));
    assert_eq!(changes.try_next(), None);
}

#[test]
fn a_reader_never_gets_what_was_retracted_before_it_looked() {
    let mut plan = Blueprint::new("peaks");
    let peaks = plan.table::<char, Max<u32>>("peaks");
    let network = provenance::rewrite(plan).start().unwrap();
    let mut changes = network.keyed_changes(peaks);
    network.source("good").tell(peaks.at('a'), Max(1)).unwrap();
    assert_eq!(changes.next().wait(), ('a', Change::Became(Some(Max(1)))));

    network.source("bad").tell(peaks.at('a'), Max(9)).unwrap();
    network.retract("bad").wait().unwrap();
    assert_eq!(changes.try_next(), Some(('a', Change::Became(Some(Max(1))))));
    network.retract("good").wait().unwrap();
    assert_eq!(changes.try_next(), Some(('a', Change::Became(None))));
}

#[tokio::test]
async fn a_reader_can_write_to_the_cell_that_it_follows() {
    let mut plan = Blueprint::new("echo");
    let count = plan.cell::<Max<u32>>("count");
    let doubled = plan.view("doubled", count, |Max(count)| 2 * count);
    let network = plan.start().unwrap();
    let mut changes = network.changes(doubled);
    for next in 1..50 {
        network.source("reader").tell(count, Max(next)).unwrap();
        assert_eq!(changes.next().await, Change::Became(Some(2 * next)));
    }
}

#[test]
fn a_threshold_read_waits_until_the_cell_has_that_much() {
    let mut plan = Blueprint::new("votes");
    let [votes, copy] = ["votes", "copy"].map(|name| plan.cell::<Set<char>>(name));
    plan.propagator("copy", votes, copy, |votes| votes);
    let network = plan.start().unwrap();
    let mut quorum = pin!(network.threshold(copy, Set::from(['a', 'b'])));

    network.source("poll").tell(votes, Set::from(['a', 'c'])).unwrap();
    network.settle().wait().unwrap();
    assert!(quorum.as_mut().poll(&mut Context::from_waker(Waker::noop())).is_pending());
    network.source("poll").tell(votes, Set::of('b')).unwrap();
    quorum.wait();
    assert!(network.read(copy).unwrap().contains(&'b'));
}
