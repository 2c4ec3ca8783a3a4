//! Room for statements that are nested as deeply as their limits allow, whatever thread they come on.

use std::future::poll_fn;
use std::pin::pin;

/// Parsers and planners recurse, and without optimization their frames are large.
const NEEDED_BYTES: usize = 32 << 20;

/// Does some work on a stack that has that room. Pages that it does not touch cost nothing.
pub fn deep<T>(work: impl FnOnce() -> T) -> T {
    stacker::maybe_grow(NEEDED_BYTES, 2 * NEEDED_BYTES, work)
}

/// As [`deep`], for each step of a future.
pub async fn deeply<T>(work: impl Future<Output = T>) -> T {
    let mut work = pin!(work);
    poll_fn(|context| deep(|| work.as_mut().poll(context))).await
}
