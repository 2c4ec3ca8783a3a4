//! Propagators that work on tables, key by key.
//!
//! Each takes two functions. One gives the output's key from the inputs' keys alone; the other
//! gives the value. Since keys never depend on values, the rows that lead to an output key are
//! known for good the first time they meet. A stamped table notes them beside the key, and when it
//! loses a write there, only those rows are read again.

mod broadcast;
mod claims;
mod copies;
mod group;
mod index;
mod join;
mod matching;

use parking_lot::Mutex;

pub use self::join::{Join, JoinOn};
use crate::id::Row;
use crate::propagator::{Body, Firing};

/// The body of an operator, whose `fire` also gets the rows that it must offer again.
struct Operator<F> {
    again: Mutex<Vec<[Row; 2]>>,
    fire: F,
}

impl<F: Fn(Vec<[Row; 2]>, &mut Firing) + Send + Sync> Operator<F> {
    fn new(fire: F) -> Self {
        Self { again: Mutex::default(), fire }
    }
}

impl<F: Fn(Vec<[Row; 2]>, &mut Firing) + Send + Sync> Body for Operator<F> {
    fn fire(&self, firing: &mut Firing) {
        let again = std::mem::take(&mut *self.again.lock());
        (self.fire)(again, firing);
    }

    fn again(&self, rows: [Row; 2]) -> usize {
        self.again.lock().push(rows);
        0
    }
}
