//! The host beside a site.

use std::collections::HashMap;
use std::net::SocketAddr;
use std::ops::RangeInclusive;
use std::sync::{Arc, Weak};
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use propnet_net::{Host, Identity, Right};
use propnet_runtime::Network;
use propnet_runtime::hooks::{Permit, Refusal, Service};
use propnet_sql::part::{Home, deep, deeply};
use propnet_sql::{Engine, Error};
use serde::Serialize;
use tokio::runtime::Handle;
use uuid::Uuid;

use crate::Result;
use crate::plan::{Place, Plan};
use crate::protocol::{Failure, Question, Request, SERVICE, decode, encode};
use crate::run::{Crew, Part};
use crate::site::{Own, Site, location_of};

const MAX_QUERIES: usize = 64;
/// A query is dropped once nobody has watched it for so long.
const UNWATCHED: Duration = Duration::from_secs(10);

/// Answers for the sites in an engine's catalog, and runs their parts of queries.
///
/// Its identity must be at their location, as `db.at.europe` is at `europe`. A caller needs the right to read
/// `SITE` for a query, and to write `SITE#policies` for a change of policies.
#[derive(Clone, Debug)]
#[must_use]
pub struct SiteHost {
    home: Home,
    identity: Identity,
    ports: RangeInclusive<u16>,
}

#[derive(Clone)]
struct Desk {
    settings: SiteHost,
    address: SocketAddr,
    runtime: Handle,
    queries: Arc<Queries>,
}

type Queries = Mutex<HashMap<Uuid, Arc<Query>>>;

struct Query {
    caller: String,
    crew: Crew,
    deadline: Mutex<Instant>,
}

impl SiteHost {
    /// One with the identity of the host that it is going to [serve](Self::serve) on.
    pub fn new(engine: &Engine, identity: Identity) -> Self {
        Self { home: Home::of(engine), identity, ports: 0..=0 }
    }

    /// Has each query take its UDP port from these, which a firewall can then let through. Otherwise it takes any.
    pub fn ports(self, ports: RangeInclusive<u16>) -> Self {
        Self { ports, ..self }
    }

    /// Answers callers for as long as a host lives, under its grants. It needs a tokio runtime.
    pub fn serve(self, host: &Host) {
        let (queries, runtime) = (Arc::<Queries>::default(), Handle::current());
        runtime.spawn(drop_unwatched(Arc::downgrade(&queries)));
        host.offer(
            SERVICE,
            Arc::new(Desk { settings: self, address: host.address(), runtime, queries }),
        );
    }
}

async fn drop_unwatched(queries: Weak<Queries>) {
    while let Some(all) = queries.upgrade() {
        all.lock().retain(|_, query| *query.deadline.lock() > Instant::now());
        drop(all);
        tokio::time::sleep(Duration::from_secs(1)).await;
    }
}

impl Service for Desk {
    fn call(
        &self,
        _: &Network,
        caller: &dyn Permit,
        request: &[u8],
    ) -> std::result::Result<Vec<u8>, Refusal> {
        let answer = deep(|| {
            let (request, desk, holder) =
                (decode(request)?, self.clone(), caller.holder().to_owned());
            self.check_grants(caller, &request)?;
            // As a task it is dropped if the runtime shuts down, where a timer on this thread would panic.
            let answering = deeply(Box::pin(async move { desk.answer(&holder, request).await }));
            let answer = self.runtime.block_on(self.runtime.spawn(answering));
            answer.map_err(|_| Error::Unavailable("its host is stopping".to_owned()))?
        });
        let answer = answer.or_else(|error| encode(&Err::<(), _>(Failure::from(error))));
        answer.map_err(|error| Refusal::Failed(error.to_string()))
    }
}

impl Desk {
    fn check_grants(&self, caller: &dyn Permit, request: &Request) -> Result<()> {
        let officer = |site: &str| caller.check(Right::Write, &format!("{site}#policies"));
        let granted = match request {
            Request::About { site, question: Question::Change(_) } => officer(site),
            Request::About { site, .. } => officer(site).or(caller.check(Right::Read, site)),
            Request::Prepare { plan, .. } => {
                let mut sites = self.own_places(plan).filter_map(|place| place.site.as_deref());
                sites.try_for_each(|site| caller.check(Right::Read, site))
            }
            // These reach only the caller's own queries.
            Request::Start { .. } | Request::Watch { .. } | Request::End { .. } => Ok(()),
        };
        granted.map_err(|denied| Error::Denied(denied.to_string()))
    }

    fn own_places<'a>(&'a self, plan: &'a Plan) -> impl Iterator<Item = &'a Place> {
        plan.places.iter().filter(|own| own.host.as_deref() == Some(self.settings.identity.name()))
    }

    async fn answer(&self, caller: &str, request: Request) -> Result<Vec<u8>> {
        match request {
            Request::About { site, question } => self.about(caller, &site, question).await,
            Request::Prepare { id, plan } => said(self.prepare(caller, id, plan).await?),
            Request::Start { id, addresses } => {
                said(self.query(caller, id)?.crew.start(&addresses)?)
            }
            Request::Watch { id } => {
                // A caller watches from the start, while the host may still be checking groups.
                let Ok(query) = self.query(caller, id) else {
                    tokio::time::sleep(Duration::from_millis(50)).await;
                    return said(());
                };
                let failed = query.crew.failed();
                tokio::time::timeout(Duration::from_secs(1), failed)
                    .await
                    .map_or_else(|_| said(()), Err)
            }
            Request::End { id } => {
                self.queries.lock().retain(|own, query| *own != id || query.caller != caller);
                said(())
            }
        }
    }

    async fn about(&self, caller: &str, site: &str, question: Question) -> Result<Vec<u8>> {
        let (own, asker) = (self.site(site).await?, location_of(caller));
        match question {
            Question::Greeting => said(own.greeting(Some(self.settings.identity.name())).await?),
            Question::Table(name) => said(own.describe(&name, asker.as_deref()).await?),
            Question::Book => said(own.book().await?),
            Question::Change(change) => said(own.change(&change, caller, asker.as_deref()).await?),
            Question::Changes => said(own.changes().await?),
        }
    }

    /// Nothing in a plan is taken on trust: a place is where the certificate of its host says.
    async fn prepare(&self, caller: &str, id: Uuid, plan: Plan) -> Result<u16> {
        let SiteHost { home, identity, ports } = &self.settings;
        let is_callers = plan.places.first().is_some_and(|own| own.host.as_deref() == Some(caller));
        if !is_callers
            || plan.places.iter().any(|own| {
                own.host.as_deref().and_then(location_of).as_ref() != Some(&own.location)
            })
        {
            return Err(Error::Denied("a plan is delivered to its caller, and each place in it is where its certificate says".to_owned()));
        }
        if self.own_places(&plan).any(|place| place.site.is_none()) {
            return Err(Error::Refused(
                "a query needs an identity other than its hosts'".to_owned(),
            ));
        }
        self.check_room()?;
        let mut crew = Crew::new(Part::prepare(home, plan, Some(identity.name())).await?, id)?;
        let port = crew
            .bind(identity, ports.clone().map(|port| SocketAddr::new(self.address.ip(), port)))?;
        let (caller, deadline) = (caller.to_owned(), Mutex::new(Instant::now() + UNWATCHED));
        self.check_room()?;
        self.queries.lock().entry(id).or_insert(Arc::new(Query { caller, crew, deadline }));
        Ok(port)
    }

    fn check_room(&self) -> Result<()> {
        match self.queries.lock().len() {
            ..MAX_QUERIES => Ok(()),
            _ => Err(Error::Unavailable(format!("it has {MAX_QUERIES} queries already"))),
        }
    }

    /// One of a caller's queries, which counts as watched now.
    fn query(&self, caller: &str, id: Uuid) -> Result<Arc<Query>> {
        let found = self.queries.lock().get(&id).filter(|query| query.caller == caller).cloned();
        let query = found
            .ok_or_else(|| Error::Unavailable("its host no longer has the query".to_owned()))?;
        *query.deadline.lock() = Instant::now() + UNWATCHED;
        Ok(query)
    }

    async fn site(&self, name: &str) -> Result<Own> {
        let SiteHost { home, identity, .. } = &self.settings;
        let site = Site::find(home, name).await?.filter(|site| site.host().is_none());
        let site = site.ok_or_else(|| {
            Error::Refused(format!(
                "{} keeps no site {name}; CREATE SITE in its home",
                identity.name()
            ))
        })?;
        if location_of(identity.name()).as_ref() != Some(&site.location) {
            let (name, location) = (identity.name(), &site.location);
            return Err(Error::Refused(format!(
                "its host is called {name}, and needs a certificate with a name like db.at.{location}"
            )));
        }
        Own::open(home, site).await
    }
}

fn said(answer: impl Serialize) -> Result<Vec<u8>> {
    encode(&Ok::<_, Failure>(answer))
}
