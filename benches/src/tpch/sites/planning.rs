//! `EXPLAIN` under 50 policies. The sites are folders that this process reads, so that no time goes to a network.

use std::time::Instant;

use propnet::geo::Sites;
use propnet::geo::tpch::Layout;
use propnet_fixtures::tpch::query;
use propnet_sql::{Engine, Options};

use super::QUERIES;
use crate::Result;
use crate::outcome::{Checksum, Checksums, Figure, Outcome};

const POLICIES: usize = 50;
const ROUNDS: u64 = 20;

/// Those of the example are filled up with these, in which `#` is a number.
const MORE: [&str; 7] = [
    "ship c_name, c_acctbal from customer to @ where c_acctbal > #",
    "ship c_acctbal as aggregates sum, avg from customer to @ group by c_nationkey, c_mktsegment having count >= #",
    "ship o_totalprice from orders to @ where o_orderdate < DATE '199#-01-01'",
    "ship l_quantity from lineitem to @ where l_shipdate > DATE '199#-01-01'",
    "ship l_extendedprice, l_discount as aggregates sum from lineitem to @ where l_quantity > # group by l_suppkey, l_orderkey",
    "ship ps_availqty from partsupp to @ where ps_supplycost < #",
    "ship c_name, o_totalprice from customer, orders to @ where c_custkey = o_custkey and c_nationkey = #",
];

/// Each query gives one plan.
pub fn answers() -> Checksums {
    Checksums::from([(Figure::Initial, (0..ROUNDS * QUERIES.len() as u64).map(|_| 1).collect())])
}

pub async fn run(optimizer: &str) -> Result<Outcome> {
    let (folder, sites) = (tempfile::tempdir()?, Layout::ByOwner.sites());
    let options = Options::default().with(Sites::default()).location("europe");
    let (engine, mut count) = (Engine::open_with(folder.path().join("home"), options).await?, 0);
    for site in sites {
        let data = folder.path().join(site.name);
        site.write(&data, 0.01)?;
        engine
            .sql(&format!(
                "CREATE SITE {} AT {} LOCATION '{}'; {}",
                site.name,
                site.location,
                data.display(),
                site.policies()
            ))
            .await?;
        count += site.policies().lines().count();
    }
    for at in count..POLICIES {
        let expression = MORE[at % MORE.len()]
            .replace('@', sites[at % sites.len()].location)
            .replace('#', &(2 + at % 6).to_string());
        engine.sql(&format!("CREATE POLICY more_{at} AS {expression}")).await?;
    }
    let (mut started, mut plans) = (Instant::now(), Vec::new());
    for round in 0..=ROUNDS {
        // The first has read the files for their columns.
        if round == 1 {
            (started, plans) = (Instant::now(), Vec::new());
        }
        for query in QUERIES.map(query) {
            let plan = engine
                .sql(&format!("EXPLAIN (OPTIMIZER {optimizer}, FORMAT json) {query}"))
                .await?;
            plans.push(plan.batches().await?[0].num_rows() as u64);
        }
    }
    Ok(Outcome::of(Figure::Initial, started.elapsed(), || Checksum::from_iter(plans)))
}
