//! Data that is several times the memory limit.

use propnet_sql::Options;

use crate::home::Home;

const LIMIT: usize = 16 << 20;

/// 300,000 rows of 250 bytes, which is over four times the limit.
const ROWS: &str = "(SELECT value AS id, lpad(CAST(value * 7919 % 300000 AS VARCHAR), 242, '0') AS word FROM range(300000))";

#[test]
fn sorts_groups_and_joins_spill_and_finish_with_lineage() {
    let home = Home::with(Options::default().memory_limit(LIMIT));
    home.run(&format!("CREATE TABLE t AS {ROWS}"));
    let plan = home.rows("EXPLAIN ANALYZE SELECT * FROM t ORDER BY word").concat();
    assert!(plan.contains("spill_count=") && !plan.contains("spill_count=0"), "{plan}");

    home.run("CREATE TABLE grouped AS SELECT word, sum(id) AS id FROM t GROUP BY word");
    home.run("CREATE TABLE joined AS SELECT t.id, g.id AS same FROM t JOIN grouped g USING (word)");
    assert_eq!(home.one("SELECT count(*) FROM joined WHERE id = same"), "300000");
    assert_eq!(home.why("joined", "id = 123456"), "t 123457");
    assert_eq!(home.files("home/spill"), [""; 0].map(std::path::PathBuf::from));
}

#[test]
fn groups_whose_rows_spill_between_two_partitions_finish() {
    let home = Home::with(Options::default().memory_limit(LIMIT));
    let query = format!(
        "SELECT count(*) FROM (SELECT word, sum(id) AS id FROM {ROWS} GROUP BY word) WHERE id >= 0"
    );
    assert_eq!(home.run("SET datafusion.execution.target_partitions = 2").one(&query), "300000");
}

#[test]
fn what_cannot_spill_says_so() {
    let home = Home::with(Options::default().memory_limit(LIMIT));
    home.fails(
        &format!("SELECT cardinality(array_agg(word)) FROM {ROWS}"),
        "needs more memory than its limit",
    );
}
