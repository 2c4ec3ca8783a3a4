//! A library in front of a store that cannot commit with the history.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicIsize, Ordering};
use std::sync::{Arc, Mutex};

use propnet_kv::backend::{BackendError, Data, Entry, Subject};
use propnet_kv::{Batch, Store};

use crate::setups::{Site, cassandra, mysql, sql};
use crate::words::{JOHN, MARY, Words, at, eventually};

/// A store of a user's own, which fails once it has taken so many writes.
#[derive(Clone, Default)]
struct Flaky {
    rows: Arc<Mutex<BTreeMap<Subject, BTreeMap<String, Entry>>>>,
    writes_left: Arc<AtomicIsize>,
}

impl Flaky {
    /// The same rows, for another process.
    fn allowing(&self, writes: isize) -> Self {
        Self { rows: Arc::clone(&self.rows), writes_left: Arc::new(writes.into()) }
    }
}

impl Data for Flaky {
    fn write(&self, row: &Subject, columns: &[(String, Entry)]) -> Result<(), BackendError> {
        if self.writes_left.fetch_sub(1, Ordering::SeqCst) <= 0 {
            return Err(BackendError::store("the store is down"));
        }
        let mut rows = self.rows.lock().unwrap();
        let row = rows.entry(row.clone()).or_default();
        for (name, entry) in columns {
            let later = Entry::later(row.remove(name), Some(entry.clone()));
            row.insert(name.clone(), later.unwrap());
        }
        Ok(())
    }

    fn columns(
        &self,
        row: &Subject,
        from: &str,
        limit: usize,
    ) -> Result<Vec<(String, Entry)>, BackendError> {
        let mut row = self.rows.lock().unwrap().get(row).cloned().unwrap_or_default();
        Ok(row.split_off(from).into_iter().take(limit).collect())
    }

    fn rows(
        &self,
        family: &Subject,
        from: &str,
        limit: usize,
    ) -> Result<Vec<String>, BackendError> {
        let rows = self.rows.lock().unwrap();
        let rows = rows.range(family.child(from)..).take_while(|(row, _)| family.covers(row));
        Ok(rows.take(limit).map(|(row, _)| row.last().into_owned()).collect())
    }
}

fn in_front_of(data: &Flaky, site: &Site) -> Store {
    match site {
        Site::Own(_) => unreachable!(),
        Site::Cassandra(name) => Store::in_front_of(data.clone(), cassandra(name)),
        Site::MySql(name) => Store::in_front_of(data.clone(), mysql(name)),
    }
    .unwrap()
}

/// The store takes John's row of a batch, and fails before Mary's, which no policy covers.
fn fail_halfway(site: &Site) -> (Flaky, Store) {
    let data = Flaky::default().allowing(100);
    let store = in_front_of(&data, site);
    store.watch(&format!("enable_dataprov_write($mid) {JOHN}"));
    store.create(&at("/PI/Patient")).unwrap();
    data.writes_left.store(1, Ordering::SeqCst);
    let failure = store.apply(Batch::new().put(&at(JOHN), "aspirin").put(&at(MARY), "insulin"));
    assert!(failure.unwrap_err().to_string().contains("the write is recorded"));
    assert_eq!((store.value(JOHN).is_some(), store.value(MARY)), (true, None));
    (data, store)
}

#[test]
fn the_next_process_finishes_a_write_that_was_recorded() {
    for site in [Site::cassandra(), Site::mysql()].into_iter().flatten() {
        let (data, _crashed) = fail_halfway(&site);
        let store = in_front_of(&data.allowing(100), &site);
        assert_eq!(store.value(MARY).unwrap(), "insulin");
        assert_eq!(store.story("ALL /PI"), ["put aspirin"]);
        store.verify(None).unwrap();
    }
}

#[test]
fn a_write_that_was_recorded_is_finished_when_the_store_is_back() {
    let Some(site) = Site::mysql() else { return };
    let (data, store) = fail_halfway(&site);
    data.writes_left.store(100, Ordering::SeqCst);
    eventually(|| store.value(MARY).is_some());
}

#[test]
fn nothing_is_written_or_read_that_cannot_be_recorded() {
    let Some(site @ Site::MySql(name)) = &Site::mysql() else { return };
    let store = site.open();
    store.watch("enable_dataprov_access /PI/Patient");
    store.set(JOHN, "aspirin");
    sql(name, "RENAME TABLE propnet_listings_1 TO away");
    assert!(store.put(&at(JOHN), "unrecorded").is_err() && store.get(&at(JOHN)).is_err());
    sql(name, "RENAME TABLE away TO propnet_listings_1");
    store.set(JOHN, "ibuprofen");
    assert_eq!(store.story("ALL /PI"), ["put aspirin", "put aspirin > ibuprofen"]);
    store.verify(None).unwrap();
}

#[test]
fn two_processes_share_policies_rulings_and_the_history() {
    for site in [Site::cassandra(), Site::mysql()].into_iter().flatten() {
        let (one, other) = (site.open(), site.open());
        one.watch("enable_dataprov_write($mid) /PI/Patient(id=$who)/medication");
        eventually(|| other.policies().unwrap().len() == 1);
        one.set(JOHN, "aspirin");
        other.marked("m").set(JOHN, "ibuprofen");
        assert_eq!(one.story("ALL /PI"), ["put aspirin", "put aspirin > ibuprofen"]);
        one.retract(&propnet_kv::Retraction::of(at("/PI")).marked("m")).unwrap();
        eventually(|| other.value(JOHN).unwrap() == "aspirin");
        assert_eq!(one.verify(None).unwrap().head.chains(), 2);
    }
}

#[test]
fn a_refused_login_does_not_repeat_the_password() {
    let Some(server) = propnet_fixtures::Cassandra::shared() else { return };
    let url = format!("cassandra://cassandra:hunter2@{}/any", server.node());
    let refusals = [
        propnet_kv::backend::Cassandra::connect(&url).unwrap_err(),
        propnet_kv::backend::Cassandra::connect("cassandra://lee:hunter2").unwrap_err(),
        propnet_kv::backend::MySql::connect("mysql://lee:hunter2@[/db").unwrap_err(),
    ];
    assert!(refusals.iter().all(|refusal| !format!("{refusal:?}").contains("hunter2")));
}
