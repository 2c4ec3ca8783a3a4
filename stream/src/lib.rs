//! Kafka topics and growing files as tables, landed exactly once and with lineage.
//!
//! [`Streams`] adds them to a SQL engine, and [`Registry`] lets producers announce them.
//!
//! ```
//! use propnet_sql::{Engine, Options};
//! use propnet_stream::Streams;
//!
//! # #[tokio::main] async fn main() -> Result<(), Box<dyn std::error::Error>> {
//! # let home = tempfile::tempdir()?;
//! let log = home.path().join("readings.jsonl");
//! std::fs::write(&log, "{\"temp\": 21.5}\n{\"temp\": 999}\n")?;
//!
//! let engine = Engine::open_with(home.path(), Options::default().with(Streams::default().until_idle())).await?;
//! engine.sql_with("CREATE STREAM readings USING json LOCATION $1", &[log.to_str().into()]).await?;
//! engine.sql("SELECT temp FROM readings EMIT INTO temps").await?;
//!
//! let why = engine.why("temps", Some("temp > 100")).await?;
//! assert_eq!(Vec::from_iter(why.records().map(|(_, line)| line)), [2]);
//! # Ok(()) }
//! ```

mod avro;
mod chunk;
mod decode;
mod define;
#[cfg(fuzzing)]
pub mod fuzz;
mod kafka;
mod query;
mod registry;
mod settings;
mod source;
mod statement;
mod streams;

#[doc(hidden)]
pub use self::query::Meter;
pub use self::registry::Registry;
pub use self::settings::Incompatible;
pub use self::streams::Streams;

type Result<T> = std::result::Result<T, propnet_sql::Error>;

/// Does blocking work on a thread of its own.
async fn blocking<T: Send + 'static>(
    work: impl FnOnce() -> Result<T> + Send + 'static,
) -> Result<T> {
    tokio::task::spawn_blocking(work)
        .await
        .map_err(|error| propnet_sql::Error::Refused(error.to_string()))?
}
