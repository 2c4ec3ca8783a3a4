//! One statement, with its default settings. The time includes its own start.

use std::fs;
use std::io::{Read, Write};
use std::net::TcpStream;
use std::time::Instant;

use propnet::stream::{Registry, Streams};
use propnet_sql::{Engine, Options};
use serde_json::json;
use tokio::net::TcpListener;

use super::{SCHEMA, TOPIC, checksum, prepare};
use crate::Result;
use crate::outcome::{Figure, Outcome};

pub async fn run(scale: u32, traced: bool) -> Result<Outcome> {
    let folder = tempfile::tempdir()?;
    let kafka = prepare(scale, folder.path())?;
    // The producer's peak is not the query's, though what it has left on the heap is counted.
    let _ = fs::write("/proc/self/clear_refs", "5");
    let engine = Engine::open_with(
        folder.path().join("home"),
        Options::default().with(Streams::default().until_idle()),
    )
    .await?;
    engine.sql(&kafka.connection("prod")).await?;
    register(&engine).await?;

    let statement = format!(
        "SELECT r.serial, r.temp, r.created, s.name, s.geography
         FROM {TOPIC} AS r JOIN '{}' AS s ON r.sensor_id = s.sensor_id WHERE r.temp > 10
         EMIT INTO temps OPTIONS (lineage {traced})",
        folder.path().join("sensors.csv").display()
    );
    let start = Instant::now();
    engine.sql(&statement).await?;
    let mut outcome = Outcome::of(Figure::Initial, start.elapsed(), Default::default);
    outcome.checksums.insert(Figure::Initial, checksum(&engine, "temps").await?);
    Ok(outcome)
}

async fn register(engine: &Engine) -> Result<()> {
    let listener = TcpListener::bind("127.0.0.1:0").await?;
    let (address, body) = (listener.local_addr()?, json!({ "schema": SCHEMA }).to_string());
    tokio::spawn(Registry::new(engine).serve(listener));
    let request = move || {
        let mut stream = TcpStream::connect(address)?;
        write!(
            stream,
            "POST /subjects/{TOPIC}-value/versions HTTP/1.0\r\nContent-Length: {}\r\n\r\n{body}",
            body.len()
        )?;
        stream.read_to_end(&mut Vec::new()).map(drop)
    };
    Ok(tokio::task::spawn_blocking(request).await??)
}
