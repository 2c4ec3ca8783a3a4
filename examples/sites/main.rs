//! Starts five sites with TPC-H data and policies, each behind its own host, and puts a query to them.
//!
//! ```sh
//! cargo run --example sites --features geo
//! cargo run --example sites --features geo -- --layout trade --serve
//! ```

mod hosts;

use clap::{Parser, ValueEnum};
use propnet::geo::Sites;
use propnet::geo::tpch::Layout;
use propnet::net::Authority;
use propnet::sql::arrow::array::AsArray;
use propnet::sql::arrow::util::pretty::pretty_format_batches;
use propnet::sql::{Engine, Options};

use self::hosts::Result;

const QUERY: &str = "
    SELECT l_orderkey, o_orderdate, round(sum(l_extendedprice * (1 - l_discount)), 2) AS revenue
    FROM customer JOIN orders ON c_custkey = o_custkey JOIN lineitem ON l_orderkey = o_orderkey
    WHERE c_mktsegment = 'BUILDING' AND o_orderdate < DATE '1995-03-15' AND l_shipdate > DATE '1995-03-15'
    GROUP BY l_orderkey, o_orderdate ORDER BY revenue DESC LIMIT 5";

#[derive(Parser)]
struct Arguments {
    /// Which tables are together
    #[arg(long, default_value = "owner")]
    layout: Choice,
    /// At 1, the tables have about a gigabyte
    #[arg(long, default_value_t = 0.01)]
    scale: f64,
    /// Keep the sites up for `propnet sql`, until a line is entered
    #[arg(long)]
    serve: bool,
}

#[derive(Clone, Copy, ValueEnum)]
enum Choice {
    /// Customers with their orders, and suppliers with their stock
    Owner,
    /// Orders with their line items, and parts with their stock
    Trade,
}

#[tokio::main]
async fn main() -> Result<()> {
    let Arguments { layout, scale, serve } = Arguments::parse();
    let layout = if let Choice::Owner = layout { Layout::ByOwner } else { Layout::ByTrade };
    let (folder, authority) = (tempfile::tempdir()?, Authority::generate()?);
    let (home, analyst) = (folder.path().join("home"), authority.issue("analyst.at.europe")?);
    let engine = Engine::open_with(
        &home,
        Options::default().with(Sites::default().identity(analyst.clone())),
    )
    .await?;

    let mut hosts = Vec::new();
    for site in layout.sites() {
        let own = folder.path().join(site.name);
        site.write(&own.join("data"), scale)?;
        let source = format!("files LOCATION '{}'", own.join("data").display());
        let (host, statement) =
            hosts::start(&authority, &own.join("home"), site, &source, &site.policies()).await?;
        engine.sql(&statement).await?;
        println!("{} is at {} with {}", site.name, site.location, site.tables.join(" and "));
        hosts.push(host);
    }

    println!("{QUERY}");
    for options in ["OPTIMIZER none", "OPTIMIZER compliant, ANALYZE"] {
        let plan = engine.sql(&format!("EXPLAIN ({options}) {QUERY}")).await?.batches().await?;
        println!(
            "\n{}",
            Vec::from_iter(plan[0].column(0).as_string::<i32>().iter().flatten()).join("\n")
        );
    }
    println!("\n{}", pretty_format_batches(&engine.sql(QUERY).await?.batches().await?)?);
    if let Err(refusal) = engine.sql("SELECT max(l_extendedprice) FROM lineitem").await {
        println!("\nThe highest price is refused, since {refusal}");
    }

    if serve {
        let identity = folder.path().join("analyst");
        analyst.save(&identity)?;
        println!(
            "\nUntil you enter a line here, try:\npropnet --home {} sql --identity {}",
            home.display(),
            identity.display()
        );
        tokio::task::spawn_blocking(|| std::io::stdin().read_line(&mut String::new())).await??;
    }
    Ok(())
}
