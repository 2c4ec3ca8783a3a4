//! What it costs two hosts to agree again after a break.

use std::time::Duration;

use propnet_net::Mirror;
use propnet_net::simulation::Simulation;
use propnet_provenance::rewrite;
use propnet_runtime::lattice::{Max, Set};
use propnet_runtime::{Blueprint, Cell, Network, Table};

use crate::hosts::{ANY_PORT, Peer};

type Counts = Table<u32, Max<u32>>;

fn counts(plan: &mut Blueprint) -> Counts {
    let counts = plan.table("counts");
    plan.mirror(counts);
    counts
}

#[tokio::test(flavor = "multi_thread")]
async fn hosts_that_differ_in_10_of_a_million_keys_agree_in_under_100_kb() {
    const KEYS: u32 = 1_000_000;
    let authority = propnet_net::Authority::generate().unwrap();
    let [(a, counts), (b, _)] =
        ["a", "b"].map(|name| Peer::with(&authority.issue(name).unwrap(), ANY_PORT, counts));
    for peer in [&a, &b] {
        peer.network.source("both").tell_all(counts, (0..KEYS).map(|key| (key, Max(1)))).unwrap();
    }
    // Each has higher values for some keys, and one key that the other lacks.
    let differences = [[1, 77, 123_456, 999_999, KEYS], [2, 78, 500_000, 654_321, KEYS + 1]];
    for (peer, keys) in [&a, &b].into_iter().zip(differences) {
        peer.network.source("one").tell_all(counts, keys.map(|key| (key, Max(2)))).unwrap();
    }
    a.host.connect("b", b.host.address());
    a.network.settle().await.unwrap();

    for &key in differences.as_flattened() {
        assert_eq!([&a, &b].map(|peer| peer.network.read(counts.at(key))), [Some(Max(2)); 2]);
    }
    let traffic = &a.host.members()[0];
    let bytes = traffic.bytes_sent + traffic.bytes_received;
    println!("{bytes} bytes");
    assert!(bytes < 100_000, "{bytes} bytes");
}

/// The bytes that it takes to agree on what `b` is told while `a` is down.
fn cost_of_a_restart<N: AsRef<Network>>(
    sim: &mut Simulation<N>,
    meanwhile: impl Fn(&Network),
) -> u64 {
    sim.link("a", "b");
    sim.settle().unwrap();
    sim.crash("a");
    sim.run_for(Duration::from_secs(15));
    meanwhile(sim.network("b").as_ref());
    let before = sim.bytes_sent();
    sim.restart("a");
    sim.settle().unwrap();
    sim.bytes_sent() - before
}

#[test]
fn a_traced_host_that_restarts_from_its_disk_gets_only_what_it_has_missed() {
    let mut sim = Simulation::new(1);
    for host in ["a", "b"] {
        sim.add_host(host, |options| {
            let mut plan = Blueprint::new("counts");
            counts(&mut plan);
            rewrite(plan).start_with(options)
        });
    }
    let counts = counts(&mut Blueprint::new("counts"));
    let records = (0..20_000).map(|key| (key.into(), key, Max(1)));
    sim.network("b").source("first").tell_records(counts, records).unwrap();
    let bytes =
        cost_of_a_restart(&mut sim, |b| b.source("later").tell(counts.at(9), Max(2)).unwrap());
    assert!(bytes < 10_000 && sim.bytes_sent() > 500_000, "{bytes} of {}", sim.bytes_sent());
    assert_eq!(sim.network("a").why(counts.at(9)).sources(), ["later"]);
}

#[test]
fn one_large_set_catches_up_by_its_members() {
    fn plan() -> (Blueprint, Cell<Set<u32>>) {
        let mut plan = Blueprint::new("set");
        let seen = crate::hosts::mirrored(&mut plan);
        (plan, seen)
    }
    let (mut sim, seen) = (Simulation::new(1), plan().1);
    ["a", "b"]
        .into_iter()
        .for_each(|host| sim.add_host(host, |options| plan().0.start_with(options)));
    sim.network("b").source("first").tell(seen, Set::from_iter(0..200_000)).unwrap();
    let more = Set::from_iter(200_000..200_003);
    let bytes =
        cost_of_a_restart(&mut sim, |b| b.source("later").tell(seen, more.clone()).unwrap());
    assert!(bytes < 20_000, "{bytes} bytes");
    assert!(sim.network("a").read(seen) == Some(Set::from_iter(0..200_003)));
}
