//! Networks with so many quick propagators that one worker runs them out of rank order.

use std::sync::atomic::{AtomicU32, Ordering::Relaxed};
use std::sync::{Arc, Barrier, Mutex, mpsc};

use fastrand::Rng;
use propnet::lattice::Max;
use propnet::{Blueprint, Family, Options, Wait, provenance};

use crate::random::for_each_seed;

const CELLS: usize = 3000;
const INPUTS: usize = 4;

/// How one cell follows from two earlier ones. Its value is always the greater of them, plus one.
#[derive(Clone, Copy)]
struct Rule {
    reads: [usize; 2],
    writes: usize,
    way: Way,
}

#[derive(Clone, Copy, PartialEq)]
enum Way {
    Directly,
    ThroughAnOperator,
    ThroughACycle,
}

/// A rule for each cell but the inputs and a second for some, nearly in the order of the cells.
fn rules(random: &mut Rng) -> Vec<Rule> {
    let mut rules = Vec::new();
    for writes in INPUTS..CELLS {
        for _ in 0..1 + usize::from(random.u8(..20) == 0) {
            let reads = [random.usize(writes.saturating_sub(6)..writes), random.usize(..writes)];
            let way = match random.u32(..1000) {
                0 => Way::ThroughAnOperator,
                1 => Way::ThroughACycle,
                _ => Way::Directly,
            };
            rules.push(Rule { reads, writes, way });
        }
    }
    for _ in 0..random.usize(..200) {
        let (a, b) = (random.usize(..rules.len()), random.usize(..rules.len()));
        rules.swap(a, b);
    }
    rules
}

fn expected(rules: &[Rule], inputs: [u32; INPUTS]) -> Vec<Option<Max<u32>>> {
    let (mut values, mut rules) = (vec![0; CELLS], rules.to_vec());
    values[..INPUTS].copy_from_slice(&inputs);
    rules.sort_by_key(|rule| rule.writes);
    for Rule { reads: [a, b], writes, .. } in rules {
        values[writes] = values[writes].max(values[a].max(values[b]) + 1);
    }
    values.into_iter().map(|value| Some(Max(value))).collect()
}

/// Adds a rule's propagators. The first of them counts its firings.
fn add(plan: &mut Blueprint, cells: Family<Max<u32>>, number: usize, rule: Rule) -> Arc<AtomicU32> {
    let (reads, writes) =
        ((cells.at(rule.reads[0]), cells.at(rule.reads[1])), cells.at(rule.writes));
    let firings = Arc::new(AtomicU32::new(0));
    let counter = Arc::clone(&firings);
    let step = move |(a, b): (Max<u32>, Max<u32>)| {
        counter.fetch_add(1, Relaxed);
        Max(a.0.max(b.0) + 1)
    };
    match rule.way {
        Way::Directly => plan.propagator(["even", "odd"][number % 2], reads, writes, step),
        Way::ThroughAnOperator => {
            let [from, into] = ["from", "into"].map(|name| plan.table(format!("{name} {number}")));
            plan.propagator("enter", reads, from, move |values| [((), step(values))]);
            plan.map("copy", from, into, |(), value| *value);
            plan.propagator("leave", into, writes, |all| all.get(&()).copied());
        }
        Way::ThroughACycle => {
            let [a, b] = ["a", "b"].map(|name| plan.cell(format!("{name} {number}")));
            plan.propagator("enter", reads, a, step);
            plan.propagator("there", a, b, |value: Max<u32>| value);
            plan.propagator("back", b, (a, writes), |value| (value, value));
        }
    }
    firings
}

#[test]
fn each_propagator_outside_a_cycle_fires_once_for_a_change() {
    for_each_seed(12, |random| {
        let (rules, mut plan) = (rules(random), Blueprint::new("large"));
        let cells = plan.family("cells", CELLS);
        let numbered = rules.iter().enumerate();
        let firings = Vec::from_iter(numbered.map(|(at, &rule)| add(&mut plan, cells, at, rule)));
        let go = plan.cell::<Max<u32>>("go");
        plan.propagator("spread", go, Vec::from_iter(cells.iter().take(INPUTS)), |go| {
            vec![go; INPUTS]
        });
        let network = plan.start_with(Options::default().threads(random.usize(1..4))).unwrap();
        network.settle().wait().unwrap();
        for value in 0..5 {
            network.source("a").tell(go, Max(value)).unwrap();
            network.settle().wait().unwrap();
            assert!(
                cells.iter().map(|cell| network.read(cell)).eq(expected(&rules, [value; INPUTS]))
            );
            assert!(firings.iter().all(|firings| firings.swap(0, Relaxed) == 1));
        }
    });
}

#[test]
fn tells_growth_and_retractions_that_race_with_quick_firings_end_as_a_fresh_run() {
    for_each_seed(12, |random| {
        let (rules, mut plan) = (rules(random), Blueprint::new("large"));
        let (cells, first) = (plan.family("cells", CELLS), random.usize(CELLS / 4..CELLS));
        (0..first).for_each(|at| _ = add(&mut plan, cells, at, rules[at]));
        let last = plan.view("last", cells.at(CELLS - 1), |last: Max<u32>| last);
        let network = provenance::rewrite(plan).start_with(Options::default().threads(2)).unwrap();
        std::thread::scope(|scope| {
            scope.spawn(|| {
                for part in Vec::from_iter(first..rules.len()).chunks(300) {
                    let grow = |plan: &mut _| {
                        part.iter().for_each(|&at| _ = add(plan, cells, at, rules[at]));
                    };
                    network.grow(grow).unwrap();
                }
            });
            for value in 0..40 {
                let input = cells.at(value as usize % INPUTS);
                network.source(format!("s/{value}")).tell(input, Max(100 * value)).unwrap();
                match random.u8(..4) {
                    0 => network.settle().wait().unwrap(),
                    _ => std::thread::yield_now(),
                }
            }
            network.retract("s/39").detach().unwrap();
        });
        network.settle().wait().unwrap();
        let expected = expected(&rules, [3600, 3700, 3800, 3500]);
        assert_eq!(network.read(last), expected[CELLS - 1]);
        assert!(cells.iter().map(|cell| network.read(cell)).eq(expected));
    });
}

#[test]
fn slow_propagators_after_many_quick_ones_still_fire_at_the_same_time() {
    let mut plan = Blueprint::new("chain, then a meeting");
    let cells = plan.family::<Max<u32>>("cells", CELLS);
    for (from, to) in cells.iter().zip(cells.iter().skip(1)) {
        plan.propagator("copy", from, to, |value| value);
    }
    let meeting = Arc::new(Barrier::new(3));
    for _ in 0..3 {
        let meeting = Arc::clone(&meeting);
        plan.propagator("meet", cells.at(CELLS - 1), (), move |_| _ = meeting.wait());
    }
    let network = plan.start_with(Options::default().threads(3)).unwrap();
    network.source("a").tell(cells.at(0), Max(1)).unwrap();
    network.settle().wait().expect("all three must be running for any to return");
}

#[test]
fn steady_input_does_not_starve_a_view_after_many_quick_propagators() {
    let mut plan = Blueprint::new("chain, then a view");
    let cells = plan.family::<Max<u32>>("cells", CELLS);
    // Halfway along, each wave waits until the next has been told.
    let ((ask, asked), (answer, answered)) = (mpsc::channel(), mpsc::channel());
    let answered = Arc::new(Mutex::new(answered));
    for (at, (from, to)) in cells.iter().zip(cells.iter().skip(1)).enumerate() {
        let (ask, answered) = (ask.clone(), Arc::clone(&answered));
        plan.propagator("copy", from, to, move |value| {
            if at == CELLS / 2 && ask.send(()).is_ok() {
                _ = answered.lock().unwrap().recv();
            }
            value
        });
    }
    let last = plan.view("last", cells.at(CELLS - 1), |last| last.0);
    let network = plan.start_with(Options::default().threads(1)).unwrap();
    network.settle().wait().unwrap();
    network.source("a").tell(cells.at(0), Max(0)).unwrap();
    for wave in 0..20 {
        asked.recv().unwrap();
        assert_eq!(network.read(last), u32::checked_sub(wave, 1));
        network.source("a").tell(cells.at(0), Max(wave + 1)).unwrap();
        answer.send(()).unwrap();
    }
}
