//! A target for the fuzzer: the store's expressions, and its records. What parses must display as the same.
//!
//! ```sh
//! cargo +nightly fuzz run kv --sanitizer none -- -max_total_time=60 -malloc_limit_mb=64
//! ```
#![cfg_attr(fuzzing, no_main)]

use std::fmt::{Debug, Display};
use std::str::FromStr;

use propnet_kv::backend::Sealed;
use propnet_kv::{Batch, Head, Policy, Query, Resource, Retraction, Scan, Version};
use ring::digest::{SHA256, digest};

#[cfg(fuzzing)]
libfuzzer_sys::fuzz_target!(|input: &[u8]| feed(input));

fn feed(input: &[u8]) {
    let text = String::from_utf8_lossy(input);
    parse::<Resource>(&text);
    parse::<Version>(&text);
    parse::<Head>(&text);
    for operator in ["", "enable_dataprov_access ", "enable_dataprov_write", "ALL ", "FOR"] {
        parse::<Policy>(&format!("{operator}{text}"));
        parse::<Query>(&format!("{operator}{text}"));
    }
    let _ = (rmp_serde::from_slice::<Batch>(input), rmp_serde::from_slice::<Query>(input));
    let _ = (rmp_serde::from_slice::<Scan>(input), rmp_serde::from_slice::<Retraction>(input));
    for bytes in [Some(input.to_vec()), sealed(input)].into_iter().flatten() {
        if let Ok(record) = Sealed::parse(bytes, "0".repeat(16).parse().unwrap(), 1) {
            let _ = (record.topics(), record.before(), record.entry());
        }
    }
}

fn parse<T: FromStr<Err: Display> + Display + Debug + PartialEq>(text: &str) {
    match text.parse::<T>() {
        Ok(parsed) => assert_eq!(parsed.to_string().parse().ok(), Some(parsed)),
        Err(error) => assert!(!error.to_string().is_empty()),
    }
}

/// A record whose hash holds, which the fuzzer would never find: the input is the header's length, the
/// header and the values.
fn sealed(input: &[u8]) -> Option<Vec<u8>> {
    let (&length, rest) = input.split_first()?;
    let (header, values) = rest.split_at_checked(length.into())?;
    let hashed = [&[1, 0, 0, 0, length], header].concat();
    Some([&hashed, digest(&SHA256, &hashed).as_ref(), values].concat())
}

/// Without the fuzzer, it tries what is on standard input.
#[cfg(not(fuzzing))]
fn main() -> std::io::Result<()> {
    let mut input = Vec::new();
    std::io::copy(&mut std::io::stdin(), &mut input).map(|_| feed(&input))
}
