//! Writing and reading.

use std::thread;
use std::time::Duration;

use propnet_kv::{Batch, Error, Query, Resource, Scan, Store, Version};

use crate::setups::{Site, in_every_setup};
use crate::words::{JOHN, MARY, Words, at, text};

const ODD: [&str; 16] = [
    "",
    " ",
    "O'Brien",
    "\"quoted\"",
    "a/b",
    "f(id=x)/[0]{}",
    "'; DROP TABLE propnet_records_1; --",
    "$who",
    "\\",
    "%2F#*?",
    "nul\0\x01",
    "line\nbreak",
    "john",
    "John",
    "John ",
    "Åse 💊",
];

fn listed(store: &Store, resource: &str) -> Vec<String> {
    store.list(&Scan::of(at(resource))).map(|name| name.unwrap().to_string()).collect()
}

in_every_setup! {

fn any_text_comes_back_unchanged(site: &Site) {
    let store = site.open();
    let columns = ODD.map(|odd| Resource::column(&format!("k{odd}"), odd, odd, odd));
    for (column, odd) in columns.iter().zip(ODD) {
        store.watch(&format!("enable_dataprov_access {column}"));
        store.acting_as(odd).marked(odd).put(column, [odd.as_bytes(), b"\xff"].concat()).unwrap();
    }
    drop(store);
    let store = site.open();
    for (column, odd) in columns.iter().zip(ODD) {
        let value = [odd.as_bytes(), b"\xff"].concat();
        let record = store.query(&Query::last(column.clone()).marked(odd)).next().unwrap().unwrap();
        assert_eq!((&record.resource, record.value.unwrap()), (column, value.clone().into()));
        assert_eq!([record.accessor.unwrap(), record.marker.unwrap()], [odd; 2]);
        assert_eq!(store.get(&at(&column.to_string())).unwrap().unwrap().value, value);
        let family = Scan::of(Resource::family(&format!("k{odd}"), odd));
        let scanned = Vec::from_iter(store.scan(&family).map(|found| found.unwrap().resource));
        assert_eq!(scanned, std::slice::from_ref(column));
    }
    assert_eq!(listed(&store, "/").len(), ODD.len());
    store.verify(None).unwrap();
}

fn a_scan_is_in_order_across_pages_and_records_only_what_it_gives(site: &Site) {
    let (store, mut columns) = (site.open(), Vec::new());
    for row in ["a", "a\0", "ab", "b"] {
        let names = (0..300).map(|n| Resource::column("K", "F", row, &format!("{n:03}")));
        let names = Vec::from_iter(names);
        store.apply(names.iter().fold(Batch::new(), |batch, name| batch.put(name, "x"))).unwrap();
        columns.extend(names);
    }
    store.delete(&columns.remove(7)).unwrap();
    let scanned = |scan| Vec::from_iter(store.scan(&scan).map(|found| found.unwrap().resource));
    assert_eq!(scanned(Scan::of(at("/K/F"))), columns);
    assert_eq!(scanned(Scan::of(at("/K/F")).prefix("a")), columns[..899]);
    assert_eq!(scanned(Scan::of(at("/K/F")).after(at("/K/F(id=ab)"))), columns[899..]);
    assert_eq!(scanned(Scan::of(at("/K/F(id=b)")).prefix("29")), columns[1189..]);

    store.watch("enable_dataprov_access /K/F");
    assert_eq!(store.scan(&Scan::of(at("/K/F"))).limit(2).count(), 2);
    assert_eq!(store.events("ALL /K"), ["get /K/F(id=a)/000", "get /K/F(id=a)/001"]);
}

fn dropping_a_family_deletes_its_values_and_keeps_their_history(site: &Site) {
    let store = site.open();
    store.watch(&format!("enable_dataprov_write($mid) {JOHN}"));
    store.set(JOHN, "aspirin");
    store.set(MARY, "insulin");
    store.create(&at("/PI/Nurse")).unwrap();
    assert_eq!(listed(&store, "/PI"), ["/PI/Nurse", "/PI/Patient"]);
    assert_eq!(listed(&store, "/PI/Patient"), ["/PI/Patient(id=John)", "/PI/Patient(id=Mary)"]);
    assert_eq!(listed(&store, "/PI/Patient(id=Mary)"), [MARY]);

    store.remove(&at("/PI/Patient")).unwrap();
    assert_eq!((listed(&store, "/PI"), store.value(MARY)), (vec!["/PI/Nurse".into()], None));
    assert_eq!(store.story("ALL /PI"), ["put aspirin", "delete aspirin >"]);
    let missing = store.list(&Scan::of(at("/PI/Patient"))).next().unwrap().unwrap_err();
    assert_eq!(missing.to_string(), "there is no /PI/Patient");
    store.remove(&at("/PI")).unwrap();
    assert!(listed(&store, "/").is_empty());
}

fn a_row_is_read_as_it_was_and_says_what_it_cannot_know(site: &Site) {
    let (store, ward) = (site.open(), "/PI/Patient(id=John)/ward");
    let unrecorded = store.set(JOHN, "none").version;
    store.watch(&format!("enable_dataprov_access {JOHN}"));
    store.set(ward, "4");
    let first = store.set(JOHN, "aspirin").version;
    store.delete(&at(JOHN)).unwrap();
    store.set(ward, "5");

    let as_of = |then| {
        let past = store.as_of(&at("/PI/Patient(id=John)"), then).unwrap();
        (Vec::from_iter(past.columns.iter().map(|column| text(&column.value))), past.unknown)
    };
    assert_eq!(as_of(unrecorded), (vec!["none".into()], vec![at(ward)]));
    assert_eq!(as_of(first), (vec!["aspirin".into()], vec![at(ward)]));
    assert_eq!(as_of(Version::LAST), (vec!["5".into()], vec![]));
}

fn threads_that_write_one_column_each_record_what_they_replaced(site: &Site) {
    let store = site.open();
    store.watch("enable_dataprov_access /PI/Patient");
    thread::scope(|scope| {
        for writer in 0..8 {
            let store = &store;
            scope.spawn(move || (0..10).for_each(|n| _ = store.set(JOHN, &format!("{writer}.{n}"))));
        }
    });
    let records = store.records("ALL /PI");
    assert_eq!(records.len(), 80);
    assert!(records.windows(2).all(|pair| pair[0].value == pair[1].before));
    assert_eq!(store.get(&at(JOHN)).unwrap().unwrap().revision, 80);
}

fn the_largest_keys_and_values_fit_and_larger_ones_change_nothing(site: &Site) {
    let (store, key, value) = (site.open(), "\0".repeat(1024), vec![7; 1 << 20]);
    let column = Resource::column(&key, &key, &key, &key);
    store.watch(&format!("enable_dataprov_access {column}"));
    store.put(&column, &value).unwrap();
    store.put(&column, &value).unwrap();
    assert_eq!(store.get(&column).unwrap().unwrap().value, value);

    let good = || Batch::new().put(&at(JOHN), "aspirin");
    for bad in [
        good().put(&column, vec![7; value.len() + 1]),
        good().put(&Resource::column("K", "F", &format!("{key}x"), "c"), ""),
        good().put(&Resource::column("", "names", "", "c"), ""),
        good().put(&at("/PI/Patient(id=John)"), ""),
        good().put_for(&column, "", Duration::ZERO),
        (0..9).fold(good(), |batch, _| batch.put(&column, &value)),
        (0..10_000).fold(good(), |batch, _| batch.delete(&at(MARY))),
    ] {
        assert!(matches!(store.apply(bad), Err(Error::Invalid(_))));
    }
    assert_eq!(store.value(JOHN), None);
    assert_eq!(store.verify(None).unwrap().head.records(), 4);
}

}
