//! Erasing values for good.

use std::fs::{self, File};
use std::path::Path;

use parquet::arrow::arrow_reader::ParquetRecordBatchReaderBuilder;

use crate::home::{Home, texts, whole};

const MARKER: &str = "zq-marker";

/// A file's bytes, and all that decoding it gives.
fn decoded(path: &Path) -> String {
    let bytes = fs::read(path).unwrap();
    let more = match &bytes[..] {
        [b'P', b'A', b'R', b'1', ..] => {
            let reader =
                ParquetRecordBatchReaderBuilder::try_new(File::open(path).unwrap()).unwrap();
            texts(&Vec::from_iter(reader.build().unwrap().map(Result::unwrap))).concat().concat()
        }
        [b'O', b'b', b'j', 1, ..] => {
            assert!(bytes.windows(15).any(|key| key == b"avro.codec\x08null"), "it is compressed");
            String::new()
        }
        _ => String::new(),
    };
    (String::from_utf8_lossy(&bytes) + &*more).to_lowercase()
}

fn holders(home: &Home) -> Vec<String> {
    let files = home.files("home").into_iter().filter(|file| decoded(file).contains(MARKER));
    files.map(|file| home.shorten(file.to_str().unwrap())).collect()
}

#[track_caller]
fn assert_erased(home: &Home, tables: &[&str]) {
    assert_eq!(holders(home), [""; 0]);
    let fresh = home.reopened();
    for table in tables {
        for version in fresh.rows(&format!("SHOW VERSIONS {table}")) {
            let rows =
                fresh.all(&format!("{table} VERSION AS OF {}", version.split('|').next().unwrap()));
            assert!(!rows.concat().to_lowercase().contains(MARKER));
        }
    }
}

#[test]
fn no_file_holds_a_purged_value_or_what_was_made_of_it() {
    let home = Home::new();
    home.write("people.csv", format!("id,name\n1,ann\n2,{MARKER}\n3,bo\n")).run(
        "CREATE TABLE people PARTITIONED BY (name) AS SELECT * FROM '@/people.csv';
         CREATE TABLE loud AS SELECT id, upper(name) AS name FROM people; UPDATE loud SET id = id + 10; OPTIMIZE loud;
         CREATE TABLE last AS SELECT max(name) AS name, string_agg(name, ' ' ORDER BY id) AS everyone FROM people;
         CREATE TABLE dropped AS SELECT * FROM people; DROP TABLE dropped;
         CREATE TABLE narrow AS SELECT * FROM people; ALTER TABLE narrow DROP COLUMN name",
    );
    let earlier = home.retract("@/people.csv", "id = 1");
    let id = home.retract("@/people.csv", &format!("name = '{MARKER}'"));
    for kind in [".parquet", ".avro", "catalog.db"] {
        assert!(holders(&home).iter().any(|file| file.contains(kind)), "the search misses {kind}");
    }
    whole(home.purge(&id));
    assert_erased(&home, &["people", "loud", "last", "narrow"]);
    assert_eq!(home.all("'@/people.csv'"), ["3|bo"]);

    home.refuses(home.wait(home.engine.restore(&id)), "has been purged, which is final");
    home.restore(&earlier);
    assert_eq!(
        [home.all("loud").concat(), home.all("last").concat()],
        ["11|ANN13|BO", "bo|ann bo"]
    );
    assert_erased(&home, &[]);
}

#[test]
fn a_row_that_was_deleted_is_erased_by_vacuum_or_by_purge() {
    for by_purge in [false, true] {
        let home = Home::new();
        home.run(&format!(
            "CREATE TABLE t (id INT, name VARCHAR); INSERT INTO t VALUES (1, '{MARKER}'), (2, 'a');
             INSERT INTO t VALUES (3, 'b'); INSERT INTO t VALUES (4, 'c'); DELETE FROM t WHERE id = 1"
        ));
        assert_ne!(holders(&home), [""; 0]);
        match by_purge {
            true => _ = home.purge(&home.retract("t", "id = 1")),
            false => _ = home.run("VACUUM t RETAIN 0 HOURS"),
        }
        assert_erased(&home, &["t"]);
        assert_eq!(home.all("t"), ["2|a", "3|b", "4|c"]);
    }
}

#[test]
fn a_statement_that_has_the_value_in_it_is_erased_too() {
    let home = Home::new();
    home.run(&format!(
        "CREATE TABLE t AS SELECT * FROM (VALUES (1, 'old'), (2, 'other')) v (id, name);
         UPDATE t SET name = '{MARKER}' WHERE id = 1; CREATE TABLE u AS SELECT id FROM t WHERE name <> '{MARKER}'"
    ));
    home.purge(&home.retract("t", "id = 1"));
    home.warned("had a purged value in it and is erased");
    assert_erased(&home, &["t", "u"]);
    assert_eq!([home.all("t"), home.all("u")], [["2|other"], ["2"]]);
}

#[test]
fn a_standing_retraction_goes_on_without_the_value() {
    let home = Home::new();
    home.run(&format!("CREATE TABLE t AS SELECT '{MARKER}' AS name"));
    home.purge(&whole(home.apply(home.retraction("t", &format!("name = '{MARKER}'")).standing())));
    assert_erased(&home, &["t"]);
    assert_eq!(home.run(&format!("INSERT INTO t VALUES ('a'), ('{MARKER}')")).all("t"), ["a"]);
    assert_erased(&home, &["t"]);
}

#[test]
fn rows_that_could_not_be_corrected_and_files_of_killed_writers_go_too() {
    let home = Home::new();
    home.write("y.csv", "m\n1\n").run(&format!(
        "CREATE TABLE t AS SELECT * FROM (VALUES (1, '{MARKER}'), (2, 'a')) v (id, name);
         CREATE TABLE u AS SELECT id, /* {MARKER} */ max(name) AS name, count(*) AS n FROM t, '@/y.csv' GROUP BY id"
    ));
    fs::remove_file(home.path("y.csv")).unwrap();
    fs::write(home.files_of("u", "data")[0].with_file_name("half.parquet#1"), MARKER).unwrap();
    home.write("home/spill/abandoned/sort", MARKER);
    let outcome = home.apply(home.retraction("t", "id = 1"));
    assert_eq!(outcome.uncorrected.len(), 1);
    home.purge(&outcome.id.unwrap());
    assert_erased(&home, &["t", "u"]);
    assert_eq!(home.all("u"), ["2|a|1"]);
}

#[test]
fn a_standing_condition_holds_in_every_type_and_never_locks_its_table() {
    let home = Home::new();
    home.run("CREATE TABLE t (at TIMESTAMP, price DECIMAL(5, 2), code VARCHAR)");
    let condition = "at = '2024-01-05 10:00:00' OR price IN ('1.5', 7) OR '1.10' = code";
    home.purge(&whole(home.apply(home.retraction("t", condition).standing())));
    home.run("INSERT INTO t VALUES ('2024-01-05T10:00:00', 0, ''), (NULL, 1.5, ''), (NULL, 7, ''), (NULL, 0, '1.10'), (NULL, 0, '1.1')");
    assert_eq!(home.all("t"), ["NULL|0.00|1.1"]);
    home.run("ALTER TABLE t DROP COLUMN at; INSERT INTO t VALUES (1, 'a')")
        .warned("keeps nothing out of it");
}

#[test]
fn a_purged_row_does_not_come_back_with_a_later_run() {
    let home = Home::new();
    home.run("CREATE TABLE t AS SELECT * FROM range(4); CREATE TABLE best AS SELECT * FROM t ORDER BY value LIMIT 1");
    home.retract("t", "value = 0");
    home.purge(&home.retract("best", "value = 1"));
    let id = home.retract("t", "value = 1");
    home.retract("t", "value = 3");
    home.restore(&id);
    assert_eq!(home.all("best"), [""; 0]);
}
