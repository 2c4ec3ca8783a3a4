//! What a host shows Prometheus.

use std::net::SocketAddr;
use std::time::{Duration, SystemTime};

use propnet_net::{Authority, BindError, Config, Host, Mirror};
use propnet_runtime::Blueprint;
use propnet_runtime::lattice::Max;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;

use crate::hosts::{ANY_PORT, Peer};
use crate::site::{Site, until};

const SERVING: &str = "metrics = '127.0.0.1:0'";

fn sample(peer: &Peer, name: &str) -> Option<f64> {
    let (metrics, start) = (peer.host.metrics(), format!("propnet_{name} "));
    metrics.lines().find_map(|line| line.strip_prefix(&start)).map(|value| value.parse().unwrap())
}

/// As much of the answer as arrives.
async fn ask(address: SocketAddr, request: &str) -> String {
    let (mut stream, mut answer) = (TcpStream::connect(address).await.unwrap(), Vec::new());
    let _ = stream.write_all(request.as_bytes()).await;
    let _ = stream.read_to_end(&mut answer).await;
    String::from_utf8(answer).unwrap()
}

#[tokio::test]
async fn metrics_follow_a_links_state_lag_and_bytes() {
    let authority = Authority::generate().unwrap();
    let [(a, table), (b, _)] = ["a", "b"].map(|name| {
        Peer::with(&authority.issue(name).unwrap(), ANY_PORT, |plan| {
            let (table, copy) = (plan.table::<u32, Max<u32>>("table"), plan.table("copy"));
            plan.map("copy", table, copy, |_, value| *value);
            plan.mirror(table);
            table
        })
    });
    let of_b = |name: &str| sample(&a, &format!("{name}{{peer=\"b\"}}"));
    a.host.connect("b", b.host.address());
    assert_eq!([of_b("link_up"), of_b("link_round_trip_seconds")], [Some(0.0), None]);
    a.network.settle().await.unwrap();
    let firings = sample(&a, "firings_total").unwrap();

    // The links run on this thread, so nothing is sent before the next `await`.
    a.network.source("test").tell_all(table, (0..1000).map(|key| (key, Max(key)))).unwrap();
    assert_eq!(of_b("link_waiting_elements"), Some(1000.0));
    a.network.settle().await.unwrap();
    assert_eq!([of_b("link_up"), of_b("link_waiting_elements")], [Some(1.0), Some(0.0)]);
    assert!(
        of_b("link_round_trip_seconds") > Some(0.0) && of_b("link_sent_bytes_total") > Some(2e3)
    );
    assert_eq!(of_b("link_sent_bytes_total"), sample(&b, "link_received_bytes_total{peer=\"a\"}"));
    until(|| sample(&a, "firings_total") > Some(firings)).await;

    b.host.leave().await.unwrap();
    a.notice("no link to b").await;
    assert_eq!([of_b("link_up"), of_b("links_total")], [Some(0.0), Some(1.0)]);
    assert_eq!(sample(&a, "peer_standing{peer=\"b\",standing=\"left\"}"), Some(1.0));
    assert_eq!(sample(&a, "store_bytes"), None);
}

#[tokio::test]
async fn metrics_give_the_store_and_when_the_certificate_expires() {
    let site = Site::new();
    let a = site.start("a", "data = 'kept'");
    let commits = sample(&a, "store_commits_total");
    a.tell(1);
    a.network.saved().await.unwrap();
    assert!(sample(&a, "store_commits_total") > commits && sample(&a, "store_bytes") > Some(0.0));
    assert_eq!(sample(&a, "store_failed"), Some(0.0));

    let expiry =
        Duration::from_secs_f64(sample(&a, "certificate_expiry_timestamp_seconds").unwrap());
    let left = (SystemTime::UNIX_EPOCH + expiry).duration_since(SystemTime::now()).unwrap();
    assert_eq!((left.as_secs_f64() / 86400.0).round(), 730.0);
}

#[tokio::test]
async fn the_endpoint_serves_metrics_and_nothing_else() {
    let site = Site::new();
    let a = site.start("a", SERVING);
    let address = a.host.metrics_address().unwrap();
    let long = format!("GET /metrics HTTP/1.1\r\nCookie: {}\r\n\r\n", "x".repeat(17 << 10));
    for (request, status) in [
        ("GET / HTTP/1.1\r\n\r\n", "404"),
        ("POST /metrics HTTP/1.1\r\n\r\n", "405"),
        ("nonsense\r\n\r\n", "400"),
        (&long, "431"),
    ] {
        let answer = ask(address, request).await;
        assert!(answer.starts_with(&format!("HTTP/1.1 {status}")), "{status}: {answer}");
    }
    let answer = ask(address, "GET /metrics HTTP/1.1\r\nHost: a\r\n\r\n").await;
    assert!(answer.starts_with("HTTP/1.1 200") && answer.ends_with(&a.host.metrics()), "{answer}");

    let config = Config::load(site.write("b", &format!("metrics = '{address}'"))).unwrap();
    let network = Blueprint::new("second").start().unwrap();
    assert!(matches!(Host::start(&network, &config), Err(BindError::Metrics { .. })));
}

#[tokio::test]
async fn clients_that_stall_are_dropped_to_make_room() {
    let site = Site::new();
    let a = site.start("a", SERVING);
    let (address, mut stalled) = (a.host.metrics_address().unwrap(), Vec::new());
    for _ in 0..16 {
        stalled.push(TcpStream::connect(address).await.unwrap());
    }
    assert!(ask(address, "GET /metrics HTTP/1.1\r\n\r\n").await.starts_with("HTTP/1.1 200"));
    let is_closed = |stream: &TcpStream| matches!(stream.try_read(&mut [0]), Ok(0));
    assert!(stalled.iter().any(is_closed), "it was answered while all 16 were held");
}
