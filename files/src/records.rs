//! The records of a text, each with the line that it starts on.

use csv::{Reader, ReaderBuilder, StringRecord};

use crate::error::Problem;

pub(crate) struct Records<'a> {
    text: &'a str,
    reader: Reader<&'a [u8]>,
    /// Where the last record started, and on which line.
    position: usize,
    line: u64,
    pub record: StringRecord,
}

impl<'a> Records<'a> {
    pub fn new(text: &'a str, separator: u8) -> Self {
        let mut builder = ReaderBuilder::new();
        let reader = builder
            .delimiter(separator)
            .has_headers(false)
            .flexible(true)
            .from_reader(text.as_bytes());
        Self { text, reader, position: 0, line: 1, record: StringRecord::new() }
    }

    /// Reads the next record that is not blank, and gives its line.
    pub fn advance(&mut self) -> Result<Option<u64>, Problem> {
        loop {
            // The reader's own line count is off after a blank line or a CR.
            let from = self.reader.position().byte() as usize;
            if !self
                .reader
                .read_record(&mut self.record)
                .map_err(|error| Problem::at(self.line, error))?
            {
                return Ok(None);
            }
            let end = self.reader.position().byte() as usize;
            let raw = self.text[from..end].trim_start_matches(['\r', '\n']);
            let start = end - raw.len();
            self.line += line_ends(&self.text[self.position..start]);
            self.position = start;
            if self.record.iter().any(|field| field.contains(['\r', '\n'])) && !quotes_close(raw) {
                return Err(Problem::at(self.line, "a quote is opened and not closed"));
            }
            if self.fields().any(|field| !field.is_empty()) {
                return Ok(Some(self.line));
            }
        }
    }

    /// The fields of the current record, without the space around them.
    pub fn fields(&self) -> impl DoubleEndedIterator<Item = &str> + ExactSizeIterator {
        (0..self.record.len()).map(|position| self.field(position))
    }

    pub fn field(&self, position: usize) -> &str {
        // Joined files have a byte order mark in the middle. A quote after a space is left in by the
        // reader, as in `a, "b"`.
        let field = &self.record[position];
        let trimmed = field
            .trim_matches(|character: char| character.is_whitespace() || character == '\u{feff}');
        let unquoted = trimmed.strip_prefix('"').and_then(|rest| rest.strip_suffix('"'));
        unquoted.filter(|_| !field.starts_with('"')).unwrap_or(trimmed)
    }
}

/// Whether every quoted field of a record ends where a field can. One that does not has swallowed
/// the lines up to the next quote in the file.
fn quotes_close(raw: &str) -> bool {
    let outside = raw.split('"').step_by(2).skip(1);
    raw.matches('"').count().is_multiple_of(2)
        && outside.into_iter().all(|after| !after.starts_with(char::is_alphanumeric))
}

/// Counts LF, CRLF and a lone CR alike.
pub(crate) fn line_ends(text: &str) -> u64 {
    let bytes = text.as_bytes();
    let ends = |&(at, &byte): &(usize, &u8)| {
        byte == b'\n' || byte == b'\r' && bytes.get(at + 1) != Some(&b'\n')
    };
    bytes.iter().enumerate().filter(ends).count() as u64
}
