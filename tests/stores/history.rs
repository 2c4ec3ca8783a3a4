//! Derivations that are read from disk on demand.

use std::path::Path;

use propnet::lattice::Max;
use propnet::provenance::{TracedNetwork, Tracing};
use propnet::{Blueprint, Cell, Options, Wait};
use tempfile::tempdir;

use super::Clinic;

/// A count that goes up to its limit a step at a time, so that it rests on all its earlier values.
fn counter(folder: &Path, tracing: Tracing) -> (TracedNetwork, [Cell<Max<u32>>; 2]) {
    let mut plan = Blueprint::new("counter");
    let cells @ [count, limit] = ["count", "limit"].map(|name| plan.cell::<Max<u32>>(name));
    plan.propagator("step", (count, limit), count, |(Max(count), Max(limit))| {
        Max(limit.min(count + 1))
    });
    (tracing.rewrite(plan).start_with(Options::default().store(folder)).unwrap(), cells)
}

fn count_up(network: &TracedNetwork, [count, limit]: [Cell<Max<u32>>; 2]) {
    network.source("start").tell(count, Max(0)).unwrap();
    for round in 1..=60 {
        network.source(format!("limits/{round}")).tell(limit, Max(round * 1000)).unwrap();
        network.settle().wait().unwrap();
        assert!(network.derivations() < 20_000, "{} in memory", network.derivations());
    }
}

#[test]
fn a_long_chain_is_explained_and_retracted_though_memory_holds_little_of_it() {
    let folder = tempdir().unwrap();
    let (network, cells @ [count, _]) = counter(folder.path(), Tracing::default());
    count_up(&network, cells);
    assert_eq!(network.impact("limits/2").unwrap().to_string(), "1 in count");
    drop(network);

    let (network, _) = counter(folder.path(), Tracing::default());
    assert!(network.derivations() < 100);
    let why = network.why(count);
    assert_eq!((why.steps.len(), why.sources().len()), (60_061, 61));
    drop(network);

    let (network, _) = counter(folder.path(), Tracing::default());
    assert!(network.retract("start").wait().unwrap().seen);
    assert_eq!(network.read(count), None);
}

#[test]
fn a_history_is_kept_on_disk_and_not_in_memory() {
    let (folder, tracing) = (tempdir().unwrap(), Tracing::default().with_history());
    let (network, cells @ [count, limit]) = counter(folder.path(), tracing.clone());
    count_up(&network, cells);
    network.compact().wait().unwrap();
    drop(network);

    let (network, _) = counter(folder.path(), tracing);
    network.source("limits/61").tell(limit, Max(60_005)).unwrap();
    network.settle().wait().unwrap();
    let limits = (1..=61).map(|round| format!("limits/{round}"));
    assert!(network.history(limit).sources().into_iter().eq(limits));
    assert!(network.derivations() < 200);
    assert_eq!(network.history(count).roots.len(), 60_006);
}

#[test]
fn a_history_marks_what_was_retracted_before_a_restart() {
    let folder = tempdir().unwrap();
    let open = || Clinic::open_with(folder.path(), Tracing::default().with_history()).unwrap();
    let clinic = open();
    clinic.admit("desk/1", "east", "amy");
    clinic.admit("desk/2", "east", "zed");
    clinic.retract("desk/2").wait().unwrap();
    drop(clinic);

    let clinic = open();
    let history = clinic.history(clinic.shouted.at("east".to_owned()));
    let writes = Vec::from_iter(history.roots.iter().map(|&root| history.steps[root].to_string()));
    let expected = [
        "shouted[\"east\"], by \"shout\"",
        "shouted[\"east\"], by \"shout\" (retracted)",
        "shouted[\"east\"] = Max(\"AMY\"), by \"shout\"",
    ];
    assert_eq!(writes, expected);
}
