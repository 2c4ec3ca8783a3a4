//! The store's rules, which are the same wherever its columns and its history are.
//!
//! Locks are taken in the order of the engine's fields.

mod audit;
mod call;
mod expiry;
mod names;
mod past;
mod policies;
mod read;
mod rulings;
mod watch;
mod write;

use std::hash::BuildHasher;
use std::sync::Arc;
use std::time::Duration;

use foldhash::HashSet;
use foldhash::fast::RandomState;
use parking_lot::{Mutex, MutexGuard, RwLock};
use propnet_provenance::trail::{Subject, Trail};
use propnet_runtime::hooks::Permit;

use self::call::Call;
pub(crate) use self::call::Owner;
use self::policies::Policies;
use crate::Result;
use crate::columns::Columns;
use crate::expression::Level;
use crate::request::{Context, Request, Response};

const ROW_LOCKS: usize = 1024;

pub(crate) struct Engine {
    trail: Arc<Trail>,
    columns: Box<dyn Columns>,
    /// How many of the trail's rules have been looked through for purges to carry out.
    purged: Mutex<usize>,
    /// Held while a keyspace or a family is made or dropped.
    naming: Mutex<()>,
    /// Shared through an access, so that it comes wholly before a change of policy or wholly after.
    policies: RwLock<Policies>,
    rows: Box<[Mutex<()>]>,
    hasher: RandomState,
    /// The families that are known to have been named.
    named: RwLock<HashSet<Subject>>,
}

impl Engine {
    pub fn new(trail: Arc<Trail>, columns: Box<dyn Columns>) -> Result<Self> {
        let rows = (0..ROW_LOCKS).map(|_| Mutex::default()).collect();
        let (purged, naming, policies, hasher, named) = Default::default();
        let engine = Self { trail, columns, purged, naming, policies, rows, hasher, named };
        let done = engine.trail.history().notes()?;
        engine.carry_out_purges(|note| done.contains_key(note)).map(|()| engine)
    }

    pub fn handle(
        &self,
        caller: &dyn Permit,
        context: &Context,
        request: Request,
    ) -> Result<Response> {
        let call = Call::new(self, caller, context)?;
        Ok(match request {
            Request::Hello => Response::Done(false),
            Request::Apply(batch) => Response::Written(call.apply(batch)?),
            Request::Delete(resource) => Response::Deleted(call.delete(&resource)?),
            Request::Get(column) => Response::Column(call.get(&column)?),
            Request::Scan(scan, limit) => Response::Columns(call.scan(&scan, limit)?),
            Request::AsOf(resource, then) => Response::Past(call.as_of(&resource, then)?),
            Request::Create(resource) => Response::Done(call.create(&resource)?),
            Request::Drop(resource) => Response::Done(call.remove(&resource)?),
            Request::List(scan, limit) => Response::Resources(call.list(&scan, limit)?),
            Request::Enable(policy) => Response::Done(call.enable(policy)?),
            Request::Disable(policy) => Response::Done(call.disable(policy)?),
            Request::Policies => Response::Policies(call.policies()),
            Request::Query(query, limit) => Response::Records(call.query(&query, limit)?),
            Request::Actions(after, limit) => Response::Actions(call.actions(after, limit)?),
            Request::Head => Response::Head(call.head()?),
            Request::Verify(noted) => Response::Verified(call.verify(&noted)?),
            Request::Retract(retraction) => Response::Outcome(Some(call.retract(retraction)?)),
            Request::Restore(id) => Response::Outcome(call.restore(id)?),
            Request::Purge(id) => Response::Outcome(call.purge(id)?),
            Request::Reach(id, writes) => Response::Reached(call.reach(&id, &writes)?),
            Request::WouldReach(retraction, writes) => {
                Response::Reached(call.would_reach(retraction, &writes)?)
            }
        })
    }

    /// Does what is put off. A step that fails holds up no other.
    pub fn upkeep(&self) -> Result<()> {
        let synced = self.trail.sync().map_err(Into::into);
        [synced, self.columns.tidy(), self.sweep(), self.carry_out_purges(|_| false)]
            .into_iter()
            .collect()
    }

    pub fn period(&self) -> Duration {
        self.columns.period()
    }

    pub fn close(&self) -> Result<()> {
        self.columns.close()
    }

    /// Locks the rows of some rows or columns.
    fn lock_rows<'a>(
        &self,
        subjects: impl IntoIterator<Item = &'a Subject>,
    ) -> Vec<MutexGuard<'_, ()>> {
        let lock = |subject: &Subject| {
            self.hasher.hash_one(subject.prefix(Level::Row as usize)) as usize % ROW_LOCKS
        };
        let mut locks = Vec::from_iter(subjects.into_iter().map(lock));
        locks.sort_unstable();
        locks.dedup();
        locks.into_iter().map(|lock| self.rows[lock].lock()).collect()
    }
}
