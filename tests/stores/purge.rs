//! Erasing a source.

use propnet::Wait;
use propnet::provenance::{RetractError, Tracing};
use tempfile::tempdir;

use super::{Clinic, mentions};

const SECRETS: [&str; 3] = ["zebulon", "ZEBULON", "isolation"];

#[test]
fn no_file_keeps_a_purged_value_its_key_or_what_was_derived_from_it() {
    let folder = tempdir().unwrap();
    let open = || Clinic::open_with(folder.path(), Tracing::default().with_history()).unwrap();
    let traces = || SECRETS.map(|secret| mentions(folder.path(), secret));
    let clinic = open();
    clinic.admit("patients/1", "east", "amy");
    clinic.admit("patients/2/admission", "east", "zebulon");
    clinic.admit("patients/2/transfer", "isolation", "zebulon");
    assert_eq!(traces(), [true; 3]);
    clinic.retract("patients/2").wait().unwrap();
    drop(clinic);

    let clinic = open();
    assert!(mentions(folder.path(), "zebulon"), "a retraction alone must be restorable");
    assert!(clinic.purge("patients/2").wait().unwrap().pending.is_none());
    assert_eq!(traces(), [false; 3]);
    clinic.admit("patients/2/letter", "isolation", "zebulon");
    clinic.restore("patients").wait().unwrap();
    assert_eq!(traces(), [false; 3]);
    drop(clinic);

    let clinic = open();
    assert_eq!((clinic.shouted("east"), clinic.shouted("isolation")), (Some("AMY".into()), None));
    assert_eq!(clinic.history(clinic.names.at("east".to_owned())).sources(), ["patients/1"]);
    assert_eq!(clinic.history(clinic.names.at("isolation".to_owned())).roots, [0; 0]);
    let refusal = clinic.restore("patients/2/admission").wait().unwrap_err();
    assert_eq!(refusal, RetractError::Purged("patients/2/admission".to_owned()));
}

#[test]
fn a_source_that_is_believed_even_in_part_is_not_purged() {
    let folder = tempdir().unwrap();
    let clinic = Clinic::open(folder.path());
    clinic.admit("patients/1", "east", "amy");
    let refusal = || clinic.purge("patients").wait().unwrap_err();
    assert_eq!(refusal(), RetractError::NotRetracted("patients".to_owned()));
    clinic.retract("patients").wait().unwrap();
    clinic.restore("patients/1").wait().unwrap();
    assert_eq!(refusal(), RetractError::NotRetracted("patients/1".to_owned()));
    assert_eq!(clinic.shouted("east").as_deref(), Some("AMY"));
}
