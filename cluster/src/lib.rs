//! Batch queries over lake tables on [Apache DataFusion Ballista](https://datafusion.apache.org/ballista/).
//!
//! An engine that is opened with a [`Cluster`] plans each query itself, and has a [`Scheduler`] share it
//! out among [`Executor`]s. Those read the tables' files with their own keys, and need no catalog.
//!
//! ```
//! use propnet_cluster::{Cluster, Executor, Scheduler};
//! use propnet_sql::{Engine, Options};
//!
//! # #[tokio::main] async fn main() -> Result<(), Box<dyn std::error::Error>> {
//! # let home = tempfile::tempdir()?;
//! let scheduler = Scheduler::bind("127.0.0.1:0".parse()?, None).await?;
//! let cluster = Cluster::at(&format!("http://{}", scheduler.address()))?;
//! tokio::spawn(scheduler.serve());
//! let executor = Executor::bind("127.0.0.1:0".parse()?, &cluster).await?;
//! tokio::spawn(executor.serve(Engine::open(home.path()).await?));
//!
//! let engine = Engine::open_with(home.path(), Options::default().with(cluster)).await?;
//! engine.sql("
//!     CREATE TABLE sales AS SELECT * FROM (VALUES ('north', 10), ('south', 7), ('north', 5)) AS given (shop, amount);
//!     CREATE TABLE totals AS SELECT shop, sum(amount) AS total FROM sales GROUP BY shop
//! ").await?;
//! let why = engine.why("totals", Some("total = 15")).await?;
//! assert_eq!(Vec::from_iter(why.records()), [("sales", 1), ("sales", 3)]);
//! # Ok(()) }
//! ```

mod client;
mod codec;
mod executor;
mod failure;
mod job;
mod joins;
mod scheduler;
mod scribe;
mod settings;
mod transport;

pub use self::client::Cluster;
pub use self::executor::Executor;
pub use self::scheduler::Scheduler;

type Result<T, E = propnet_sql::Error> = std::result::Result<T, E>;
