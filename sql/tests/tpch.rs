//! TPC-H against DuckDB.

use propnet_fixtures::Python;
use propnet_fixtures::tpch::{TABLES, query, write};
use serde_json::json;

use crate::home::{Home, texts};

/// Large enough for every query to give rows.
const SCALE: f64 = 0.02;

/// DuckDB's means are floats, and DataFusion's are decimals with six places.
fn is_same(ours: &str, theirs: &str) -> bool {
    let numbers = ours.parse::<f64>().ok().zip(theirs.parse::<f64>().ok());
    numbers.map_or(ours == theirs, |(ours, theirs)| {
        (ours - theirs).abs() < 2e-6 + theirs.abs() * 1e-14
    })
}

#[test]
fn all_22_queries_give_duckdb_s_answers_as_queries_and_as_tables_with_lineage() {
    let (Some(python), home) = (Python::find(), Home::new()) else { return };
    for table in TABLES {
        home.run(&write(table, SCALE, &home.path("")).unwrap());
        home.run(&format!(
            "CREATE TABLE {table} AS SELECT * FROM {table}_csv; COPY {table} TO '@/{table}.parquet'"
        ));
    }
    let queries = Vec::from_iter((1..=22).map(query));
    let answers =
        python.ask("ask_duckdb.py", &json!({ "folder": home.path(""), "queries": queries }));
    for (number, (query, answer)) in (1..).zip(queries.iter().zip(answers.as_array().unwrap())) {
        let expected: Vec<Vec<String>> = serde_json::from_value(answer["rows"].clone()).unwrap();
        assert!(expected.first().is_some_and(|row| row[0] != "NULL"), "query {number} has no rows");
        for statement in [
            query.clone(),
            format!("CREATE OR REPLACE TABLE result AS {query}; SELECT * FROM result"),
        ] {
            let rows = texts(&home.batches(&statement).unwrap());
            assert_eq!(
                (rows.len(), rows[0].len()),
                (expected.len(), expected[0].len()),
                "{statement}"
            );
            for (ours, theirs) in rows.concat().iter().zip(expected.concat()) {
                assert!(is_same(ours, &theirs), "{ours} is not {theirs}: {statement}");
            }
        }
        assert!(home.why("result", "_record > 0").contains(".csv "), "query {number}");
    }
}
