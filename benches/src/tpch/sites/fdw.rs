//! The first site's server, with the other sites' tables as foreign ones. Each query is run with and without
//! remote estimates, and the quicker counts.

use std::time::Instant;

use propnet_fixtures::tpch::query;

use super::{QUERIES, servers};
use crate::Result;
use crate::outcome::Outcome;
use crate::tpch::{Answer, total};

pub fn run() -> Result<Outcome> {
    let servers = servers()?;
    let ((_, own), others) = servers.split_first().ok_or("there are no sites")?;
    own.run("DROP EXTENSION IF EXISTS postgres_fdw CASCADE; CREATE EXTENSION postgres_fdw; CREATE SCHEMA IF NOT EXISTS abroad");
    for (site, postgres) in others {
        let (name, port) = (site.name, postgres.port());
        own.run(&format!(
            "CREATE SERVER {name} FOREIGN DATA WRAPPER postgres_fdw
                 OPTIONS (host '127.0.0.1', port '{port}', dbname 'postgres', fetch_size '50000', use_remote_estimate 'false');
             CREATE USER MAPPING FOR postgres SERVER {name} OPTIONS (user 'postgres');
             IMPORT FOREIGN SCHEMA public FROM SERVER {name} INTO abroad;
             ANALYZE abroad.{}",
            site.tables.join(", abroad.")
        ));
    }
    let timed = |query: &str, asks_remotely: bool| {
        for (site, _) in others {
            own.run(&format!(
                "ALTER SERVER {} OPTIONS (SET use_remote_estimate '{asks_remotely}')",
                site.name
            ));
        }
        let started = Instant::now();
        let printed = own.run(&format!("SET search_path = public, abroad; {query}"));
        let values = printed.lines().skip(1).filter_map(|row| row.split('|').next());
        Answer { time: started.elapsed(), values: values.map(str::to_owned).collect() }
    };
    let best = |query: String| {
        [false, true].map(|own| timed(&query, own)).into_iter().min_by_key(|answer| answer.time)
    };
    Ok(total(&Vec::from_iter(QUERIES.map(query).into_iter().filter_map(best))))
}
