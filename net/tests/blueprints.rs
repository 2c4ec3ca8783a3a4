//! Hosts that run different blueprints.

use propnet_net::{Authority, Host, Mirror};
use propnet_provenance::{TracedNetwork, rewrite};
use propnet_runtime::lattice::{Max, Min};
use propnet_runtime::{Blueprint, Table};

use crate::hosts::{ANY_PORT, Peer};

fn start(authority: &Authority, name: &str, plan: Blueprint) -> (TracedNetwork, Host) {
    let network = rewrite(plan).start().unwrap();
    let host = Host::bind(&network, &authority.issue(name).unwrap(), ANY_PORT).unwrap();
    (network, host)
}

fn mirrored<L: propnet_runtime::Lattice>(plan: &mut Blueprint, name: &str) -> Table<u32, L> {
    let table = plan.table(name);
    plan.mirror(table);
    table
}

#[tokio::test]
async fn older_and_newer_blueprints_work_together_on_the_cells_that_they_share() {
    let authority = Authority::generate().unwrap();
    let mut plan = Blueprint::new("weather");
    let dropped = mirrored::<Max<u32>>(&mut plan, "wind");
    let old_rain = mirrored::<Max<u32>>(&mut plan, "rain");
    let old_low = mirrored::<Min<i32>>(&mut plan, "low");
    let (old, old_host) = start(&authority, "old", plan);

    // Its cells come in another order. One is gone, one is new, and one has another lattice.
    let mut plan = Blueprint::new("weather");
    let new_low = mirrored::<Min<i32>>(&mut plan, "low");
    let added = mirrored::<Min<i32>>(&mut plan, "lowest");
    let new_rain = mirrored::<Max<f64>>(&mut plan, "rain");
    plan.group("over all days", new_low, added, |_| 0, |_, low| *low);
    let (new, new_host) = start(&authority, "new", plan);

    old_host.connect("new", new_host.address());
    old.source("old/1").tell(old_low.at(1), Min(-9)).unwrap();
    old.source("old/2").tell(dropped.at(1), Max(30)).unwrap();
    old.source("old/3").tell(old_rain.at(1), Max(4)).unwrap();
    new.source("new/1").tell(new_low.at(2), Min(-2)).unwrap();
    old.settle().await.unwrap();
    assert_eq!(old.snapshot(old_low), [(1, Min(-9)), (2, Min(-2))].into());
    assert_eq!((new.read(added.at(0)), new.read(new_rain.at(1))), (Some(Min(-9)), None));
    assert_eq!(new.why(added.at(0)).sources(), ["old/1"]);
    let mut notices = old_host.notices();
    let mut notices = std::iter::from_fn(|| notices.try_next());
    assert!(notices.any(|notice| notice.to_string().starts_with("cell \"rain\" is not mirrored")));

    // It reaches a cell that the host which makes it has never heard of.
    old.retract("old/1").await.unwrap();
    assert_eq!((new.read(added.at(0)), old.read(dropped.at(1))), (Some(Min(-2)), Some(Max(30))));
}

#[tokio::test]
async fn a_host_is_sent_only_the_cells_that_it_declares() {
    const BULK: u32 = 20_000;
    let authority = Authority::generate().unwrap();
    let with_table = |name, is_mirrored| {
        Peer::with(&authority.issue(name).unwrap(), ANY_PORT, |plan| match is_mirrored {
            true => mirrored::<Max<u32>>(plan, "bulk"),
            false => plan.table("bulk"),
        })
    };
    let [(hub, bulk), (full, full_bulk), (private, own_bulk)] =
        [("hub", true), ("full", true), ("private", false)]
            .map(|(name, mirrors)| with_table(name, mirrors));
    let small = Peer::new(&authority, "small");
    for peer in [&full, &private, &small] {
        hub.host.connect(peer.host.name(), peer.host.address());
    }
    hub.network.source("test").tell_all(bulk, (0..BULK).map(|key| (key, Max(key)))).unwrap();
    private.network.source("test").tell(own_bulk.at(BULK), Max(0)).unwrap();
    hub.tell(1);
    hub.network.settle().await.unwrap();

    assert_eq!([private.seen(), small.seen()], [[1]; 2]);
    assert_eq!(full.network.snapshot(full_bulk).len(), BULK as usize);
    assert_eq!(private.network.snapshot(own_bulk).len(), 1);
    for member in hub.host.members() {
        assert_eq!(member.bytes_sent > 2 * u64::from(BULK), member.name == "full", "{member:?}");
    }
}
