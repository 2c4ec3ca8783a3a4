//! Windows over a stream.
//!
//! `s WINDOW …` is a table that has each record once for each window that holds it, with that window's
//! bounds. So a query over windows is an ordinary one, and stamps pass through it as through any.

mod grid;
mod place;
mod spread;

pub use self::grid::Grid;
pub(crate) use self::grid::{Span, Unit};
pub use self::place::{PLACE, Windows};
pub(crate) use self::spread::{Spans, spread};

/// The column with the first place that a window holds.
pub(crate) const START: &str = "window_start";
/// The column with the first place after it.
pub(crate) const END: &str = "window_end";
