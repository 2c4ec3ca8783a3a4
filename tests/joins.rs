//! Recursive joins that are large enough to take their faster ways.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, mpsc};

use fastrand::Rng;
use propnet::lattice::{Flag, Lattice, Max, Min};
use propnet::{Blueprint, Options, Table, Wait, provenance};

use crate::random::for_each_seed;

type Edge = ((u32, u32), u32);

fn graph(random: &mut Rng, nodes: u32, edges: usize) -> Vec<Edge> {
    let edge = |_| ((random.u32(..nodes), random.u32(..nodes)), random.u32(1..100));
    (0..edges).map(edge).collect()
}

/// Bellman and Ford's algorithm.
fn best<L: Lattice>(
    edges: &[Edge],
    from: u32,
    start: L,
    add: fn(&L, u32) -> L,
) -> BTreeMap<u32, L> {
    let (mut found, mut changed) = (BTreeMap::from([(from, start)]), true);
    while std::mem::take(&mut changed) {
        for &((from, to), length) in edges {
            let Some(offer) = found.get(&from).map(|so_far| add(so_far, length)) else { continue };
            if found.get(&to).is_none_or(|held| !held.covers(&offer)) {
                found.insert(to, offer);
                changed = true;
            }
        }
    }
    found
}

fn shorter(so_far: &Min<u32>, length: u32) -> Min<u32> {
    Min(so_far.0 + length)
}

/// The paths far outnumber the edges, so lanes match them against copies of the edges, which other
/// threads meanwhile add to, shorten and retract.
#[test]
fn all_shortest_paths_are_found_while_the_edges_change() {
    const NODES: u32 = 220;
    for_each_seed(6, |random| {
        let mut edges = graph(random, NODES, 640);
        edges.extend(Vec::from_iter(edges[..60].iter().map(|&(ends, length)| (ends, length / 2))));
        let (mut plan, clustered) = (Blueprint::new("all paths"), random.bool());
        let [lengths, paths]: [Table<(u32, u32), Min<u32>>; 2] = ["edges", "paths"]
            .map(|name| if clustered { plan.clustered_table(name) } else { plan.table(name) });
        if random.bool() {
            plan.join("extend", paths, lengths).on(|path| path.1, |edge| edge.0).into(
                paths,
                |path, edge| (path.0, edge.1),
                |(_, so_far), (_, length)| shorter(so_far, length.0),
            );
        } else {
            plan.join("extend", lengths, paths).on(|edge| edge.0, |path| path.1).into(
                paths,
                |edge, path| (path.0, edge.1),
                |(_, length), (_, so_far)| shorter(so_far, length.0),
            );
        }
        let options = Options::default().threads(random.usize(1..4));
        let network = provenance::rewrite(plan).start_with(options).unwrap();
        let tell = |source, edges: &[Edge]| {
            let edges = edges.iter().map(|&(ends, length)| (ends, Min(length)));
            network.source(source).tell_all(lengths, edges).unwrap();
        };
        let is_right_for = |edges: &[Edge]| {
            let from = |from| {
                let reached = best(edges, from, Min(0), shorter);
                reached.into_iter().map(move |(to, length)| ((from, to), length))
            };
            network.snapshot(paths).into_iter().eq((0..NODES).flat_map(from))
        };

        tell("old", &edges[..500]);
        network.source("start").tell_all(paths, (0..NODES).map(|at| ((at, at), Min(0)))).unwrap();
        for few in edges[500..].chunks(10) {
            // Each goes in at another stage of the work.
            network.snapshot(paths);
            tell("new", few);
        }
        network.settle().wait().unwrap();
        assert!(is_right_for(&edges));
        network.retract("new").wait().unwrap();
        assert!(is_right_for(&edges[..500]));
    });
}

/// A relation's values never change, so a pair that is missed once is never made up for.
#[test]
fn every_pair_is_made_while_a_joins_small_side_grows() {
    const ROWS: u32 = 120_000;
    const KEYS: u32 = 300;
    for_each_seed(6, |random| {
        let mut plan = Blueprint::new("lookup");
        let [large, small, pairs] =
            ["large", "small", "pairs"].map(|name| plan.table::<(u32, u32), ()>(name));
        let ((ask, asked), go) = (mpsc::channel(), plan.cell::<Flag>("go"));
        // It all comes at once, and some rows hold their lane up until the small side has grown.
        plan.propagator("fill", go, large, |_| (0..ROWS).map(|row| ((row, row % KEYS), ())));
        let pause = move |row: &(u32, u32)| {
            if row.0.is_multiple_of(997) {
                let (done, wait) = mpsc::channel::<()>();
                _ = ask.send(done).map(|()| wait.recv());
            }
            row.1
        };
        match random.bool() {
            true => plan.join("look up", small, large).on(|row| row.0, pause).into(
                pairs,
                |b, a| (a.0, b.1),
                |_, _| (),
            ),
            false => plan.join("look up", large, small).on(pause, |row| row.0).into(
                pairs,
                |a, b| (a.0, b.1),
                |_, _| (),
            ),
        }
        let network = plan.start_with(Options::default().threads(random.usize(2..4))).unwrap();
        let mut told = Vec::from_iter((0..KEYS * 2 / 3).map(|key| (key, 0)));
        network.source("a").tell_all(small, told.iter().map(|&row| (row, ()))).unwrap();
        network.settle().wait().unwrap();

        network.source("a").tell(go, Flag(true)).unwrap();
        for (tag, _done) in (1..=ROWS.div_ceil(997)).zip(asked) {
            // Until then, the small side is left alone, so that a lane will copy it.
            if tag > 100 {
                told.push((random.u32(..KEYS), tag));
                network.source("a").tell(small.at(told[told.len() - 1]), ()).unwrap();
            }
        }
        network.settle().wait().unwrap();
        told.extend((0..KEYS).map(|key| (key, u32::MAX)));
        network.source("a").tell_all(small, told.iter().map(|&row| (row, ()))).unwrap();
        network.settle().wait().unwrap();

        let matches =
            |&(key, tag): &_| (key..ROWS).step_by(KEYS as usize).map(move |row| (row, tag));
        let expected = BTreeSet::from_iter(told.iter().flat_map(matches));
        assert!(network.snapshot(pairs).into_keys().eq(expected));
    });
}

/// Here lanes also break off, for another that has been woken meanwhile.
#[test]
fn every_pair_is_made_while_both_sides_are_told() {
    const ROWS: u32 = 150_000;
    for_each_seed(4, |random| {
        let mut plan = Blueprint::new("lookup");
        let [large, small, pairs] =
            ["large", "small", "pairs"].map(|name| plan.table::<(u32, u32), ()>(name));
        plan.join("look up", large, small).on(|row| row.1, |row| row.0).into(
            pairs,
            |a, b| (a.0, b.1),
            |_, _| (),
        );
        let network = plan.start_with(Options::default().threads(random.usize(2..5))).unwrap();
        let source = network.source("a");
        source.tell_all(small, (0..200).map(|key| ((key, 0), ()))).unwrap();
        std::thread::scope(|scope| {
            scope.spawn(|| {
                source.tell_all(large, (0..ROWS).map(|row| ((row, row % 300), ()))).unwrap();
            });
            for key in 0..300 {
                source.tell(small.at((key, 1)), ()).unwrap();
                network.read(pairs.at((key, 0)));
                std::thread::yield_now();
            }
        });
        network.settle().wait().unwrap();
        source.tell_all(small, (0..300).map(|key| ((key, 2), ()))).unwrap();
        network.settle().wait().unwrap();
        let expected =
            (0..ROWS).flat_map(|row| (u32::from(row % 300 >= 200)..3).map(move |tag| (row, tag)));
        assert!(network.snapshot(pairs).into_keys().eq(expected));
    });
}

/// The best lengths from node 0, and how many offers that took.
fn search<L: Lattice>(
    edges: &[Edge],
    start: L,
    add: fn(&L, u32) -> L,
) -> (BTreeMap<u32, L>, usize) {
    let (mut plan, offers) = (Blueprint::new("search"), Arc::new(AtomicUsize::new(0)));
    let (lengths, found) = (plan.table::<Edge, ()>("edges"), plan.table::<u32, L>("found"));
    let counter = Arc::clone(&offers);
    plan.join("extend", found, lengths).on(|node| *node, |((from, _), _)| *from).into(
        found,
        |_, ((_, to), _)| *to,
        move |(_, so_far), ((_, length), ())| {
            counter.fetch_add(1, Relaxed);
            add(so_far, *length)
        },
    );
    let network = plan.start_with(Options::default().threads(0)).unwrap();
    network.source("a").tell_all(lengths, edges.iter().map(|&edge| (edge, ()))).unwrap();
    network.source("a").tell(found.at(0), start).unwrap();
    network.settle().wait().unwrap();
    (network.snapshot(found), offers.load(Relaxed))
}

#[test]
fn a_search_for_shortest_paths_follows_few_edges_twice() {
    let edges = graph(&mut Rng::with_seed(1), 20_000, 100_000);
    let (found, offers) = search(&edges, Min(0), shorter);
    assert_eq!(found, best(&edges, 0, Min(0), shorter));
    assert!(offers < edges.len() * 3 / 2, "{offers}");
}

#[test]
fn longest_paths_are_found_too_though_best_first_is_the_wrong_order_for_them() {
    let mut edges = graph(&mut Rng::with_seed(1), 5000, 40_000);
    edges.retain(|((from, to), _)| from < to);
    edges.extend((1..5000).map(|to| ((0, to), 1)));
    edges.sort_unstable();
    let longer = |so_far: &Max<u32>, length| Max(so_far.0 + length);
    assert_eq!(search(&edges, Max(0), longer).0, best(&edges, 0, Max(0), longer));
}

#[test]
fn a_join_that_does_not_converge_takes_no_more_steps_than_its_budget() {
    let (mut plan, steps) = (Blueprint::new("negative loop"), Arc::new(AtomicUsize::new(0)));
    let (loops, found) = (plan.table::<u8, ()>("loops"), plan.table::<u8, Min<i64>>("found"));
    let counter = Arc::clone(&steps);
    plan.join("go round", found, loops).on(u8::clone, u8::clone).into(
        found,
        |_, to| *to,
        move |(_, so_far), _| {
            counter.fetch_add(1, Relaxed);
            Min(so_far.0 - 1)
        },
    );
    let network = plan.start_with(Options::default().threads(0).firing_budget(1000)).unwrap();
    network.source("a").tell(loops.at(0), ()).unwrap();
    network.source("a").tell(found.at(0), Min(0)).unwrap();
    assert!(network.settle().wait().unwrap_err().to_string().contains("halted after 1000 firings"));
    assert!((990..1100).contains(&steps.load(Relaxed)), "{steps:?}");
}
