//! Inputs that several hosts keep.

use std::time::Duration;

use propnet_net::simulation::Simulation;
use propnet_net::{Grants, Right};
use propnet_provenance::{TracedNetwork, rewrite};
use propnet_runtime::lattice::Max;
use propnet_runtime::{Blueprint, Cell, ReplicaError, TellError};
use serde_bytes::ByteBuf;

use crate::forged::message;
use crate::hosts::{mirrored, pair};
use crate::wire::{Station, Wire};

type Hosts = Simulation<TracedNetwork>;

fn plan() -> (Blueprint, Cell<Max<u32>>) {
    let mut plan = Blueprint::new("bids");
    let bid = mirrored(&mut plan);
    (plan, bid)
}

/// Hosts that each dial the next.
fn line(hosts: &[&str], grants: Grants) -> (Hosts, Cell<Max<u32>>) {
    let mut sim = Simulation::with_grants(1, grants);
    for host in hosts {
        sim.add_host(host, |options| rewrite(plan().0).start_with(options));
    }
    hosts.windows(2).for_each(|pair| sim.link(pair[0], pair[1]));
    (sim, plan().1)
}

fn tell(sim: &mut Hosts, hosts: usize, value: u32) -> Result<(), ReplicaError> {
    let source = sim.network("a").source(format!("bids/{value}")).on_hosts(hosts);
    sim.run("a", source.tell(plan().1, Max(value)).unwrap())
}

#[test]
fn an_input_that_changed_nothing_comes_back_after_a_retraction_though_two_of_its_hosts_are_lost() {
    let (mut sim, bid) = line(&["a", "b", "c", "d"], Grants::all());
    tell(&mut sim, 1, 90).unwrap();
    sim.settle().unwrap();
    tell(&mut sim, 3, 40).unwrap();
    sim.lose_disk("a");
    sim.lose_disk("b");
    sim.restart("c");
    sim.recover();
    sim.network("d").retract("bids/90").detach().unwrap();
    sim.settle().unwrap();
    assert_eq!(sim.network("a").why(bid).to_string(), "x = Max(40), told by bids/40 on a");
}

#[test]
fn a_receipt_waits_for_a_host_that_is_down_and_at_its_deadline_names_those_that_have_the_input() {
    let (mut sim, bid) = line(&["a", "b", "c"], Grants::all());
    sim.crash("c");
    let Err(ReplicaError::Deadline { hosts: 3, peers, .. }) = tell(&mut sim, 3, 1) else {
        panic!("there are only two hosts");
    };
    assert_eq!(peers, ["b"]);

    let receipt = sim.network("a").source("late").on_hosts(3).tell(bid, Max(0)).unwrap();
    let receipt = sim.spawn("a", receipt);
    sim.run_for(Duration::from_secs(20));
    assert!(receipt.take().is_none());
    sim.restart("c");
    sim.run_for(Duration::from_secs(5));
    assert!(matches!(receipt.take(), Some(Ok(()))));
}

#[test]
fn a_host_that_may_not_read_provenance_gets_no_input_and_does_not_count() {
    let grants = Grants::none()
        .allow("a", [Right::Tell, Right::Read, Right::Write], ["*", "x#provenance"])
        .allow("b", [Right::Read, Right::Write], ["x"]);
    let (mut sim, bid) = line(&["a", "b"], grants);
    assert!(
        matches!(tell(&mut sim, 2, 7), Err(ReplicaError::Deadline { peers, .. }) if peers.is_empty())
    );
    assert_eq!(sim.network("b").why(bid).sources(), ["via/a"]);
}

#[test]
fn a_host_passes_on_no_input_from_a_peer_that_may_not_write() {
    let records = ByteBuf::from(rmp_serde::to_vec(&((), 1, 9)).unwrap());
    let offer = ("a", 1, [""; 0].as_slice(), ["b"], ("counts", "s", records));
    for (writers, kept) in [(["a", "b"], vec![(1, 9)]), (["c", "b"], vec![])] {
        let ([a, b, c], all) = (["a", "b", "c"].map(Station::new), ["*", "*#provenance"]);
        let grant = |grants: Grants, host| grants.allow(host, [Right::Write], all);
        let readers = Grants::none().allow("*", [Right::Read], all);
        b.node.borrow_mut().set_grants(writers.into_iter().fold(readers, grant));
        let (near, far) = (Wire::between(&a, &b), Wire::between(&b, &c));
        Wire::drain([&near, &far]);
        near.deliver_from(&a, &message("Deposit", ((1, 1), &offer)));
        Wire::drain([&far]);
        assert_eq!(c.counts(), kept);
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn many_and_large_inputs_are_replicated_over_quic() {
    let table = |plan: &mut Blueprint| {
        let table = plan.table::<u32, Max<String>>("texts");
        propnet_net::Mirror::mirror(plan, table);
        (table, plan.cell::<Max<u8>>("local"))
    };
    let ((a, (texts, local)), (b, _)) = pair(table, table);
    let source = a.network.source("s").on_hosts(2);
    let large = (0..40).map(|key| (key, Max("x".repeat(if key == 7 { 3 << 20 } else { 100_000 }))));
    source.tell_all(texts, large).unwrap().await.unwrap();
    assert_eq!(b.network.snapshot(texts).len(), 40);

    let receipts = (40..10_000).map(|key| source.tell(texts.at(key), Max(String::new())).unwrap());
    let receipts = tokio::task::JoinSet::from_iter(receipts.map(IntoFuture::into_future));
    assert!(receipts.join_all().await.iter().all(Result::is_ok));
    assert_eq!(b.network.snapshot(texts).len(), 10_000);

    assert!(matches!(source.tell(local, Max(1)), Err(TellError::NotReplicable { .. })));
    assert_eq!(a.network.read(local), None);
}
