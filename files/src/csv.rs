//! A CSV file's wanted columns.

use std::path::Path;
use std::sync::Arc;

use crate::encoding::{GUESSED, Text, decode};
use crate::error::{Error, Problem};
use crate::field::{Column, Field};
use crate::header::Header;
use crate::text::read_bounded;

/// `N` columns of a CSV file.
#[derive(Debug)]
pub struct Csv<const N: usize> {
    columns: [Column; N],
    /// The line that each row starts on.
    lines: Vec<u64>,
    guessed_encoding: bool,
}

impl<const N: usize> Csv<N> {
    /// Reads the named columns of a file of up to 1 GiB.
    ///
    /// # Errors
    ///
    /// If the file cannot be read, lacks a column, or has a row that does not fit its header.
    pub fn read(path: impl AsRef<Path>, columns: [&str; N]) -> Result<Self, Error> {
        let path = path.as_ref();
        let bytes = read_bounded(path).map_err(|problem| Error::new(path, problem))?;
        Self::parse(path, &bytes, columns)
    }

    /// As [`read`](Self::read), for a file's bytes. `path` is for messages.
    ///
    /// # Errors
    ///
    /// If they lack a column, or have a row that does not fit their header.
    pub fn parse(path: impl AsRef<Path>, bytes: &[u8], columns: [&str; N]) -> Result<Self, Error> {
        let path = Arc::from(path.as_ref());
        Self::parse_at(&path, bytes, columns).map_err(|problem| Error::new(&path, problem))
    }

    fn parse_at(path: &Arc<Path>, bytes: &[u8], names: [&str; N]) -> Result<Self, Problem> {
        let Text { text, guessed } = decode(bytes)?;
        let (header, mut records) = Header::find(&text, names)?;
        let mut columns = names.map(|name| Column::new(Arc::clone(path), name, header.separator));
        let mut lines = Vec::new();
        while let Some(line) = records.advance()? {
            records.check_width(header.width).map_err(|cause| Problem::at(line, cause))?;
            if !header.is_repeated(names, &records) {
                lines.push(line);
                columns
                    .iter_mut()
                    .zip(header.positions)
                    .for_each(|(column, at)| column.push(records.field(at)));
            }
        }
        Ok(Self { columns, lines, guessed_encoding: guessed })
    }

    /// The rows that are not blank, each with its fields in the order they were asked for.
    pub fn rows(&self) -> impl ExactSizeIterator<Item = [Field<'_>; N]> {
        let rows = self.lines.iter().enumerate();
        rows.map(|(row, &line)| self.columns.each_ref().map(|column| column.field(row, line)))
    }

    /// What the user should know about how the file was read, if anything.
    pub fn warning(&self) -> Option<&'static str> {
        self.guessed_encoding.then_some(GUESSED)
    }
}
