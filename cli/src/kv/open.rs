//! Opening the store that the options name.

use std::path::PathBuf;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use propnet::kv::backend::{Cassandra, MySql};
use propnet::kv::{Error, Store};

use crate::arguments::Home;

pub fn folder(home: &Home) -> PathBuf {
    home.folder.join("kv")
}

pub fn exists(home: &Home) -> bool {
    home.kv_data.is_some() || folder(home).exists()
}

pub fn open(home: &Home) -> Result<Store, Error> {
    match (home.kv_data.as_deref(), home.kv_history.as_deref()) {
        (None, None) => Store::open(folder(home)),
        (None, Some(_)) => Err(Error::Invalid("--kv-history needs --kv-data".to_owned())),
        (Some(data), None) => {
            let both = Cassandra::connect(data)?;
            Store::in_front_of(both.clone(), both)
        }
        (Some(data), Some(history)) if history.starts_with("cassandra:") => {
            Store::in_front_of(Cassandra::connect(data)?, Cassandra::connect(history)?)
        }
        (Some(data), Some(history)) => {
            Store::in_front_of(Cassandra::connect(data)?, MySql::connect(history)?)
        }
    }
}

/// The store, for statements. It is opened by the first that needs it, and let go of when that ends, so that an
/// idle shell does not keep `serve` from starting.
#[derive(Clone)]
pub struct Lease(Arc<Terms>);

struct Terms {
    home: Home,
    /// Who is recorded as the accessor, if not the OS user.
    accessor: Option<String>,
    store: Mutex<Option<Store>>,
}

/// Dropping it lets go of the store.
pub struct Held<'a>(&'a Lease);

impl Lease {
    pub fn new(home: &Home, accessor: Option<String>) -> Self {
        Self(Arc::new(Terms { home: home.clone(), accessor, store: Mutex::default() }))
    }

    pub fn hold(&self) -> Held<'_> {
        Held(self)
    }

    pub fn store(&self) -> Result<Store, Error> {
        let mut slot = self.slot();
        let store = slot.take().map_or_else(|| open(&self.0.home), Ok)?;
        let store = slot.insert(store);
        Ok(self.0.accessor.as_ref().map_or_else(|| store.clone(), |name| store.acting_as(name)))
    }

    fn slot(&self) -> MutexGuard<'_, Option<Store>> {
        self.0.store.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Drop for Held<'_> {
    fn drop(&mut self) {
        self.0.slot().take();
    }
}
