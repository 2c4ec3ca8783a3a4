//! The objects of a JSON file: one per line, one after another, or in an array.

use std::io::BufRead;

use crate::error::{Problem, excerpt};
use crate::records::{Lines, MAX_RECORD_BYTES};

const MAX_DEPTH: usize = 32;

/// Finds where each object ends. What is in it is for a parser to check.
pub(super) struct Documents<R> {
    input: R,
    lines: Lines,
    in_array: bool,
    text: String,
}

impl<R: BufRead> Documents<R> {
    pub fn new(input: R) -> Self {
        Self { input, lines: Lines::default(), in_array: false, text: String::new() }
    }

    /// The current object.
    pub fn text(&self) -> &str {
        &self.text
    }

    /// Reads the next object, and gives the line that it starts on.
    pub fn advance(&mut self) -> Result<Option<u64>, Problem> {
        loop {
            let input = self.lines.fill(&mut self.input)?;
            let line = self.lines.ended + 1;
            let length = match (input, self.in_array) {
                ([], false) => return Ok(None),
                ([], true) => {
                    return Err(Problem::at(line, "it is cut short: the array is not closed"));
                }
                ([b'{', ..], _) => return self.read_object(line).map(|()| Some(line)),
                ([b'[', ..], false) | ([b']', ..], true) => {
                    self.in_array = !self.in_array;
                    1
                }
                ([b' ' | b'\t' | b'\r' | b'\n' | b',', ..], _) => 1,
                // Joined files have a byte order mark in the middle.
                ([0xef, 0xbb, 0xbf, ..], _) => 3,
                _ => {
                    let rest = String::from_utf8_lossy(input);
                    let found = excerpt(rest.lines().next().unwrap_or_default());
                    return Err(Problem::at(
                        line,
                        format!("a record must be a JSON object, but here is {found}"),
                    ));
                }
            };
            self.lines.count(&input[..length]);
            self.input.consume(length);
        }
    }

    fn read_object(&mut self, line: u64) -> Result<(), Problem> {
        let mut bytes = std::mem::take(&mut self.text).into_bytes();
        bytes.clear();
        let mut nesting = Nesting::default();
        loop {
            let input = self.lines.fill(&mut self.input)?;
            if input.is_empty() {
                return Err(Problem::at(line, "the record is cut short"));
            }
            let end = nesting.end_in(input).map_err(|cause| Problem::at(line, cause))?;
            let taken = end.unwrap_or(input.len());
            bytes.extend_from_slice(&input[..taken]);
            self.lines.count(&input[..taken]);
            self.input.consume(taken);
            if bytes.len() > MAX_RECORD_BYTES {
                return Err(Problem::at(line, "the record is cut short, or has over 64 MiB"));
            } else if end.is_some() {
                self.text = String::from_utf8(bytes).map_err(|error| Problem::at(line, error))?;
                return Ok(());
            }
        }
    }
}

#[derive(Default)]
struct Nesting {
    depth: usize,
    in_string: bool,
    escaped: bool,
}

impl Nesting {
    /// How many of the next bytes it takes to close the object, if they do.
    fn end_in(&mut self, bytes: &[u8]) -> Result<Option<usize>, &'static str> {
        for (length, byte) in (1..).zip(bytes) {
            match (byte, self.in_string) {
                (b'\n', true) => return Err("the record is cut short, or a quote is not closed"),
                _ if self.escaped => self.escaped = false,
                (b'\\', true) => self.escaped = true,
                (b'"', _) => self.in_string = !self.in_string,
                (b'{' | b'[', false) if self.depth == MAX_DEPTH => {
                    return Err("the record is nested more than 32 deep");
                }
                (b'{' | b'[', false) => self.depth += 1,
                (b'}' | b']', false) if self.depth <= 1 => return Ok(Some(length)),
                (b'}' | b']', false) => self.depth -= 1,
                _ => {}
            }
        }
        Ok(None)
    }
}
