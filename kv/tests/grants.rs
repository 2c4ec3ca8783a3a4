//! Remote callers, and what they may do.

use propnet_kv::{Error, Retraction, Scan, Store, Version};
use propnet_net::{Grants, Right};
use propnet_provenance::remote::Request;

use crate::hosts::{AUTHORITY, Clinic};
use crate::words::{JOHN, Words, at};

fn grants() -> Grants {
    Grants::none()
        .allow("clinic", [Right::Read, Right::Write], ["*#kv"])
        .allow("lee", [Right::Read, Right::Write], ["kv/PI/Patient"])
        .allow("auditor", [Right::Read], ["kv#provenance"])
        .allow("reader", [Right::Read], ["*", "*#provenance"])
        .allow("officer", [Right::Retract], ["kv/PI"])
}

fn clinic() -> Clinic {
    let clinic = Clinic::new("clinic", grants());
    clinic.store.watch("enable_dataprov_access /PI/Patient");
    clinic.store.set("/PI/Doctor(id=Lee)/patient", "John");
    connect(&clinic, "lee").set(JOHN, "aspirin");
    clinic
}

fn connect(clinic: &Clinic, who: &str) -> Store {
    Store::connect(&AUTHORITY.issue(who).unwrap(), clinic.host.address()).unwrap()
}

#[track_caller]
fn assert_denied<T: std::fmt::Debug>(outcome: Result<T, Error>) {
    assert!(matches!(outcome, Err(Error::Denied(_))), "{outcome:?}");
}

#[test]
fn the_accessor_is_the_name_in_the_certificate() {
    let clinic = clinic();
    assert!(connect(&clinic, "lee").acting_as("kim").get(&at(JOHN)).is_err());
    let accessors = clinic.store.records("ALL /PI").into_iter().map(|record| record.accessor);
    assert_eq!(Vec::from_iter(accessors), [Some("lee".into())]);
}

#[test]
fn the_history_is_a_grant_of_its_own_and_shows_values_only_with_that_for_the_data() {
    let clinic = clinic();
    let [lee, auditor, reader] = ["lee", "auditor", "reader"].map(|who| connect(&clinic, who));
    assert_denied(lee.query(&"ALL /PI/Patient".parse().unwrap()).next().unwrap());
    assert_denied(lee.as_of(&at(JOHN), Version::LAST));
    assert_denied(lee.head());
    assert_eq!(lee.actions().count(), 0);

    assert_denied(auditor.get(&at(JOHN)));
    assert_denied(auditor.as_of(&at(JOHN), Version::LAST));
    assert_eq!(auditor.story("ALL /PI"), ["put"]);
    assert!(auditor.records("ALL /PI")[0].concealed);
    auditor.verify(None).unwrap();

    assert_eq!(reader.story("ALL /PI"), ["put aspirin"]);
    let review = auditor.actions().last().unwrap().unwrap();
    assert_eq!((review.accessor.unwrap(), review.target), ("reader".into(), "ALL /PI".into()));
}

#[test]
fn a_grant_for_one_family_reaches_no_other() {
    let clinic = clinic();
    let lee = connect(&clinic, "lee");
    assert_denied(lee.get(&at("/PI/Doctor(id=Lee)/patient")));
    assert_denied(lee.get(&at("/PI/Patient(id=/PI/Doctor(id=Lee)/patient)/medication")));
    assert_denied(lee.remove(&at("/PI")));
    assert_denied(lee.disable(&"enable_dataprov_access /PI/Patient".parse().unwrap()));
    assert_eq!(Vec::from_iter(lee.list(&Scan::of(at("/PI")))), [Ok(at("/PI/Patient"))]);
}

#[test]
fn retracting_and_purging_are_grants_of_their_own() {
    let (clinic, retraction) = (clinic(), Retraction::of(at(JOHN)));
    assert_denied(connect(&clinic, "lee").retract(&retraction));
    let officer = connect(&clinic, "officer");
    let id = officer.retract(&retraction).unwrap().id.unwrap();
    assert_denied(officer.purge(&id));
    assert_eq!(clinic.store.value(JOHN), None);
}

#[test]
fn a_reader_cannot_get_round_the_audit_as_a_replica_or_by_looking_inside() {
    let (clinic, reader) = (clinic(), Clinic::new("reader", Grants::all()));
    reader.link(&clinic);
    assert_eq!(reader.store.list(&Scan::of(at("/"))).count(), 0);
    assert_eq!(reader.store.head().unwrap().records(), 0);
    let export = Some(propnet_provenance::remote::Export::Tree);
    let why = clinic.ask("reader", &Request::Why { cell: "audited#kv".into(), key: None, export });
    assert!(!format!("{why:?}").contains("aspirin"), "{why:?}");
}
