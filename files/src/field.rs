//! One value of a file, and what it can be read as.

use std::fmt::Display;
use std::path::Path;
use std::sync::{Arc, OnceLock};

use jiff::Timestamp;

use crate::error::{Error, Problem, excerpt};
use crate::number::{self, Mark};
use crate::time::{self, Order};

/// Whether a value is one of the ways to write that there is none.
pub(crate) fn is_missing(text: &str) -> bool {
    const WORDS: [&str; 7] = ["", "NA", "N/A", "#N/A", "NULL", "\\N", "-"];
    text.len() <= 4 && WORDS.iter().any(|word| word.eq_ignore_ascii_case(text))
}

#[derive(Debug)]
pub(crate) struct Column {
    path: Arc<Path>,
    name: String,
    separator: u8,
    /// The values, end to end.
    text: String,
    ends: Vec<usize>,
    /// How the column writes numbers and dates, by its first value that can be read in only one way.
    mark: OnceLock<Option<Mark>>,
    order: OnceLock<Option<Order>>,
}

impl Column {
    pub fn new(path: Arc<Path>, name: &str, separator: u8) -> Self {
        let (name, text, ends) = (name.to_owned(), String::new(), Vec::new());
        Self { path, name, separator, text, ends, mark: OnceLock::new(), order: OnceLock::new() }
    }

    pub fn push(&mut self, value: &str) {
        self.text.push_str(value);
        self.ends.push(self.text.len());
    }

    pub fn field(&self, row: usize, line: u64) -> Field<'_> {
        Field { column: self, text: self.value(row), line }
    }

    fn value(&self, row: usize) -> &str {
        &self.text[row.checked_sub(1).map_or(0, |before| self.ends[before])..self.ends[row]]
    }

    fn values(&self) -> impl Iterator<Item = &str> {
        (0..self.ends.len()).map(|row| self.value(row))
    }
}

/// One value of a file. Each way to read it fails with the file, the line, the column and the cause.
#[derive(Clone, Copy, Debug)]
pub struct Field<'a> {
    column: &'a Column,
    text: &'a str,
    line: u64,
}

impl<'a> Field<'a> {
    /// The line that its row starts on, counted from 1.
    pub fn line(self) -> u64 {
        self.line
    }

    /// The field, unless it is empty or says `NA`, `N/A`, `#N/A`, `NULL`, `\N` or `-`.
    pub fn optional(self) -> Option<Self> {
        (!is_missing(self.text)).then_some(self)
    }

    /// The value as text, without the space around it.
    ///
    /// # Errors
    ///
    /// If it is [missing](Self::optional).
    pub fn text(self) -> Result<&'a str, Error> {
        self.optional()
            .map(|field| field.text)
            .ok_or_else(|| self.error("has no value, and needs one"))
    }

    /// The value as a finite number, with a decimal point or comma and any thousands separators.
    ///
    /// # Errors
    ///
    /// If it is missing or is no number, or if nothing in its column tells whether `1,234` is more
    /// or less than 2.
    pub fn number(self) -> Result<f64, Error> {
        let Column { mark, separator, .. } = self.column;
        let mark = mark.get_or_init(|| self.column.values().find_map(number::evident_mark));
        // Semicolons are the separator where the comma is the decimal mark, so `1.234` is in doubt.
        number::parse(self.text()?, *mark, *separator == b';').map_err(|cause| self.error(cause))
    }

    /// The value as an instant. One with no offset is taken to be in UTC.
    ///
    /// # Errors
    ///
    /// If it is missing or is no date, or if nothing in its column tells whether `01/02/2013` is in
    /// January or February.
    pub fn time(self) -> Result<Timestamp, Error> {
        let order =
            self.column.order.get_or_init(|| self.column.values().find_map(time::evident_order));
        time::parse(self.text()?, *order).map_err(|cause| self.error(cause))
    }

    /// An error about this value, such as `field.error("is negative")`.
    pub fn error(self, cause: impl Display) -> Error {
        let cause = format!("{} {} {cause}", self.column.name, excerpt(self.text));
        Error::new(&self.column.path, Problem::at(self.line, cause))
    }
}
