//! Keyed operators on tables that are large enough to be split into lanes and batches.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use propnet::lattice::{Max, Set};
use propnet::{Blueprint, Options, Wait, provenance};

fn closure_of(edges: &[(u32, u32)]) -> BTreeSet<(u32, u32)> {
    let mut successors = BTreeMap::<u32, Vec<u32>>::new();
    edges.iter().for_each(|&(from, to)| successors.entry(from).or_default().push(to));
    let (mut pairs, mut stack) = (BTreeSet::new(), edges.to_vec());
    while let Some((from, to)) = stack.pop() {
        if pairs.insert((from, to)) {
            stack.extend(successors.get(&to).into_iter().flatten().map(|&next| (from, next)));
        }
    }
    pairs
}

#[test]
fn a_recursive_join_finds_the_transitive_closure_and_takes_edges_back() {
    let mut random = fastrand::Rng::with_seed(2);
    let graph = Vec::from_iter((0..1200).map(|_| (random.u32(..500), random.u32(..500))));
    for threads in [1, 3] {
        let mut plan = Blueprint::new("closure");
        let [edges, paths] = ["edges", "paths"].map(|name| plan.table::<(u32, u32), ()>(name));
        plan.map("one step", edges, paths, |_, ()| ());
        plan.join("one more", paths, edges).on(|path| path.1, |edge| edge.0).into(
            paths,
            |path, edge| (path.0, edge.1),
            |_, _| (),
        );
        let network =
            provenance::rewrite(plan).start_with(Options::default().threads(threads)).unwrap();
        network
            .source("old")
            .tell_all(edges, graph[..1100].iter().map(|&edge| (edge, ())))
            .unwrap();
        network
            .source("new")
            .tell_all(edges, graph[1100..].iter().map(|&edge| (edge, ())))
            .unwrap();
        network.settle().wait().unwrap();
        assert!(network.snapshot(paths).into_keys().eq(closure_of(&graph)));

        network.retract("new").wait().unwrap();
        assert!(network.snapshot(paths).into_keys().eq(closure_of(&graph[..1100])));
    }
}

#[test]
fn a_change_and_a_retraction_work_only_on_their_own_group() {
    let (mut plan, calls) = (Blueprint::new("groups"), Arc::new(AtomicUsize::new(0)));
    let (rows, tops) = (plan.table::<u32, Max<u32>>("rows"), plan.table::<u32, Max<u32>>("tops"));
    let counter = Arc::clone(&calls);
    plan.group(
        "top",
        rows,
        tops,
        |row| row / 10,
        move |_, value| {
            counter.fetch_add(1, Relaxed);
            *value
        },
    );
    let network = provenance::rewrite(plan).start().unwrap();
    network
        .source("file")
        .tell_records(rows, (0..100_000).map(|row| (row.into(), row, Max(row))))
        .unwrap();
    network.settle().wait().unwrap();
    assert_eq!(calls.swap(0, Relaxed), 100_000);

    network.source("fix").tell(rows.at(12), Max(500)).unwrap();
    network.settle().wait().unwrap();
    assert_eq!((network.read(tops.at(1)), calls.swap(0, Relaxed)), (Some(Max(500)), 1));

    network.retract("file/59").wait().unwrap();
    assert_eq!((network.read(tops.at(5)), calls.swap(0, Relaxed)), (Some(Max(58)), 9));
    network.retract("file/50").wait().unwrap();
    assert_eq!((network.read(tops.at(5)), calls.swap(0, Relaxed)), (Some(Max(58)), 0));
}

#[test]
fn a_panic_on_one_row_leaves_the_others() {
    let mut plan = Blueprint::new("fragile");
    let (rows, kept) = (plan.table::<u32, ()>("rows"), plan.table::<(), Set<u32>>("kept"));
    plan.group(
        "collect",
        rows,
        kept,
        |_| (),
        |&row, ()| if row == 7 { panic!("seven") } else { Set::of(row) },
    );
    let network = plan.start().unwrap();
    network.source("a").tell_all(rows, (0..1000).map(|row| (row, ()))).unwrap();
    assert_eq!(
        network.settle().wait().unwrap_err().to_string(),
        "propagator \"collect\" panicked: seven"
    );
    assert_eq!(network.read(kept.at(())), Some((0..1000).filter(|&row| row != 7).collect()));
}
