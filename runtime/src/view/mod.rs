//! Results that can fall as well as rise.
//!
//! A view is replaced and not merged, feeds no cell, and is computed by each host for itself. So it
//! needs no stamps: what a result is made of is read from the view's inputs when someone asks.

mod function;
mod grouped;
mod total;

use std::fmt::Debug;

pub use self::total::Term;

/// A value that a view can show. Implemented for all that can.
pub trait Shown: Clone + PartialEq + Debug + Send + Sync + 'static {}

impl<T: Clone + PartialEq + Debug + Send + Sync + 'static> Shown for T {}
