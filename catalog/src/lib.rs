//! Versioned records in transactions, in SQLite or PostgreSQL.
//!
//! This crate is a part of `propnet-sql`. Only what that exports of it is kept from release to release.
//!
//! Each part of propnet owns its [`Record`] types. A [`Transaction`] changes any of them, and the
//! pointers of Iceberg tables, at once, and takes the next [`Version`].
//!
//! ```
//! use propnet_catalog::{Catalog, Record, Transaction};
//!
//! #[derive(serde::Serialize, serde::Deserialize)]
//! struct Site(String);
//!
//! impl Record for Site {
//!     const KIND: &str = "site";
//! }
//!
//! # #[tokio::main] async fn main() -> Result<(), Box<dyn std::error::Error>> {
//! # let home = tempfile::tempdir()?;
//! let catalog = Catalog::sqlite(home.path().join("catalog.db")).await?;
//! let mut change = Transaction::new();
//! change.expect::<Site>("db_eu", None).put("db_eu", &Site("europe".into()));
//! let version = catalog.commit(change).await?;
//! assert_eq!(catalog.get::<Site>("db_eu").await?.map(|site| site.version), Some(version));
//! # Ok(()) }
//! ```

mod catalog;
mod error;
pub mod postgres;
mod record;
mod schema;
mod script;
mod sqlite;
mod transaction;
mod turn;

pub use self::catalog::Catalog;
pub use self::error::Error;
pub use self::record::{Record, Stored, Version};
pub use self::transaction::Transaction;
pub use self::turn::{Sharing, Turn};
