//! Single Parquet files.

mod block;
mod chunk;
mod deletes;
mod fetch;
mod footer;
mod inflate;
mod metrics;
mod outline;
mod read;
mod task;
mod write;

pub(crate) use self::block::{Block, Span};
pub(crate) use self::deletes::write_deletes;
pub(crate) use self::fetch::{Meter, REQUEST_BYTES};
pub(crate) use self::footer::{Columns, Footer};
pub(crate) use self::read::{BATCH_ROWS, Pace, Selection, Stored};
pub(crate) use self::task::Task;
pub(crate) use self::write::{FileWriter, Finished};

/// The key, in a data file's footer, of the greatest field id that its table had given out. A field
/// up to that which the file lacks was dropped; a later one is null.
pub(crate) const LAST_FIELD: &str = "propnet.last-field";

/// The key that a block has in its footer, with the layout's version.
const BLOCK: &str = "propnet.block";
