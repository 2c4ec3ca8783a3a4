//! A change log as the table that it describes: for each key, the row of its latest event.
//!
//! The events that those rows are made of are a change log too, and give the same table. That is what a
//! query keeps.

mod latest;
mod picks;
mod replay;

pub(crate) use self::latest::{Latest, Shift};
pub(crate) use self::picks::Picks;
pub(crate) use self::replay::{Replay, check_order, sifted};
