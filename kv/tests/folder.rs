//! The store's own files.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use propnet_kv::{Batch, Store};

use crate::words::{JOHN, MARY, Words, at};

fn audited(folder: &Path) -> Store {
    let store = Store::open(folder).unwrap();
    store.watch(&format!("enable_dataprov_write($mid) {JOHN}"));
    store.set(JOHN, "aspirin");
    store
}

fn log(folder: &Path, store: &Store) -> PathBuf {
    folder.join(format!("history/{}.log", &store.head().unwrap().to_string()[..16]))
}

fn copy(from: &Path, to: &Path) {
    assert!(Command::new("cp").arg("-R").args([from, to]).status().unwrap().success());
}

#[test]
fn a_commit_that_a_crash_cut_short_is_dropped_whole() {
    let folder = tempfile::tempdir().unwrap();
    let [before, after] = ["before", "after"].map(|name| folder.path().join(name));
    let path = log(&before, &audited(&before));
    copy(&before, &after);
    let store = Store::open(&before).unwrap();
    let start = fs::read(&path).unwrap().len();
    store.apply(Batch::new().put(&at(JOHN), "ibuprofen").put(&at(MARY), [7; 1500])).unwrap();
    let bytes = fs::read(&path).unwrap();

    let cut = (start..bytes.len()).step_by(97).chain([bytes.len() - 1, bytes.len()]);
    let sectors = (start..bytes.len()).filter(|end| end % 512 == 0);
    for (end, length) in cut.map(|end| (end, end)).chain(sectors.map(|end| (end, bytes.len()))) {
        let (crashed, mut left) =
            (folder.path().join(format!("{end}-{length}")), bytes[..end].to_vec());
        left.resize(length, 0);
        copy(&after, &crashed);
        fs::write(crashed.join(path.strip_prefix(&before).unwrap()), left).unwrap();
        let (store, is_whole) = (Store::open(crashed).unwrap(), end == bytes.len());
        assert_eq!(store.value(JOHN).unwrap(), if is_whole { "ibuprofen" } else { "aspirin" });
        assert_eq!(store.value(MARY).is_some(), is_whole);
        assert_eq!(store.records("ALL /PI").len(), 1 + usize::from(is_whole));
        store.verify(None).unwrap();
    }
}

#[test]
fn a_damaged_index_says_how_to_have_it_made_again() {
    let folder = tempfile::tempdir().unwrap();
    drop(audited(folder.path()));
    let index = folder.path().join("history/index.redb");
    fs::write(&index, vec![7; 8192]).unwrap();
    assert!(Store::open(&folder).unwrap_err().to_string().contains("remove it"));
    fs::remove_file(index).unwrap();
    assert_eq!(Store::open(&folder).unwrap().story("ALL /PI"), ["put aspirin"]);
}

#[test]
fn a_store_keeps_its_chain_and_a_copy_starts_another() {
    let folder = tempfile::tempdir().unwrap();
    let [original, backup] = ["original", "backup"].map(|name| folder.path().join(name));
    drop(audited(&original));
    copy(&original, &backup);
    for (path, chains) in [(original, 1), (backup, 2)] {
        let store = Store::open(path).unwrap();
        store.set(JOHN, "ibuprofen");
        assert_eq!(store.verify(None).unwrap().head.chains(), chains);
    }
}

#[test]
fn a_second_opener_asks_the_first_and_takes_over_when_that_closes() {
    let folder = tempfile::tempdir().unwrap();
    let long = folder.path().join("long".repeat(40));
    let (first, second) = (audited(&long), Store::open(&long).unwrap().acting_as("kim"));
    second.set(JOHN, "ibuprofen");
    assert_eq!(first.records("LAST /PI")[0].accessor.as_deref(), Some("kim"));
    drop(first);
    assert_eq!(second.value(JOHN).unwrap(), "ibuprofen");
}

#[test]
fn what_no_policy_covers_leaves_no_history() {
    let folder = tempfile::tempdir().unwrap();
    let store = Store::open(&folder).unwrap();
    store.apply(Batch::new().put(&at(JOHN), "aspirin").put(&at(MARY), "insulin")).unwrap();
    assert_eq!(store.value(JOHN).unwrap(), "aspirin");
    assert_eq!(store.head().unwrap().records(), 0);
}

#[test]
fn a_history_in_format_1_opens_with_its_policies_values_and_rulings() {
    const HEAD: &str =
        "b51afef1f26ececd:8:6364f829b151929b4f67b1ae60ff5afee72d2adba0187a64ba7b6e966f1ef23b";
    let folder = tempfile::tempdir().unwrap();
    copy(&Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/format-1/history"), folder.path());
    let store = Store::open(&folder).unwrap();
    assert_eq!(store.verify(Some(&HEAD.parse().unwrap())).unwrap().erased, 1);
    assert_eq!(store.story("ALL /PI"), ["put aspirin", "put aspirin > ibuprofen", "get", "put"]);
    assert_eq!((store.value(JOHN).unwrap(), store.value(MARY)), ("aspirin".into(), None));
    assert_eq!(store.policies().unwrap().len(), 1);
}
