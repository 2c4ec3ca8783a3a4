//! How QUIC and TLS are set up, and what their errors mean.

use std::error::Error;
use std::io;
use std::net::{Ipv4Addr, Ipv6Addr, SocketAddr, UdpSocket};
use std::sync::Arc;
use std::time::Duration;

use quinn::crypto::rustls::{HandshakeData, QuicClientConfig, QuicServerConfig};
use quinn::{
    ClientConfig, Connection, ConnectionError, EndpointConfig, ServerConfig, TransportConfig,
    VarInt,
};
use quinn_proto::HashedConnectionIdGenerator;
use ring::hmac;
use rustls::AlertDescription;
use rustls::CertificateError::{BadSignature, UnknownIssuer};
use rustls::client::WebPkiServerVerifier;
use rustls::client::danger::ServerCertVerifier;
use rustls::crypto::CryptoProvider;
use rustls::pki_types::UnixTime;
use rustls::server::WebPkiClientVerifier;
use socket2::{Domain, Socket, Type};

use crate::any_host::AnyHost;
use crate::identity::{Identity, IdentityError};

/// The ALPN of a link between hosts, and that of a client's request.
const LINK: &[u8] = b"propnet";
const INSPECT: &[u8] = b"propnet-inspect";

/// QUIC sends these itself, so they never wait behind data.
pub(crate) const KEEP_ALIVE: Duration = Duration::from_secs(1);
pub(crate) const IDLE_TIMEOUT: Duration = Duration::from_secs(10);

/// How much a peer may send that this host has not yet read.
const RECEIVE_WINDOW: u32 = 8 << 20;

pub(crate) struct Configs {
    pub endpoint: EndpointConfig,
    pub server: ServerConfig,
    pub client: ClientConfig,
}

impl Configs {
    pub fn new(identity: &Identity) -> Result<Self, IdentityError> {
        let explain = |error: Box<dyn Error>| match error.downcast_ref() {
            Some(rustls::Error::InconsistentKeys(_)) => "the certificate is for another key".into(),
            _ => error,
        };
        let server = server(identity).map_err(explain).map_err(IdentityError::unusable("key"))?;
        let client =
            client(identity, LINK, |verifier| verifier).map_err(IdentityError::unusable("key"))?;
        Ok(Self { endpoint: endpoint(identity), server, client })
    }
}

/// Whether a host with this identity would accept its certificate from another.
pub(crate) fn trusts_itself(identity: &Identity) -> bool {
    let verifier =
        WebPkiClientVerifier::builder_with_provider(Arc::clone(&identity.roots), provider());
    verifier.build().ok().zip(identity.chain.split_first()).is_some_and(
        |(verifier, (own, rest))| {
            let verdict = verifier.verify_client_cert(own, rest, UnixTime::now());
            !matches!(verdict, Err(rustls::Error::InvalidCertificate(UnknownIssuer | BadSignature)))
        },
    )
}

/// A socket for a host that only dials. It reaches both IPv4 and IPv6, where the system has both.
/// Being bound to no address, it goes on working when the machine's address changes.
pub(crate) fn dialling_socket() -> io::Result<UdpSocket> {
    let both = || {
        let socket = Socket::new(Domain::IPV6, Type::DGRAM, None)?;
        socket.set_only_v6(false)?;
        socket.bind(&SocketAddr::from((Ipv6Addr::UNSPECIFIED, 0)).into())?;
        io::Result::Ok(socket.into())
    };
    both().or_else(|_| UdpSocket::bind((Ipv4Addr::UNSPECIFIED, 0)))
}

/// For a client, which knows a host's address and not its name.
pub(crate) fn inspecting(identity: &Identity) -> Result<ClientConfig, IdentityError> {
    client(identity, INSPECT, |verifier| Arc::new(AnyHost(verifier)))
        .map_err(IdentityError::unusable("key"))
}

pub(crate) fn is_inspecting(connection: &Connection) -> bool {
    let handshake =
        connection.handshake_data().and_then(|data| data.downcast::<HandshakeData>().ok());
    handshake.is_some_and(|handshake| handshake.protocol.as_deref() == Some(INSPECT))
}

#[allow(deprecated, reason = "ring has no post-quantum key exchange, but it builds in seconds")]
fn provider() -> Arc<CryptoProvider> {
    Arc::new(rustls::crypto::ring::default_provider())
}

fn server(identity: &Identity) -> Result<ServerConfig, Box<dyn Error>> {
    let verifier =
        WebPkiClientVerifier::builder_with_provider(Arc::clone(&identity.roots), provider());
    let mut tls = rustls::ServerConfig::builder_with_provider(provider())
        .with_protocol_versions(&[&rustls::version::TLS13])?
        .with_client_cert_verifier(verifier.build()?)
        .with_single_cert(identity.chain.clone(), identity.key.clone_key())?;
    tls.alpn_protocols = vec![LINK.to_vec(), INSPECT.to_vec()];
    // A resumed session would skip the check of a certificate that has expired since.
    tls.send_tls13_tickets = 0;
    let mut config = ServerConfig::with_crypto(Arc::new(QuicServerConfig::try_from(tls)?));
    config.transport_config(transport(1));
    Ok(config)
}

fn client(
    identity: &Identity,
    protocol: &[u8],
    verifier: fn(Arc<WebPkiServerVerifier>) -> Arc<dyn ServerCertVerifier>,
) -> Result<ClientConfig, Box<dyn Error>> {
    let usual =
        WebPkiServerVerifier::builder_with_provider(Arc::clone(&identity.roots), provider());
    let mut tls = rustls::ClientConfig::builder_with_provider(provider())
        .with_protocol_versions(&[&rustls::version::TLS13])?
        .dangerous()
        .with_custom_certificate_verifier(verifier(usual.build()?))
        .with_client_auth_cert(identity.chain.clone(), identity.key.clone_key())?;
    tls.alpn_protocols = vec![protocol.to_vec()];
    let mut config = ClientConfig::new(Arc::new(QuicClientConfig::try_from(tls)?));
    config.transport_config(transport(0));
    Ok(config)
}

/// A link is one stream, which the host that dials opens.
fn transport(incoming_streams: u8) -> Arc<TransportConfig> {
    let mut config = TransportConfig::default();
    config
        .keep_alive_interval(Some(KEEP_ALIVE))
        .max_idle_timeout(Some(VarInt::from_u32(IDLE_TIMEOUT.as_millis() as u32).into()))
        .initial_rtt(Duration::from_millis(100))
        .max_concurrent_bidi_streams(incoming_streams.into())
        .max_concurrent_uni_streams(0_u8.into())
        .datagram_receive_buffer_size(None)
        .stream_receive_window(RECEIVE_WINDOW.into())
        .receive_window(RECEIVE_WINDOW.into());
    Arc::new(config)
}

/// The endpoint's keys follow from the identity's. So after a restart it can still tell its old
/// peers that their connections are gone, and they need not wait for the idle timeout.
fn endpoint(identity: &Identity) -> EndpointConfig {
    let secret = hmac::Key::new(hmac::HMAC_SHA256, identity.key.secret_der());
    let derive = |purpose: &str| hmac::sign(&secret, purpose.as_bytes());
    let reset_key = hmac::Key::new(hmac::HMAC_SHA256, derive("stateless reset").as_ref());
    let id_key =
        derive("connection ids").as_ref().iter().fold(0, |key, &byte| key << 8 | u64::from(byte));
    let mut config = EndpointConfig::new(Arc::new(reset_key));
    config.cid_generator(move || Box::new(HashedConnectionIdGenerator::from_key(id_key)));
    config
}

/// Why a connection ended, in words for whoever runs the hosts.
pub(crate) fn explain(error: &ConnectionError) -> String {
    match error {
        ConnectionError::TransportError(error) => match certificate_fault(error.code.into()) {
            Some(fault) => format!("its certificate is refused: {fault} ({})", error.reason),
            None => error.to_string(),
        },
        ConnectionError::ConnectionClosed(close) => {
            match certificate_fault(close.error_code.into()) {
                Some(fault) => format!("it refused this host's certificate: {fault}"),
                None => error.to_string(),
            }
        }
        ConnectionError::ApplicationClosed(close) if close.reason.is_empty() => {
            "it closed the link".to_owned()
        }
        ConnectionError::ApplicationClosed(close) => {
            format!("it closed the link: {}", String::from_utf8_lossy(&close.reason).escape_debug())
        }
        ConnectionError::TimedOut => "it stopped answering".to_owned(),
        ConnectionError::Reset => "it has restarted".to_owned(),
        _ => error.to_string(),
    }
}

/// QUIC carries a TLS alert as the error code 256 + alert.
fn certificate_fault(code: u64) -> Option<&'static str> {
    let alert = u8::try_from(code.checked_sub(0x100)?).ok()?;
    Some(match AlertDescription::from(alert) {
        AlertDescription::UnknownCA | AlertDescription::DecryptError => {
            "it is from another authority"
        }
        AlertDescription::CertificateExpired => "it has expired, or is not valid yet",
        AlertDescription::CertificateRequired => "none was shown",
        AlertDescription::BadCertificate
        | AlertDescription::UnsupportedCertificate
        | AlertDescription::CertificateUnknown => {
            "it is for another name or purpose, or is malformed"
        }
        _ => return None,
    })
}
