//! The handle that programs hold.

use std::fmt;
use std::net::SocketAddr;
use std::path::Path;
use std::sync::{Arc, LazyLock};

use propnet_net::Identity;
use propnet_net::inspect::Client;
use propnet_provenance::trail::{History, Trail};

use crate::backend::{Data, Fronted};
use crate::engine::{Engine, Owner};
use crate::home::Home;
use crate::remote::Remote;
use crate::request::{Context, Request, Response};
use crate::running::Running;
use crate::{
    Action, Batch, Column, Enabled, Error, Head, NAME, Outcome, Pages, Past, Policy, Query, Reach,
    Record, Resource, Result, Retraction, Scan, Verified, Version, Written, limits,
};

/// It is asked of the system, and not of the environment, which anyone can set.
static USER: LazyLock<Arc<str>> =
    LazyLock::new(|| whoami::username().unwrap_or_else(|_| nameless()).into());

/// A key-value store, wherever it is. Clones share it, and it is closed when the last is dropped.
///
/// A write is on disk, with its record, when its call returns. Any call may fail with an [`Error`].
#[derive(Clone)]
pub struct Store {
    place: Arc<Place>,
    context: Arc<Context>,
}

enum Place {
    Here(Arc<Running>),
    Home(Home),
    Remote(Box<Remote>),
}

/// Makes a request, and takes the answer out of the variant that it comes in.
macro_rules! ask {
    ($store:expr, $request:expr, $variant:ident) => {
        match $store.call($request)? {
            Response::$variant(answer) => Ok(answer),
            _ => Err(Error::unavailable("the store has answered another question")),
        }
    };
}

impl Store {
    /// The store in a folder, which is made if need be. Any number of processes may have it: the first opens
    /// the files, and answers the others. The accessor is the OS user.
    pub fn open(folder: impl AsRef<Path>) -> Result<Self> {
        let folder = std::path::absolute(&folder).map_err(Error::at(folder.as_ref()))?;
        let store = Self::local(Place::Home(Home::new(folder)));
        store.call(Request::Hello).map(|_| store)
    }

    /// The store that a host [serves](crate::Replica::serve). The accessor is the name in the certificate.
    pub fn connect(identity: &Identity, address: SocketAddr) -> Result<Self> {
        let client = Client::new(identity, address).map_err(Error::unavailable)?;
        let place = Place::Remote(Remote::new(client).into()).into();
        let store = Self { place, context: Arc::default() };
        store.call(Request::Hello).map(|_| store)
    }

    /// A library in front of another store, with the history there or in a third. It first finishes the writes
    /// that were recorded by a process which then crashed. The accessor is the OS user.
    pub fn in_front_of(data: impl Data, history: impl History) -> Result<Self> {
        let trail = Arc::new(Trail::shared(NAME, Arc::new(history))?);
        let columns = Box::new(Fronted::open(Box::new(data), Arc::clone(&trail))?);
        Ok(Self::here(Running::start(Engine::new(trail, columns)?)?.into()))
    }

    pub(crate) fn here(running: Arc<Running>) -> Self {
        Self::local(Place::Here(running))
    }

    fn local(place: Place) -> Self {
        let context = Context { accessor: Some(Arc::clone(&USER)), ..Context::default() };
        Self { place: place.into(), context: context.into() }
    }

    /// A handle on which `$variable` has a value, in expressions and in the policies that cover its accesses.
    #[must_use]
    pub fn bind(&self, variable: &str, value: &str) -> Self {
        let variable = variable.strip_prefix('$').unwrap_or(variable);
        self.with(|context| _ = context.bindings.insert(variable.to_owned(), value.to_owned()))
    }

    /// A handle whose writes have a marker, where they are recorded and their policy gives no other.
    #[must_use]
    pub fn marked(&self, marker: &str) -> Self {
        self.with(|context| context.marker = Some(marker.into()))
    }

    /// A handle for someone whom this program has authenticated, and who is recorded as the accessor. A remote
    /// store refuses it.
    #[must_use]
    pub fn acting_as(&self, accessor: &str) -> Self {
        self.with(|context| context.accessor = Some(accessor.into()))
    }

    /// Sets a column, and makes its keyspace and family if they are missing.
    pub fn put(&self, column: &Resource, value: impl AsRef<[u8]>) -> Result<Written> {
        let written = self.apply(Batch::new().put(column, value))?.pop();
        written.ok_or_else(|| Error::unavailable("the store has not confirmed the write"))
    }

    /// Makes the writes of a batch, and gives those that changed something.
    pub fn apply(&self, batch: Batch) -> Result<Vec<Written>> {
        // A remote store would refuse an oversized one for its frame, in other words.
        batch.check()?;
        ask!(self, Request::Apply(batch), Written)
    }

    /// Deletes a column, or all those of a row, and counts them.
    pub fn delete(&self, resource: &Resource) -> Result<u64> {
        ask!(self, Request::Delete(resource.clone()), Deleted)
    }

    /// Reads a column.
    pub fn get(&self, column: &Resource) -> Result<Option<Column>> {
        ask!(self, Request::Get(column.clone()), Column)
    }

    /// Reads the columns of a family or a row, by row key and then by name.
    pub fn scan(&self, scan: &Scan) -> Pages<Column> {
        let (store, scan) = (self.clone(), scan.clone());
        Pages::new(move |last: Option<&Column>, limit| {
            let scan =
                last.into_iter().fold(scan.clone(), |scan, last| scan.after(last.resource.clone()));
            ask!(store, Request::Scan(scan, limit), Columns)
        })
    }

    /// Reads a row or a column as it was at a version, or [at a time](Version::at).
    pub fn as_of(&self, resource: &Resource, then: Version) -> Result<Past> {
        ask!(self, Request::AsOf(resource.clone(), then), Past)
    }

    /// Makes a keyspace or a family, and says whether it is new.
    pub fn create(&self, resource: &Resource) -> Result<bool> {
        ask!(self, Request::Create(resource.clone()), Done)
    }

    /// Deletes a keyspace or a family with all its columns, and says whether it was there. Its history stays.
    #[doc(alias = "drop")]
    pub fn remove(&self, resource: &Resource) -> Result<bool> {
        ask!(self, Request::Drop(resource.clone()), Done)
    }

    /// What is one level under the root, a keyspace, a family or a row, by name.
    pub fn list(&self, scan: &Scan) -> Pages<Resource> {
        let (store, scan) = (self.clone(), scan.clone());
        Pages::new(move |last: Option<&Resource>, limit| {
            let scan = last.into_iter().cloned().fold(scan.clone(), Scan::after);
            ask!(store, Request::List(scan, limit), Resources)
        })
    }

    /// Puts a policy in force, and says whether it was not. Variables that are bound now are filled in for good.
    pub fn enable(&self, policy: &Policy) -> Result<bool> {
        ask!(self, Request::Enable(policy.clone()), Done)
    }

    /// Ends a policy, and says whether it was in force. What it has recorded stays.
    pub fn disable(&self, policy: &Policy) -> Result<bool> {
        ask!(self, Request::Disable(policy.clone()), Done)
    }

    /// The policies in force, oldest first.
    pub fn policies(&self) -> Result<Vec<Enabled>> {
        ask!(self, Request::Policies, Policies)
    }

    /// Reads the history.
    pub fn query(&self, query: &Query) -> Pages<Record> {
        let (store, query) = (self.clone(), query.clone());
        Pages::new(move |last: Option<&Record>, limit| {
            let query =
                last.into_iter().fold(query.clone(), |query, last| query.after(last.version));
            ask!(store, Request::Query(query, limit), Records)
        })
    }

    /// The changes of policy, the rulings, and the queries that have shown values, oldest first.
    pub fn actions(&self) -> Pages<Action> {
        let store = self.clone();
        Pages::new(move |last: Option<&Action>, limit| {
            ask!(store, Request::Actions(last.map(|last| last.version), limit), Actions)
        })
    }

    /// How far the history goes now. Keep it elsewhere, for [`verify`](Self::verify).
    pub fn head(&self) -> Result<Head> {
        ask!(self, Request::Head, Head)
    }

    /// Checks the whole history, and that it goes through a head that was noted earlier.
    ///
    /// # Errors
    ///
    /// [`Error::Damaged`] names the first record that has been edited, removed, moved or hidden.
    pub fn verify(&self, noted: Option<&Head>) -> Result<Verified> {
        ask!(self, Request::Verify(noted.cloned().unwrap_or_default()), Verified)
    }

    /// Takes writes back, on every host. Each column then has its latest other write that is known.
    pub fn retract(&self, retraction: &Retraction) -> Result<Outcome> {
        let ruled = ask!(self, Request::Retract(retraction.clone()), Outcome)?;
        ruled.ok_or_else(|| Error::unavailable("the store has not confirmed the retraction"))
    }

    /// Undoes the retraction with this id, if there is one.
    pub fn restore(&self, id: &str) -> Result<Option<Outcome>> {
        ask!(self, Request::Restore(id.to_owned()), Outcome)
    }

    /// Erases for good the values that the retraction with this id took back, if there is one. Their records
    /// stay, and the history still verifies.
    pub fn purge(&self, id: &str) -> Result<Option<Outcome>> {
        ask!(self, Request::Purge(id.to_owned()), Outcome)
    }

    /// How the retraction with this id bears on each of some writes, for whoever has made copies of their values.
    /// One that has been undone, and not purged elsewhere meanwhile, bears on none.
    pub fn reach(&self, id: &str, writes: &[(Resource, Version)]) -> Result<Vec<Option<Reach>>> {
        self.reach_by(writes, |page| Request::Reach(id.to_owned(), page))
    }

    /// As [`reach`](Self::reach), for a retraction that has not been made.
    pub fn would_reach(
        &self,
        retraction: &Retraction,
        writes: &[(Resource, Version)],
    ) -> Result<Vec<Option<Reach>>> {
        self.reach_by(writes, |page| Request::WouldReach(retraction.clone(), page))
    }

    fn reach_by(
        &self,
        writes: &[(Resource, Version)],
        request: impl Fn(Vec<(Resource, Version)>) -> Request,
    ) -> Result<Vec<Option<Reach>>> {
        let pages = writes
            .chunks(limits::PAGE_ITEMS)
            .map(|page| ask!(self, request(page.to_vec()), Reached));
        Ok(pages.collect::<Result<Vec<_>>>()?.concat())
    }

    fn with(&self, change: impl FnOnce(&mut Context)) -> Self {
        let mut store = self.clone();
        change(Arc::make_mut(&mut store.context));
        store
    }

    fn call(&self, request: Request) -> Result<Response> {
        let owner = || Owner(self.context.accessor.clone().unwrap_or_default());
        match &*self.place {
            Place::Here(running) => running.engine.handle(&owner(), &self.context, request),
            Place::Home(home) => home.call(&owner(), &self.context, request),
            Place::Remote(remote) => remote.call(&self.context, &request),
        }
    }
}

/// A user who is not in the system's list, as in a container.
fn nameless() -> String {
    #[cfg(unix)]
    return format!("uid {}", rustix::process::geteuid().as_raw());
    #[cfg(not(unix))]
    "unknown".to_owned()
}

impl fmt::Debug for Store {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Store").field("accessor", &self.context.accessor).finish_non_exhaustive()
    }
}
