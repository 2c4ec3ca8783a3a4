//! A target for the fuzzer: a file of edges. No walk through it may panic.
//!
//! ```sh
//! cargo +nightly fuzz run edges --sanitizer none -- -max_total_time=60 -malloc_limit_mb=64
//! ```
#![cfg_attr(fuzzing, no_main)]

use propnet_provenance::bulk::{Edges, Records};
use xxhash_rust::xxh3::xxh3_64;

#[cfg(fuzzing)]
libfuzzer_sys::fuzz_target!(|input: &[u8]| feed(input));

fn feed(input: &[u8]) {
    let opened = [Some(input.to_vec()), sealed(input)].into_iter().flatten().map(Edges::open);
    for edges in opened.flatten() {
        let records = Records::from_iter([1 << 40, u64::MAX]);
        let _ = (edges.parents(&records), edges.replaced(&records), edges.children(&records));
        let _ = (edges.fingerprints(), edges.renamed(|stamp| stamp, std::io::sink()));
    }
}

/// A file whose checksums hold, which the fuzzer would never find: the input is a page's ranges and
/// count, and then the page.
fn sealed(input: &[u8]) -> Option<Vec<u8>> {
    let (ranges, rest) = input.split_at_checked(32)?;
    let (count, page) = rest.split_at_checked(4)?;
    let length = (page.len() as u32).to_le_bytes();
    let [offset, checksum, partial_results, pages] =
        [0, xxh3_64(page), 1000, 1].map(u64::to_le_bytes);
    let index = [ranges, &offset, &length, count, &checksum, &partial_results, &pages].concat();
    Some([page, &index, &xxh3_64(&index).to_le_bytes(), b"pn-edge\x01"].concat())
}

/// Without the fuzzer, it tries what is on standard input.
#[cfg(not(fuzzing))]
fn main() -> std::io::Result<()> {
    let mut input = Vec::new();
    std::io::copy(&mut std::io::stdin(), &mut input).map(|_| feed(&input))
}
