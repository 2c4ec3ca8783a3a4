//! A target for the fuzzer: the bytes of one link, into a traced host.
//!
//! ```sh
//! cargo run --package propnet-fuzz --bin link
//! cargo +nightly fuzz run link --sanitizer none -- -max_total_time=240 -malloc_limit_mb=64
//! ```
//!
//! The first command is this program without the fuzzer. It writes the inputs to start from.
#![cfg_attr(fuzzing, no_main)]

#[cfg_attr(fuzzing, allow(dead_code, reason = "the fuzzer only listens"))]
#[path = "../../net/tests/conversation.rs"]
mod conversation;

use self::conversation::{Party, frame};

/// An input that begins with this is a list of messages, each after another of it, which are framed
/// here. So the fuzzer can change a message's length, or swap two. Any other input is sent as it is.
const BREAK: [u8; 4] = [0xc1; 4];

#[cfg(fuzzing)]
libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    feed(input);
});

/// Says whether the link has lasted. Whatever the input, it must not panic, hang or run out of memory.
fn feed(input: &[u8]) -> bool {
    let mut listener = Party::listener();
    let has_lasted = match input.strip_prefix(&BREAK) {
        Some(rest) => split(rest).all(|message| listener.hear(&frame(message)).is_ok()),
        None => input.chunks(61).all(|bytes| listener.hear(bytes).is_ok()),
    };
    listener.carry_on();
    has_lasted
}

fn split(input: &[u8]) -> impl Iterator<Item = &[u8]> {
    let mut rest = Some(input);
    std::iter::from_fn(move || {
        let bytes = rest?;
        let end = bytes.windows(BREAK.len()).position(|window| window == BREAK);
        rest = end.map(|end| &bytes[end + BREAK.len()..]);
        Some(&bytes[..end.unwrap_or(bytes.len())])
    })
}

/// Writes the conversation as it was sent, and each beginning of it as a list.
#[cfg(not(fuzzing))]
fn main() -> std::io::Result<()> {
    let folder = std::path::Path::new(env!("CARGO_MANIFEST_DIR")).join("corpus/link");
    std::fs::create_dir_all(&folder)?;
    let write = |name: &str, input: &[u8]| {
        assert!(feed(input), "the sound input {name} ends the link");
        std::fs::write(folder.join(name), input)
    };
    let (frames, mut list) = (conversation::record(), Vec::new());
    for (number, frame) in frames.iter().enumerate() {
        list.extend(BREAK.iter().chain(&frame[conversation::HEADER..]));
        write(&format!("messages-{number}"), &list)?;
    }
    write("frames", &frames.concat())
}
