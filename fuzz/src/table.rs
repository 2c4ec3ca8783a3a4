//! A target for the fuzzer: a CSV or JSON file. Whatever its survey accepts must then be read in full.
//!
//! ```sh
//! cargo +nightly fuzz run table --sanitizer none fuzz/corpus/table examples/shop -- -max_total_time=240
//! ```
#![cfg_attr(fuzzing, no_main)]

use propnet_files::table::{Column, Format, Options, Survey};

#[cfg(fuzzing)]
libfuzzer_sys::fuzz_target!(|input: &[u8]| feed(input));

fn feed(input: &[u8]) {
    for format in [Format::Csv, Format::Json] {
        let Ok(survey) = Survey::of("input", format, &Options::default(), || Ok(input)) else {
            continue;
        };
        let columns = Column::all_of([&survey]);
        let (width, mut rows) = (columns.len(), survey.rows(input, columns).unwrap());
        let (mut count, mut last) = (0, 0);
        while let Some(record) = rows.advance().unwrap() {
            assert!(record > last);
            (count, last) = (count + 1, record);
            (0..width).for_each(|column| _ = rows.value(column).unwrap());
        }
        assert_eq!((count, last), (survey.records(), survey.last_record()));
    }
}

/// Without the fuzzer, it tries what is on standard input.
#[cfg(not(fuzzing))]
fn main() -> std::io::Result<()> {
    let mut input = Vec::new();
    std::io::copy(&mut std::io::stdin(), &mut input).map(|_| feed(&input))
}
