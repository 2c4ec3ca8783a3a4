//! A host beside each server, linked by QUIC on loopback. Each query is run twice, and the quicker counts.

use std::time::Instant;

use propnet::geo::Sites;
use propnet::net::Authority;
use propnet_fixtures::tpch::query;
use propnet_sql::{Engine, Options};

use super::{QUERIES, hosts, servers};
use crate::Result;
use crate::outcome::Outcome;
use crate::tpch::{Answer, total};

pub async fn run() -> Result<Outcome> {
    let (servers, folder, authority) = (servers()?, tempfile::tempdir()?, Authority::generate()?);
    let sites = Sites::default().identity(authority.issue("analyst.at.europe")?);
    let engine =
        Engine::open_with(folder.path().join("home"), Options::default().with(sites)).await?;
    let (mut hosts, mut answers) = (Vec::new(), Vec::new());
    for (site, postgres) in &servers {
        let policies = String::from_iter(
            site.tables.iter().map(|own| format!("CREATE POLICY {own} AS ship * from {own} to *;")),
        );
        let (home, source) =
            (folder.path().join(site.name), format!("postgres LOCATION '{}'", postgres.url()));
        let (host, statement) = hosts::start(&authority, &home, *site, &source, &policies)
            .await
            .map_err(|error| error.to_string())?;
        engine.sql(&statement).await?;
        hosts.push(host);
    }
    for query in QUERIES.map(query) {
        let mut both = Vec::new();
        for _ in 0..2 {
            let started = Instant::now();
            let batches = engine.sql(&query).await?.batches().await?;
            both.push(Answer::new(started.elapsed(), &batches)?);
        }
        answers.extend(both.into_iter().min_by_key(|answer| answer.time));
    }
    Ok(total(&answers))
}
