//! The simulator itself, and fleets that only it can run.

use std::panic::catch_unwind;
use std::time::Duration;

use propnet_net::simulation::{Conditions, Simulation, for_each_seed};
use propnet_net::{Mirror, Notice};
use propnet_provenance::Tracing;
use propnet_runtime::lattice::Max;
use propnet_runtime::{Blueprint, SettleError, Table};

fn plan() -> (Blueprint, Table<usize, Max<u32>>) {
    let mut plan = Blueprint::new("fleet");
    let readings = plan.table("readings");
    plan.mirror(readings);
    (plan, readings)
}

fn name(host: usize) -> String {
    format!("h{host}")
}

/// Whether the first host dials the second, which has a lower number, in a fleet of some size.
type Topology = fn(usize, usize, usize) -> bool;

const TOPOLOGIES: [(&str, Topology); 4] = [
    ("star", |_, b, _| b == 0),
    ("tree", |a, b, _| b == (a - 1) / 2),
    ("ring", |a, b, hosts| a == b + 1 || (a, b) == (hosts - 1, 0)),
    ("mesh", |_, _, _| true),
];

fn fleet(seed: u64, hosts: usize, dials: Topology) -> Simulation {
    let mut sim = Simulation::new(seed);
    for a in 0..hosts {
        sim.add_host(&name(a), |options| plan().0.start_with(options));
        (0..a).filter(|&b| dials(a, b, hosts)).for_each(|b| sim.link(&name(a), &name(b)));
    }
    sim
}

fn tell(sim: &Simulation, host: usize, value: u32) {
    sim.network(&name(host)).source("meter").tell(plan().1.at(host), Max(value)).unwrap();
}

fn assert_all_have(sim: &Simulation, keys: usize, value: u32) {
    for host in sim.hosts() {
        let readings = sim.network(host).snapshot(plan().1);
        assert!(readings.into_iter().eq((0..keys).map(|key| (key, Max(value)))), "on {host}");
    }
}

#[test]
fn a_hundred_hosts_converge_through_loss_partitions_and_crashes() {
    let mut sim = fleet(1, 100, |a, b, _| b == (a - 1) / 2 || a == b + 7);
    sim.set_conditions(Conditions::default().loss(0.2));
    for host in 0..100 {
        if !sim.is_up(&name(host)) {
            sim.restart(&name(host));
        }
        let source = sim.network(&name(host)).source("meter").on_hosts(1);
        sim.run(&name(host), source.tell(plan().1.at(host), Max(1)).unwrap()).unwrap();
        sim.disturb();
    }
    sim.recover();
    sim.settle().unwrap();
    assert_all_have(&sim, 100, 1);
}

/// With `--nocapture`, it prints the table in `docs/simulation.md`.
#[test]
fn a_write_crosses_each_link_once_or_twice_whatever_the_topology() {
    for (topology, dials) in TOPOLOGIES {
        let sizes = if topology == "mesh" { [10, 30] } else { [10, 100] };
        for hosts in sizes {
            let mut sim = fleet(1, hosts, dials);
            sim.run_for(Duration::from_secs(5));
            let linking = sim.bytes_sent();
            for host in 0..hosts {
                tell(&sim, host, 1);
                sim.run_for(Duration::from_millis(400));
            }
            assert_all_have(&sim, hosts, 1);
            let (write, before) = ((sim.bytes_sent() - linking) / hosts as u64, sim.bytes_sent());
            sim.settle().unwrap();
            let settling = sim.bytes_sent() - before;

            let pairs = (0..hosts).flat_map(|a| (0..a).map(move |b| (a, b)));
            let links = pairs.filter(|&(a, b)| dials(a, b, hosts)).count() as u64;
            println!("| {topology} | {hosts} | {links} | {write} | {linking} | {settling} |");
            // Each host passes it on along all its links, but for the one that it came by.
            assert!(
                write <= 32 * (2 * links - (hosts as u64 - 1)),
                "{write} bytes in a {topology}"
            );
        }
    }
}

#[test]
fn a_program_that_acknowledges_before_it_has_saved_is_caught_and_the_seed_is_named() {
    let test = |waits: bool| {
        for_each_seed(50, |seed| {
            let mut sim = fleet(seed, 1, |_, _, _| false);
            tell(&sim, 0, 1);
            let network = sim.network("h0").clone();
            let acknowledged =
                sim.spawn("h0", async move { !waits || network.saved().await.is_ok() });
            let micros = sim.random(20_000) as u64;
            sim.run_for(Duration::from_micros(micros));
            sim.restart("h0");
            if acknowledged.take() == Some(true) {
                assert_all_have(&sim, 1, 1);
            }
        });
    };
    test(true);
    let failure = catch_unwind(|| test(false)).unwrap_err();
    assert!(failure.downcast_ref::<String>().unwrap().starts_with("it fails with PROPNET_SEED="));
}

#[test]
fn a_cut_one_way_keeps_hosts_apart_until_it_is_mended() {
    let mut sim = fleet(1, 2, TOPOLOGIES[0].1);
    sim.settle().unwrap();
    sim.cut("h0", "h1");
    (0..2).for_each(|host| tell(&sim, host, 1));
    let Err(SettleError::Deadline { outstanding, .. }) = sim.settle() else { panic!("it settles") };
    assert_eq!(outstanding.out_of_reach, ["h1"]);
    assert_eq!(["h0", "h1"].map(|host| sim.network(host).snapshot(plan().1).len()), [2, 1]);
    sim.mend("h0", "h1");
    sim.settle().unwrap();
    assert_all_have(&sim, 2, 1);
}

#[test]
fn settle_waits_for_a_link_that_is_down_only_if_the_way_round_lacks_a_cell() {
    for middle_mirrors in [true, false] {
        let mut sim = fleet(1, 2, TOPOLOGIES[0].1);
        sim.add_host("middle", move |options| match middle_mirrors {
            true => plan().0.start_with(options),
            false => Blueprint::new("other").start_with(options),
        });
        ["h0", "h1"].iter().for_each(|host| sim.link("middle", host));
        sim.cut("h0", "h1");
        tell(&sim, 0, 1);
        if !middle_mirrors {
            let Err(SettleError::Deadline { outstanding, .. }) = sim.settle() else {
                panic!("it settles")
            };
            assert_eq!(outstanding.out_of_reach, ["h1"]);
            sim.mend("h0", "h1");
        }
        sim.settle().unwrap();
        assert_eq!(sim.network("h1").read(plan().1.at(0)), Some(Max(1)));
    }
}

#[test]
fn a_host_stays_shut_out_and_the_others_stay_expected_after_all_have_restarted() {
    let mut sim = fleet(1, 3, TOPOLOGIES[3].1);
    sim.settle().unwrap();
    sim.shut_out("h1", "h2");
    sim.settle().unwrap();
    sim.crash("h1");
    sim.restart("h0");
    sim.restart("h2");
    tell(&sim, 2, 1);
    let network = sim.network("h0").clone();
    let outcome = sim.run("h0", async move { network.settle().await });
    let Err(SettleError::Deadline { outstanding, .. }) = outcome else { panic!("it settles") };
    assert_eq!(outstanding.out_of_reach, ["h1"]);
    assert!(sim.network("h0").snapshot(plan().1).is_empty());
}

#[test]
fn a_history_that_is_read_while_a_purge_is_erased_leaves_the_store_whole() {
    let start = |options| {
        let (mut plan, readings) = plan();
        let copies = plan.table("copies");
        plan.map("copy", readings, copies, |_, reading| *reading);
        Tracing::default().with_history().rewrite(plan).start_with(options)
    };
    for_each_seed(50, |seed| {
        let mut sim = Simulation::new(seed);
        sim.add_host("a", start);
        sim.network("a").source("meter").tell(plan().1.at(0), Max(1)).unwrap();
        sim.settle().unwrap();
        sim.network("a").retract("meter").detach().unwrap();
        sim.settle().unwrap();
        sim.restart("a");
        sim.settle().unwrap();

        let (network, micros) = (sim.network("a").clone(), sim.random(10_000) as u64);
        network.purge("meter").detach().unwrap();
        sim.run_for(Duration::from_micros(micros));
        network.history(plan().0.table::<usize, Max<u32>>("copies").at(0));
        sim.settle().unwrap();
        sim.run("a", async move { network.compact().await }).unwrap();
    });
}

#[test]
fn a_clock_that_jumps_is_noticed() {
    let mut sim = fleet(1, 1, |_, _, _| false);
    sim.jump_clock("h0", -86_400);
    assert!(matches!(sim.notices("h0")[..], [Notice::ClockJumped { forward: false, .. }]));
}
