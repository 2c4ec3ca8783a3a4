//! Policies and queries, on the patient records of the paper.

use std::time::Duration;

use propnet_kv::{Batch, Operation, Query, Scan, State};

use crate::setups::{Site, in_every_setup};
use crate::words::{JOHN, MARY, Words, at, eventually};

const DATE: &str = "/PI/Patient(id=John)/visit_date";

in_every_setup! {

fn a_policy_on_a_column_records_its_reads_and_writes(site: &Site) {
    let store = site.open();
    store.watch(&format!("enable_dataprov_access {JOHN}"));
    let first = store.acting_as("lee").set(JOHN, "aspirin");
    assert_eq!(store.acting_as("kim").value(JOHN).unwrap(), "aspirin");
    store.set(JOHN, "ibuprofen");
    assert!(first.recorded && !store.set(MARY, "insulin").recorded);

    let all = format!("ALL {JOHN}");
    assert_eq!(store.story(&all), ["put aspirin", "get", "put aspirin > ibuprofen"]);
    let accessors = store.records(&all).into_iter().map(|record| record.accessor.unwrap());
    assert_eq!(Vec::from_iter(accessors), ["lee", "kim", &whoami::username().unwrap()]);
    assert_eq!(store.records(&all)[1].seen, Some(first.version));
    assert_eq!(store.story(&format!("LAST {JOHN}")), ["put aspirin > ibuprofen"]);
    assert_eq!(store.story(&format!("AT({}) {JOHN}", first.version)), ["put aspirin"]);
    assert!(store.story(&format!("AT({}) {MARY}", first.version)).is_empty());
    assert!(store.story(&format!("ALL {MARY}")).is_empty());
}

fn a_policy_on_a_family_covers_every_row_until_it_is_disabled(site: &Site) {
    let (store, policy) = (site.open(), "enable_dataprov_access /PI/Patient");
    store.watch(policy);
    store.set(JOHN, "aspirin");
    store.set(MARY, "insulin");
    store.set("/PI/Doctor(id=Lee)/ward", "4");
    assert_eq!(store.events("ALL /PI/Patient"), [format!("put {JOHN}"), format!("put {MARY}")]);
    drop(store);

    let (store, policy) = (site.open(), policy.parse().unwrap());
    assert_eq!(store.policies().unwrap()[0].policy, policy);
    assert_eq!(store.delete(&at(JOHN)).unwrap(), 1);
    assert!(store.disable(&policy).unwrap() && !store.disable(&policy).unwrap());
    store.set(MARY, "none");
    assert_eq!(store.story("ALL /PI"), ["put aspirin", "put insulin", "delete aspirin >"]);
    assert_eq!(store.policies().unwrap(), []);
    let actions = store.actions().map(|action| action.unwrap().operation);
    let changes = Vec::from_iter(actions.filter(|operation| *operation != Operation::Review));
    assert_eq!(changes, [Operation::Enable, Operation::Disable]);
}

fn a_marker_ties_the_writes_of_a_visit_together(site: &Site) {
    let store = site.open();
    store.watch(&format!("enable_dataprov_write($mid) {DATE}"));
    store.watch(&format!("enable_dataprov_write($mid) {JOHN}"));
    let first = store.bind("mid", "m1");
    first.set(DATE, "May 9");
    first.set(JOHN, "aspirin");
    let second = Batch::new().put(&at(DATE), "June 2").put(&at(JOHN), "ibuprofen");
    store.marked("m2").apply(second).unwrap();
    store.value(JOHN);

    assert_eq!(store.story(&format!("FOR(m1) {DATE}")), ["put May 9"]);
    assert_eq!(first.story(&format!("FOR($mid) {JOHN}")), ["put aspirin"]);
    assert_eq!(store.story(&format!("FOR(m2) {JOHN}")), ["put aspirin > ibuprofen"]);
    assert!(store.story(&format!("FOR(m3) {JOHN}")).is_empty());
    assert_eq!(store.query(&Query::all(at("/PI")).marked("m1")).count(), 2);
    assert_eq!(store.records("ALL /PI").len(), 4, "a read is not recorded");
}

fn a_literal_marker_is_on_every_write(site: &Site) {
    let store = site.open();
    store.watch(&format!("enable_dataprov_write(m1) {JOHN}"));
    store.set(JOHN, "aspirin");
    store.marked("other").set(JOHN, "ibuprofen");
    let markers = store.records("ALL /PI").into_iter().map(|record| record.marker.unwrap());
    assert_eq!(Vec::from_iter(markers), ["m1", "m1"]);
}

fn a_rows_schema_has_the_columns_present_and_then_each_change(site: &Site) {
    let (store, allergies) = (site.open(), "/PI/Patient(id=John)/allergies");
    store.set(JOHN, "aspirin");
    store.watch("enable_schemaprov_modify /PI/Patient(id=John)");
    store.set(allergies, "nuts");
    store.set(allergies, "pollen");
    store.set(MARY, "insulin");
    store.delete(&at(allergies)).unwrap();

    let all = "ALL /PI/Patient(id=John)";
    let changes = [format!("add {JOHN}"), format!("add {allergies}"), format!("drop {allergies}")];
    assert_eq!(store.events(all), changes);
    let notes = Vec::from_iter(store.records(all).into_iter().map(|record| record.note));
    assert_eq!(notes, [Some("present".into()), None, None]);
}

fn a_keyspaces_schema_has_the_families_present_and_then_each_change(site: &Site) {
    let store = site.open();
    store.set(JOHN, "aspirin");
    assert!(store.create(&at("/PI/Doctor")).unwrap());
    store.watch("enable_schemaprov_modify /PI");
    assert!(store.create(&at("/PI/Nurse")).unwrap() && !store.create(&at("/PI/Nurse")).unwrap());
    assert!(store.remove(&at("/PI/Nurse")).unwrap() && !store.remove(&at("/PI/Nurse")).unwrap());
    assert_eq!(
        store.events("ALL /PI"),
        ["add /PI/Doctor", "add /PI/Patient", "add /PI/Nurse", "drop /PI/Nurse"]
    );
}

fn a_variable_covers_the_row_it_is_bound_to_or_else_every_row(site: &Site) {
    let store = site.open();
    store.watch("enable_dataprov_access /PI/Patient(id=$who)/medication");
    let john = store.bind("who", "John");
    john.set("/PI/Patient(id=$who)/medication", "1");
    john.set(MARY, "2");
    store.set(MARY, "3");
    store.set(DATE, "4");
    assert_eq!(store.story("ALL /PI"), ["put 1", "put 2 > 3"]);
    let unbound = store.get(&at("/PI/Patient(id=$who)/medication")).unwrap_err();
    assert_eq!(unbound.to_string(), "$who is not bound to a value");
}

fn a_row_key_is_read_from_a_column(site: &Site) {
    let (store, lees) = (site.open(), "/PI/Patient(id=/PI/Doctor(id=Lee)/patient)/medication");
    store.watch(&format!("enable_dataprov_access {lees}"));
    assert!(store.get(&at(lees)).unwrap_err().to_string().ends_with("it has no value"));
    store.set("/PI/Doctor(id=Lee)/patient", "John");
    assert_eq!(store.set(lees, "aspirin").resource, at(JOHN));
    store.set(MARY, "insulin");
    store.set("/PI/Doctor(id=Lee)/patient", "Mary");
    assert_eq!(store.value(lees).unwrap(), "insulin");
    assert_eq!(store.events("ALL /PI"), [format!("put {JOHN}"), format!("get {MARY}")]);
}

fn a_thousand_puts_at_once_have_distinct_versions_in_order(site: &Site) {
    let store = site.open();
    store.watch("enable_dataprov_access /PI/Patient");
    let puts = (0..1001).fold(Batch::new(), |batch, n| batch.put(&at(JOHN), n.to_string()));
    store.apply(puts).unwrap();
    let records = store.records(&format!("ALL {JOHN}"));
    assert!(records.is_sorted_by(|one, next| one.version < next.version));
    let values = Vec::from_iter(records.into_iter().map(|record| record.value.unwrap()));
    assert_eq!(values, Vec::from_iter((0..1001).map(|n| n.to_string())));
    assert_eq!(store.value(JOHN).unwrap(), "1000");
}

fn a_value_that_expired_stays_in_the_history(site: &Site) {
    let store = site.open();
    store.watch(&format!("enable_dataprov_write($mid) {JOHN}"));
    store.apply(Batch::new().put_for(&at(JOHN), "a", Duration::from_secs(1))).unwrap();
    eventually(|| store.value(JOHN).is_none());
    store.set(JOHN, "b");
    assert_eq!(store.story("ALL /PI"), ["put a", "expire", "put b"]);
    let states = Vec::from_iter(store.records("ALL /PI").into_iter().map(|record| record.state));
    assert_eq!(states, [Some(State::Expired), None, None]);
}

fn an_expiry_is_recorded_once_though_the_store_was_closed(site: &Site) {
    let store = site.open();
    store.watch("enable_dataprov_access /PI/Patient");
    store.apply(Batch::new().put_for(&at(JOHN), "a", Duration::from_millis(300))).unwrap();
    drop(store);
    let store = site.open();
    eventually(|| store.story("ALL /PI") == ["put a", "expire"]);
    drop(store);
    assert_eq!(site.open().story("ALL /PI"), ["put a", "expire"]);
}

fn a_get_and_a_scan_agree_on_the_revision(site: &Site) {
    let store = site.open();
    for value in ["1", "2", "3"] {
        store.set(JOHN, value);
    }
    let got = store.get(&at(JOHN)).unwrap().unwrap();
    assert_eq!((&*got.value, got.revision), (&b"3"[..], 3));
    let scanned = store.scan(&Scan::of(at("/PI/Patient")).prefix("Jo"));
    assert_eq!(Vec::from_iter(scanned), [Ok(got)]);
}

}
