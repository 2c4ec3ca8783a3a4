//! SQL over files and versioned lake tables, where every row can be traced and corrected.
//!
//! ```
//! use propnet_sql::{Engine, Retraction};
//!
//! # #[tokio::main] async fn main() -> Result<(), Box<dyn std::error::Error>> {
//! # let home = tempfile::tempdir()?;
//! let engine = Engine::open(home.path()).await?;
//! engine.sql("
//!     CREATE TABLE sales (shop VARCHAR, amount INT);
//!     INSERT INTO sales VALUES ('north', 10), ('north', 9000), ('south', 7);
//!     CREATE TABLE totals AS SELECT shop, sum(amount) AS total FROM sales GROUP BY shop
//! ").await?;
//!
//! let why = engine.why("totals", Some("shop = 'north'")).await?;
//! assert_eq!(Vec::from_iter(why.records()), [("sales", 1), ("sales", 2)]);
//!
//! engine.retract(&Retraction::of("sales").matching("amount = 9000").because("a typo")).await?;
//! let rows = engine.sql_with("SELECT total FROM totals WHERE shop = $1", &["north".into()]).await?;
//! assert_eq!(rows.batches().await?[0].column(0).as_ref(), &propnet_sql::arrow::array::Int64Array::from(vec![10]));
//! # Ok(()) }
//! ```

pub mod attach;
mod bind;
mod changes;
mod connection;
mod connections;
mod define;
mod deliver;
mod dialect;
mod dispatch;
mod engine;
mod error;
mod landing;
mod lineage;
mod machine;
mod maintain;
mod memory;
mod numbered;
mod options;
mod output;
#[doc(hidden)]
pub mod part;
mod query;
mod relation;
mod replica;
mod run;
mod scratch;
mod session;
mod show;
mod source;
mod stack;
mod trace;
mod versions;
mod window;
mod write;

pub use arrow;
pub use datafusion;
pub use propnet_catalog::Error as CatalogError;
pub use propnet_lake::{CacheUsage, ColumnCache, Error as LakeError, Tally};

pub use self::dialect::{Parameter, Script, StatementText};
pub use self::engine::Engine;
pub use self::error::Error;
pub use self::lineage::{Changed, Explanation, Outcome, Retraction, Uncorrected};
pub use self::options::Options;
pub use self::output::Output;

#[cfg(doctest)]
#[doc = include_str!("../../docs/sql.md")]
struct Manual;

#[cfg(doctest)]
#[doc = include_str!("../../docs/wide-tables.md")]
struct WideTables;
