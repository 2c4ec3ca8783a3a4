//! A target for the fuzzer: a Parquet footer, which is outlined and thinned.
//!
//! ```sh
//! cargo +nightly fuzz run footer --sanitizer none -- -max_total_time=60 -malloc_limit_mb=64
//! ```
#![cfg_attr(fuzzing, no_main)]

// It is taken in by itself, which spares the fuzzer a build of DataFusion.
#[cfg(fuzzing)]
#[path = "../../lake/src/file/outline.rs"]
mod outline;

#[cfg(fuzzing)]
libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let Some(whole) = outline::Outline::of(input.to_vec().into()) else { return };
    let _ = (whole.weight(), whole.fingerprint());
    assert!(outline::Outline::of(whole.without_row_groups().into()).is_some());
    for all in 0..20 {
        if let Some(thinned) = whole.thinned(&Vec::from_iter((0..all).step_by(2)), all) {
            let thinned = outline::Outline::of(thinned.into()).expect("it is still well formed");
            assert!(thinned.thinned(&[], all.div_ceil(2)).is_some());
        }
    }
});

#[cfg(not(fuzzing))]
fn main() {
    eprintln!("this target runs under `cargo fuzz`");
}
