//! Why, impact, retract and restore on one host, case by case.

use std::sync::{Arc, Barrier};
use std::time::Duration;

use propnet::lattice::{Interval, Map, Max, Min, Set};
use propnet::provenance::{TracedNetwork, rewrite};
use propnet::{Blueprint, Cell, Lattice, Options, Wait};

fn one_cell<L: Lattice>(
    told: impl IntoIterator<Item = (&'static str, L)>,
) -> (TracedNetwork, Cell<L>) {
    let mut plan = Blueprint::new("one cell");
    let cell = plan.cell("x");
    let network = rewrite(plan).start().unwrap();
    told.into_iter().for_each(|(source, value)| network.source(source).tell(cell, value).unwrap());
    (network, cell)
}

#[test]
fn a_minimum_is_explained_by_its_first_winner_and_falls_back_to_what_that_hid() {
    let (network, x) = one_cell([("a", Min(5)), ("b", Min(2)), ("c", Min(2)), ("d", Min(3))]);
    for (winner, value) in [("b", 2), ("c", 2), ("d", 3), ("a", 5)] {
        assert_eq!((network.read(x), network.why(x).sources()), (Some(Min(value)), vec![winner]));
        network.retract(winner).wait().unwrap();
    }
    assert_eq!(network.why(x).to_string(), "x has no value");
}

#[test]
fn an_interval_is_explained_by_a_write_per_bound_and_a_contradiction_by_its_first_crossing() {
    let range = |low, high| Interval::new(f64::from(low), f64::from(high));
    let (network, x) =
        one_cell([("wide", range(0, 99)), ("floor", range(10, 200)), ("ceiling", range(-5, 20))]);
    assert_eq!(network.why(x).sources(), ["floor", "ceiling"]);
    network.source("above").tell(x, range(30, 40)).unwrap();
    network.source("below").tell(x, range(1, 2)).unwrap();
    assert_eq!(
        (network.read(x), network.why(x).sources()),
        (Some(Interval::CONTRADICTION), vec!["ceiling", "above"])
    );
}

#[test]
fn a_cycle_does_not_keep_a_retracted_value_alive() {
    let mut plan = Blueprint::new("cycle");
    let [a, b] = ["a", "b"].map(|name| plan.cell::<Max<u8>>(name));
    plan.propagator("there", a, b, |value| value);
    plan.propagator("back", b, a, |value| value);
    let network = rewrite(plan).start().unwrap();
    network.source("only").tell(a, Max(7)).unwrap();
    network.settle().wait().unwrap();
    assert_eq!(network.why(b).to_string(), "b = Max(7), by \"there\"\n└─ a = Max(7), told by only");
    assert_eq!(network.impact("only").unwrap().to_string(), "1 in a, 1 in b");

    network.retract("only").wait().unwrap();
    assert_eq!((network.read(a), network.read(b)), (None, None));
    network.restore("only").wait().unwrap();
    assert_eq!(network.read(b), Some(Max(7)));
}

#[test]
fn a_prefix_names_whole_segments() {
    let sources = ["a/1", "a/1/x", "a/10", "a/01", "ab", "a", "a/18446744073709551615"];
    for (prefix, left) in [
        ("a/1", vec![2, 3, 4, 5, 6]),
        ("a", vec![4]),
        ("a/01", vec![0, 1, 2, 4, 5, 6]),
        (sources[6], vec![0, 1, 2, 3, 4, 5]),
    ] {
        let (network, x) = one_cell(sources.into_iter().zip((0..).map(Set::of)));
        network.retract(prefix).wait().unwrap();
        assert_eq!(network.read(x), Some(Set::from_iter(left)), "without {prefix}");
    }
}

#[test]
fn the_latest_ruling_that_covers_a_source_decides_and_each_is_on_record() {
    let (network, x) = one_cell([("jfk/1", Set::of(1)), ("jfk/2", Set::of(2))]);
    network.retract("jfk").because("a faulty sensor").wait().unwrap();
    network.restore("jfk/2").wait().unwrap();
    assert_eq!(network.read(x), Some(Set::of(2)));
    network.retract("jfk/2").wait().unwrap();
    network.restore("jfk").wait().unwrap();
    assert_eq!(network.read(x), Some(Set::from([1, 2])));

    let rulings = network.rulings();
    let record =
        Vec::from_iter(rulings.iter().map(|ruling| (ruling.source(), ruling.is_retraction())));
    assert_eq!(record, [("jfk", true), ("jfk/2", false), ("jfk/2", true), ("jfk", false)]);
    assert_eq!(rulings[0].reason(), Some("a faulty sensor"));
}

#[test]
fn a_source_that_nobody_has_seen_is_said_to_be_and_is_not_believed_when_it_turns_up() {
    let (network, x) = one_cell([("known", Max(1))]);
    let outcome = network.retract("late").wait().unwrap();
    assert!(!outcome.seen && outcome.pending.is_none());
    network.source("late/3").tell(x, Max(9)).unwrap();
    assert_eq!(network.read(x), Some(Max(1)));
    assert!(network.restore("late").wait().unwrap().seen);
    assert_eq!(network.read(x), Some(Max(9)));
}

#[test]
fn a_name_with_an_empty_segment_is_no_source() {
    let (network, x) = one_cell([("a", Max(1))]);
    for name in ["", "a/", "/a", "a//b"] {
        assert!(network.source(name).tell(x, Max(2)).is_err());
        assert!(network.retract(name).wait().is_err() && network.impact(name).is_err());
    }
    assert_eq!(network.read(x), Some(Max(1)));
}

#[test]
fn the_rewrite_covers_what_grows_later() {
    let (network, x) = one_cell([("a", Max(4))]);
    let grown = network.grow(|plan| {
        let y = plan.cell::<Max<i32>>("y");
        plan.propagator("copy", x, y, |x| x);
        y
    });
    let y = grown.unwrap();
    network.settle().wait().unwrap();
    assert_eq!(network.why(y).sources(), ["a"]);
    let (of_x, of_y) = (network.identity(x).unwrap(), network.identity(y).unwrap());
    assert_eq!((of_y.data(), of_y.provenance()), (Some("y"), Some("y#provenance")));
    assert_ne!(of_x.uuid(), of_y.uuid());
    // It is stored and sent, so it must not change: this is the version 5 UUID of the name.
    assert_eq!(of_x.uuid().unwrap().to_string(), "5cca43cf-6569-5fa0-a064-46085885c22a");
}

#[test]
fn derivations_that_nothing_rests_on_are_dropped() {
    let mut plan = Blueprint::new("overwritten");
    let [x, y] = ["x", "y"].map(|name| plan.cell::<Max<u32>>(name));
    plan.propagator("copy", x, y, |x| x);
    let network = rewrite(plan).start().unwrap();
    network.source("first").tell(x, Max(0)).unwrap();
    let sensor = network.source("sensor");
    for value in 1..=1_000_000 {
        sensor.tell(x, Max(value)).unwrap();
        if value % 1000 == 0 {
            network.settle().wait().unwrap();
            assert!(network.derivations() < 10_000, "{} after {value}", network.derivations());
        }
    }
    assert_eq!(network.why(y).sources(), ["sensor"]);
    network.retract("sensor").wait().unwrap();
    assert_eq!(network.read(y), Some(Max(0)));
}

#[test]
fn a_long_chain_is_explained_in_a_few_lines_and_retracted() {
    let mut plan = Blueprint::new("chain");
    let count = plan.cell::<Max<u32>>("count");
    plan.propagator("next", count, count, |Max(count)| Max((count + 1).min(1_000_000)));
    let network = rewrite(plan).start().unwrap();
    network.source("start").tell(count, Max(0)).unwrap();
    network.settle().wait().unwrap();

    let why = network.why(count);
    let tree = why.to_string();
    assert!(
        tree.lines().count() < 40 && tree.ends_with("steps: 1000001; sources: 1 (start)"),
        "{tree}"
    );
    network.retract("start").wait().unwrap();
    assert_eq!(network.read(count), None);
}

#[test]
fn a_name_cannot_add_lines_to_an_explanation() {
    let (network, x) = one_cell([("a\n└─ b\u{1b}[2J", Max(1))]);
    assert_eq!(network.why(x).to_string(), "x = Max(1), told by a\\n└─ b\\u{1b}[2J");
}

#[test]
fn a_closure_with_many_inputs_and_outputs_costs_their_sum_and_not_their_product() {
    const ROWS: u32 = 100_000;
    let mut plan = Blueprint::new("wide");
    let [from, to] = ["from", "to"].map(|name| plan.table::<u32, ()>(name));
    let cells = plan.family::<Max<usize>>("cells", ROWS as usize);
    plan.on_delta("copy", from, to, |new| new);
    plan.propagator("count", from, Vec::from_iter(cells.iter()), |all| {
        vec![Max(all.len()); ROWS as usize]
    });
    let network = rewrite(plan).start_with(Options::default().threads(0)).unwrap();
    network.source("file").tell_records(from, (0..ROWS).map(|row| (row.into(), row, ()))).unwrap();
    network.settle().wait().unwrap();
    for why in [network.why(to.at(7)), network.why(cells.at(7))] {
        assert_eq!(why.sources().len(), ROWS as usize);
    }

    network.retract("file/7").wait().unwrap();
    assert_eq!(
        (network.snapshot(to).len(), network.read(cells.at(7))),
        (99_999, Some(Max(99_999)))
    );
}

#[test]
fn retracting_the_record_that_a_closure_failed_on_brings_the_rest_of_its_delta_through() {
    let mut plan = Blueprint::new("poisoned");
    let (rows, top) = (plan.table::<u8, Max<f64>>("rows"), plan.cell::<Max<f64>>("top"));
    plan.on_delta("roots", rows, top, |new| {
        assert!(new.iter().all(|(_, value)| value.0 >= 0.0), "a negative value");
        Max(new.iter().map(|(_, value)| value.0.sqrt()).fold(0.0, f64::max))
    });
    let network = rewrite(plan).start_with(Options::default().threads(0)).unwrap();
    network.source("file").tell_records(rows, [(1, 1, Max(9.0)), (2, 2, Max(-1.0))]).unwrap();
    network.settle().wait().unwrap_err();
    network.retract("file/2").wait().unwrap();
    assert_eq!(network.read(top), Some(Max(3.0)));
}

#[test]
fn a_large_map_keeps_a_write_per_key_however_often_each_is_raised() {
    let (network, x) = one_cell::<Map<u32, Max<u32>>>([]);
    for (round, key) in (0..5).flat_map(|round| (0..100).map(move |key| (round, key))) {
        network.source(format!("round {round}/{key}")).tell(x, Map::of(key, Max(round))).unwrap();
    }
    assert_eq!(
        network.why(x).sources(),
        Vec::from_iter((0..100).map(|key| format!("round 4/{key}")))
    );
    network.retract("round 4").wait().unwrap();
    assert_eq!(network.read(x), Some((0..100).map(|key| (key, Max(3))).collect()));
}

#[test]
fn a_retraction_that_is_stuck_behind_a_firing_is_pending_at_its_deadline() {
    let (mut plan, meeting) = (Blueprint::new("stuck"), Arc::new(Barrier::new(2)));
    let inside = Arc::clone(&meeting);
    plan.propagator("slow", (), (), move |()| (0..2).for_each(|_| _ = inside.wait()));
    let options = Options::default().settle_deadline(Duration::from_millis(20));
    let network = rewrite(plan).start_with(options).unwrap();
    meeting.wait();
    let pending = network.retract("a").wait().unwrap().pending.unwrap();
    assert!(pending.to_string().contains("propagator \"slow\""), "{pending}");
    meeting.wait();
    network.settle().within(Duration::from_secs(60)).wait().unwrap();
    assert_eq!(network.rulings().len(), 1);
}

/// An inbox keeps the delta from `early` after the cell itself has replaced that write.
#[test]
fn a_waiting_delta_keeps_its_derivation_through_a_collection_and_loses_it_to_a_retraction() {
    for retracted in [false, true] {
        let mut plan = Blueprint::new("inbox");
        let [raw, input, output] =
            ["raw", "input", "output"].map(|name| plan.cell::<Set<u8>>(name));
        let ballast = plan.table::<(), Max<u32>>("ballast");
        plan.on_delta("first", raw, input, |new| new);
        plan.on_delta("second", input, output, |new| new);
        let network = rewrite(plan).start_with(Options::default().threads(0)).unwrap();
        network.source("base").tell(input, Set::of(1)).unwrap();
        network.settle().wait().unwrap();

        network.source("early").tell(raw, Set::of(2)).unwrap();
        assert!(propnet::hooks::step(&network, 0));
        network.source("late").tell(input, Set::from([1, 2, 3])).unwrap();
        if retracted {
            network.retract("early").detach().unwrap();
        }
        network.source("ballast").tell_all(ballast, (0..5000).map(|n| ((), Max(n)))).unwrap();
        network.settle().wait().unwrap();
        let expected = if retracted { &["late"][..] } else { &["base", "early", "late"] };
        assert_eq!(network.why(output).sources(), expected);
    }
}

#[test]
fn undoing_a_retraction_leaves_the_others_in_force() {
    let (network, x) = one_cell([("jfk/1", Set::of(1)), ("jfk/2", Set::of(2))]);
    let [narrow, wide, again] =
        ["jfk/1", "jfk", "jfk"].map(|source| network.retract(source).detach().unwrap());
    assert!(network.undo(&again).wait().unwrap().overruled);
    assert_eq!(network.read(x), None);
    network.undo(&wide).wait().unwrap();
    assert_eq!(network.read(x), Some(Set::of(2)));
    network.undo(&narrow).wait().unwrap();
    assert_eq!(network.read(x), Some(Set::from([1, 2])));
}

/// A collection frees stamps, which later records are then given out of order.
#[test]
fn records_keep_their_numbers_whatever_those_are_and_whatever_is_collected() {
    let mut plan = Blueprint::new("records");
    let (rows, ballast) = (plan.table::<u64, ()>("rows"), plan.table::<(), Max<u32>>("ballast"));
    let network = rewrite(plan).start().unwrap();
    let starts = [5, (1 << 32) - 70, 1 << 40, 1000, u64::MAX - 99];
    let numbers = |start: u64| (start..=start + 99).filter(|number| number % 31 != 0);
    for start in starts {
        let records = numbers(start).map(|number| (number, number, ()));
        network.source("file").tell_records(rows, records).unwrap();
        network.source("ballast").tell_all(ballast, (0..9000).map(|n| ((), Max(n)))).unwrap();
        network.settle().wait().unwrap();
    }
    assert!(network.derivations() < 10_000);
    for number in starts.into_iter().flat_map(numbers) {
        let source = format!("file/{number}");
        assert_eq!(network.why(rows.at(number)).sources(), [&source]);
        assert_eq!(network.impact(&source).unwrap().elements.len(), 1);
        network.retract(source).wait().unwrap();
        assert_eq!(network.read(rows.at(number)), None);
    }
}

#[test]
fn a_write_can_be_retracted_though_a_merge_in_its_batch_panicked() {
    #[derive(Clone, Debug, PartialEq, serde::Serialize, serde::Deserialize)]
    struct Touchy(Max<u8>);

    impl Lattice for Touchy {
        fn name() -> String {
            "touchy".into()
        }

        fn merge(&mut self, other: &Self) -> Option<Self> {
            assert!((self.0.0, other.0.0) != (2, 3), "not 3 after 2");
            self.0.merge(&other.0).map(Self)
        }
    }

    let mut plan = Blueprint::new("touchy");
    let (rows, top) = (plan.clustered_table::<(), u8, ()>("rows"), plan.table::<(), Touchy>("top"));
    plan.group("top", rows, top, |_| (), |(_, number), ()| Touchy(Max(*number)));
    let network = rewrite(plan).start_with(Options::default().threads(0)).unwrap();
    network.source("a").tell_all(rows, [1, 2, 3].map(|number| (((), number), ()))).unwrap();
    assert!(network.settle().wait().is_err());
    assert_eq!(network.read(top.at(())), Some(Touchy(Max(2))));
    network.retract("a").wait().unwrap();
    assert_eq!(network.read(top.at(())), None);
}
