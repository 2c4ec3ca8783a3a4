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

pub(crate) use self::carry::carry;
pub(crate) use self::columns::{ColumnLineage, Origin, Use};
pub(crate) use self::link::Pen;
pub(crate) use self::manner::{manner, searched};
