//! SQL across sites, by plans that obey data-residency policies.
//!
//! ```
//! use propnet_geo::Sites;
//! use propnet_sql::{Engine, Error, Options};
//!
//! # #[tokio::main] async fn main() -> Result<(), Box<dyn std::error::Error>> {
//! # let (home, folder) = (tempfile::tempdir()?, tempfile::tempdir()?);
//! std::fs::write(folder.path().join("customer.csv"), "name,balance\nAda,900\n")?;
//! let engine = Engine::open_with(home.path(), Options::default().with(Sites::default()).location("europe")).await?;
//! engine.sql(&format!("
//!     CREATE SITE shop AT north_america USING files LOCATION '{}';
//!     CREATE POLICY names AS ship name from shop.customer to europe
//! ", folder.path().display())).await?;
//!
//! assert_eq!(engine.sql("SELECT name FROM shop.customer").await?.batches().await?[0].num_rows(), 1);
//! let refused = engine.sql("SELECT name FROM shop.customer WHERE balance > 500").await;
//! assert!(matches!(refused, Err(Error::Denied(_))));
//! # Ok(()) }
//! ```

#[cfg(test)]
extern crate self as propnet_geo;

mod derived;
mod explain;
#[cfg(any(test, fuzzing))]
pub mod fuzz;
mod host;
mod judge;
mod manage;
mod optimize;
#[cfg(test)]
mod oracle;
mod plan;
mod policy;
mod postgres;
mod protocol;
mod query;
mod run;
mod show;
mod site;
mod sites;
mod statement;
pub mod tpch;

pub use self::host::SiteHost;
pub use self::sites::Sites;

type Result<T, E = propnet_sql::Error> = std::result::Result<T, E>;
