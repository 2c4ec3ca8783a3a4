//! Retracting, restoring and purging.

use propnet_kv::{Operation, Reach, Resource, Retraction, State, Store};

use crate::setups::{Site, in_every_setup};
use crate::words::{JOHN, MARY, Words, at};

fn retract(store: &Store, retraction: Retraction) -> (String, u64) {
    let ruled = store.retract(&retraction).unwrap();
    (ruled.id.unwrap(), ruled.columns)
}

fn both(store: &Store) -> [String; 2] {
    [JOHN, MARY].map(|column| store.value(column).unwrap_or_default())
}

in_every_setup! {

fn retracting_an_accessor_brings_back_what_it_replaced_or_deleted(site: &Site) {
    let store = site.open();
    store.set(JOHN, "unrecorded");
    store.watch("enable_dataprov_access /PI/Patient");
    store.acting_as("lee").set(MARY, "insulin");
    let intruder = store.acting_as("intruder");
    intruder.set(JOHN, "wrong");
    intruder.set(JOHN, "worse");
    intruder.delete(&at(MARY)).unwrap();

    let retraction = Retraction::of(Resource::root()).by("intruder").because("a stolen key");
    assert_eq!(store.retract(&retraction.clone().dry_run()).unwrap().columns, 2);
    assert_eq!(both(&store), ["worse", ""]);
    let (id, columns) = retract(&store, retraction);
    assert_eq!((columns, both(&store)), (2, ["unrecorded", "insulin"].map(String::from)));
    drop((store, intruder));

    let store = site.open();
    assert_eq!(both(&store), ["unrecorded", "insulin"]);
    let ruling = store.actions().last().unwrap().unwrap();
    assert_eq!((ruling.operation, &*ruling.target), (Operation::Retract, "/ by \"intruder\""));
    assert_eq!((ruling.id.as_ref(), ruling.reason.unwrap()), (Some(&id), "a stolen key".into()));
    assert_eq!(store.restore(&id).unwrap().unwrap().columns, 2);
    assert_eq!(both(&store), ["worse", ""]);
    assert_eq!(store.restore("unknown").unwrap(), None);
}

fn retracting_a_marker_leaves_other_and_later_writes(site: &Site) {
    let store = site.open();
    store.watch("enable_dataprov_write($mid) /PI/Patient(id=$who)/medication");
    let [first, second] = ["m1", "m2"].map(|marker| store.marked(marker));
    first.set(JOHN, "aspirin");
    second.set(JOHN, "ibuprofen");
    second.set(MARY, "insulin");
    first.set(MARY, "water");
    retract(&store, Retraction::of(Resource::root()).marked("m2"));
    assert_eq!(both(&store), ["aspirin", "water"]);
    let states = Vec::from_iter(store.records("ALL /PI").into_iter().map(|record| record.state));
    assert_eq!(states, [None, Some(State::Retracted), Some(State::Retracted), None]);

    second.set(JOHN, "later");
    assert_eq!(both(&store), ["later", "water"]);
    assert_eq!(store.story(&format!("LAST {JOHN}")), ["put aspirin > later"]);
}

fn a_retraction_says_which_writes_it_reaches(site: &Site) {
    let store = site.open();
    store.watch("enable_dataprov_access /PI/Patient");
    let (lee, kim) = (store.acting_as("lee"), store.acting_as("kim"));
    let written = [lee.set(JOHN, "1"), kim.set(JOHN, "2"), kim.set(JOHN, "3"), lee.set(MARY, "4")];
    let writes = written.map(|write| (write.resource, write.version));
    let (id, _) = retract(&store, Retraction::of(at(JOHN)).by("lee"));
    assert_eq!(store.reach(&id, &writes).unwrap(), [Some(Reach::Write), Some(Reach::Replaced), None, None]);
    store.restore(&id).unwrap();
    assert_eq!(store.reach(&id, &writes).unwrap(), [None; 4]);
}

fn a_resource_is_retracted_where_no_policy_covers_it(site: &Site) {
    let store = site.open();
    store.set(JOHN, "aspirin");
    store.set("/PI/Patient(id=Johnson)/medication", "water");
    let (id, columns) = retract(&store, Retraction::of(at("/PI/Patient(id=John)")));
    assert_eq!((columns, store.value(JOHN)), (1, None));
    assert_eq!(store.value("/PI/Patient(id=Johnson)/medication").unwrap(), "water");
    store.restore(&id).unwrap();
    assert_eq!(store.value(JOHN).unwrap(), "aspirin");
    assert!(store.purge(&id).unwrap_err().to_string().contains("has been undone"));
}

fn what_is_written_after_a_purge_can_be_retracted_and_restored(site: &Site) {
    let (store, column) = (site.open(), "/PI/Patient(id=1001)/ward");
    let retract_row = || retract(&store, Retraction::of(at("/PI/Patient(id=1001)"))).0;
    store.set(column, "4");
    store.purge(&retract_row()).unwrap();
    store.set(column, "5");
    store.restore(&retract_row()).unwrap();
    assert_eq!(store.value(column).unwrap(), "5");
}

fn a_purge_erases_a_patients_values_and_the_history_still_verifies(site: &Site) {
    let store = site.open();
    store.set(JOHN, "SECRET before the policy");
    store.set("/PI/Patient(id=John)/notes", "SECRET replaced");
    store.set("/PI/Patient(id=John)/notes", "SECRET with no policy");
    store.watch("enable_dataprov_write($mid) /PI/Patient(id=$who)/medication");
    store.set(JOHN, "SECRET first");
    store.set(JOHN, "SECRET second");
    store.set(MARY, "insulin");
    let head = store.head().unwrap();
    let (id, _) = retract(&store, Retraction::of(at("/PI/Patient(id=John)")));
    assert!(site.has_value("SECRET"));

    assert_eq!(store.purge(&id).unwrap().unwrap().columns, 2);
    assert!(!site.has_value("SECRET") && site.has_value("insulin"));
    assert!(store.restore(&id).unwrap_err().to_string().ends_with("which is final"));
    drop(store);

    let store = site.open();
    assert_eq!(store.story("ALL /PI"), ["put", "put", "put insulin"]);
    assert_eq!(store.records("ALL /PI")[0].state, Some(State::Purged));
    assert_eq!(store.verify(Some(&head)).unwrap().erased, 4);
    store.set(JOHN, "anew");
    assert_eq!(both(&store), ["anew", "insulin"]);
}

}
