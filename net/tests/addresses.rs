//! Where hosts are found, and what happens when that changes.

use std::net::SocketAddr;

use propnet_net::{Address, Authority};
use tokio::net::UdpSocket;
use tokio::sync::{mpsc, oneshot};

use crate::hosts::{ANY_PORT, Peer};
use crate::site::{Site, link_events};

/// Relays one client's packets to a server as a NAT does, from a port that it can change.
struct Nat {
    inside: SocketAddr,
    changes: mpsc::Sender<oneshot::Sender<()>>,
}

impl Nat {
    async fn to(server: SocketAddr) -> Self {
        let inside = UdpSocket::bind(ANY_PORT).await.unwrap();
        let mut outside = UdpSocket::bind(ANY_PORT).await.unwrap();
        let (changes, mut asked) = mpsc::channel(1);
        let nat = Self { inside: inside.local_addr().unwrap(), changes };
        tokio::spawn(async move {
            let (mut out, mut back, mut client) = (vec![0; 1 << 16], vec![0; 1 << 16], None);
            loop {
                tokio::select! {
                    Ok((length, from)) = inside.recv_from(&mut out) => {
                        client = Some(from);
                        outside.send_to(&out[..length], server).await.unwrap();
                    }
                    Ok(length) = outside.recv(&mut back) => {
                        inside.send_to(&back[..length], client.unwrap()).await.unwrap();
                    }
                    Some(done) = asked.recv() => {
                        // The old port is held until the new one is taken, so the two differ.
                        outside = UdpSocket::bind(ANY_PORT).await.unwrap();
                        done.send(()).unwrap();
                    }
                }
            }
        });
        nat
    }

    /// From now on, what is sent to its old port is lost.
    async fn change_port(&self) {
        let (done, changed) = oneshot::channel();
        self.changes.send(done).await.unwrap();
        changed.await.unwrap();
    }
}

#[tokio::test]
async fn a_host_behind_nat_keeps_its_link_when_its_address_changes() {
    let site = Site::new();
    let public = Peer::new(&site.authority, "public");
    let nat = Nat::to(public.host.address()).await;
    let hidden =
        site.start("hidden", &format!("[[peers]]\nname = 'public'\naddress = '{}'", nat.inside));
    hidden.network.settle().await.unwrap();

    nat.change_port().await;
    hidden.tell(1);
    hidden.network.settle().await.unwrap();
    // Now the hidden host has nothing to say, so only its keep-alive shows where it has gone.
    nat.change_port().await;
    public.tell(2);
    public.network.settle().await.unwrap();

    assert_eq!([public.seen(), hidden.seen()], [[1, 2]; 2]);
    assert_eq!([link_events(&public), link_events(&hidden)], [1, 1]);
}

#[tokio::test]
async fn a_host_that_only_dials_accepts_nothing_also_after_a_reload() {
    let site = Site::new();
    let (hidden, other) = (site.start("hidden", ""), Peer::new(&site.authority, "other"));
    hidden.host.reload().unwrap();
    other.host.connect("hidden", SocketAddr::new(ANY_PORT.ip(), hidden.host.address().port()));
    other.notice("no link to hidden").await;
    assert_eq!((link_events(&hidden), hidden.host.members()), (0, vec![]));
}

#[tokio::test]
async fn a_peer_is_dialled_by_its_dns_name() {
    let authority = Authority::generate().unwrap();
    let [a, b] = ["a", "b"].map(|name| Peer::new(&authority, name));
    a.host
        .connect("b", format!("localhost:{}", b.host.address().port()).parse::<Address>().unwrap());
    a.tell(1);
    a.network.settle().await.unwrap();
    assert_eq!(b.seen(), [1]);
}

#[tokio::test]
async fn connecting_again_replaces_the_address_and_disconnecting_ends_the_link() {
    let authority = Authority::generate().unwrap();
    let [a, b] = ["a", "b"].map(|name| Peer::new(&authority, name));
    let silent = UdpSocket::bind(ANY_PORT).await.unwrap();
    a.host.connect("b", silent.local_addr().unwrap());
    silent.readable().await.unwrap();
    a.host.connect("b", b.host.address());
    a.network.settle().await.unwrap();
    a.host.connect("b", silent.local_addr().unwrap());
    a.network.settle().await.unwrap();
    assert_eq!(link_events(&a), 1);

    a.host.disconnect("b");
    b.notice("a has stopped dialling").await;
    a.tell(1);
    a.host.connect("b", b.host.address());
    a.network.settle().await.unwrap();
    assert_eq!(b.seen(), [1]);
}
