//! Taking the connections of hosts and callers.

use std::sync::Arc;

use quinn::Incoming;
use tokio::task::JoinSet;

use super::Driver;
use super::link::{Ended, Established};
use crate::inspect::server;
use crate::notice::Notice;
use crate::protocol::{LinkError, Role};
use crate::transport::is_inspecting;

/// How many hosts may be linked or shaking hands after dialling this one.
const MAX_INCOMING: usize = 1024;

impl Driver {
    /// Answers until the endpoint is closed.
    pub async fn accept(self: Arc<Self>) {
        let mut links = JoinSet::new();
        while let Some(incoming) = self.endpoint.accept().await {
            while links.try_join_next().is_some() {}
            if links.len() < MAX_INCOMING {
                links.spawn(Arc::clone(&self).answer(incoming));
            } else {
                let reason = format!("this host has {MAX_INCOMING} links already");
                self.post(Notice::Refused { address: incoming.remote_address(), reason });
                incoming.refuse();
            }
        }
        links.shutdown().await;
    }

    async fn answer(self: Arc<Self>, incoming: Incoming) {
        let address = incoming.remote_address();
        let handshake = async {
            let connection = incoming.await?;
            connection.accept_bi().await.map(|streams| (connection, streams))
        };
        match Established::within_time(handshake).await {
            Ok(Established { peer, connection, streams }) if is_inspecting(&connection) => {
                tokio::select! {
                    () = server::serve(&self, &peer, streams) => {}
                    _ = connection.closed() => {}
                }
            }
            // The node would end it too, but a host that keeps dialling is to be reported once.
            Ok(Established { peer, connection, .. }) if self.is_shut_out(&peer) => {
                let reason = LinkError::ShutOut(peer).to_string();
                connection.close(1_u8.into(), reason.as_bytes());
                self.post(Notice::Refused { address, reason });
            }
            Ok(link) => {
                let peer = link.peer.clone();
                let Ended { reason, .. } =
                    self.run(link, Role::Answerer, std::future::pending()).await;
                self.post_unlinked(peer, reason);
            }
            Err(reason) => self.post(Notice::Refused { address, reason }),
        }
    }
}
