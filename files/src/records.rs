//! The records of a text, each with the line that it starts on.

use std::io::BufRead;

use csv_core::{ReadFieldResult, Reader, ReaderBuilder};

use crate::encoding::ZERO_BYTE;
use crate::error::Problem;

/// The most that one record may have.
pub(crate) const MAX_RECORD_BYTES: usize = 64 << 20;
pub(crate) const MAX_COLUMNS: usize = 20_000;

const UNCLOSED: &str = "a quote is opened and not closed";

/// Reads UTF-8 as it comes.
pub(crate) struct Records<R> {
    input: R,
    reader: Reader,
    separator: u8,
    quote: Option<u8>,
    lines: Lines,
    /// The current field, as it is written and as the reader gives it.
    raw: Vec<u8>,
    unescaped: Vec<u8>,
    /// The current record's fields end to end, where each ends, and whether it was quoted.
    text: String,
    fields: Vec<(usize, bool)>,
}

impl<R: BufRead> Records<R> {
    pub fn new(input: R, separator: u8) -> Self {
        Self::quoted_by(input, separator, Some(b'"'))
    }

    pub fn quoted_by(input: R, separator: u8, quote: Option<u8>) -> Self {
        let mut builder = ReaderBuilder::new();
        builder.delimiter(separator).quoting(quote.is_some()).quote(quote.unwrap_or(b'"'));
        Self {
            input,
            reader: builder.build(),
            separator,
            quote,
            lines: Lines::default(),
            raw: Vec::new(),
            unescaped: vec![0; 1024],
            text: String::new(),
            fields: Vec::new(),
        }
    }

    /// Passes over the next lines, whatever they hold.
    pub fn skip_lines(&mut self, count: u64) -> Result<(), Problem> {
        let until = self.lines.ended.saturating_add(count);
        self.skip_while(|lines, _| lines.ended < until)
    }

    /// Reads the next record that is not blank, and gives its line.
    pub fn advance(&mut self) -> Result<Option<u64>, Problem> {
        loop {
            self.skip_while(|_, byte| matches!(byte, b'\r' | b'\n'))?;
            let line = self.lines.ended + 1;
            self.text.clear();
            self.fields.clear();
            loop {
                match self.read_field(line)? {
                    None => return Ok(None),
                    Some(true) => break,
                    Some(false) => {}
                }
            }
            // `""` alone on a line is how a table of one column has an empty value.
            if !self.text.is_empty() || self.fields == [(0, true)] {
                return Ok(Some(line));
            }
        }
    }

    /// The fields of the current record. Those that are not quoted have lost the space around them.
    pub fn fields(&self) -> impl DoubleEndedIterator<Item = &str> + ExactSizeIterator {
        (0..self.width()).map(|position| self.field(position))
    }

    pub fn field(&self, position: usize) -> &str {
        let start = position.checked_sub(1).map_or(0, |before| self.fields[before].0);
        &self.text[start..self.fields[position].0]
    }

    pub fn is_quoted(&self, position: usize) -> bool {
        self.fields[position].1
    }

    pub fn width(&self) -> usize {
        self.fields.len()
    }

    /// How many fields there are up to the last that is not empty.
    pub fn filled_width(&self) -> usize {
        self.fields().rposition(|field| !field.is_empty()).map_or(0, |last| last + 1)
    }

    /// Fails if the current record's fields do not line up with this many columns.
    pub fn check_width(&self, columns: usize) -> Result<(), String> {
        let fields = self.width();
        let advice = if fields < columns {
            "is the row cut short, or is it no part of the table?"
        } else if fields > columns && self.filled_width() > columns {
            "a value that has the separator in it needs quotes"
        } else {
            return Ok(());
        };
        Err(format!("the header has {columns} columns, but this row has {fields}; {advice}"))
    }

    fn skip_while(&mut self, skips: impl Fn(&Lines, u8) -> bool) -> Result<(), Problem> {
        while let Some(&byte) = self.lines.fill(&mut self.input)?.first()
            && skips(&self.lines, byte)
        {
            self.lines.count(&[byte]);
            self.input.consume(1);
        }
        Ok(())
    }

    /// Adds a field to the record on `line`, and says whether it was the last. `None` at the end.
    fn read_field(&mut self, line: u64) -> Result<Option<bool>, Problem> {
        self.raw.clear();
        let mut length = 0;
        loop {
            let input = self.lines.fill(&mut self.input)?;
            let (result, read, written) =
                self.reader.read_field(input, &mut self.unescaped[length..]);
            self.raw.extend_from_slice(&input[..read]);
            self.lines.count(&input[..read]);
            self.input.consume(read);
            length += written;
            if self.text.len() + length > MAX_RECORD_BYTES || self.width() >= MAX_COLUMNS {
                let cause = "the row has over 64 MiB or 20,000 columns; is a quote left open?";
                return Err(Problem::at(line, cause));
            }
            match result {
                ReadFieldResult::InputEmpty => {}
                ReadFieldResult::OutputFull => self.unescaped.resize(length * 2, 0),
                ReadFieldResult::End => return Ok(None),
                ReadFieldResult::Field { record_end } => {
                    self.keep_field(length).map_err(|cause| Problem::at(line, cause))?;
                    return Ok(Some(record_end));
                }
            }
        }
    }

    fn keep_field(&mut self, length: usize) -> Result<(), &'static str> {
        let as_text = |bytes| str::from_utf8(bytes).map_err(|_| "it is not valid UTF-8");
        let read = as_text(&self.unescaped[..length])?;
        if read.contains('\0') {
            return Err(ZERO_BYTE);
        }
        let quote = self.quote.map(char::from);
        let quoted = match quote {
            Some(quote) if self.raw.first() == self.quote.as_ref() => {
                let raw = as_text(&self.raw)?;
                // A field that does not end with its quote has swallowed lines up to a later one.
                let ended =
                    raw.strip_suffix([char::from(self.separator), '\r', '\n']).unwrap_or(raw);
                let closed = ended.trim_end();
                let inside = closed[1..].strip_suffix(quote);
                match inside.filter(|inside| inside.matches(quote).count().is_multiple_of(2)) {
                    Some(_) if read.len() >= ended.len() - closed.len() => {
                        self.text
                            .push_str(read.strip_suffix(&ended[closed.len()..]).unwrap_or(read));
                    }
                    _ if closed.contains(['\r', '\n']) || ended.matches(quote).count() == 1 => {
                        return Err(UNCLOSED);
                    }
                    // As in `"Weird Al" Yankovic`, where the quotes are part of the value.
                    _ => self.text.push_str(closed),
                }
                true
            }
            _ => {
                // Joined files have a byte order mark in the middle. A quote after a space is left
                // in by the reader, as in `a, "b"`.
                let trimmed =
                    read.trim_matches(|one: char| one.is_whitespace() || one == '\u{feff}');
                let inside =
                    quote.and_then(|quote| trimmed.strip_prefix(quote)?.strip_suffix(quote));
                self.text.push_str(inside.unwrap_or(trimmed));
                inside.is_some()
            }
        };
        self.fields.push((self.text.len(), quoted));
        Ok(())
    }
}

/// Counts LF, CRLF and a lone CR alike.
#[derive(Default)]
pub(crate) struct Lines {
    pub ended: u64,
    after_return: bool,
}

impl Lines {
    /// Takes the next bytes, and gives how many lines have ended so far.
    pub fn count(&mut self, bytes: &[u8]) -> u64 {
        for &byte in bytes {
            self.ended += u64::from(byte == b'\r' || byte == b'\n' && !self.after_return);
            self.after_return = byte == b'\r';
        }
        self.ended
    }

    /// The next bytes of an input whose lines these are.
    pub fn fill<'a>(&self, input: &'a mut impl BufRead) -> Result<&'a [u8], Problem> {
        input.fill_buf().map_err(|error| Problem::at(self.ended + 1, error))
    }
}
