//! What a network has when it is started again.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Duration;

use propnet::hooks::{MemoryDisk, step_store, store_status};
use propnet::lattice::{Max, Set};
use propnet::provenance::{Tracing, rewrite};
use propnet::{Blueprint, Network, Options, Table, Wait};
use tempfile::tempdir;

use super::Clinic;

fn plain(folder: &std::path::Path) -> (Network, Table<u32, Max<u64>>) {
    let mut plan = Blueprint::new("plain");
    let highs = plan.table("highs");
    (plan.start_with(Options::default().store(folder)).unwrap(), highs)
}

#[test]
fn dropping_a_network_saves_what_it_was_told() {
    let folder = tempdir().unwrap();
    let expected = BTreeMap::from_iter((0..200_000).map(|key| (key, Max(u64::from(key) * 7))));
    let (network, highs) = plain(folder.path());
    network.source("s").tell_all(highs, expected.clone()).unwrap();
    drop(network);
    assert!(plain(folder.path()).0.snapshot(highs) == expected);
}

#[test]
fn explanations_inputs_and_rulings_outlast_restarts() {
    let folder = tempdir().unwrap();
    let clinic = Clinic::open(folder.path());
    clinic.admit("desk/1", "east", "zed");
    // It changes nothing, and is all that is left once the first is retracted.
    clinic.admit("phone/1", "east", "zed");
    clinic.admit("desk/2", "west", "amy");
    let east = clinic.shouted.at("east".to_owned());
    let why = clinic.why(east.clone()).to_string();
    drop(clinic);

    let clinic = Clinic::open(folder.path());
    assert_eq!(clinic.impact("desk/1").unwrap().to_string(), "1 in last, 1 in names, 1 in shouted");
    assert_eq!(clinic.why(east.clone()).to_string(), why);
    drop(clinic);

    let clinic = Clinic::open(folder.path());
    let ruling = clinic.retract("desk").because("a drill").wait().unwrap().ruling;
    drop(clinic);

    let clinic = Clinic::open(folder.path());
    assert_eq!(clinic.rulings(), [ruling]);
    assert_eq!((clinic.shouted("east"), clinic.shouted("west")), (Some("ZED".into()), None));
    assert_eq!(clinic.why(east).sources(), ["phone/1"]);
    clinic.restore("desk").wait().unwrap();
    assert_eq!(clinic.shouted("west").as_deref(), Some("AMY"));
}

#[test]
fn a_cell_that_is_grown_late_gets_its_writes_but_not_those_retracted_meanwhile() {
    let folder = tempdir().unwrap();
    let start = || {
        let mut plan = Blueprint::new("growing");
        let early = plan.table::<u8, Max<u8>>("early");
        (rewrite(plan).start_with(Options::default().store(folder.path())).unwrap(), early)
    };
    let (network, early) = start();
    let grown = network.grow(|plan| {
        let late = plan.table::<u8, Max<u8>>("late");
        plan.map("copy", early, late, |_, value| *value);
    });
    grown.unwrap();
    network.source("s").tell_records(early, [(1, 1, Max(10)), (2, 2, Max(20))]).unwrap();
    network.settle().wait().unwrap();
    drop(network);

    let (network, _) = start();
    network.retract("s/1").wait().unwrap();
    network.compact().wait().unwrap();
    let late = network.grow(|plan| plan.table::<u8, Max<u8>>("late")).unwrap();
    assert_eq!(network.snapshot(late), BTreeMap::from([(2, Max(20))]));
    assert_eq!(network.why(late.at(2)).sources(), ["s/2"]);
}

#[test]
fn a_write_that_covered_a_large_value_comes_back_whole() {
    let folder = tempdir().unwrap();
    let start = |copies: bool| {
        let mut plan = Blueprint::new("covering");
        let [small, large, all] = ["small", "large", "all"].map(|name| plan.cell::<Set<u8>>(name));
        for input in [small, large].into_iter().filter(|_| copies) {
            plan.propagator("copy", input, all, |set| set);
        }
        let options = Options::default().store(folder.path());
        (rewrite(plan).start_with(options).unwrap(), [small, large, all])
    };
    let (network, [small, large, all]) = start(true);
    for (source, cell, size) in [("a", small, 100), ("b", large, 101)] {
        network.source(source).tell(cell, (0..size).collect()).unwrap();
        network.settle().wait().unwrap();
    }
    network.retract("a").wait().unwrap();
    drop(network);
    assert_eq!(start(false).0.read(all), Some((0..101).collect()));
}

#[test]
fn no_commit_has_a_write_without_the_input_that_it_came_from() {
    let disk = MemoryDisk::default();
    let start = |options: Options, copies: bool| {
        let mut plan = Blueprint::new("copying");
        let [told, copied] = ["told", "copied"].map(|name| plan.table::<u8, Max<u32>>(name));
        if copies {
            plan.map("copy", told, copied, |_, value| *value);
        }
        (plan.start_with(options.store_in_memory(disk.clone())).unwrap(), told, copied)
    };
    let (network, told, _) = start(Options::default(), true);
    let is_over = AtomicBool::new(false);
    let saved = std::thread::scope(|scope| {
        scope.spawn(|| {
            for value in (0..).take_while(|_| !is_over.load(Relaxed)) {
                network.source("s").tell_all(told, (0..100).map(|key| (key, Max(value)))).unwrap();
            }
        });
        let states = (0..).filter(|_| step_store(&network)).take(900).map(|_: u64| {
            let (restarted, told, copied) = start(Options::default().threads(0), false);
            (restarted.snapshot(told), restarted.snapshot(copied))
        });
        let states = Vec::from_iter(states);
        is_over.store(true, Relaxed);
        states
    });
    assert!(saved.iter().any(|(_, copied)| !copied.is_empty()));
    for (told, copied) in saved {
        assert!(
            copied.iter().all(|(key, copy)| told.get(key).is_some_and(|told| told.0 >= copy.0))
        );
    }
}

#[test]
fn a_compaction_that_fails_gives_its_caller_the_error_and_saving_goes_on() {
    let folder = tempdir().unwrap();
    let (network, table) = plain(folder.path());
    std::fs::create_dir(folder.path().join("store.redb.new")).unwrap();
    let error = network.compact().wait().unwrap_err().to_string();
    assert!(error.contains("store.redb.new"), "{error}");
    network.source("s").tell(table.at(1), Max(1)).unwrap();
    network.saved().wait().unwrap();
}

#[test]
fn folded_inputs_stay_folded() {
    let folder = tempdir().unwrap();
    let start = || {
        let mut plan = Blueprint::new("folding");
        let [told, copies] = ["told", "copies"].map(|name| plan.table::<u32, Max<u32>>(name));
        plan.map("copy", told, copies, |_, value| *value);
        let plan = Tracing::default().fold_after(told, Duration::ZERO).rewrite(plan);
        (plan.start_with(Options::default().store(folder.path())).unwrap(), told, copies)
    };
    let (network, told, copies) = start();
    for records in [0..10, 10..10_000] {
        network.source("s").tell_records(told, records.map(|n| (n.into(), n, Max(n)))).unwrap();
        network.settle().wait().unwrap();
    }
    drop(network);

    let (network, ..) = start();
    assert_eq!(network.why(copies.at(3)).sources(), ["folded"]);
    network.compact().wait().unwrap();
    drop(network);

    let (network, ..) = start();
    network.retract("s/3").wait().unwrap();
    assert_eq!(network.read(copies.at(3)), Some(Max(3)));
    network.retract("folded").wait().unwrap();
    assert_eq!(network.read(copies.at(3)), None);
}

#[test]
fn a_large_set_that_grew_by_deltas_comes_back_without_its_retracted_parts() {
    let folder = tempdir().unwrap();
    let start = || {
        let mut plan = Blueprint::new("set");
        let seen = plan.cell::<Set<u32>>("seen");
        (rewrite(plan).start_with(Options::default().store(folder.path())).unwrap(), seen)
    };
    let (network, seen) = start();
    for part in 0..40 {
        let numbers = Set::from_iter(part * 50..(part + 1) * 50);
        network.source(format!("s/{part}")).tell(seen, numbers).unwrap();
        network.saved().wait().unwrap();
        if part == 30 {
            network.retract("s/20").wait().unwrap();
        }
    }
    drop(network);
    assert_eq!(start().0.read(seen), Some(Set::from_iter((0..1000).chain(1050..2000))));
}

#[test]
fn writers_that_wait_at_the_same_time_share_commits() {
    let folder = tempdir().unwrap();
    let (network, highs) = plain(folder.path());
    let (writers, turn) = (32, std::sync::Barrier::new(32));
    std::thread::scope(|scope| {
        for key in 0..writers {
            let (network, turn) = (&network, &turn);
            scope.spawn(move || {
                for value in 0..20 {
                    network.source("s").tell(highs.at(key), Max(value)).unwrap();
                    turn.wait();
                    network.saved().wait().unwrap();
                }
            });
        }
    });
    let commits = store_status(&network).unwrap().commits;
    assert!((20..640).contains(&commits), "{commits} commits for 640 writes");
}

#[test]
fn a_store_that_is_written_for_long_stays_the_size_of_its_cells() {
    let folder = tempdir().unwrap();
    let mut plan = Blueprint::new("churn");
    let [told, copies] = ["told", "copies"].map(|name| plan.table::<u32, Max<u32>>(name));
    // A long name makes each derivation large, so that the test is short.
    plan.map("copy ".repeat(400), told, copies, |_, value| *value);
    let network = rewrite(plan).start_with(Options::default().store(folder.path())).unwrap();
    let mut largest = 0;
    for round in 0..600 {
        network.source("s").tell_all(told, (0..250).map(|key| (key, Max(round)))).unwrap();
        network.settle().wait().unwrap();
        largest = largest.max(store_status(&network).unwrap().bytes);
    }
    // Up to 35 MB gather between two compactions, depending on when the ledger was last collected.
    // They fill half of each page, and the file grows by doubling.
    assert!(largest < 200 << 20, "{largest} bytes, where 300 MB of derivations were written");
    assert_eq!(network.why(copies.at(7)).sources(), ["s"]);
}
