//! Versioned tables in the Iceberg format, and scans of them and of plain Parquet files.
//!
//! This crate is a part of `propnet-sql`. Only what that exports of it is kept from release to release.
//!
//! Every row has a number that stays with it through compaction and changes of schema. A [`Change`]
//! is prepared as files that nothing refers to yet, and becomes visible by one catalog transaction,
//! to which its maker may add whatever else must commit with it.
//!
//! ```
//! use std::sync::Arc;
//!
//! use arrow::array::{Int32Array, RecordBatch};
//! use propnet_catalog::Catalog;
//! use propnet_lake::{Definition, Lake, Location, Storage};
//!
//! # #[tokio::main] async fn main() -> Result<(), Box<dyn std::error::Error>> {
//! # let home = tempfile::tempdir()?;
//! let catalog = Catalog::sqlite(home.path().join("catalog.db")).await?;
//! let lake = Lake::new(catalog.clone(), Storage::local(), Location::of_path(home.path())?);
//! let rows = RecordBatch::try_from_iter([("id", Arc::new(Int32Array::from(vec![7, 8, 9])) as _)])?;
//!
//! let table = lake.create("ids", &Definition::new(rows.schema())).await?;
//! let mut writer = table.writer()?;
//! writer.append(&rows).await?;
//! let mut change = table.change("create").await?;
//! change.add(&writer.finish().await?)?;
//! catalog.commit(change.prepare().await?).await?;
//!
//! let table = lake.table("ids").await?.unwrap();
//! assert_eq!(table.detail().await?.rows, 3);
//! # Ok(()) }
//! ```

mod alter;
mod cache;
mod change;
mod column_cache;
mod compact;
mod contents;
mod convert;
mod definition;
mod difference;
mod error;
mod external;
mod file;
mod lake;
mod location;
mod manifests;
mod optimize;
mod pack;
mod progress;
mod recall;
mod record;
mod remove;
mod scan;
mod shape;
mod storage;
mod table;
mod types;
mod vacuum;
mod workload;
mod writer;

pub use self::alter::{Alteration, Position};
pub use self::change::Change;
pub use self::column_cache::{CacheUsage, ColumnCache};
pub use self::compact::Compaction;
pub use self::convert::assign;
pub use self::definition::{Definition, Partitioning};
pub use self::error::Error;
pub use self::external::External;
pub use self::lake::Lake;
pub use self::location::Location;
pub use self::optimize::Optimized;
pub use self::progress::{Progress, Tally};
pub use self::record::TableVersion;
#[doc(hidden)]
pub use self::scan::Parcel;
pub use self::scan::{ParquetFile, Scan};
pub use self::shape::Shape;
pub use self::storage::{Buckets, Entry, Storage};
pub use self::table::{Detail, Table};
pub use self::vacuum::{Retention, Vacuumed};
pub use self::writer::{Writer, Written};
