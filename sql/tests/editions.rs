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
