//! Single Parquet files.

mod deletes;
mod metrics;
mod read;
mod write;

pub(crate) use self::deletes::write_deletes;
pub(crate) use self::read::{BATCH_ROWS, Footer, Selection, Stored};
pub(crate) use self::write::{FileWriter, Finished};

/// The key, in a data file's footer, of the greatest field id that its table had given out. A field
/// up to that which the file lacks was dropped; a later one is null.
pub(crate) const LAST_FIELD: &str = "propnet.last-field";
