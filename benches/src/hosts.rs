//! Two of our hosts in one process, linked over QUIC on loopback.

use std::net::{IpAddr, Ipv4Addr, SocketAddr};

use propnet::Network;
use propnet::net::{Authority, Host};

use crate::Result;

pub const LOOPBACK: SocketAddr = SocketAddr::new(IpAddr::V4(Ipv4Addr::LOCALHOST), 0);

/// Returns once the link is up. It lasts as long as the hosts do.
pub async fn link(near: &Network, far: &Network) -> Result<[Host; 2]> {
    let authority = Authority::generate()?;
    let near_host = Host::bind(near, &authority.issue("near")?, LOOPBACK)?;
    let far_host = Host::bind(far, &authority.issue("far")?, LOOPBACK)?;
    near_host.connect("far", far_host.address());
    far_host.expect("near");
    near.settle().await?;
    Ok([near_host, far_host])
}
