//! Hosts that join, leave, stop and are shut out, over real links.

use propnet_net::inspect::{CallError, Client};
use propnet_net::{AdmitError, Authority, LeaveError, Standing};
use propnet_runtime::hooks::Refusal;

use crate::hosts::{ANY_PORT, Peer};
use crate::site::{LISTEN, Site, dialling, until};

fn standing(peer: &Peer, of: &str) -> Option<Standing> {
    peer.host.members().iter().find(|member| member.name == of).map(|member| member.standing)
}

/// `a` and `c` both dial `b`.
async fn chain(authority: &Authority) -> [Peer; 3] {
    let [a, b, c] = ["a", "b", "c"].map(|name| Peer::new(authority, name));
    a.host.connect("b", b.host.address());
    c.host.connect("b", b.host.address());
    a.host.expect("c");
    a.network.settle().await.unwrap();
    [a, b, c]
}

#[tokio::test]
async fn a_host_that_leaves_hands_over_is_not_waited_for_and_can_join_again() {
    let authority = Authority::generate().unwrap();
    let [a, b, c] = chain(&authority).await;
    c.tell(3);
    c.host.leave().await.unwrap();
    assert_eq!((a.seen(), standing(&a, "c")), (vec![3], Some(Standing::Left)));
    a.tell(1);
    a.network.settle().await.unwrap();

    let c = Peer::new(&authority, "c");
    c.host.connect("b", b.host.address());
    c.network.settle().await.unwrap();
    assert_eq!((c.seen(), standing(&a, "c")), (vec![1, 3], Some(Standing::Member)));
}

#[tokio::test]
async fn a_host_that_leaves_with_nobody_in_reach_is_told_so() {
    let a = Peer::new(&Authority::generate().unwrap(), "a");
    a.host.expect("b");
    assert!(matches!(a.host.leave().await, Err(LeaveError::Alone)));
}

#[tokio::test]
async fn a_host_that_stops_delivers_what_is_unsent_and_stays_a_member() {
    let [a, b, _c] = chain(&Authority::generate().unwrap()).await;
    a.tell(1);
    a.host.stop().await.unwrap();
    assert_eq!((b.seen(), standing(&b, "a")), (vec![1], Some(Standing::Member)));
}

#[tokio::test]
async fn a_host_that_is_shut_out_is_told_why_and_gets_nothing_until_it_is_admitted() {
    let [a, b, c] = chain(&Authority::generate().unwrap()).await;
    a.host.shut_out("c").unwrap();
    a.network.settle().await.unwrap();
    c.notice("the host c has been shut out").await;
    b.notice("dialled from").await;
    a.tell(1);
    c.tell(3);
    a.network.settle().await.unwrap();
    assert_eq!([b.seen(), c.seen()], [[1], [3]]);

    a.host.admit("c").unwrap();
    a.network.settle().await.unwrap();
    assert_eq!([a.seen(), c.seen()], [[1, 3]; 2]);
}

#[tokio::test]
async fn shutting_out_takes_a_grant_and_another_hosts_name() {
    let site = Site::new();
    let a = site.start("a", "[[grants]]\nto = ['a']\nadmit = ['a', 'b']");
    assert!(matches!(a.host.shut_out("c"), Err(AdmitError::Denied(_))));
    assert!(matches!(a.host.admit("c"), Err(AdmitError::Denied(_))));
    assert!(matches!(a.host.shut_out("a"), Err(AdmitError::Itself(_))));
    assert!(matches!(a.host.shut_out(&"b".repeat(300)), Err(AdmitError::Name(_))));
    a.host.shut_out("b").unwrap();
    assert_eq!((a.host.members().len(), standing(&a, "b")), (1, Some(Standing::ShutOut)));
}

#[tokio::test]
async fn a_name_stays_shut_out_over_a_restart() {
    let (site, file) = (Site::new(), format!("{LISTEN}data = 'kept'"));
    let a = site.start("a", &file);
    a.host.shut_out("b").unwrap();
    a.host.stop().await.unwrap();
    drop(a.network);

    let a = site.start("a", &file);
    site.start("b", &dialling(&a)).notice("the host b has been shut out").await;
}

#[tokio::test]
async fn a_watch_ends_once_its_caller_is_shut_out_or_has_lost_its_grant() {
    let site = Site::new();
    let a = site.start("a", LISTEN);
    a.tell(1);
    let mut watches = Vec::new();
    for name in ["banned", "demoted"] {
        let client = Client::new(&site.authority.issue(name).unwrap(), a.host.address()).unwrap();
        let mut watch = client.watch("seen", true).await.unwrap();
        assert_eq!(watch.next().await.unwrap().unwrap().1, "[1]");
        watches.push(watch);
    }
    a.host.shut_out("banned").unwrap();
    site.write(
        "a",
        &format!("{LISTEN}[[grants]]\nto = ['a', 'banned']\nread = ['*']\ntell = ['*']"),
    );
    a.host.reload().unwrap();
    a.tell(2);
    assert_eq!(watches[0].next().await, Err(CallError::ShutOut("banned".into())));
    assert!(matches!(watches[1].next().await, Err(CallError::Refused(Refusal::Denied(_)))));
}

#[tokio::test]
async fn a_request_over_the_limit_is_refused_and_the_host_goes_on() {
    let authority = Authority::generate().unwrap();
    let (a, ()) = Peer::with(&authority.issue("a").unwrap(), ANY_PORT, |_| ());
    let client = Client::new(&authority.issue("caller").unwrap(), a.host.address()).unwrap();
    for size in [64 << 10, 20 << 20] {
        let error = client.call(vec![0; size]).await.unwrap_err().to_string();
        assert_eq!(error, "the request is refused: it is over the limit of 65536 bytes");
    }
    assert_eq!(client.hosts().await.unwrap()[0].name, "a");
}

#[tokio::test]
async fn every_host_learns_of_one_that_joins() {
    let authority = Authority::generate().unwrap();
    let [a, _b, c] = chain(&authority).await;
    let d = Peer::new(&authority, "d");
    d.host.connect("c", c.host.address());
    until(|| standing(&a, "d") == Some(Standing::Member)).await;
    a.tell(1);
    a.network.settle().await.unwrap();
    assert_eq!(d.seen(), [1]);
}
