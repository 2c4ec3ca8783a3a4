//! A target for the fuzzer: policies, the statements on sites, requests to a host, and PostgreSQL's rows.
//!
//! ```sh
//! cargo +nightly fuzz run sites --sanitizer none -- -max_total_time=60 -malloc_limit_mb=128
//! ```
#![cfg_attr(fuzzing, no_main)]

#[cfg(fuzzing)]
libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    const WORDS: &str = "ship as aggregates from to where group by having count >= * , . ( ) x \"Y\" 'z' 5 and -- \n";
    // Random bytes are seldom a policy, so they also choose among its words.
    let words = Vec::from_iter(WORDS.split(' '));
    let chosen = Vec::from_iter(input.iter().map(|&byte| words[usize::from(byte) % words.len()]));
    propnet_geo::fuzz::read(chosen.join(" ").as_bytes());
    propnet_geo::fuzz::read(input);
});

#[cfg(not(fuzzing))]
fn main() {
    eprintln!("this target runs under `cargo fuzz`");
}
