//! The same query in Flink SQL, by `Landing.java`. It times itself, and reports its own peak.

use std::process::{Command, Stdio};

use propnet_fixtures::root;
use propnet_sql::Engine;

use super::{Query, prepare};
use crate::Result;
use crate::outcome::{Checksums, Figure, Outcome};

pub async fn run(query: Query, scale: u32) -> Result<Outcome> {
    let (folder, jars) = (tempfile::tempdir()?, root().join("target/flink/*"));
    let mut compiler = Command::new("javac");
    compiler
        .args(["-proc:none", "-cp"])
        .arg(&jars)
        .arg("-d")
        .arg(folder.path())
        .arg(root().join("benches/src/landing/Landing.java"));
    if !compiler.status()?.success() {
        return Err("Landing.java does not compile".into());
    }
    let (kafka, mut java) = (prepare(scale, folder.path())?, Command::new("java"));
    java.args([
        "-Xmx512m",
        "-XX:+UseParallelGC",
        "--add-opens=java.base/java.util=ALL-UNNAMED",
        "-cp",
    ]);
    java.arg(format!("{}:{}", jars.display(), folder.path().display()))
        .args(["Landing", &kafka.brokers()])
        .arg(folder.path())
        .arg(if let Query::Lookup = query { "lookup" } else { "hopping" });
    let output = java.stderr(Stdio::inherit()).output()?;
    let [seconds, bytes]: [f64; 2] = serde_json::from_slice(&output.stdout)
        .map_err(|_| format!("Flink has failed with {}", output.status))?;
    let engine = Engine::open(folder.path().join("home")).await?;
    let checksum = query
        .checksum(&engine, &format!("'{}'", folder.path().join("timed").display()), scale)
        .await?;
    Ok(Outcome {
        figures: [(Figure::Initial, seconds), (Figure::Memory, bytes)].into(),
        checksums: Checksums::from([(Figure::Initial, checksum)]),
    })
}
