//! Lands a growing file in a table, with a lookup, and takes a faulty sensor back while the query runs.
//!
//! ```sh
//! cargo run --example landing --features stream
//! ```

use std::error::Error;
use std::fs::File;
use std::io::Write;
use std::time::Duration;

use propnet::sql::arrow::array::AsArray;
use propnet::sql::arrow::datatypes::Int64Type;
use propnet::sql::arrow::util::pretty::pretty_format_batches;
use propnet::sql::{Engine, Options, Retraction};
use propnet::stream::Streams;

type Result<T> = std::result::Result<T, Box<dyn Error>>;

#[tokio::main]
async fn main() -> Result<()> {
    let (home, streams) = (tempfile::tempdir()?, Streams::default());
    let engine = Engine::open_with(home.path(), Options::default().with(streams.clone())).await?;
    let path = home.path().join("readings.jsonl");
    let log = File::create(&path)?;

    // With a connection, the location could as well be kafka://CONNECTION/readings.
    let statements = "
        CREATE STREAM readings (sensor INT, temp DOUBLE) USING json LOCATION $1;
        CREATE TABLE sensors (sensor INT, place VARCHAR);
        INSERT INTO sensors VALUES (1, 'hall'), (2, 'roof');
        CREATE QUERY placed AS SELECT place, temp FROM readings JOIN sensors USING (sensor) EMIT INTO temps";
    engine.sql_with(statements, &[path.to_str().into()]).await?;
    tokio::select! {
        () = streams.serve(&engine) => Ok(()),
        outcome = tell_the_story(&engine, log) => outcome,
    }
}

async fn tell_the_story(engine: &Engine, mut log: File) -> Result<()> {
    writeln!(log, r#"{{"sensor": 1, "temp": 21.5}}"#)?;
    writeln!(log, r#"{{"sensor": 2, "temp": 999}}"#)?;
    show_after(engine, 2).await?;
    for (source, record) in engine.why("temps", Some("temp > 100")).await?.records() {
        println!("999 rests on record {record} of {source}");
    }

    engine
        .retract(
            &Retraction::of("readings").matching("sensor = 2").standing().because("it is broken"),
        )
        .await?;
    writeln!(log, r#"{{"sensor": 2, "temp": 998}}"#)?;
    writeln!(log, r#"{{"sensor": 1, "temp": 22}}"#)?;
    show_after(engine, 4).await
}

/// Prints the table once the query has consumed so many records.
async fn show_after(engine: &Engine, records: i64) -> Result<()> {
    loop {
        let counts = engine.sql("SELECT consumed FROM system.queries").await?.batches().await?;
        if counts[0].column(0).as_primitive::<Int64Type>().value(0) >= records {
            break;
        }
        tokio::time::sleep(Duration::from_millis(100)).await;
    }
    let rows = engine.sql("SELECT * FROM temps ORDER BY temp").await?.batches().await?;
    println!("{}", pretty_format_batches(&rows)?);
    Ok(())
}
