//! The scheduler's promise and the rewrite's five, on random networks with cycles.

use std::collections::BTreeSet;

use fastrand::Rng;
use propnet::provenance::{self, Cause, Explanation};
use propnet::{Network, Options, Wait};

use crate::random::{Cluster, Design, Handles, Tell, Toy, believed, for_each_seed, with_any_toy};

fn tells<L: Toy>(random: &mut Rng, hosts: usize) -> Vec<Tell<L>> {
    // A source for each, so that an explanation gets no help from a source's other tells.
    let tell = |number| Tell {
        source: format!("s{}/{number}", number % 3),
        ..Tell::random(random, hosts)
    };
    (0..10).map(tell).collect()
}

/// Two threads tell at once, while the workers fire.
fn tell_all<L: Toy>(network: &Network, handles: &Handles<L>, tells: &[Tell<L>]) {
    std::thread::scope(|scope| {
        for half in tells.chunks(tells.len() / 2) {
            scope.spawn(move || half.iter().for_each(|tell| handles.tell(network, tell)));
        }
    });
}

#[test]
fn any_number_of_threads_settles_as_the_reference_does_with_the_rewrite_or_without() {
    fn property<L: Toy>(random: &mut Rng) {
        let (design, tells) = (Design::random(random, 1), tells::<L>(random, 1));
        let expected = &design.settled(&tells)[0];
        for (threads, traced) in
            [1, 2, 8].into_iter().flat_map(|threads| [(threads, false), (threads, true)])
        {
            let ((plan, handles), options) =
                (design.blueprint(0), Options::default().threads(threads));
            let network = match traced {
                true => Network::clone(&provenance::rewrite(plan).start_with(options).unwrap()),
                false => plan.start_with(options).unwrap(),
            };
            tell_all(&network, &handles, &tells);
            network.settle().wait().unwrap();
            assert_eq!(handles.state(&network), *expected, "{threads} threads, traced: {traced}");
            handles.assert_views(&network, expected);
        }
    }
    for_each_seed(400, with_any_toy!(property));
}

#[test]
fn retractions_and_collections_that_race_with_real_threads_end_as_a_fresh_run() {
    fn property<L: Toy>(random: &mut Rng) {
        let (design, tells) = (Design::random(random, 1), tells::<L>(random, 1));
        let (plan, handles) = design.blueprint(0);
        let network = provenance::rewrite(plan).start_with(Options::default().threads(4)).unwrap();
        std::thread::scope(|scope| {
            scope.spawn(|| tell_all(&network, &handles, &tells));
            scope.spawn(|| handles.force_collection(&network));
            for _ in 0..6 {
                let source = &tells[random.usize(..tells.len())].source;
                let ruling = if random.u8(..4) > 0 {
                    network.retract(source)
                } else {
                    network.restore(&source[..2])
                };
                ruling.detach().unwrap();
                std::thread::yield_now();
            }
        });
        network.settle().wait().unwrap();
        let expected = &design.settled(believed(&tells, &network.rulings()))[0];
        assert_eq!(handles.state(&network), *expected);
        handles.assert_views(&network, expected);
    }
    for_each_seed(1000, with_any_toy!(property));
}

#[test]
fn explanations_are_sufficient_tight_and_well_founded_also_once_the_other_hosts_are_gone() {
    fn property<L: Toy>(random: &mut Rng) {
        let hosts = random.usize(1..=3);
        let (design, tells) = (Design::random(random, hosts), tells::<L>(random, hosts));
        let mut cluster = Cluster::<L>::new(&design);
        for tell in &tells {
            let host = &cluster.hosts[tell.host];
            host.handles.tell(&host.network, tell);
            (0..random.usize(..20)).for_each(|_| cluster.step(random));
        }
        cluster.settle(random);

        let number = random.usize(..hosts);
        let survivor = cluster.hosts.swap_remove(number);
        drop(cluster);
        let (network, handles) = (&survivor.network, &survivor.handles);
        let replay = |why: &Explanation| {
            let sources = why.sources();
            design
                .settled(tells.iter().filter(|tell| sources.contains(&&*tell.source)))
                .swap_remove(number)
        };
        for (spot, value) in handles.state(network) {
            let why = handles.why(network, spot);
            assert_eq!(replay(&why).get(&spot), Some(&value), "not sufficient:\n{why}");
            assert_tight(&why, &value);
            assert_well_founded(&why);
        }
        let why = network.why(handles.balance);
        handles.assert_views(network, &replay(&why));
        assert_well_founded(&why);
    }
    for_each_seed(1000, with_any_toy!(property));
}

#[test]
fn a_shrunk_explanation_gives_the_value_and_has_no_spare_source() {
    fn property<L: Toy>(random: &mut Rng) {
        let (design, tells) = (Design::random(random, 1), tells::<L>(random, 1));
        let (plan, handles) = design.blueprint(0);
        let network = provenance::rewrite(plan).start_with(Options::default().threads(0)).unwrap();
        for tell in &tells {
            handles.tell(&network, tell);
            network.settle().wait().unwrap();
        }
        let state = handles.state(&network);
        assert_eq!(network.contradictions().is_empty(), !state.values().any(L::is_contradiction));
        for (spot, value) in state {
            let suffice = |sources: &[&str]| {
                let state = &design
                    .settled(tells.iter().filter(|tell| sources.contains(&&*tell.source)))[0];
                if value.is_contradiction() {
                    state.values().any(L::is_contradiction)
                } else {
                    state.get(&spot) == Some(&value)
                }
            };
            let why = handles.why(&network, spot);
            let needed = network.shrink(&why).unwrap();
            assert!(suffice(&needed), "{needed:?} of\n{why}");
            assert!(
                (0..needed.len()).all(|at| !suffice(&[&needed[..at], &needed[at + 1..]].concat())),
                "{needed:?}"
            );
        }
    }
    for_each_seed(300, with_any_toy!(property));
}

fn assert_tight<L: Toy>(why: &Explanation, value: &L) {
    let writes =
        why.roots.iter().map(|&root| L::parse(why.steps[root].written.value.as_ref().unwrap()));
    let writes = Vec::from_iter(writes);
    let merged_without = |left_out| {
        let mut others =
            writes.iter().enumerate().filter(|(at, _)| *at != left_out).map(|(_, write)| write);
        let first = others.next()?.clone();
        Some(others.fold(first, |mut all, write| {
            all.merge(write);
            all
        }))
    };
    assert_eq!(
        merged_without(usize::MAX).as_ref(),
        Some(value),
        "the writes do not add up:\n{why}"
    );
    assert!(
        (0..writes.len()).all(|at| merged_without(at).as_ref() != Some(value)),
        "one is spare:\n{why}"
    );

    // An operator names one record of each input, however many there are.
    for step in &why.steps {
        let Cause::Derived { propagator, from, .. } = &step.cause else { continue };
        let inputs = match &**propagator {
            "Map" | "Filter" | "Group" => 1,
            "Join" => 2,
            _ => continue,
        };
        let read =
            from.iter().map(|&from| &why.steps[from].written).filter(|read| read.key.is_some());
        let records = BTreeSet::from_iter(read.map(|read| (&read.cell, &read.key)));
        assert!(records.len() <= inputs, "{step} names too many records:\n{why}");
    }
}

fn assert_well_founded(why: &Explanation) {
    for (position, step) in why.steps.iter().enumerate() {
        assert!(step.cause.from().iter().all(|&from| from < position), "a cycle:\n{why}");
        // These networks have no constants, so every chain must end at a source.
        assert!(
            !matches!(&step.cause, Cause::Derived { from, .. } if from.is_empty()),
            "no root:\n{why}"
        );
    }
}
