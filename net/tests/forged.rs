//! A peer that has a good certificate, and sends whatever bytes a test gives it.

use std::collections::BTreeMap;
use std::net::SocketAddr;
use std::sync::Arc;

use propnet_net::Identity;
use quinn::crypto::rustls::QuicClientConfig;
use quinn::{ClientConfig, Connection, ConnectionError, Endpoint, RecvStream, SendStream};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use serde::Serialize;

use crate::hosts::patiently;

pub const MAX_FRAME: usize = 256 << 10;

/// The header of a frame, which may claim any length.
pub fn header(length: usize, goes_on: bool) -> Vec<u8> {
    [&[1, goes_on.into()][..], &(length as u32).to_be_bytes()].concat()
}

pub fn frames(message: &[u8]) -> Vec<u8> {
    let (mut pieces, mut bytes) = (message.chunks(MAX_FRAME).peekable(), Vec::new());
    while let Some(piece) = pieces.next() {
        bytes.extend(header(piece.len(), pieces.peek().is_some()));
        bytes.extend(piece);
    }
    bytes
}

/// The frames of a message, as `docs/protocol.md` has it.
pub fn message(name: &str, content: impl Serialize) -> Vec<u8> {
    frames(&rmp_serde::to_vec(&BTreeMap::from([(name, content)])).unwrap())
}

/// It leaves unread what the host sends.
pub struct Forger {
    connection: Connection,
    streams: (SendStream, RecvStream),
}

impl Forger {
    pub async fn dial(
        endpoint: &Endpoint,
        identity: &Identity,
        (host, address): (&str, SocketAddr),
    ) -> Result<Self, ConnectionError> {
        let connection = endpoint.connect_with(config(identity), address, host).unwrap().await?;
        Ok(Self { streams: connection.open_bi().await?, connection })
    }

    /// Says whether the link was still there.
    pub async fn send(&mut self, bytes: &[u8]) -> bool {
        patiently(self.streams.0.write_all(bytes)).await.is_ok()
    }

    /// Waits for the host's first write, in which it greets and declares its cells.
    pub async fn greeted(&mut self) {
        patiently(self.streams.1.read_exact(&mut [0])).await.unwrap();
    }

    /// Waits until the host ends the link, and gives its reason.
    pub async fn refusal(&self) -> String {
        patiently(self.connection.closed()).await.to_string()
    }

    pub fn is_linked(&self) -> bool {
        self.connection.close_reason().is_none()
    }
}

fn config(identity: &Identity) -> ClientConfig {
    let certificate = |pem: &str| CertificateDer::from_pem_slice(pem.as_bytes()).unwrap();
    let (pem, mut roots) = (identity.pem(), rustls::RootCertStore::empty());
    roots.add(certificate(&pem.authority)).unwrap();
    let key = PrivateKeyDer::from_pem_slice(pem.key.as_bytes()).unwrap();
    #[allow(deprecated, reason = "it is the provider that hosts use")]
    let provider = rustls::crypto::ring::default_provider();
    let tls = rustls::ClientConfig::builder_with_provider(provider.into());
    let tls = tls.with_safe_default_protocol_versions().unwrap().with_root_certificates(roots);
    let mut tls = tls.with_client_auth_cert(vec![certificate(&pem.certificate)], key).unwrap();
    tls.alpn_protocols = vec![b"propnet".to_vec()];
    ClientConfig::new(Arc::new(QuicClientConfig::try_from(tls).unwrap()))
}
