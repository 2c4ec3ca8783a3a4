//! Eight bytes each way, on one stream that stays open.

use std::sync::Arc;

use quinn::rustls::RootCertStore;
use quinn::rustls::pki_types::PrivatePkcs8KeyDer;
use quinn::{ClientConfig, Endpoint, RecvStream, SendStream, ServerConfig};

use super::{Echo, measure};
use crate::Result;
use crate::hosts::LOOPBACK;
use crate::outcome::Outcome;

const NAME: &str = "far";

impl Echo for (SendStream, RecvStream) {
    async fn round_trip(&mut self, number: u64) -> Result<u64> {
        let (send, receive) = self;
        let mut message = number.to_le_bytes();
        send.write_all(&message).await?;
        receive.read_exact(&mut message).await?;
        Ok(u64::from_le_bytes(message))
    }
}

pub async fn run() -> Result<Outcome> {
    let identity = rcgen::generate_simple_self_signed([NAME.to_owned()])?;
    let certificate = identity.cert.der().clone();
    let key = PrivatePkcs8KeyDer::from(identity.signing_key.serialize_der());
    let mut roots = RootCertStore::empty();
    roots.add(certificate.clone())?;

    let far =
        Endpoint::server(ServerConfig::with_single_cert(vec![certificate], key.into())?, LOOPBACK)?;
    let address = far.local_addr()?;
    tokio::spawn(answer(far));

    let near = Endpoint::client(LOOPBACK)?;
    let config = ClientConfig::with_root_certificates(Arc::new(roots))?;
    let connection = near.connect_with(config, address, NAME)?.await?;
    measure(connection.open_bi().await?).await
}

/// If this fails, so does the caller's read.
async fn answer(endpoint: Endpoint) -> Result<()> {
    let connection = endpoint.accept().await.ok_or("the endpoint is closed")?.await?;
    let (mut send, mut receive) = connection.accept_bi().await?;
    let mut message = [0; 8];
    loop {
        receive.read_exact(&mut message).await?;
        send.write_all(&message).await?;
    }
}
