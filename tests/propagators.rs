//! Firing, settling, growing and failing.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Barrier, Mutex, mpsc};
use std::time::Duration;

use propnet::lattice::{Flag, Max, Set};
use propnet::{Blueprint, BuildError, Fault, FaultKind, Network, Options, SettleError, Wait};

fn faults(network: &Network) -> Vec<Fault> {
    match network.settle().wait() {
        Err(SettleError::Faults(faults)) => faults,
        other => panic!("expected faults, got {other:?}"),
    }
}

#[test]
fn a_propagator_has_any_number_of_inputs_and_outputs() {
    let mut plan = Blueprint::new("running totals");
    let [terms, totals] = ["terms", "totals"].map(|name| plan.family::<Max<u32>>(name, 20));
    plan.propagator("first term", (), terms.at(0), |()| Max(100));
    plan.propagator(
        "add up",
        Vec::from_iter(terms.iter()),
        Vec::from_iter(totals.iter()),
        |terms| {
            Vec::from_iter(
                (1..=terms.len()).map(|count| Max(terms[..count].iter().map(|term| term.0).sum())),
            )
        },
    );
    let network = plan.start().unwrap();
    for term in terms.iter().skip(1) {
        network.settle().wait().unwrap();
        assert_eq!(network.read(totals.at(0)), None, "it waits for every input");
        network.source("a").tell(term, Max(1)).unwrap();
    }
    network.settle().wait().unwrap();
    assert_eq!(network.read(totals.at(19)), Some(Max(119)));
}

#[test]
fn propagators_from_one_line_of_code_each_keep_their_own_cells_and_faults() {
    let mut plan = Blueprint::new("alike");
    let [a, b, out] = ["a", "b", "out"].map(|name| plan.family::<Max<usize>>(name, 40));
    let input = |at: usize| if (at / 3).is_multiple_of(2) { a.at(at) } else { b.at(at) };
    for at in 0..40_usize {
        let add = move |Max(n): Max<usize>| if at % 20 == 7 { Err(at) } else { Ok(Max(n + at)) };
        plan.try_propagator("add", input(at), out.at(at), add);
    }
    let network = propnet::provenance::rewrite(plan).start().unwrap();
    for at in 0..40 {
        network.source("low").tell(input(at), Max(100)).unwrap();
    }
    let faults = Vec::from_iter(faults(&network).iter().map(Fault::to_string));
    assert_eq!(faults, ["propagator \"add\" failed: 7", "propagator \"add\" failed: 27"]);
    network.source("high").tell(out.at(30), Max(999)).unwrap();
    network.source("low").tell(input(30), Max(200)).unwrap();
    network.settle().wait().unwrap();
    network.retract("high").wait().unwrap();
    let expected = |at: usize| (at % 20 != 7).then_some(Max(at + if at == 30 { 200 } else { 100 }));
    assert!(out.iter().map(|cell| network.read(cell)).eq((0..40).map(expected)));
}

#[test]
fn a_delta_propagator_gets_only_what_is_new() {
    let mut plan = Blueprint::new("deltas");
    let (input, got) = (plan.cell::<Set<u32>>("input"), Arc::new(Mutex::new(Vec::new())));
    let log = Arc::clone(&got);
    plan.on_delta("log", input, (), move |new| log.lock().unwrap().push(new));
    let network = plan.start().unwrap();
    for told in [[1, 2], [2, 3], [1, 3]] {
        network.source("a").tell(input, Set::from(told)).unwrap();
        network.settle().wait().unwrap();
    }
    assert_eq!(*got.lock().unwrap(), [Set::from([1, 2]), Set::of(3)]);
}

#[test]
fn without_cycles_each_propagator_fires_once_however_long_the_edges() {
    const CELLS: usize = 100_000;
    let (mut plan, firings) = (Blueprint::new("long edges"), Arc::new(AtomicUsize::new(0)));
    let (cells, mut random) =
        (plan.family::<Max<u64>>("cells", CELLS), fastrand::Rng::with_seed(1));
    // From the last to the first, so that the order of adding them is no help.
    for at in (1..CELLS).rev() {
        let inputs =
            (cells.at(random.usize(at.saturating_sub(9)..at)), cells.at(random.usize(..at)));
        let firings = Arc::clone(&firings);
        plan.propagator("step", inputs, cells.at(at), move |(a, b)| {
            firings.fetch_add(1, Relaxed);
            Max(a.0.max(b.0) + 1)
        });
    }
    let network = plan.start_with(Options::default().threads(4)).unwrap();
    for value in 1..=2 {
        network.settle().wait().unwrap();
        firings.store(0, Relaxed);
        network.source("a").tell(cells.at(0), Max(value)).unwrap();
        network.settle().wait().unwrap();
        assert_eq!(firings.load(Relaxed), CELLS - 1);
    }
}

#[test]
fn propagators_of_one_rank_fire_at_the_same_time() {
    let mut plan = Blueprint::new("meeting");
    let (go, meeting) = (plan.cell::<Flag>("go"), Arc::new(Barrier::new(4)));
    for _ in 0..4 {
        let meeting = Arc::clone(&meeting);
        plan.propagator("meet", go, (), move |_| _ = meeting.wait());
    }
    let network = plan.start_with(Options::default().threads(4)).unwrap();
    network.settle().wait().unwrap();
    network.source("a").tell(go, Flag(true)).unwrap();
    network.settle().wait().expect("all four must be running for any to return");
}

#[test]
fn a_running_network_grows_and_the_new_part_sees_what_is_there() {
    let mut plan = Blueprint::new("growing");
    let (one, many) = (plan.cell::<Max<u32>>("one"), plan.table::<u32, Max<u32>>("many"));
    let network = plan.start().unwrap();
    network.source("a").tell(one, Max(4)).unwrap();
    network.source("a").tell_all(many, (0..100).map(|n| (n, Max(n)))).unwrap();
    network.settle().wait().unwrap();

    let grown = network.grow(|plan| {
        let (double, top) = (plan.cell("double"), plan.table("top"));
        plan.propagator("double", one, double, |Max(n)| Max(2 * n));
        plan.group("top", many, top, |_| (), |_, n| *n);
        (double, top)
    });
    let (double, top) = grown.unwrap();
    network.settle().wait().unwrap();
    assert_eq!((network.read(double), network.read(top.at(()))), (Some(Max(8)), Some(Max(99))));
}

#[test]
fn a_name_that_is_taken_is_refused_and_nothing_is_added() {
    let mut plan = Blueprint::new("names");
    plan.cell::<Flag>("x");
    let network = plan.start().unwrap();
    let refusal = network.grow(|plan| ["y", "x"].map(|name| plan.cell::<Flag>(name))).unwrap_err();
    assert!(matches!(refusal, BuildError::DuplicateCell(name) if name == "x"));
    network.grow(|plan| plan.cell::<Flag>("y")).unwrap();
    assert!(matches!(
        network.grow(|plan| plan.cell::<Flag>("#1")),
        Err(BuildError::ReservedName(_))
    ));
}

#[test]
fn panics_failures_and_nans_are_reported_by_name_and_the_rest_goes_on() {
    let mut plan = Blueprint::new("faults");
    let [input, broken, sound] =
        ["input", "broken", "sound"].map(|name| plan.cell::<Max<f64>>(name));
    plan.propagator("panicky", input, broken, |n| if n.0 < 2.0 { panic!("too small") } else { n });
    plan.try_propagator(
        "fussy",
        input,
        broken,
        |n| if n.0 < 2.0 { Err("no thanks") } else { Ok(n) },
    );
    plan.propagator("root", input, broken, |n| Max((n.0 - 2.0).sqrt()));
    plan.propagator("copy", input, sound, |n| n);
    let network = plan.start().unwrap();
    network.source("a").tell(input, Max(1.0)).unwrap();

    let faults = Vec::from_iter(faults(&network).iter().map(Fault::to_string));
    assert_eq!(faults[0], "propagator \"panicky\" panicked: too small");
    assert_eq!(faults[1], "propagator \"fussy\" failed: no thanks");
    assert!(faults[2].starts_with("propagator \"root\" gave a value that its output refuses: NaN"));
    assert_eq!((network.read(broken), network.read(sound)), (None, Some(Max(1.0))));

    network.source("a").tell(input, Max(3.0)).unwrap();
    network.settle().wait().unwrap();
    assert_eq!(network.read(broken), Some(Max(3.0)));
}

#[test]
fn a_cycle_that_does_not_converge_is_halted_and_named_until_its_source_is_retracted() {
    let mut plan = Blueprint::new("runaway");
    let [a, b, after] = ["a", "b", "after"].map(|name| plan.cell::<Max<u64>>(name));
    plan.propagator("there", a, b, |Max(n)| Max(if n < 10 { n } else { n + 1 }));
    plan.propagator("back", b, a, |n| n);
    plan.propagator("bystander", b, after, |n| n);
    let options = Options::default().firing_budget(500);
    let network = propnet::provenance::rewrite(plan).start_with(options).unwrap();
    network.source("good").tell(a, Max(3)).unwrap();
    network.source("bad").tell(a, Max(10)).unwrap();

    for _ in 0..2 {
        let [Fault { kind: FaultKind::Diverged { cycle, firings: 500, .. }, .. }] =
            &faults(&network)[..]
        else {
            panic!("expected one halted cycle");
        };
        assert_eq!(*cycle, ["there", "back"]);
    }
    assert_eq!(network.read(after), network.read(b));
    network.retract("bad").wait().unwrap();
    network.settle().wait().unwrap();
    assert_eq!(network.read(after), Some(Max(3)));
}

#[test]
fn the_budget_is_not_used_up_by_writes_from_outside() {
    let mut plan = Blueprint::new("long-lived");
    let [a, b] = ["a", "b"].map(|name| plan.cell::<Max<u32>>(name));
    plan.propagator("there", a, b, |n| n);
    plan.propagator("back", b, a, |n| n);
    let network = plan.start_with(Options::default().firing_budget(5)).unwrap();
    for value in 0..100 {
        network.source("a").tell(a, Max(value)).unwrap();
        network.settle().wait().unwrap();
    }
    assert_eq!(network.read(b), Some(Max(99)));
}

#[test]
fn a_deadline_names_what_is_still_busy() {
    let (mut plan, (release, held)) = (Blueprint::new("stuck"), mpsc::channel::<()>());
    let held = Mutex::new(held);
    plan.propagator("slow", (), (), move |()| _ = held.lock().unwrap().recv());
    let network = plan.start().unwrap();
    let error = network.settle().within(Duration::from_millis(20)).wait().unwrap_err();
    assert_eq!(error.to_string(), "not settled after 20ms: still busy: propagator \"slow\"");
    drop(release);
    network.settle().wait().unwrap();
}

#[test]
fn a_dropped_network_ends_its_threads_and_frees_its_propagators() {
    let (mut plan, (alive, dropped)) = (Blueprint::new("short-lived"), mpsc::channel::<()>());
    plan.propagator("holder", (), (), move |()| _ = &alive);
    let network = propnet::provenance::rewrite(plan).start().unwrap();
    network.settle().wait().unwrap();
    drop(network);
    assert_eq!(
        dropped.recv_timeout(Duration::from_secs(60)),
        Err(mpsc::RecvTimeoutError::Disconnected)
    );
}

#[test]
#[should_panic(expected = "a handle from another blueprint was used with network \"second\"")]
fn a_handle_does_not_reach_another_blueprints_cell_of_the_same_type() {
    let (mut first, mut second) = (Blueprint::new("first"), Blueprint::new("second"));
    let (x, _) = (first.cell::<Flag>("x"), second.cell::<Flag>("y"));
    second.start().unwrap().read(x);
}
