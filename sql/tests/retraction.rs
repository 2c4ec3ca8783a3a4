//! Taking records back, and putting them back.

use propnet_sql::{Options, Retraction};

use crate::home::{Home, whole};
use crate::lineage::shop;

#[test]
fn rows_that_a_record_had_kept_out_come_in() {
    let home = shop();
    home.run(
        "CREATE TABLE placed AS SELECT amount, city FROM sales LEFT JOIN shops USING (shop) WHERE amount < 10;
         CREATE TABLE idle AS SELECT shop FROM shops s WHERE NOT EXISTS (SELECT 1 FROM sales WHERE shop = s.shop);
         CREATE TABLE least AS SELECT amount FROM sales ORDER BY amount LIMIT 2;
         CREATE TABLE counts AS SELECT count(*) AS n FROM idle",
    );
    let state = || ["placed", "idle", "least", "counts"].map(|table| home.all(table).join(" "));
    let (before, saved) = (state(), std::fs::read(home.path("sales.csv")).unwrap());

    let id = home.retract("shops", "shop = 'b'");
    assert_eq!(state(), ["5|NULL 7|NULL", "d", "5 7", "1"]);
    home.restore(&id);
    assert_eq!(state(), before);

    let outcome = home.apply(home.retraction("@/sales.csv", "amount = 5"));
    assert_eq!(state(), ["7|NULL", "b d", "10 7", "2"]);
    let changed = outcome.changed.iter().map(|one| (&*one.table, one.removed, one.added));
    assert_eq!(
        Vec::from_iter(changed),
        [("counts", 1, 1), ("idle", 0, 1), ("least", 1, 1), ("placed", 1, 0)]
    );
    assert_eq!(home.why("counts", "true"), "shops.csv 3 4");
    assert_eq!(std::fs::read(home.path("sales.csv")).unwrap(), saved);
}

#[test]
fn later_queries_and_writes_leave_the_records_out_until_they_are_restored() {
    let home = shop();
    let id = home.retract("sales", "shop = 'a'");
    home.run("CREATE TABLE t AS SELECT sum(amount) AS n FROM '@/sales.csv'; CREATE TABLE u AS SELECT id FROM sales");
    for query in
        ["SELECT sum(amount) FROM sales", "SELECT sum(amount) FROM '@/sa*.csv'", "SELECT n FROM t"]
    {
        assert_eq!(home.reopened().one(query), "12");
    }
    home.restore(&id);
    assert_eq!([home.all("t").concat(), home.all("u").concat()], ["72", "23456"]);
}

#[test]
fn a_record_that_two_retractions_take_stays_out_until_both_are_restored() {
    let home = shop();
    home.run("CREATE TABLE t AS SELECT sum(amount) AS n FROM sales");
    let ids = [home.retract("sales", "shop = 'a'"), home.retract("sales", "amount <= 10")];
    assert_eq!(home.all("t"), ["NULL"]);
    home.restore(&ids[0]);
    assert_eq!(home.all("t"), ["50"]);
    home.restore(&ids[1]);
    assert_eq!(home.all("t"), ["72"]);
}

#[test]
fn what_a_record_had_updated_or_deleted_is_as_it_was() {
    let home = shop();
    home.run(
        "CREATE TABLE t (shop VARCHAR, city VARCHAR); INSERT INTO t VALUES ('a', 'old'), ('d', 'old');
         MERGE INTO t USING shops s ON t.shop = s.shop WHEN MATCHED AND s.city = 'rome' THEN DELETE
         WHEN MATCHED THEN UPDATE SET city = s.city WHEN NOT MATCHED THEN INSERT VALUES (s.shop, s.city);
         UPDATE t SET city = upper(city)",
    );
    let id = whole(home.apply(Retraction::of("shops")));
    assert_eq!(home.all("t"), ["a|OLD", "d|OLD"]);
    home.restore(&id);
    assert_eq!(home.all("t"), ["a|OSLO", "b|OSLO"]);
}

#[test]
fn an_edit_by_a_plain_join_is_undone_for_the_record_s_rows() {
    let home = shop();
    for edit in [
        "UPDATE t SET n = id FROM shops WHERE shops.shop = t.shop",
        "DELETE FROM t USING shops WHERE shops.shop = t.shop",
        "MERGE INTO t USING shops ON shops.shop = t.shop WHEN MATCHED THEN DELETE",
    ] {
        home.run("CREATE OR REPLACE TABLE t AS SELECT 'a' AS shop, 0 AS n").run(edit);
        let (edited, id) = (home.all("t"), home.retract("shops", "shop = 'a'"));
        assert_eq!(home.all("t"), ["a|0"], "{edit}");
        home.restore(&id);
        assert_eq!(home.all("t"), edited);
    }
}

#[test]
fn a_row_that_an_update_has_mended_stays_with_a_warning() {
    let home = Home::new();
    home.run("CREATE TABLE t AS SELECT 9000 AS n; UPDATE t SET n = 90");
    assert_eq!(home.apply(home.retraction("t", "n = 9000")).id, None);
    home.warned("also fits what 1 row of t had before an update");
}

#[test]
fn an_old_version_that_only_another_run_could_correct_is_refused_to_a_write() {
    let home = shop();
    let version = home.run("CREATE TABLE t AS SELECT sum(amount) AS n FROM sales").version("t");
    let copy = format!("CREATE TABLE u AS SELECT * FROM t VERSION AS OF {version}");
    let id = home.run("CREATE OR REPLACE TABLE t AS SELECT 0 AS n").retract("sales", "id = 2");
    home.fails(&copy, "is out of line with today's retractions").restore(&id);
    home.run(&copy).retract("sales", "id = 2");
    assert_eq!(home.all("u"), ["62"]);
}

#[test]
fn a_table_s_row_goes_with_its_earlier_forms() {
    let home = Home::new();
    home.run(
        "CREATE TABLE t AS SELECT * FROM (VALUES (1, 'a'), (2, 'b'), (3, 'c')) v (id, word);
         CREATE TABLE copy AS SELECT * FROM t; UPDATE t SET word = 'bad' WHERE id = 1; DELETE FROM t WHERE id = 2",
    );
    home.retract("t", "word IN ('bad', 'b')");
    assert_eq!([home.all("t"), home.all("copy")], [["3|c"], ["3|c"]]);
}

#[test]
fn a_derived_row_that_is_retracted_stays_out_when_its_table_is_corrected() {
    let home = shop();
    home.run("CREATE TABLE t AS SELECT shop, sum(amount) AS n FROM sales GROUP BY shop");
    home.retract("t", "shop = 'b'");
    home.retract("sales", "id = 2");
    assert_eq!(home.all("t"), ["a|50", "c|7"]);
}

#[test]
fn a_standing_retraction_also_takes_the_records_that_come_later() {
    let home = shop();
    home.run("CREATE TABLE t (n INT)");
    let id = whole(home.apply(home.retraction("t", "n < 0").standing()));
    home.run("INSERT INTO t VALUES (1), (-2); CREATE TABLE u AS SELECT sum(n) AS n FROM t");
    home.warned("a standing retraction keeps 1 row out of t");
    assert_eq!([home.all("t"), home.all("u")], [["1"], ["1"]]);
    home.restore(&id);
    assert_eq!(home.all("u"), ["-1"]);

    home.write("in/a.csv", "n\n1\n-1\n9\n");
    home.apply(home.retraction("@/in", "n < 0").standing());
    home.retract("@/in", "n = 9");
    home.write("in/b.csv", "n\n2\n-2\n9\n");
    assert_eq!(home.all("'@/in'"), ["1", "2", "9"]);
}

#[test]
fn retractions_are_listed_with_who_when_and_why() {
    let home = shop().beside("home", Options::default().user("auditor"));
    home.run("CREATE TABLE t AS SELECT * FROM sales");
    let retraction = home.retraction("sales", "shop = 'a'").because("a test till");
    let dry = home.apply(retraction.clone().dry_run());
    assert_eq!((dry.id, dry.records, dry.changed[0].removed, home.all("t").len()), (None, 3, 3, 5));
    assert_eq!(home.apply(home.retraction("sales", "id = 99")).id, None);
    home.warned("nothing is retracted");

    let id = whole(home.apply(retraction));
    let listing = "SELECT id, source, predicate, records, who, now() - time < INTERVAL '1 hour', reason, state FROM system.retractions";
    assert_eq!(
        home.one(listing),
        format!("{id}|@/sales.csv|shop = 'a'|3|auditor|true|a test till|retracted")
    );
    home.restore(&id);
    assert_eq!(home.one("SELECT state, ended_by FROM system.retractions"), "restored|auditor");
}

#[test]
fn an_old_version_shows_the_records_with_a_warning_but_no_write_brings_them_back() {
    let home = shop();
    let past = format!(
        "t VERSION AS OF {}",
        home.run("CREATE TABLE t AS SELECT id FROM sales").version("t")
    );
    let id = home.retract("sales", "id > 2");
    assert_eq!(home.all(&past).len(), 5);
    home.warned(&format!("may show what retraction {id} took back"));
    assert_eq!(home.run(&format!("CREATE TABLE u AS SELECT * FROM {past}")).all("u"), ["2"]);
    home.restore(&id);
    assert_eq!(home.all("u").len(), 5);
}

#[test]
fn a_statement_is_run_again_with_its_own_time_views_and_settings() {
    let home = shop();
    home.run(
        "CREATE VIEW v AS SELECT amount FROM sales; SET datafusion.sql_parser.default_null_ordering = 'nulls_first';
         CREATE TABLE t AS SELECT now() AS at, nullif(amount, 7) AS n FROM v ORDER BY n LIMIT 2;
         RESET datafusion.sql_parser.default_null_ordering; DROP VIEW v",
    );
    let at = home.one("SELECT DISTINCT at FROM t");
    home.retract("sales", "amount = 5");
    assert_eq!(home.all("t"), [format!("{at}|10"), format!("{at}|NULL")]);
}

#[test]
fn a_write_that_runs_during_a_retraction_does_not_keep_the_record() {
    let home = shop();
    home.run("CREATE TABLE t (id INT)");
    std::thread::scope(|scope| {
        let writer = home.reopened();
        scope.spawn(move || {
            (0..12).for_each(|_| _ = writer.run("INSERT INTO t SELECT id FROM sales"));
        });
        (2..6).for_each(|id| _ = home.retract("sales", &format!("id = {id}")));
    });
    assert_eq!(home.all("t"), ["6"; 12]);
}

#[test]
fn mistakes_are_named() {
    let home = shop();
    for (retraction, message) in [
        (Retraction::of("nothing"), "there is no table or file nothing"),
        (home.retraction("sales", "price > 1"), "No field named price"),
        (home.retraction("sales", "true; DROP TABLE sales"), "the end of the statement"),
        (home.retraction("sales", "id IN (SELECT id FROM shops)").standing(), "reads no tables"),
    ] {
        home.refuses(home.wait(home.engine.retract(&retraction)), message);
    }
    home.refuses(home.wait(home.engine.restore("00")), "there is no retraction 00");
}
