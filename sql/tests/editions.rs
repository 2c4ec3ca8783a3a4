//! Corrections whose inputs have grown, changed or gone.

use propnet_sql::{Outcome, Retraction};

use crate::home::{Home, whole};

fn loaded() -> Home {
    let home = Home::new();
    home.write("x.csv", "n\n1\n2\n4\n").run(
        "CREATE TABLE copy AS SELECT n FROM '@/x.csv'; CREATE TABLE total AS SELECT sum(n) AS n FROM '@/x.csv'",
    );
    home
}

fn uncorrected(outcome: &Outcome) -> Vec<(&str, usize)> {
    outcome.uncorrected.iter().map(|one| (&*one.table, one.rows().count())).collect()
}

#[test]
fn a_file_that_has_grown_is_corrected_as_it_was_read() {
    let home = loaded();
    home.write("x.csv", "n\n1\n2\n4\n8\n").retract("@/x.csv", "n = 2");
    assert_eq!([home.all("copy").concat(), home.all("total").concat()], ["14", "5"]);
    assert_eq!(home.all("'@/x.csv'").concat(), "148");
}

#[test]
fn a_retracted_record_is_known_again_when_its_file_is_saved_anew() {
    let home = loaded();
    home.retract("@/x.csv", "n = 2");
    assert_eq!(home.write("x.csv", "n\r\n9\r\n4\r\n2\r\n1\r\n").all("'@/x.csv'").concat(), "149");
}

#[test]
fn no_condition_is_guessed_for_a_file_that_has_changed() {
    let home = loaded();
    let outcome = home.write("x.csv", "n\n2\n1\n4\n").apply(home.retraction("@/x.csv", "n = 2"));
    assert_eq!(uncorrected(&outcome), [("copy", 3), ("total", 1)]);
    assert!(
        outcome.uncorrected[0].to_string().contains("x.csv has changed or gone since it was read")
    );
    assert_eq!([home.all("copy").concat(), home.all("total").concat()], ["124", "7"]);
}

#[test]
fn a_file_that_is_gone_can_be_retracted_whole() {
    let home = Home::new();
    home.write("x.csv", "n\n1\n")
        .run("CREATE TABLE t AS SELECT n FROM '@/x.csv'; INSERT INTO t VALUES (2)");
    home.run("CREATE TABLE total AS SELECT sum(n) AS n FROM t");
    std::fs::remove_file(home.path("x.csv")).unwrap();
    let id = whole(home.apply(Retraction::of(home.expand("@/x.csv"))));
    assert_eq!(home.all("total"), ["2"]);
    home.restore(&id);
    assert_eq!(home.all("total"), ["3"]);
}

#[test]
fn rows_whose_other_input_is_gone_are_named_and_the_rest_is_corrected() {
    let home = loaded();
    home.write("y.csv", "m\n1\n").run(
        "CREATE TABLE joined AS SELECT n FROM copy, '@/y.csv';
         CREATE TABLE sums AS SELECT n > 1 AS large, sum(n * m) AS n FROM copy, '@/y.csv' GROUP BY 1;
         CREATE TABLE later AS SELECT * FROM sums",
    );
    std::fs::rename(home.path("y.csv"), home.path("away.csv")).unwrap();
    let outcome = home.apply(home.retraction("@/x.csv", "n = 2"));
    assert_eq!(uncorrected(&outcome), [("sums", 1), ("later", 1)]);
    assert_eq!(home.all("joined").concat(), "14");
    let row = outcome.uncorrected[0].rows().next().unwrap();
    assert_eq!(home.why("sums", &format!("_record = {row}")), "x.csv 3 4; y.csv 2");

    std::fs::rename(home.path("away.csv"), home.path("y.csv")).unwrap();
    home.retract("@/x.csv", "n = 2");
    assert_eq!(home.all("later"), ["false|1", "true|4"]);
}

#[test]
fn rows_whose_input_was_vacuumed_away_are_named() {
    let home = loaded();
    home.run("CREATE TABLE sums AS SELECT sum(n) AS n FROM copy; DELETE FROM copy WHERE n = 1; VACUUM RETAIN 0 HOURS");
    let outcome = home.apply(home.retraction("@/x.csv", "n = 2"));
    assert_eq!(uncorrected(&outcome), [("sums", 1)]);
    assert!(outcome.uncorrected[0].reason.contains("vacuumed away"));
}

#[test]
fn a_retraction_catches_up_with_a_file_that_is_back() {
    let home = loaded();
    assert_eq!(
        home.write("x.csv", "n\n2\n").apply(home.retraction("@/x.csv", "n = 2")).uncorrected.len(),
        2
    );
    home.write("x.csv", "n\n1\n2\n4\n").retract("@/x.csv", "n = 4");
    assert_eq!([home.all("copy"), home.all("total")], [["1"], ["1"]]);
}

#[test]
fn a_record_stays_out_when_its_column_becomes_text_and_an_edited_one_is_warned_of() {
    let home = Home::new();
    home.write("x.csv", "price,at\n1.50,2024-01-05 10:00:00\n").retract("@/x.csv", "price > 1");
    for saved in [
        "price,at\n1.50,2024-01-05 10:00:00\nnone,never\n",
        "price,at\nnone,never\n1.50,2024-01-05 10:00:00\n",
    ] {
        assert_eq!(home.write("x.csv", saved).all("'@/x.csv'"), ["none|never"]);
    }
    assert_eq!(home.write("x.csv", "price,at\n1.6,2024-01-05\n").all("'@/x.csv'").len(), 1);
    home.warned("@/x.csv no longer has 1 record of retraction");
}

#[test]
fn rows_that_rest_on_a_table_s_vacuumed_rows_are_named_also_by_a_purge() {
    let home = Home::new();
    home.run(
        "CREATE TABLE t AS SELECT 1 AS n; CREATE TABLE copy AS SELECT * FROM t;
         CREATE OR REPLACE TABLE t AS SELECT 1 AS n; VACUUM RETAIN 0 HOURS",
    );
    let outcome = home.apply(home.retraction("t", "n = 1"));
    assert_eq!(uncorrected(&outcome), [("copy", 1)]);
    assert_eq!(uncorrected(&home.purge(&outcome.id.unwrap())), [("copy", 1)]);
}

#[test]
fn rows_that_a_restore_cannot_bring_up_to_date_are_named() {
    for (change, rows) in [
        ("UPDATE copy SET n = -n; VACUUM RETAIN 0 HOURS", 1),
        ("ALTER TABLE copy ALTER COLUMN n TYPE BOOLEAN", 0),
    ] {
        let home = loaded();
        let id = home.retract("@/x.csv", "n = 2");
        home.run("DELETE FROM copy WHERE n = 4").run(change);
        assert_eq!(uncorrected(&home.wait(home.engine.restore(&id)).unwrap()), [("copy", rows)]);
        assert_eq!(home.all("total"), ["7"]);
    }
}
