//! Seeing a plan through, from its destination.

use std::collections::BTreeMap;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr};
use std::sync::Arc;

use futures::future::{join_all, select_all, try_join_all};
use propnet_net::Identity;
use propnet_sql::Error;
use propnet_sql::part::Home;
use serde::de::DeserializeOwned;
use uuid::Uuid;

use super::{Crew, Crossing, Part, Spool};
use crate::Result;
use crate::plan::{PlaceId, Plan};
use crate::protocol::Request;
use crate::site::{Keeper, Line, Site, at_site};

/// A host that has a part in the query, with the first of its sites.
struct Member {
    site: Site,
    line: Line,
}

/// Runs a plan, and gives its rows and the borders that they have crossed. With no hosts, all of it runs here.
pub(crate) async fn conduct(
    home: &Home,
    plan: &Plan,
    identity: Option<&Identity>,
) -> Result<(Arc<Spool>, Vec<Crossing>)> {
    let (id, here) = (Uuid::new_v4(), plan[PlaceId::DESTINATION].host.as_deref());
    let mut hosts = BTreeMap::new();
    for name in plan.sites() {
        let site = Site::named(home, name).await?;
        hosts.extend(site.host().map(str::to_owned).map(|host| (host, site)));
    }
    let mut members =
        try_join_all(hosts.into_values().map(|site| Member::call(home, site, identity))).await?;
    let outcome = async {
        let prepare = Request::Prepare { id, plan: plan.clone() };
        let ports: Vec<u16> =
            try_join_all(members.iter_mut().map(|member| member.ask(&prepare))).await?;
        let mut crew = Crew::new(Part::prepare(home, plan.clone(), here).await?, id)?;
        let each = members.iter().zip(ports);
        let addresses = BTreeMap::from_iter(each.flat_map(|(own, port)| {
            Some((own.site.host()?.to_owned(), SocketAddr::new(own.line.address.ip(), port)))
        }));
        if let Some(identity) = identity.filter(|_| here.is_some()) {
            crew.bind(identity, [SocketAddr::new(address_for(&addresses), 0)])?;
        }
        crew.start(&addresses)?;
        let start = &Request::Start { id, addresses };
        let watching = members
            .iter_mut()
            .map(|member| Box::pin(member.run(start, id)) as futures::future::BoxFuture<_>);
        let mut linked = BTreeMap::new();
        let failures = select_all(watching.chain([Box::pin(crew.failed(&mut linked)) as _]));
        tokio::select! {
            biased;
            (rows, explanation) = crew.delivered() => Ok((rows, Crossing::all_in(&explanation))),
            (failure, ..) = failures => Err(failure),
        }
    };
    let outcome = outcome.await;
    // A call that was cut off has spoilt its line. A host that is not told ends its part when it is not watched.
    let (home, identity) = (home.clone(), identity.cloned());
    tokio::spawn(join_all(members.into_iter().map(move |Member { site, .. }| {
        let (home, identity) = (home.clone(), identity.clone());
        async move {
            Member::call(&home, site, identity.as_ref())
                .await?
                .ask::<()>(&Request::End { id })
                .await
        }
    })));
    outcome
}

impl Member {
    async fn call(home: &Home, site: Site, identity: Option<&Identity>) -> Result<Self> {
        let line = Keeper { home, site: &site, identity, asker: None }.line().await?;
        Ok(Self {
            line: line.ok_or_else(|| Error::Refused(format!("{} has no host", site.name)))?,
            site,
        })
    }

    async fn ask<T: DeserializeOwned>(&mut self, request: &Request) -> Result<T> {
        self.line.ask(request).await.map_err(|error| at_site(&self.site.name, error))
    }

    /// Starts its part, and ends only if that fails.
    async fn run(&mut self, start: &Request, id: Uuid) -> Error {
        let mut outcome = self.ask(start).await;
        loop {
            match outcome {
                Ok(()) => outcome = self.ask(&Request::Watch { id }).await,
                Err(failure) => return failure,
            }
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
