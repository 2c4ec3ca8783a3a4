//! The network that runs one process's part. It lasts as long as its query, and so do its links and grants.

use std::collections::{BTreeMap, BTreeSet};
use std::net::SocketAddr;
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use futures::TryStreamExt;
use parking_lot::Mutex;
use propnet_net::{BindError, Grants, Host, Identity, Mirror, Right};
use propnet_provenance::{Explanation, TracedNetwork, Tracing};
use propnet_runtime::lattice::{Once, Set};
use propnet_runtime::{Blueprint, Cell, Network, Options};
use propnet_sql::Error;
use propnet_sql::part::deeply;
use ring::digest::{SHA256, digest};
use tokio::runtime::Handle;
use tokio::sync::{mpsc, oneshot, watch};
use tokio::task::JoinSet;
use tokio::time::timeout;
use uuid::Uuid;

use super::fragment::Fragment;
use super::ship::Cells;
use super::spool::pieces;
use super::{Part, Spool};
use crate::plan::{PlaceId, Ship};
use crate::{Result, protocol};

/// How long a host that is to send something may have no link.
const PATIENCE: Duration = Duration::from_secs(15);

pub(crate) struct Crew {
    part: Arc<Part>,
    network: TracedNetwork,
    /// By the position of a SHIP: its cells and their names, if this process sends or receives it.
    cells: BTreeMap<usize, (Cells, [String; 2])>,
    spools: BTreeMap<usize, Arc<Spool>>,
    /// It is told last, so that nothing is sent before all hosts have agreed.
    asked: Cell<Once<()>>,
    host: Option<Host>,
    /// When it has last had a link to each place that it waits for.
    linked: Mutex<BTreeMap<PlaceId, Instant>>,
    failure: watch::Sender<Option<Error>>,
    _tasks: JoinSet<()>,
}

/// A fragment's propagator has a task do its work, and waits for the number of pieces.
type Order = oneshot::Sender<u64>;

impl Crew {
    pub fn new(part: Part, id: Uuid) -> Result<Self> {
        let hash = digest(&SHA256, &protocol::encode(&(id, &part.plan))?);
        let digest = String::from_iter(hash.as_ref().iter().map(|byte| format!("{byte:02x}")));
        let (part, mut plan, mut tracing) =
            (Arc::new(part), Blueprint::new("query over sites"), Tracing::default());
        let (mut cells, mut spools, mut fragments) = (BTreeMap::new(), BTreeMap::new(), Vec::new());
        let asked = plan.cell::<Once<()>>("asked");
        for (at, ship) in part.ships.iter().enumerate() {
            let (sends, receives) = (part.is_own(ship.from), part.is_own(ship.to));
            if !sends && !receives {
                continue;
            }
            let names = Cells::names(&digest, at);
            let own = Cells::add(&mut plan, &names);
            tracing = tracing.leave_out(own.cargo);
            if sends != receives {
                plan.mirror(own.cargo);
                plan.mirror(own.arrived);
            }
            cells.insert(at, (own, names));
            spools.extend(
                receives
                    .then(|| Spool::new(part.home.scratch()))
                    .transpose()?
                    .map(|spool| (at, spool)),
            );
            if sends {
                let inputs = Vec::from_iter(part.inputs(at).map(|input| cells[&input].0.arrived));
                let grounds = plan.cell::<Set<String>>(format!("grounds of ship {at}"));
                fragments.push((
                    at,
                    grounds,
                    add_fragment(&mut plan, at, (inputs, grounds, asked), own),
                ));
            }
        }
        // A fragment's propagator waits for most of its firing, so each has a thread.
        let options = Options::default().threads(fragments.len().max(1));
        let network = tracing.rewrite(plan).start_with(options).map_err(refused)?;

        let (failure, mut tasks) = (watch::Sender::new(None), JoinSet::new());
        for (at, spool) in &spools {
            let receiving = cells[at].0.receive(Network::clone(&network), Arc::clone(spool));
            tasks.spawn(noting(failure.clone(), receiving));
        }
        for (at, grounds, order) in fragments {
            for source in part.grounds(at) {
                network.source(&source).tell(grounds, Set::of(source.clone())).map_err(refused)?;
            }
            let work = run(
                Arc::clone(&part),
                at,
                Network::clone(&network),
                cells[&at].0,
                spools.clone(),
                order,
            );
            tasks.spawn(noting(failure.clone(), deeply(Box::pin(work))));
        }
        Ok(Self {
            part,
            network,
            cells,
            spools,
            asked,
            host: None,
            linked: Mutex::default(),
            failure,
            _tasks: tasks,
        })
    }

    /// Puts it on the wire, at the first of some addresses that is free. Gives the port.
    pub fn bind(
        &mut self,
        identity: &Identity,
        addresses: impl IntoIterator<Item = SocketAddr>,
    ) -> Result<u16> {
        let mut grants = Grants::none().allow(identity.name(), [Right::Tell], ["*"]);
        for (&at, (_, names)) in &self.cells {
            let parts = ["", "#provenance", "#identity"].map(|part| format!("{}{part}", names[1]));
            for end in [self.part.ships[at].from, self.part.ships[at].to] {
                let names = parts.iter().chain([&names[0]]).map(String::as_str);
                grants = grants.allow(self.host_at(end), [Right::Read, Right::Write], names);
            }
        }
        let mut cause = String::new();
        for address in addresses {
            match Host::bind_with(&self.network, identity, address, grants.clone()) {
                Ok(host) => return Ok(self.host.insert(host).address().port()),
                Err(error @ BindError::Listen { .. }) => cause = error.to_string(),
                Err(error) => return Err(refused(error)),
            }
        }
        Err(Error::Unavailable(format!("it has no free port for the query: {cause}")))
    }

    /// Dials the other ends of its SHIPs, and lets its fragments fire. The receiver dials, but nobody need be
    /// able to dial the destination.
    pub fn start(&self, addresses: &BTreeMap<String, SocketAddr>) -> Result<()> {
        for (&Ship { from, to, .. }, host) in
            self.part.ships.iter().filter_map(|ship| Some((ship, self.host.as_ref()?)))
        {
            let [caller, called] =
                if from == PlaceId::DESTINATION { [from, to] } else { [to, from] };
            if self.part.is_own(caller) && !self.part.is_own(called) {
                let name = self.host_at(called);
                host.connect(
                    name,
                    *addresses
                        .get(name)
                        .ok_or_else(|| refused(format!("{name} has no address")))?,
                );
            }
        }
        self.network.source("query").tell(self.asked, Once::Value(())).map_err(refused)
    }

    /// Ends only if its part fails, or a host that it waits for has no link to it.
    pub async fn failed(&self) -> Error {
        let mut failures = self.failure.subscribe();
        loop {
            let _ = timeout(Duration::from_millis(250), failures.wait_for(Option::is_some)).await;
            if let Some(failure) = failures.borrow().clone().or_else(|| self.missing_link()) {
                return failure;
            }
        }
    }

    fn missing_link(&self) -> Option<Error> {
        self.network.read(self.asked)?;
        let (peers, mut linked, now) =
            (self.host.as_ref()?.peers(), self.linked.lock(), Instant::now());
        let missing = self.senders().into_iter().find(|&sender| {
            let last = linked.entry(sender).or_insert(now);
            if peers.iter().any(|peer| peer == self.host_at(sender)) {
                *last = now;
            }
            now - *last > PATIENCE
        })?;
        let site = self.part.plan[missing].site.as_deref().unwrap_or("the destination");
        Some(Error::Unavailable(format!(
            "there is no link to {site}; its ports for queries must be open to the other hosts"
        )))
    }

    /// Waits for the last SHIP, and gives its rows and why they are there.
    pub async fn delivered(&self) -> (Arc<Spool>, Explanation) {
        let last = self.part.ships.len() - 1;
        let arrived = self.cells[&last].0.arrived;
        let mut changes = self.network.changes(arrived);
        while self.network.read(arrived).is_none() {
            changes.next().await;
        }
        (Arc::clone(&self.spools[&last]), self.network.why(arrived))
    }

    /// The places of other hosts that are yet to ship it something.
    fn senders(&self) -> BTreeSet<PlaceId> {
        let awaited =
            self.spools.keys().filter(|at| self.network.read(self.cells[at].0.arrived).is_none());
        awaited
            .map(|&at| self.part.ships[at].from)
            .filter(|&from| !self.part.is_own(from))
            .collect()
    }

    fn host_at(&self, place: PlaceId) -> &str {
        self.part.plan[place].host.as_deref().unwrap_or_default()
    }
}

type Inputs = (Vec<Cell<Once<u64>>>, Cell<Set<String>>, Cell<Once<()>>);

fn add_fragment(
    plan: &mut Blueprint,
    at: usize,
    inputs: Inputs,
    cells: Cells,
) -> mpsc::Receiver<Order> {
    let ((orders, given), runtime, outcome) =
        (mpsc::channel(1), Handle::current(), OnceLock::new());
    plan.try_propagator(format!("fragment {at}"), inputs, cells.arrived, move |_| {
        // Its inputs do not change once they are all there, so a second firing has the first one's result.
        let count = outcome.get_or_init(|| {
            let (order, count) = oneshot::channel();
            runtime.block_on(async { orders.send(order).await.ok().and(count.await.ok()) })
        });
        count.map(Once::Value).ok_or("its query has ended")
    });
    given
}

async fn run(
    part: Arc<Part>,
    at: usize,
    network: Network,
    cells: Cells,
    spools: BTreeMap<usize, Arc<Spool>>,
    mut orders: mpsc::Receiver<Order>,
) -> Result<()> {
    let Some(order) = orders.recv().await else { return Ok(()) };
    let (ship, (made, loaded)) = (&part.ships[at], mpsc::channel(2));
    let arrived = part
        .inputs(at)
        .map(|input| (Arc::clone(&part.ships[input].node), Arc::clone(&spools[&input])));
    let arrivals = Vec::from_iter(arrived.chain(part.checked.iter().cloned()));
    let working = async {
        let (made, fragment) = (
            made,
            Fragment::new(&part.home, &part.plan.scope, &part.stocks[&ship.from], &arrivals),
        );
        let mut batches = fragment.rows(ship.cargo()).await?;
        while let Some(batch) = batches.try_next().await? {
            for piece in pieces(&batch)? {
                made.send(piece)
                    .await
                    .map_err(|_| Error::Refused("its query has ended".to_owned()))?;
            }
        }
        Ok(())
    };
    let outcome = tokio::try_join!(working, cells.send(&network, loaded));
    let ((), count) = outcome.map_err(|error| part.failure(ship.from, error))?;
    let _ = order.send(count);
    Ok(())
}

/// Keeps the first failure. A panic is one too, or the query would wait for ever.
async fn noting(failure: watch::Sender<Option<Error>>, work: impl Future<Output = Result<()>>) {
    let outcome = futures::FutureExt::catch_unwind(std::panic::AssertUnwindSafe(work)).await;
    if let Err(error) =
        outcome.unwrap_or_else(|_| Err(Error::Refused("a fragment has panicked".to_owned())))
    {
        failure.send_modify(|first| _ = first.get_or_insert(error));
    }
}

fn refused(error: impl std::fmt::Display) -> Error {
    Error::Refused(error.to_string())
}

#[cfg(test)]
mod tests;
