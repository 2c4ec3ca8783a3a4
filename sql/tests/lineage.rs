//! What rows were made from, and what rests on them.

use std::collections::BTreeSet;

use serde_json::json;

use crate::home::Home;

/// A record's `id` is its line.
pub fn shop() -> Home {
    let home = Home::new();
    home.write("sales.csv", "id,shop,amount\n2,a,10\n3,a,30\n4,b,5\n5,c,7\n6,a,20\n")
        .write("shops.csv", "id,shop,city\n2,a,oslo\n3,b,oslo\n4,d,rome\n")
        .run("CREATE TABLE sales USING csv LOCATION '@/sales.csv'; CREATE TABLE shops USING csv LOCATION '@/shops.csv'");
    home
}

#[test]
fn each_operator_names_the_records_that_made_its_row_and_no_others() {
    let home = shop();
    for (query, row, records) in [
        ("SELECT amount * 2 AS x FROM sales WHERE shop = 'b'", "true", "sales.csv 4"),
        (
            "SELECT amount AS x, city FROM sales JOIN shops USING (shop)",
            "x = 5",
            "sales.csv 4; shops.csv 3",
        ),
        (
            "SELECT amount AS x, city FROM sales LEFT JOIN shops USING (shop)",
            "x = 7",
            "sales.csv 5",
        ),
        (
            "SELECT amount AS x, city FROM sales FULL JOIN shops USING (shop)",
            "x IS NULL",
            "shops.csv 4",
        ),
        (
            "SELECT a.amount + b.amount AS x FROM sales a JOIN sales b ON a.id + 4 = b.id",
            "true",
            "sales.csv 2 6",
        ),
        ("SELECT shop, sum(amount) AS x FROM sales GROUP BY shop", "x = 60", "sales.csv 2 3 6"),
        (
            "SELECT shop, min(amount) AS x, max(amount) FROM sales GROUP BY shop",
            "x = 10",
            "sales.csv 2 3",
        ),
        ("SELECT count(*) AS x FROM sales WHERE amount < 10", "true", "sales.csv 4 5"),
        ("SELECT count(DISTINCT city) AS x FROM shops WHERE id > 2", "true", "shops.csv 3 4"),
        ("SELECT count(*) AS x FROM sales WHERE amount < 0", "x = 0", ""),
        (
            "SELECT shop, count(*) AS x FROM sales GROUP BY ROLLUP (shop)",
            "x = 5",
            "sales.csv 2 3 4 5 6",
        ),
        ("SELECT DISTINCT shop FROM sales", "shop = 'a'", "sales.csv 2"),
        (
            "SELECT shop FROM sales UNION ALL SELECT shop FROM shops",
            "shop = 'b'",
            "sales.csv 4; shops.csv 3",
        ),
        (
            "SELECT shop FROM sales INTERSECT SELECT shop FROM shops",
            "shop = 'b'",
            "sales.csv 4; shops.csv 3",
        ),
        ("SELECT shop FROM sales EXCEPT SELECT shop FROM shops", "true", "sales.csv 5"),
        (
            "SELECT id FROM sales WHERE shop IN (SELECT shop FROM shops)",
            "id = 3",
            "sales.csv 3; shops.csv 2",
        ),
        (
            "SELECT id FROM sales s WHERE NOT EXISTS (SELECT 1 FROM shops WHERE shop = s.shop)",
            "true",
            "sales.csv 5",
        ),
        (
            "SELECT id FROM sales s WHERE id = 5 OR EXISTS (SELECT 1 FROM shops WHERE shop = s.shop)",
            "id = 4",
            "sales.csv 4; shops.csv 3",
        ),
        (
            "SELECT id FROM sales WHERE id = (SELECT max(id) FROM shops)",
            "true",
            "sales.csv 4; shops.csv 4",
        ),
        (
            "SELECT id, (SELECT sum(amount) FROM sales WHERE shop = s.shop) AS x FROM shops s",
            "id = 2",
            "sales.csv 2 3 6; shops.csv 2",
        ),
        (
            "SELECT id, sum(amount) OVER (PARTITION BY shop ORDER BY id) AS x FROM sales",
            "id = 3",
            "sales.csv 2 3",
        ),
        (
            "SELECT id, avg(amount) OVER (ORDER BY id ROWS BETWEEN 1 PRECEDING AND 1 FOLLOWING) AS x FROM sales",
            "id = 5",
            "sales.csv 4 5 6",
        ),
        ("SELECT id, lag(amount) OVER (ORDER BY id) AS x FROM sales", "id = 5", "sales.csv 4 5"),
        ("SELECT id, rank() OVER (ORDER BY amount) AS x FROM sales", "x = 3", "sales.csv 2 4 5"),
        ("SELECT id FROM sales ORDER BY amount DESC LIMIT 2", "true", "sales.csv 3 6"),
        ("SELECT id FROM sales ORDER BY amount LIMIT 1 OFFSET 1", "true", "sales.csv 4 5"),
        ("SELECT unnest([id, amount]) AS x FROM sales", "x = 30", "sales.csv 3"),
        (
            "SELECT DISTINCT ON (shop) shop, id FROM sales ORDER BY shop, amount DESC",
            "id = 3",
            "sales.csv 2 3 6",
        ),
        (
            "WITH RECURSIVE r AS (SELECT id FROM shops UNION ALL SELECT id + 10 FROM r WHERE id < 3) SELECT * FROM r",
            "id = 12",
            "shops.csv 2 3 4",
        ),
    ] {
        home.run(&format!("CREATE OR REPLACE TABLE t AS {query}"));
        assert_eq!(home.all("t"), home.all(&format!("({query})")), "{query}");
        assert_eq!(home.why("t", row), records, "{query}");
    }
}

#[test]
fn lineage_leads_through_any_number_of_steps_even_dropped_ones() {
    let home = shop();
    home.run(
        "CREATE TABLE rates (city VARCHAR, rate INT); INSERT INTO rates VALUES ('rome', 1), ('oslo', 2);
         CREATE TABLE placed AS SELECT city, amount FROM sales JOIN shops USING (shop);
         UPDATE placed SET amount = amount * rate FROM rates WHERE rates.city = placed.city AND amount < 10;
         CREATE TABLE sizes AS SELECT amount > 10 AS large, sum(amount) AS total FROM placed GROUP BY 1",
    );
    assert_eq!(home.impact("shops", "shop = 'a'"), "placed 3; sizes 2");
    assert_eq!(home.impact("rates", "rate = 2"), "placed 1; sizes 1");
    assert_eq!(home.impact("@/sales.csv", "_record = 5"), "");
    home.run("DROP TABLE placed; VACUUM RETAIN 0 HOURS; ALTER TABLE rates RENAME TO factors");
    assert_eq!(
        home.reopened().why("sizes", "NOT large"),
        "sales.csv 2 4; shops.csv 2 3; factors 2"
    );
}

#[test]
fn why_names_where_a_row_may_rest_on_finding_nothing() {
    let home = shop();
    home.run("CREATE TABLE t AS SELECT id FROM sales WHERE shop NOT IN (SELECT shop FROM shops)");
    let explanation = home.wait(home.engine.why("t", None)).unwrap();
    assert_eq!(Vec::from_iter(explanation.searched()), [home.expand("@/shops.csv")]);
}

#[test]
fn without_the_rewrite_a_table_has_the_same_rows_and_no_lineage() {
    let (home, query) = (shop(), "SELECT shop, sum(amount) AS total FROM sales GROUP BY shop");
    home.run(&format!(
        "CREATE TABLE traced AS {query}; CREATE TABLE plain OPTIONS (lineage false) AS {query}"
    ));
    assert_eq!(home.all("plain"), home.all("traced"));
    assert_eq!(
        [home.files_of("traced", "lineage").len(), home.files_of("plain", "lineage").len()],
        [1, 0]
    );
    home.refuses(home.wait(home.engine.why("plain", None)), "plain has no lineage");
    home.retract("sales", "id = 2");
    home.warned("plain was written without lineage, and may have rows that rest on these records");

    home.run("ALTER TABLE plain SET TBLPROPERTIES (lineage true); INSERT INTO plain SELECT 'z', id FROM shops");
    assert_eq!(home.why("plain", "shop = 'z'"), "shops.csv 2 3 4");

    home.run("ALTER TABLE traced SET TBLPROPERTIES (lineage false); UPDATE traced SET total = 0");
    home.retract("sales", "id = 3");
    home.warned("traced was written without lineage");
}

#[test]
fn openlineage_events_have_the_columns_lineage() {
    let home = shop();
    home.run(
        "CREATE TABLE t AS SELECT city, sum(amount) AS total FROM sales JOIN shops USING (shop) WHERE sales.id > 2 GROUP BY city;
         CREATE TABLE u AS SELECT upper(city) AS loud FROM t; CREATE TABLE other AS SELECT * FROM shops",
    );
    let [first, second] =
        home.wait(home.engine.openlineage(Some("u"))).unwrap().try_into().unwrap();
    let field = |file: &str, field, kind, how| json!({ "namespace": "file", "name": home.path(file), "field": field, "transformations": [{ "type": kind, "subtype": how }] });
    let lineage = &first["outputs"][0]["facets"]["columnLineage"];
    assert_eq!(
        lineage["fields"],
        json!({
            "city": { "inputFields": [field("shops.csv", "city", "DIRECT", "IDENTITY")] },
            "total": { "inputFields": [field("sales.csv", "amount", "DIRECT", "AGGREGATION")] },
        })
    );
    assert_eq!(
        lineage["dataset"],
        json!([
            field("sales.csv", "id", "INDIRECT", "FILTER"),
            field("sales.csv", "shop", "INDIRECT", "JOIN"),
            field("shops.csv", "city", "INDIRECT", "GROUP_BY"),
            field("shops.csv", "shop", "INDIRECT", "JOIN"),
        ])
    );
    let [input] = &second["inputs"].as_array().unwrap()[..] else { panic!("{second}") };
    assert_eq!(
        [&input["namespace"], &input["name"], &input["facets"]["version"]["datasetVersion"]],
        ["propnet", "t", &home.version("t").to_string()]
    );
}

#[test]
fn a_thousand_runs_of_one_job_are_one_edge_and_a_record_each() {
    let home = Home::new();
    home.run("CREATE TABLE a AS SELECT NULL AS x");
    for _ in 0..1000 {
        home.run("CREATE OR REPLACE TABLE b AS SELECT x FROM a");
    }
    let events = home.wait(home.engine.openlineage(None)).unwrap();
    let distinct = |pointer| {
        BTreeSet::from_iter(events.iter().map(|event| event.pointer(pointer).unwrap().to_string()))
    };
    assert_eq!(
        (events.len(), distinct("/run/runId").len(), distinct("/job").len()),
        (1000, 1000, 1)
    );
    assert_eq!(distinct("/outputs/0/facets").len(), 1);
    let fields = &events[0]["outputs"][0]["facets"]["columnLineage"]["fields"];
    assert_eq!(fields["x"]["inputFields"].as_array().unwrap().len(), 1);

    let sizes = Vec::from_iter(
        home.files_of("b", "metadata")
            .iter()
            .filter(|file| file.extension().unwrap() == "json")
            .map(|file| file.metadata().unwrap().len()),
    );
    assert!(sizes[999] < sizes[199] * 11 / 10, "{} and then {}", sizes[199], sizes[999]);
}
