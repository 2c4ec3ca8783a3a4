//! A UDP relay on loopback, between one host that dials and one that answers.

use std::net::SocketAddr;
use std::time::Duration;

use tokio::net::UdpSocket;
use tokio::sync::watch;
use tokio::task::JoinSet;
use tokio::time::{Instant, sleep_until};

use crate::hosts::ANY_PORT;

pub struct Relay {
    address: SocketAddr,
    route: watch::Sender<Route>,
    _task: JoinSet<()>,
}

#[derive(Clone, Copy)]
struct Route {
    answerer: SocketAddr,
    drops_what_is_sent: bool,
}

impl Relay {
    pub async fn to(answerer: SocketAddr) -> Self {
        Self::throttled(answerer, u32::MAX).await
    }

    /// What the dialler sends beyond this rate waits in the socket's buffer, or is lost.
    pub async fn throttled(answerer: SocketAddr, bytes_per_second: u32) -> Self {
        let front = UdpSocket::bind(ANY_PORT).await.unwrap();
        let (route, routes) = watch::channel(Route { answerer, drops_what_is_sent: false });
        let (address, mut task) = (front.local_addr().unwrap(), JoinSet::new());
        task.spawn(relay(front, routes, bytes_per_second));
        Self { address, route, _task: task }
    }

    /// What to dial.
    pub fn address(&self) -> SocketAddr {
        self.address
    }

    /// From now on, packets pass only towards the dialler.
    pub fn drop_what_is_sent(&self) {
        self.route.send_modify(|route| route.drops_what_is_sent = true);
    }

    /// Puts another host behind the address. Nothing more passes from the one before.
    pub fn lead_to(&self, answerer: SocketAddr) {
        self.route.send_modify(|route| route.answerer = answerer);
    }
}

async fn relay(front: UdpSocket, route: watch::Receiver<Route>, bytes_per_second: u32) {
    let (back, route) = (UdpSocket::bind(ANY_PORT).await.unwrap(), || *route.borrow());
    let (_, dialler) = front.peek_from(&mut [0; 1 << 11]).await.unwrap();
    let onward = async {
        let (mut packet, mut free_at) = ([0; 1 << 11], Instant::now());
        while let Ok(length) = front.recv(&mut packet).await {
            free_at += Duration::from_secs(length as u64) / bytes_per_second;
            if free_at > Instant::now() {
                sleep_until(free_at).await;
            }
            if let Route { answerer, drops_what_is_sent: false } = route() {
                back.send_to(&packet[..length], answerer).await.unwrap();
            }
        }
    };
    let backward = async {
        let mut packet = [0; 1 << 11];
        while let Ok((length, from)) = back.recv_from(&mut packet).await {
            if from == route().answerer {
                front.send_to(&packet[..length], dialler).await.unwrap();
            }
        }
    };
    tokio::join!(onward, backward);
}
