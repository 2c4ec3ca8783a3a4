//! Seeing a plan through, from its destination.

use std::collections::BTreeMap;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr};
use std::sync::Arc;
use std::time::Duration;

use futures::future::{join_all, try_join_all};
use propnet_net::Identity;
use propnet_sql::Error;
use propnet_sql::part::Home;
use serde::de::DeserializeOwned;
use tokio::time::timeout;
use uuid::Uuid;

use super::{Crew, Crossing, Part, Spool};
use crate::Result;
use crate::plan::{PlaceId, Plan};
use crate::protocol::Request;
use crate::site::{Keeper, Line, Site, at_site};

/// How long it waits for a host to hear that a query has ended. One that does not hear finds itself unwatched.
const FAREWELL: Duration = Duration::from_secs(1);

/// A line to a host that has a part in the query, with one of its sites.
struct Member<'a> {
    site: &'a Site,
    line: Line,
}

/// Runs a plan, and gives its rows and the borders that they have crossed. With no hosts, all of it runs here.
pub(crate) async fn conduct(
    home: &Home,
    plan: &Plan,
    identity: Option<&Identity>,
) -> Result<(Arc<Spool>, Vec<Crossing>)> {
    let (id, mut hosts) = (Uuid::new_v4(), BTreeMap::new());
    for name in plan.sites() {
        let site = Site::named(home, name).await?;
        hosts.extend(site.host().map(str::to_owned).map(|host| (host, site)));
    }
    let call = |site| Member::call(home, site, identity);
    let mut members = try_join_all(hosts.values().map(call)).await?;
    let watching =
        try_join_all(hosts.values().map(|site| async move { call(site).await?.watch(id).await }));
    let outcome = tokio::select! {
        biased;
        outcome = run(home, plan, identity, id, &mut members) => outcome,
        Err(failure) = watching => Err(failure),
    };
    let end = Request::End { id };
    let _ =
        timeout(FAREWELL, join_all(members.iter_mut().map(|member| member.ask::<()>(&end)))).await;
    outcome
}

/// No host starts before all have agreed.
async fn run(
    home: &Home,
    plan: &Plan,
    identity: Option<&Identity>,
    id: Uuid,
    members: &mut [Member<'_>],
) -> Result<(Arc<Spool>, Vec<Crossing>)> {
    let (here, prepare) =
        (plan[PlaceId::DESTINATION].host.as_deref(), Request::Prepare { id, plan: plan.clone() });
    let ports: Vec<u16> =
        try_join_all(members.iter_mut().map(|member| member.ask(&prepare))).await?;
    let mut crew = Crew::new(Part::prepare(home, plan.clone(), here).await?, id)?;
    let addresses = BTreeMap::from_iter(members.iter().zip(ports).filter_map(|(own, port)| {
        Some((own.site.host()?.to_owned(), SocketAddr::new(own.line.address.ip(), port)))
    }));
    if let Some(identity) = identity.filter(|_| here.is_some()) {
        crew.bind(identity, [SocketAddr::new(address_for(&addresses), 0)])?;
    }
    crew.start(&addresses)?;
    let start = Request::Start { id, addresses };
    try_join_all(members.iter_mut().map(|member| member.ask::<()>(&start))).await?;
    tokio::select! {
        biased;
        (rows, explanation) = crew.delivered() => Ok((rows, Crossing::all_in(&explanation))),
        failure = crew.failed() => Err(failure),
    }
}

impl<'a> Member<'a> {
    async fn call(home: &Home, site: &'a Site, identity: Option<&Identity>) -> Result<Self> {
        let line = Keeper { home, site, identity, asker: None }.line().await?;
        Ok(Self {
            line: line.ok_or_else(|| Error::Refused(format!("{} has no host", site.name)))?,
            site,
        })
    }

    async fn ask<T: DeserializeOwned>(&mut self, request: &Request) -> Result<T> {
        self.line.ask(request).await.map_err(|error| at_site(&self.site.name, error))
    }

    /// Keeps its part alive, and ends only if that fails.
    async fn watch(mut self, id: Uuid) -> Result<()> {
        loop {
            self.ask::<()>(&Request::Watch { id }).await?;
        }
    }
}

/// An address of this machine's from which hosts can be dialled, and that is no more open than that takes.
fn address_for(hosts: &BTreeMap<String, SocketAddr>) -> IpAddr {
    match hosts.values().next().map(SocketAddr::ip) {
        Some(first) if hosts.values().all(|own| own.ip().is_loopback()) => first,
        _ if hosts.values().all(SocketAddr::is_ipv4) => Ipv4Addr::UNSPECIFIED.into(),
        _ => Ipv6Addr::UNSPECIFIED.into(),
    }
}
