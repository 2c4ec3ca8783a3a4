//! The store's format, against entries written by hand from `docs/storage.md`.

use propnet::lattice::Max;
use propnet::provenance::rewrite;
use propnet::{Blueprint, Options, Wait};
use redb::{Database, TableDefinition};
use tempfile::tempdir;

pub const FORMAT: TableDefinition<(), u32> = TableDefinition::new("propnet format");
const ENTRIES: TableDefinition<&[u8], &[u8]> = TableDefinition::new("entries");

type Parts<'a> = &'a [&'a [u8]];

/// The name of a derivation of incarnation 7, as it is in a key.
fn name(counter: u8) -> [u8; 16] {
    (7 << 64 | u128::from(counter)).to_be_bytes()
}

#[test]
fn a_store_in_format_1_opens_with_its_writes_inputs_derivations_and_rulings() {
    let signature = b"\xd9\x29table<string, max<u8>> with provenance v1";
    let (raw, high) = (b"e\0\0\0\0\xa3may", b"e\0\0\0\x01\xa3may");
    let entries: [(Parts, Parts); _] = [
        (&[b"craw"], &[b"\x92\x00", signature]),
        (&[b"chigh"], &[b"\x92\x01", signature]),
        (&[raw, b"\x01", &name(1)], &[b"\x15"]),
        (&[raw, b"\x01", &name(3)], &[b"\x63"]),
        (&[high, b"\x00", &[0; 16]], &[b"\x91\x92\x92\x07\x02\xc4\x01\x15"]),
        (&[b"sd", &name(1)], &[b"\x81\xa1t\x92\x93\xa1a\xa3raw\xc0\xa7noaa/42"]),
        (&[b"sd", &name(2)], &[b"\x81\xa1d\x92\x93\xa1a\xa4high\xa3top\x91\x92\x07\x01"]),
        (&[b"sd", &name(3)], &[b"\x81\xa1t\x92\x93\xa1a\xa3raw\xc0\xa5prank"]),
        (&[b"sc", &name(1), &name(2)], &[]),
        (&[b"ssnoaa/42/\xff", &name(1)], &[]),
        (&[b"ssprank/\xff", &name(3)], &[]),
        (&[b"sr\0\0\0\0\0\0\0\x05"], &[b"\x98\x05\x09\xa7retract\xa5prank\xa1a\x09\xa3fun\xc0"]),
    ];
    let folder = tempdir().unwrap();
    let database = Database::create(folder.path().join("store.redb")).unwrap();
    let transaction = database.begin_write().unwrap();
    transaction.open_table(FORMAT).unwrap().insert((), 1).unwrap();
    for (key, value) in entries {
        let mut table = transaction.open_table(ENTRIES).unwrap();
        table.insert(&*key.concat(), &*value.concat()).unwrap();
    }
    transaction.commit().unwrap();
    drop(database);

    let mut plan = Blueprint::new("format");
    let [raw, high] = ["raw", "high"].map(|name| plan.table::<String, Max<u8>>(name));
    let network = rewrite(plan).start_with(Options::default().store(folder.path())).unwrap();
    let [raw, high] = [raw, high].map(|table| table.at("may".to_owned()));
    let tree =
        "high[\"may\"] = Max(21), by \"top\" on a\n└─ raw[\"may\"] = Max(21), told by noaa/42 on a";
    assert_eq!(network.why(high.clone()).to_string(), tree);
    assert_eq!(network.rulings()[0].reason(), Some("fun"));
    network.restore("prank").wait().unwrap();
    network.retract("noaa").wait().unwrap();
    assert_eq!((network.read(raw), network.read(high)), (Some(Max(99)), None));
}
