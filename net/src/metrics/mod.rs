//! What a host shows Prometheus.
//!
//! Nothing is counted for it on the way. Each scrape reads what the host and its network keep anyway.

mod server;

use std::time::SystemTime;

use prometheus_client::encoding::text;
use prometheus_client::metrics::counter::{ConstCounter, Counter};
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::{ConstGauge, Gauge};
use prometheus_client::metrics::info::Info;
use prometheus_client::registry::{Metric, Registry};
use propnet_runtime::hooks;

pub(crate) use self::server::Server;
use crate::driver::Driver;
use crate::protocol::Standing;

type Labels = Vec<(&'static str, String)>;
type Seconds = Gauge<f64, std::sync::atomic::AtomicU64>;

pub(crate) fn render(driver: &Driver) -> String {
    let mut registry = Registry::with_prefix("propnet");
    add_host(&mut registry, driver);
    add_links(&mut registry, driver);
    add_store(&mut registry, driver);
    let mut rendered = String::new();
    text::encode(&mut rendered, &registry).expect("a string takes whatever is written to it");
    rendered
}

fn add_host(registry: &mut Registry, driver: &Driver) {
    let labels = [("name", driver.name.clone()), ("version", env!("CARGO_PKG_VERSION").into())];
    registry.register("host", "The host's name, and propnet's version", Info::new(labels));
    let firings = ConstCounter::new(hooks::firings(&driver.network));
    registry.register("firings", "Firings of propagators", firings);
    if let Some(Ok(expiry)) = driver.expiry().map(|at| at.duration_since(SystemTime::UNIX_EPOCH)) {
        let (name, help) = ("certificate_expiry_timestamp_seconds", "When its certificate expires");
        registry.register(name, help, ConstGauge::new(expiry.as_secs()));
    }
}

fn add_links(registry: &mut Registry, driver: &Driver) {
    let standing = family::<Gauge>(registry, "peer_standing", "1 for the standing that a host has");
    let up = family::<Gauge>(registry, "link_up", "Whether there is a link to a host");
    let made = family::<Counter>(registry, "links", "Links to a host that have come up");
    let waiting = family::<Gauge>(registry, "link_waiting_elements", "Elements yet to be sent");
    let round_trip = family::<Seconds>(registry, "link_round_trip_seconds", "As QUIC estimates it");
    let sent = family::<Counter>(registry, "link_sent_bytes", "Bytes of the frames sent");
    let received =
        family::<Counter>(registry, "link_received_bytes", "Bytes of the frames received");

    let round_trips = driver.round_trips();
    for member in driver.with_node(|node| node.members()) {
        let peer = vec![("peer", member.name.clone())];
        for (each, name) in [
            (Standing::Member, "member"),
            (Standing::Left, "left"),
            (Standing::ShutOut, "shut_out"),
        ] {
            let labels = vec![("peer", member.name.clone()), ("standing", name.to_owned())];
            standing.get_or_create(&labels).set((member.standing == each).into());
        }
        up.get_or_create(&peer).set(member.linked.into());
        made.get_or_create(&peer).inc_by(driver.links_made(&member.name));
        waiting.get_or_create(&peer).set(member.waiting.try_into().unwrap_or(i64::MAX));
        sent.get_or_create(&peer).inc_by(member.bytes_sent);
        received.get_or_create(&peer).inc_by(member.bytes_received);
        if let Some(time) = round_trips.get(&member.name).filter(|_| member.linked) {
            round_trip.get_or_create(&peer).set(time.as_secs_f64());
        }
    }
}

fn add_store(registry: &mut Registry, driver: &Driver) {
    let Some(store) = hooks::store_status(&driver.network) else { return };
    registry.register("store_commits", "Commits to the store", ConstCounter::new(store.commits));
    registry.register("store_bytes", "The size of the store", ConstGauge::new(store.bytes));
    let failed = ConstGauge::new(i64::from(store.failed));
    registry.register("store_failed", "Whether the store has failed", failed);
}

fn family<M: Default>(registry: &mut Registry, name: &str, help: &str) -> Family<Labels, M>
where
    Family<Labels, M>: Metric,
{
    let family = Family::default();
    registry.register(name, help, family.clone());
    family
}
