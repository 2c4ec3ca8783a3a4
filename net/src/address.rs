//! Where a host is dialled.

use std::fmt;
use std::io;
use std::net::SocketAddr;
use std::str::FromStr;

use rustls::pki_types::DnsName;

/// An IP address or a DNS name, with a port.
///
/// ```
/// use propnet_net::Address;
///
/// for text in ["oslo.example:4433", "192.0.2.1:4433", "[2001:db8::1]:4433"] {
///     assert_eq!(text.parse::<Address>()?.to_string(), text);
/// }
/// assert!("oslo.example".parse::<Address>().is_err());
/// # Ok::<(), propnet_net::AddressError>(())
/// ```
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Address(Form);

#[derive(Clone, Debug, PartialEq, Eq)]
enum Form {
    Ip(SocketAddr),
    Name(String, u16),
}

/// Some text is no [`Address`].
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0:?} is no address to dial; write it as NAME:PORT or IP:PORT, such as oslo.example:4433")]
pub struct AddressError(String);

impl Address {
    /// What it stands for now. IPv4 comes first: `localhost` and others often stand for both kinds,
    /// and hosts more often listen on that. It needs a tokio runtime.
    ///
    /// # Errors
    ///
    /// If the system cannot look the name up.
    pub async fn resolve(&self) -> io::Result<Vec<SocketAddr>> {
        let mut found = match &self.0 {
            Form::Ip(address) => vec![*address],
            Form::Name(name, port) => tokio::net::lookup_host((&**name, *port)).await?.collect(),
        };
        found.sort_by_key(SocketAddr::is_ipv6);
        found.dedup();
        Ok(found)
    }
}

impl From<SocketAddr> for Address {
    fn from(address: SocketAddr) -> Self {
        Self(Form::Ip(address))
    }
}

impl FromStr for Address {
    type Err = AddressError;

    fn from_str(text: &str) -> Result<Self, AddressError> {
        let named = || {
            let (name, port) = text.rsplit_once(':')?;
            DnsName::try_from(name).ok()?;
            Some(Form::Name(name.to_owned(), port.parse().ok()?))
        };
        let can_be_dialled = |form: &Form| match form {
            Form::Ip(address) => address.port() != 0 && !address.ip().is_unspecified(),
            Form::Name(_, port) => *port != 0,
        };
        let form = text.parse().ok().map(Form::Ip).or_else(named).filter(can_be_dialled);
        form.map(Self).ok_or_else(|| AddressError(text.to_owned()))
    }
}

impl fmt::Display for Address {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.0 {
            Form::Ip(address) => address.fmt(f),
            Form::Name(name, port) => write!(f, "{name}:{port}"),
        }
    }
}
