//! One statement, with its default settings. The time includes its own start.

use std::fs;
use std::io::{Read, Write};
use std::net::TcpStream;
use std::time::Instant;

use propnet::stream::{Registry, Streams};
use propnet_sql::{Engine, Options};
use serde_json::json;
use tokio::net::TcpListener;

use super::{Query, SCHEMA, TOPIC, prepare};
use crate::Result;
use crate::outcome::{Figure, Outcome};

pub async fn run(query: Query, scale: u32, traced: bool) -> Result<Outcome> {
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

    let select = match query {
        Query::Lookup => format!(
            "SELECT r.serial, r.temp, r.created, s.name, s.geography
             FROM {TOPIC} AS r JOIN '{}' AS s ON r.sensor_id = s.sensor_id WHERE r.temp > 10",
            folder.path().join("sensors.csv").display()
        ),
        Query::Hopping => {
            let timed = "('time' = 'created', 'lateness' = '1 second')";
            engine.sql(&format!("ALTER TABLE {TOPIC} SET TBLPROPERTIES {timed}")).await?;
            format!(
                "SELECT sensor_id, window_start, sum(serial) AS total
                 FROM {TOPIC} WINDOW HOPPING (SIZE 5 MINUTES, ADVANCE BY 1 MINUTE)
                 GROUP BY sensor_id, window_start"
            )
        }
    };
    let statement = format!("{select} EMIT INTO result OPTIONS (lineage {traced})");
    let start = Instant::now();
    engine.sql(&statement).await?;
    let mut outcome = Outcome::of(Figure::Initial, start.elapsed(), Default::default);
    outcome.checksums.insert(Figure::Initial, query.checksum(&engine, "result", scale).await?);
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
