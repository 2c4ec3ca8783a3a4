//! A target for the fuzzer: Avro schemas, and records and change events in Avro, JSON and CSV.
//!
//! ```sh
//! cargo +nightly fuzz run stream --sanitizer none -- -max_total_time=60 -malloc_limit_mb=64
//! ```
#![cfg_attr(fuzzing, no_main)]

#[cfg(fuzzing)]
libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    // Random bytes are seldom a schema, so they also choose among types.
    let Some((choices, bytes)) = input.split_first_chunk::<6>() else { return };
    let [writer, reader] = [&choices[..3], &choices[3..]].map(schema);
    propnet_stream::fuzz::read(&writer, &reader, bytes);
    propnet_stream::fuzz::read(&writer, &writer, bytes);
    let text = String::from_utf8_lossy(bytes);
    propnet_stream::fuzz::read(&text, &reader, choices);
    propnet_stream::fuzz::read(&writer, &text, choices);
});

#[cfg(fuzzing)]
fn schema(choices: &[u8]) -> String {
    const TYPES: [&str; 16] = [
        r#""boolean""#,
        r#""int""#,
        r#""long""#,
        r#""float""#,
        r#""string""#,
        r#""bytes""#,
        r#""null""#,
        r#""R""#,
        r#"{"type": "bytes", "logicalType": "decimal", "precision": 9, "scale": 2}"#,
        r#"{"type": "int", "logicalType": "date"}"#,
        r#"{"type": "int", "logicalType": "time-millis"}"#,
        r#"{"type": "long", "logicalType": "timestamp-millis"}"#,
        r#"{"type": "long", "logicalType": "timestamp-nanos"}"#,
        r#"{"type": "enum", "name": "E$", "symbols": ["A", "B"]}"#,
        r#"{"type": "fixed", "name": "F$", "size": 16, "logicalType": "uuid"}"#,
        r#"{"type": "record", "name": "S$", "fields": [{"name": "a", "type": "int", "default": 1}]}"#,
    ];
    const AROUND: [&str; 6] = [
        "@",
        r#"["null", @]"#,
        r#"["double", @]"#,
        r#"{"type": "array", "items": @}"#,
        r#"{"type": "map", "values": @}"#,
        r#"@, "default": {}"#,
    ];
    let fields = choices.iter().zip(["a", "b", "c"]).map(|(&choice, name)| {
        let kind = AROUND[usize::from(choice) / 16 % 6]
            .replace('@', TYPES[usize::from(choice) % 16])
            .replace('$', name);
        format!(
            r#"{{"name": "{}", "type": {kind}}}"#,
            if choice < 192 { name.to_owned() } else { name.repeat(2) }
        )
    });
    format!(
        r#"{{"type": "record", "name": "R", "fields": [{}]}}"#,
        Vec::from_iter(fields).join(", ")
    )
}

#[cfg(not(fuzzing))]
fn main() {
    eprintln!("this target runs under `cargo fuzz`");
}
