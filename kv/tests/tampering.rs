//! Changing a history behind the store's back.

use std::fs;
use std::path::PathBuf;

use propnet_kv::{Error, Head, Store};

use crate::setups::{Site, cql, in_every_setup, sql};
use crate::words::{JOHN, Words, position};

/// A chain's records as bytes, read and written as `docs/kv-formats.md` has them.
struct Chain<'a> {
    site: &'a Site,
    name: String,
    records: Vec<Vec<u8>>,
}

/// Record 1 is the policy, and each of 2 to 6 puts `dose N`.
fn write_history(site: &Site) -> (Head, Chain<'_>) {
    let store = site.open();
    store.watch("enable_dataprov_access /PI/Patient");
    (2..=6).for_each(|n| _ = store.acting_as("doctor lee").set(JOHN, &format!("dose {n}")));
    let head = store.head().unwrap();
    assert_eq!(store.verify(Some(&head)).unwrap().head, head);
    drop(store);
    let mut chain = Chain { site, name: head.to_string()[..16].to_owned(), records: Vec::new() };
    chain.records = chain.read();
    (head, chain)
}

impl Chain<'_> {
    fn log(&self) -> PathBuf {
        let Site::Own(folder) = self.site else { unreachable!() };
        folder.path().join(format!("history/{}.log", self.name))
    }

    fn key(&self, position: usize) -> String {
        let part = if matches!(self.site, Site::Cassandra(_)) { "AND part = 0" } else { "" };
        format!("WHERE chain = '{}' {part} AND position = {position}", self.name)
    }

    fn read(&self) -> Vec<Vec<u8>> {
        let each =
            |read: &dyn Fn(String) -> Vec<u8>| (1..=6).map(|at| read(self.key(at))).collect();
        match self.site {
            Site::Own(_) => {
                let (bytes, mut records) = (fs::read(self.log()).unwrap(), Vec::new());
                let mut rest = bytes.strip_prefix(b"propnet trail 1\n").unwrap();
                while let Some(length) = rest.first_chunk() {
                    let record;
                    (record, rest) = rest[8..].split_at(u32::from_be_bytes(*length) as usize);
                    records.push(record.to_vec());
                }
                records
            }
            Site::Cassandra(name) => {
                each(&|key| cql(name, &format!("SELECT record FROM records_1 {key}")))
            }
            Site::MySql(name) => each(&|key| {
                let hex = sql(name, &format!("SELECT hex(record) FROM propnet_records_1 {key}"));
                let byte = |at: usize| u8::from_str_radix(&hex[2 * at..][..2], 16).unwrap();
                (0..hex.len() / 2).map(byte).collect()
            }),
        }
    }

    /// An empty record is removed.
    fn write(&self, records: &[Vec<u8>]) {
        if let Site::Own(_) = self.site {
            let mut bytes = b"propnet trail 1\n".to_vec();
            for record in records.iter().filter(|record| !record.is_empty()) {
                let length = record.len() as u32;
                bytes.extend([length, !length].map(u32::to_be_bytes).as_flattened());
                bytes.extend(record);
            }
            return fs::write(self.log(), bytes).unwrap();
        }
        for (at, record) in
            records.iter().enumerate().filter(|(at, own)| **own != self.records[*at])
        {
            let hex = String::from_iter(record.iter().map(|byte| format!("{byte:02x}")));
            self.run(&match record.is_empty() {
                true => format!("DELETE FROM records_1 {}", self.key(at + 1)),
                false => format!("UPDATE records_1 SET record = 0x{hex} {}", self.key(at + 1)),
            });
        }
    }

    fn run(&self, statement: &str) {
        match self.site {
            Site::Own(_) => unreachable!(),
            Site::Cassandra(name) => drop(cql(name, statement)),
            Site::MySql(name) => {
                drop(sql(name, &statement.replacen(" records_1", " propnet_records_1", 1)));
            }
        }
    }

    /// The place and the cause that a check gives.
    fn damage(&self, head: Option<&Head>) -> (u64, String) {
        let store = match self.site {
            Site::Own(folder) => Store::open(folder),
            _ => Ok(self.site.open()),
        };
        match store.and_then(|store| store.verify(head)) {
            Err(Error::Damaged(damage)) => {
                assert_eq!(damage.chain.to_string(), self.name);
                (damage.position, damage.what)
            }
            other => panic!("{other:?}"),
        }
    }
}

fn tampered(site: &Site, change: impl Fn(&mut [Vec<u8>])) -> (u64, String) {
    let (_, chain) = write_history(site);
    let mut records = chain.records.clone();
    change(&mut records);
    chain.write(&records);
    chain.damage(None)
}

fn overwrite(record: &mut [u8], old: &str, new: &str) {
    let at = position(record, old).unwrap();
    record[at..][..new.len()].copy_from_slice(new.as_bytes());
}

in_every_setup! {

fn an_edited_value_is_named(site: &Site) {
    let damage = tampered(site, |records| overwrite(&mut records[2], "dose 3", "dose 9"));
    assert_eq!(damage, (3, "a value in it has been edited".into()));
}

fn an_edited_accessor_is_named(site: &Site) {
    let damage = tampered(site, |records| overwrite(&mut records[3], "doctor lee", "doctor kim"));
    assert_eq!(damage, (4, "it has been edited".into()));
}

fn a_removed_record_is_named(site: &Site) {
    let (position, what) = tampered(site, |records| records[3].clear());
    assert!(position == 4 && what.starts_with("it has been removed"), "{position}: {what}");
}

fn reordered_records_are_named(site: &Site) {
    let damage = tampered(site, |records| records.swap(2, 3));
    assert_eq!(damage, (3, "it has been removed or moved, and record 4 stands in its place".into()));
}

fn a_value_that_is_erased_with_no_purge_is_named(site: &Site) {
    let damage = tampered(site, |records| {
        let flag = records[2].len() - "dose 3".len() - 17;
        records[2][flag..].fill(0);
        records[2][flag] = 1;
    });
    assert_eq!(damage, (3, "a value in it has been erased, and no purge covers that".into()));
}

fn an_end_that_is_cut_off_without_a_trace_is_named_by_the_head(site: &Site) {
    let (head, chain) = write_history(site);
    chain.write(&[&chain.records[..5], &[Vec::new()]].concat());
    match site {
        Site::Own(folder) => fs::remove_file(folder.path().join("history/index.redb")).unwrap(),
        Site::Cassandra(_) => {
            chain.run("TRUNCATE listings_1");
            chain.run(&format!("UPDATE chains_1 SET length = 5 WHERE chain = '{}'", chain.name));
            chain.run(&format!("DELETE FROM notes_1 WHERE name = 'settled/{}'", chain.name));
        }
        Site::MySql(_) => chain.run("DELETE FROM propnet_notes_1"),
    }
    site.open().verify(None).unwrap();
    assert_eq!(chain.damage(Some(&head)), (6, "it has been removed".into()));
}

}

#[test]
fn a_chain_that_is_written_anew_is_named_by_the_head() {
    let site = Site::own().unwrap();
    let (head, chain) = write_history(&site);
    chain.write(&chain.records[..5]);
    fs::remove_file(chain.log().with_file_name("index.redb")).unwrap();
    site.open().set(JOHN, "another dose");
    let (position, what) = chain.damage(Some(&head));
    assert!(position == 6 && what.ends_with("written anew"), "{position}: {what}");
}

#[test]
fn what_sql_shows_of_a_record_and_where_it_is_listed_are_checked_too() {
    let Some(site) = Site::mysql() else { return };
    let (_, chain) = write_history(&site);
    chain.run(&format!("UPDATE records_1 SET accessor = 'kim' {}", chain.key(5)));
    assert_eq!(
        chain.damage(None),
        (5, "its resource, accessor or operation has been edited".into())
    );
    chain.run(&format!("UPDATE records_1 SET accessor = 'doctor lee' {}", chain.key(5)));
    chain.run(&format!("DELETE FROM propnet_listings_1 {} LIMIT 1", chain.key(2)));
    assert_eq!(chain.damage(None), (2, "it is in its chain, but is hidden from queries".into()));
}

#[test]
fn a_false_listing_is_named_and_misleads_no_query() {
    for version in ["unhex(repeat('00', 16))", "unhex(concat('0023', repeat('00', 14)))"] {
        let Some(site) = Site::mysql() else { return };
        let (_, chain) = write_history(&site);
        let copy = format!("SELECT topic, {version}, chain, position FROM propnet_listings_1");
        chain.run(&format!("INSERT INTO propnet_listings_1 {copy} {}", chain.key(5)));
        assert_eq!(chain.damage(None), (5, "it is listed where it does not belong".into()));
        assert!(site.open().query(&"ALL /PI".parse().unwrap()).any(|record| record.is_err()));
    }
}
