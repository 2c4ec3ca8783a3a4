//! Taking back the events of a change log.

use std::fs;
use std::path::{Path, PathBuf};

use propnet_fixtures::eventually;
use serde_json::{Value, json};

use crate::change_topics::{changelog, message};
use crate::changes::{LAND, UNAVAILABLE, event, log, with_log};
use crate::home::with_topic;

fn put(id: i32, n: i32) -> Value {
    event("u", json!({ "id": id, "n": n }))
}

#[test]
fn without_an_event_its_key_has_the_row_before_in_all_tables() {
    let home = with_log("id INT, n INT");
    let land = format!("{LAND}; SELECT sum(n) AS n FROM s EMIT INTO total");
    log(&home, [put(1, 1), put(2, 2), put(3, 3)]).run(&land);
    log(&home, [put(1, 900), event("d", json!({ "id": 2 }))]).run(&land);
    home.run("CREATE TABLE later AS SELECT max(n) FROM t; CREATE TABLE direct AS SELECT min(n) FROM s WHERE id < 3");
    log(&home, [put(3, 4)]).run(&land);
    let all = || ["t", "total", "later", "direct"].map(|table| home.all(table));
    assert_eq!(home.impact("s", "n = 900"), "direct:1 later:1 t:1 total:1");

    let wrong = home.retract("s", "n = 900");
    assert_eq!(all(), ["1 1, 3 4", "5", "3", "1"]);
    assert_eq!(home.why("t", "true"), "$DIR/s.jsonl:1 $DIR/s.jsonl:6");
    home.retract("s", "_op = 'd'");
    log(&home, [put(3, 5)]).run(&land);
    assert_eq!(all(), ["1 1, 2 2, 3 5", "8", "3", "1"]);
    assert_eq!(home.restore(&wrong).all("t"), "1 900, 2 2, 3 5");
    home.run(&land);
    assert_eq!(all(), ["1 900, 2 2, 3 5", "907", "900", "2"]);
    let refusal = home.runtime.block_on(home.engine.retract(&home.retraction("t", "id = 1")));
    assert!(refusal.unwrap_err().to_string().contains("retract from its stream"));
}

fn holds(folder: &Path, text: &str) -> bool {
    fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()).any(|path| {
        match path.is_dir() {
            true => holds(&path, text),
            false => String::from_utf8_lossy(&fs::read(path).unwrap()).contains(text),
        }
    })
}

#[test]
fn a_row_rests_on_the_event_that_has_its_unchanged_value_and_a_purge_erases_that() {
    let home = with_log("id INT, n INT, body VARCHAR");
    let put = |n: i32, body: &str| event("u", json!({ "id": 1, "n": n, "body": body }));
    log(&home, [put(1, "first"), put(2, "Zq7secret"), put(3, UNAVAILABLE)]).run(LAND);
    log(&home, [put(4, UNAVAILABLE)]).run(LAND);
    assert_eq!(home.why("t", "true"), "$DIR/s.jsonl:2 $DIR/s.jsonl:4");
    let (id, state) = (home.retract("s", "n = 2"), home.files_of("t", "state").remove(0));
    assert!(holds(&state, "Zq7secret"));
    home.runtime.block_on(home.engine.purge(&id)).unwrap();
    assert!(!holds(&home.path("home"), "Zq7secret"));
    assert_eq!([home.all("t"), home.run(LAND).all("t")], ["1 4 first"; 2]);
}

#[test]
fn an_event_is_taken_back_after_the_start_of_its_log_has_expired() {
    let Some((home, kafka)) = with_topic("expiring_changes", 1) else { return };
    let send = |rows: &[(i32, i32)]| {
        kafka.send_keyed(
            "expiring_changes",
            rows.iter().map(|&(id, n)| message(0, json!({ "id": id }), put(id, n))),
        );
    };
    send(&[(1, 1), (2, 2), (3, 3), (2, 20), (1, 10), (1, 900)]);
    changelog(&home, "expiring_changes").run(LAND);
    kafka.expire("expiring_changes", 0, 4);
    home.retract("s", "n = 900");
    assert_eq!([home.all("t"), home.run(LAND).all("t")], ["1 10, 2 20, 3 3"; 2]);

    // This one is found among those that the query keeps. What its key had before it is gone.
    let outcome = home.apply(home.retraction("s", "n = 20"));
    assert!(outcome.uncorrected[0].to_string().contains("a key may lack its row"), "{outcome:?}");
    send(&[(4, 4)]);
    assert_eq!([home.all("t"), home.run(LAND).all("t")], ["1 10, 3 3", "1 10, 3 3, 4 4"]);
    home.restore(&outcome.id.unwrap());
    assert_eq!([home.all("t"), home.run(LAND).all("t")], ["1 10, 2 20, 3 3, 4 4"; 2]);
}

#[test]
fn an_event_that_is_kept_for_one_value_does_not_pass_for_the_one_before_the_last() {
    let Some((home, kafka)) = with_topic("expired_lender", 1) else { return };
    let put = |n: i32, body: &str| {
        message(0, json!({ "id": 1 }), event("u", json!({ "id": 1, "n": n, "body": body })))
    };
    kafka.send_keyed("expired_lender", [put(1, "long"), put(2, UNAVAILABLE), put(3, UNAVAILABLE)]);
    changelog(&home, "expired_lender").run(LAND);
    kafka.expire("expired_lender", 0, 2);
    let outcome = home.apply(home.retraction("s", "n = 3"));
    assert!(outcome.uncorrected[0].to_string().contains("or have an outdated one"), "{outcome:?}");
}

#[test]
fn a_purge_reaches_a_replaced_row_whose_edges_have_been_folded_away() {
    let (home, mut random) = (with_log("id INT, text VARCHAR"), fastrand::Rng::with_seed(1));
    let text = |id| json!({ "id": id, "text": String::from_iter((0..200).map(|_| random.alphanumeric())) });
    let land = format!("{LAND} OPTIONS (history '10ms')");
    // The first file is large enough to keep its deleted rows.
    log(&home, (0..4000).map(text).chain([json!({ "id": -1, "text": "secret" })])).run(&land);
    let stored = || {
        let count = |file: &PathBuf| {
            home.try_rows(&format!("SELECT 1 FROM '{}' WHERE text = 'secret'", file.display()))
        };
        home.files_of("t", "data").iter().filter_map(|file| count(file).ok()).flatten().count()
    };
    eventually("its lineage is folded", || {
        log(&home, [json!({ "id": -1, "text": "other" })]).run(&land);
        home.one("SHOW VERSIONS t").contains("vacuum")
    });
    assert_eq!(stored(), 1);
    let id = home.retract("s", "text = 'secret'");
    home.runtime.block_on(home.engine.purge(&id)).unwrap();
    assert_eq!((stored(), home.one("SELECT count(*) FROM t")), (0, "4001".to_owned()));
}
