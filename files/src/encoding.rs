//! From bytes to text.

use std::borrow::Cow;

use encoding_rs::{Encoding, UTF_8, UTF_16BE, UTF_16LE, WINDOWS_1252};

use crate::error::Problem;

/// How files that people mistake for CSV begin, and what to do about each.
const NOT_TEXT: [(&[u8], &str); 4] = [
    (b"\x1f\x8b", "it is compressed with gzip; unpack it first"),
    (b"PK\x03\x04", "it is a zip archive or a workbook; save it as CSV"),
    (b"\xd0\xcf\x11\xe0", "it is an Excel workbook; save it as CSV"),
    (b"PAR1", "it is a Parquet file, not CSV"),
];

pub(crate) struct Text<'a> {
    pub text: Cow<'a, str>,
    /// Whether it was neither UTF-8 nor UTF-16, and so was taken to be Windows-1252.
    pub guessed: bool,
}

pub(crate) fn decode(bytes: &[u8]) -> Result<Text<'_>, Problem> {
    if let Some((_, advice)) = NOT_TEXT.iter().find(|(start, _)| bytes.starts_with(start)) {
        return Err(Problem::of_file(advice));
    }
    let (encoding, marked) = Encoding::for_bom(bytes).unwrap_or(match bytes {
        [1..=255, 0, ..] => (UTF_16LE, 0),
        [0, 1..=255, ..] => (UTF_16BE, 0),
        _ => (UTF_8, 0),
    });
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
        return Err(at_first(&text, '\0', "it has a zero byte, so it is damaged or is not text"));
    }
    Ok(Text { text, guessed })
}

fn at_first(text: &str, character: char, cause: &str) -> Problem {
    let before = text.split(character).next().unwrap_or_default();
    Problem::at(1 + crate::records::line_ends(before), cause)
}
