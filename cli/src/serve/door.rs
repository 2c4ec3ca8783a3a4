//! Taking connections, with TLS or without.

use std::net::SocketAddr;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use hyper::server::conn::http1;
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::service::TowerToHyperService;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::TcpListener;
use tokio::task::JoinSet;
use tokio::time::{sleep, timeout};
use tokio_rustls::TlsAcceptor;
use tokio_rustls::rustls::pki_types::pem::PemObject;
use tokio_rustls::rustls::pki_types::{CertificateDer, PrivateKeyDer};
use tokio_rustls::rustls::{ServerConfig, crypto};

use super::Http;
use crate::failure::Failure;

const MAX_CONNECTIONS: usize = 512;
const MAX_HEAD_BYTES: usize = 64 << 10;
/// How long a client may take over a handshake or a request's head, and may stay idle.
const PATIENCE: Duration = Duration::from_secs(30);

pub struct Door {
    listener: TcpListener,
    address: SocketAddr,
    tls: Option<TlsAcceptor>,
    pub needs_tokens: bool,
}

impl Door {
    pub async fn open(http: &Http) -> Result<Self, Failure> {
        let files = http.tls_certificate.as_deref().zip(http.tls_key.as_deref());
        let tls = files.map(|(certificate, key)| acceptor(certificate, key)).transpose()?;
        let (address, is_local) = (http.listen, http.listen.ip().is_loopback());
        if !is_local && tls.is_none() {
            return Err(Failure::Usage(format!(
                "{address} is not on loopback, so it takes --tls-certificate and --tls-key, and tokens; see `propnet token --help`"
            )));
        }
        let unusable = |error| Failure::Listen { address, error };
        let listener = TcpListener::bind(address).await.map_err(unusable)?;
        let address = listener.local_addr().map_err(unusable)?;
        Ok(Self { listener, address, tls, needs_tokens: http.require_tokens || !is_local })
    }

    pub fn url(&self) -> String {
        format!("{}://{}", if self.tls.is_some() { "https" } else { "http" }, self.address)
    }

    /// It goes on until it is dropped, which ends its connections.
    pub async fn answer(&self, routes: Router) {
        let mut connections = JoinSet::new();
        loop {
            while connections.try_join_next().is_some() {}
            if connections.len() >= MAX_CONNECTIONS {
                connections.join_next().await;
            }
            let Ok((stream, _)) = self.listener.accept().await else {
                // The process may be out of files for a while.
                sleep(Duration::from_millis(100)).await;
                continue;
            };
            let (tls, routes, _) = (self.tls.clone(), routes.clone(), stream.set_nodelay(true));
            connections.spawn(async move {
                match tls {
                    None => converse(stream, routes).await,
                    Some(tls) => {
                        if let Ok(Ok(stream)) = timeout(PATIENCE, tls.accept(stream)).await {
                            converse(stream, routes).await;
                        }
                    }
                }
            });
        }
    }
}

/// If it fails, the client has gone or has sent nonsense.
async fn converse(stream: impl AsyncRead + AsyncWrite + Unpin, routes: Router) {
    let mut http = http1::Builder::new();
    http.timer(TokioTimer::new()).header_read_timeout(PATIENCE).max_buf_size(MAX_HEAD_BYTES);
    let _ = http.serve_connection(TokioIo::new(stream), TowerToHyperService::new(routes)).await;
}

#[allow(deprecated, reason = "ring has no post-quantum key exchange, but it builds in seconds")]
fn acceptor(certificate: &Path, key: &Path) -> Result<TlsAcceptor, Failure> {
    let unusable =
        |path: &Path, cause: String| Failure::Usage(format!("{}: {cause}", path.display()));
    let read = |path: &Path| std::fs::read(path).map_err(|error| unusable(path, error.to_string()));
    let chain = CertificateDer::pem_slice_iter(&read(certificate)?).collect::<Result<Vec<_>, _>>();
    let chain = chain.ok().filter(|chain| !chain.is_empty());
    let chain =
        chain.ok_or_else(|| unusable(certificate, "it has no certificate in PEM".to_owned()))?;
    // The parser's own message could quote a part of the key.
    let secret = PrivateKeyDer::from_pem_slice(&read(key)?)
        .map_err(|_| unusable(key, "it is no private key in PEM".to_owned()))?;
    let config = ServerConfig::builder_with_provider(Arc::new(crypto::ring::default_provider()))
        .with_safe_default_protocol_versions()
        .and_then(|builder| builder.with_no_client_auth().with_single_cert(chain, secret));
    let config = config
        .map_err(|error| unusable(key, format!("it does not suit the certificate: {error}")))?;
    Ok(Arc::new(config).into())
}
