//! Stores that cannot be opened. Each says why, and is left as it was.

use std::fs;
use std::path::Path;

use propnet::lattice::Min;
use propnet::provenance::{Tracing, rewrite};
use propnet::{Blueprint, BuildError, Options, StoreError};
use tempfile::{TempDir, tempdir};

use super::format::FORMAT;
use super::{Clinic, files, find};

fn written() -> TempDir {
    let folder = tempdir().unwrap();
    Clinic::open(folder.path()).admit("desk", "east", "zebulon");
    folder
}

fn refusal(folder: &Path) -> StoreError {
    let before = files(folder);
    let Err(BuildError::Store(error)) = Clinic::open_with(folder, Tracing::default()) else {
        panic!("the store is not refused");
    };
    assert!(files(folder) == before, "a file has changed");
    assert!(error.to_string().contains("store.redb"), "{error}");
    error
}

#[test]
fn a_store_that_is_cut_short_emptied_or_another_kind_of_file_is_damaged() {
    let folder = written();
    let path = folder.path().join("store.redb");
    let whole = fs::read(&path).unwrap();
    let value = find(&whole, "zebulon").unwrap();
    let zeros = vec![0; whole.len()];
    for bytes in [&whole[..value], &whole[..100], &[], b"ward,name\n", &zeros] {
        fs::write(&path, bytes).unwrap();
        let error = refusal(folder.path());
        assert!(matches!(error, StoreError::Damaged { .. }), "{} bytes: {error}", bytes.len());
    }
}

#[test]
fn a_changed_bit_is_refused_or_is_one_that_does_not_count() {
    let folder = written();
    let path = folder.path().join("store.redb");
    let (whole, mut refused) = (fs::read(&path).unwrap(), 0);
    let used = Vec::from_iter((0..whole.len()).filter(|&at| whole[at] != 0 && whole[at] != 0xff));
    let mut random = fastrand::Rng::with_seed(1);
    for at in random.choose_multiple(used, 150) {
        let mut bytes = whole.clone();
        bytes[at] ^= 1 << random.u8(..8);
        fs::write(&path, &bytes).unwrap();
        match Clinic::open_with(folder.path(), Tracing::default()) {
            Ok(clinic) => assert_eq!(clinic.shouted("east").as_deref(), Some("ZEBULON"), "at {at}"),
            Err(BuildError::Store(StoreError::Damaged { .. })) => {
                assert!(fs::read(&path).unwrap() == bytes, "overwritten, with damage at {at}");
                refused += 1;
            }
            Err(error) => panic!("at {at}: {error}"),
        }
    }
    assert!(refused > 10, "{refused}");
}

#[test]
fn a_store_from_a_newer_release_names_both_formats() {
    let folder = written();
    let database = redb::Database::open(folder.path().join("store.redb")).unwrap();
    let transaction = database.begin_write().unwrap();
    transaction.open_table(FORMAT).unwrap().insert((), 2).unwrap();
    transaction.commit().unwrap();
    drop(database);
    assert!(matches!(refusal(folder.path()), StoreError::Newer { found: 2, known: 1, .. }));
}

#[test]
fn a_store_has_one_network_at_a_time() {
    let folder = written();
    let clinic = Clinic::open(folder.path());
    propnet::Wait::wait(clinic.settle()).unwrap();
    assert!(matches!(refusal(folder.path()), StoreError::InUse { .. }));
}

#[test]
fn a_cell_whose_lattice_or_tracing_has_changed_is_named() {
    let folder = written();
    let plan = || {
        let mut plan = Blueprint::new("clinic");
        plan.table::<String, Min<String>>("shouted");
        plan
    };
    let options = Options::default().store(folder.path());
    let traced = rewrite(plan()).start_with(options.clone()).unwrap_err();
    for error in [traced, plan().start_with(options).unwrap_err()] {
        assert!(error.to_string().contains("cell \"shouted\" was stored as table<"), "{error}");
    }
    assert_eq!(Clinic::open(folder.path()).shouted("east").as_deref(), Some("ZEBULON"));
}
