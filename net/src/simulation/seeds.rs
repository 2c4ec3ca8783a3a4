//! Running a test from many seeds.

use std::panic::{AssertUnwindSafe, catch_unwind};

/// Runs a test from each of the first `count` seeds.
///
/// With `PROPNET_SEED=7` in the environment it runs only that seed, and with
/// `PROPNET_SEEDS=100000`, that many.
///
/// # Panics
///
/// At the first seed with which the test does, and names it. Also if a variable is no number,
/// or the count is 0.
pub fn for_each_seed(count: u64, mut test: impl FnMut(u64)) {
    let setting = |name| {
        let number = std::env::var(name).ok()?.parse::<u64>();
        Some(number.unwrap_or_else(|error| panic!("{name} is no number: {error}")))
    };
    let (first, count) = match setting("PROPNET_SEED") {
        Some(seed) => (seed, 1),
        None => (0, setting("PROPNET_SEEDS").unwrap_or(count)),
    };
    assert!(count > 0, "with no seed, nothing would be tested");
    for seed in (0..count).map(|step| first + step) {
        let outcome = catch_unwind(AssertUnwindSafe(|| test(seed)));
        assert!(outcome.is_ok(), "it fails with PROPNET_SEED={seed}");
    }
}
