//! From bytes to text.

use std::borrow::Cow;

use encoding_rs::{Encoding, UTF_8, UTF_16BE, UTF_16LE, WINDOWS_1252};

use crate::error::Problem;
use crate::records::Lines;

/// How files that people mistake for text begin, and what to do about each.
const NOT_TEXT: [(&[u8], &str); 5] = [
    (b"\x1f\x8b", "it is compressed with gzip; unpack it first"),
    (b"PK\x03\x04", "it is a zip archive or a workbook; save it as CSV"),
    (b"\xd0\xcf\x11\xe0", "it is an Excel workbook; save it as CSV"),
    (b"PAR1", "it is a Parquet file, not CSV"),
    (b"Obj\x01", "it is an Avro file, not CSV"),
];

pub(crate) const ZERO_BYTE: &str = "it has a zero byte, so it is damaged or is not text";
pub(crate) const GUESSED: &str = "it is neither UTF-8 nor UTF-16, so it was read as Windows-1252";

pub(crate) struct Text<'a> {
    pub text: Cow<'a, str>,
    /// Whether it was neither UTF-8 nor UTF-16, and so was taken to be Windows-1252.
    pub guessed: bool,
}

/// The encoding that a file's first bytes show, and the length of its byte order mark.
pub(crate) fn sniff(start: &[u8]) -> Result<(&'static Encoding, usize), Problem> {
    if let Some((_, advice)) = NOT_TEXT.iter().find(|(magic, _)| start.starts_with(magic)) {
        return Err(Problem::of_file(advice));
    }
    Ok(Encoding::for_bom(start).unwrap_or(match start {
        [1..=255, 0, ..] => (UTF_16LE, 0),
        [0, 1..=255, ..] => (UTF_16BE, 0),
        _ => (UTF_8, 0),
    }))
}

pub(crate) fn decode(bytes: &[u8]) -> Result<Text<'_>, Problem> {
    let (encoding, marked) = sniff(bytes)?;
    let (text, guessed) = match encoding.decode_without_bom_handling(&bytes[marked..]) {
        (text, false) => (text, false),
        (_, true) if encoding == UTF_8 && marked == 0 => {
            (WINDOWS_1252.decode_without_bom_handling(bytes).0, true)
        }
        (text, true) => {
            return Err(at_first(
                &text,
                '\u{fffd}',
                &format!("it is not valid {}", encoding.name()),
            ));
        }
    };
    if text.contains('\0') {
        return Err(at_first(&text, '\0', ZERO_BYTE));
    }
    Ok(Text { text, guessed })
}

fn at_first(text: &str, character: char, cause: &str) -> Problem {
    let before = text.split(character).next().unwrap_or_default();
    Problem::at(1 + Lines::default().count(before.as_bytes()), cause)
}
