//! How a plan relates its output to its input: by carrying stamps through it.
//!
//! Stamps ride along as columns, one for each input of a join, so filters, projections and joins note
//! no edges at all. Only where many rows become one does the plan use its pen.

mod carry;
mod columns;
mod frames;
mod gather;
mod group;
mod link;
mod manner;
mod notes;

pub(crate) use self::carry::{carry, carry_across_tasks};
pub(crate) use self::columns::{ColumnLineage, Origin, Use};
pub(crate) use self::link::Pen;
pub(crate) use self::manner::{manner, searched};
pub use self::notes::Notes;
pub(crate) use self::notes::Replay;
