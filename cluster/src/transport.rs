//! Connections between a cluster's processes. They are plain on loopback, and mutual TLS anywhere else.

use std::net::SocketAddr;
use std::time::Duration;

use ballista_core::extension::EndpointOverrideFn;
use propnet_net::Identity;
use propnet_sql::Error;
use tokio::net::TcpListener;
use tonic::transport::server::TcpIncoming;
use tonic::transport::{Certificate, ClientTlsConfig, Endpoint, Server, ServerTlsConfig};

use crate::Result;

/// A plan names every file that it reads.
pub(crate) const MESSAGE_BYTES: usize = 256 << 20;
/// A process that does not answer for so long is taken to be gone.
pub(crate) const SILENCE: Duration = Duration::from_secs(10);

/// Listens at an address. Whoever can connect can read all that the executors can.
pub(crate) async fn listen(
    address: SocketAddr,
    identity: Option<&Identity>,
) -> Result<(Server, TcpIncoming, SocketAddr)> {
    let mut server = Server::builder();
    if let Some(identity) = identity {
        let (authority, own) = certificates(identity);
        let tls = ServerTlsConfig::new().identity(own).client_ca_root(authority);
        server = server.tls_config(tls).map_err(|error| Error::Refused(causes(&error)))?;
    } else if !address.ip().is_loopback() {
        return Err(Error::Refused(format!(
            "{address} is open to other machines, so the cluster needs TLS; give an identity, and an https:// URL"
        )));
    }
    let unusable = |error| Error::Refused(format!("cannot listen on {address}: {error}"));
    let listener = TcpListener::bind(address).await.map_err(unusable)?;
    let address = listener.local_addr().map_err(unusable)?;
    Ok((server, TcpIncoming::from(listener).with_nodelay(Some(true)), address))
}

/// What sets up each connection that is dialled.
pub(crate) fn dialler(identity: Option<&Identity>) -> EndpointOverrideFn {
    let tls = identity
        .map(certificates)
        .map(|(authority, own)| ClientTlsConfig::new().ca_certificate(authority).identity(own));
    std::sync::Arc::new(move |endpoint: Endpoint| {
        let endpoint = endpoint
            .connect_timeout(SILENCE)
            .http2_keep_alive_interval(SILENCE)
            .keep_alive_timeout(SILENCE);
        Ok(tls.iter().cloned().try_fold(endpoint, Endpoint::tls_config)?)
    })
}

fn certificates(identity: &Identity) -> (Certificate, tonic::transport::Identity) {
    let pem = identity.pem();
    (
        Certificate::from_pem(&pem.authority),
        tonic::transport::Identity::from_pem(&pem.certificate, &pem.key),
    )
}

/// An error's innermost cause, since tonic's own words are only "transport error".
pub(crate) fn causes(error: &(dyn std::error::Error + 'static)) -> String {
    let last = std::iter::successors(Some(error), |error| error.source()).last().unwrap_or(error);
    last.downcast_ref::<tonic::Status>()
        .map_or_else(|| last.to_string(), |own| own.message().to_owned())
}
