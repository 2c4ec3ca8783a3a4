//! Keeping a link to one peer.

use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use tokio::sync::watch;
use tokio::time::{Instant, sleep, timeout};

use super::link::{Ended, Established};
use super::{Driver, HANDSHAKE};
use crate::Address;
use crate::protocol::Role;

/// The first and the longest pause before dialling again.
const REDIAL: (Duration, Duration) = (Duration::from_millis(20), Duration::from_secs(1));

/// How many of a name's IP addresses are tried, one after another.
const MAX_ADDRESSES: usize = 4;

impl Driver {
    /// Dials the latest address whenever there is no link, until its sender is dropped.
    pub async fn dial(self: Arc<Self>, peer: String, mut address: watch::Receiver<Address>) {
        let (mut pause, mut last_reason) = (REDIAL.0, String::new());
        while address.has_changed().is_ok() {
            let current = address.borrow_and_update().clone();
            // The peer may have dialled this host first.
            if !self.is_linked(&peer) && !self.is_shut_out(&peer) {
                let started = Instant::now();
                let called = tokio::select! {
                    called = self.call(&peer, &current) => called,
                    _ = address.changed() => continue,
                };
                let Ended { reason, was_up } = match called {
                    Ok(link) => self.run(link, Role::Dialler, self.hung_up(address.clone())).await,
                    Err(reason) => {
                        Ended { reason: format!("at {current}, {reason}"), was_up: false }
                    }
                };
                // A link that fails as soon as it is up is dialled ever less often too.
                if was_up && started.elapsed() > REDIAL.1 {
                    pause = REDIAL.0;
                }
                if was_up || reason != last_reason {
                    self.post_unlinked(peer.clone(), reason.clone());
                }
                last_reason = reason;
            }
            sleep(pause).await;
            pause = REDIAL.1.min(pause * 2);
        }
    }

    /// Waits until the peer is no longer to be dialled, and gives that as a link's last words.
    async fn hung_up(&self, mut address: watch::Receiver<Address>) -> String {
        while address.changed().await.is_ok() {}
        format!("{} has stopped dialling", self.name)
    }

    /// If none of a name's addresses answers, the reason is that of the first.
    async fn call(&self, peer: &str, address: &Address) -> Result<Established, String> {
        let found = timeout(HANDSHAKE, address.resolve()).await;
        let found = found.map_err(|_| "its name takes too long to look up")?;
        let found = found.map_err(|error| format!("its name cannot be looked up: {error}"))?;
        let has_ipv6 = self.endpoint.local_addr().is_ok_and(|local| local.is_ipv6());
        let usable = found.into_iter().filter(|address| has_ipv6 || address.is_ipv4());
        let mut first_reason = None;
        for address in usable.take(MAX_ADDRESSES) {
            match self.call_at(peer, address).await {
                Ok(link) => return Ok(link),
                Err(reason) => first_reason.get_or_insert(reason),
            };
        }
        Err(first_reason.unwrap_or_else(|| "it has no IPv4 address, and this host no other".into()))
    }

    async fn call_at(&self, peer: &str, address: SocketAddr) -> Result<Established, String> {
        let config = self.credentials.lock().client.clone();
        let connecting =
            self.endpoint.connect_with(config, address, peer).map_err(|error| error.to_string())?;
        let handshake = async {
            let connection = connecting.await?;
            connection.open_bi().await.map(|streams| (connection, streams))
        };
        match Established::within_time(handshake).await? {
            link if link.peer == peer => Ok(link),
            link => Err(format!("its certificate calls it {}", link.peer)),
        }
    }
}
