//! The second pass over a file.

use std::collections::HashMap;
use std::io::Read;
use std::ops::Range;
use std::path::Path;
use std::sync::Arc;

use super::delimited::Delimited;
use super::documents::Documents;
use super::json::{self, Members};
use super::{Column, Kind, Options, Survey, Value};
use crate::decoder::Decoder;
use crate::error::{Error, Problem, excerpt};

/// A file's records, one at a time.
pub struct Rows<R> {
    name: Arc<str>,
    options: Options,
    columns: Vec<Column>,
    reader: Reader<R>,
    numbered_by_line: bool,
    line: u64,
    count: u64,
}

enum Reader<R> {
    /// With each column's position in the file, if it is there.
    Csv(Box<Delimited<Decoder<R>>>, Vec<Option<usize>>),
    /// With each column's index by name, and where its value is in the current object.
    Json(Box<Documents<Decoder<R>>>, HashMap<String, usize>, Vec<Option<Range<usize>>>),
}

impl Survey {
    /// Reads the file again, for some of the [columns](Column::all_of) of a table that it is part of.
    ///
    /// # Errors
    ///
    /// If it cannot be read.
    pub fn rows<R: Read>(&self, input: R, columns: Vec<Column>) -> Result<Rows<R>, Error> {
        let failed = |problem| Error::new(Path::new(&*self.name), problem);
        let text = Decoder::new(input, self.options.encoding).map_err(failed)?;
        let names = columns.iter().map(|column| column.name.clone());
        let reader = match self.layout.clone() {
            Some(layout) => Reader::Csv(
                Box::new(Delimited::new(text, layout, &self.options).map_err(failed)?),
                names.map(|name| self.fields.get_index_of(&name)).collect(),
            ),
            None => Reader::Json(
                Box::new(Documents::new(text)),
                names.zip(0..).collect(),
                vec![None; columns.len()],
            ),
        };
        Ok(Rows {
            name: Arc::clone(&self.name),
            options: self.options.clone(),
            columns,
            reader,
            numbered_by_line: self.numbered_by_line,
            line: 0,
            count: 0,
        })
    }
}

impl<R: Read> Rows<R> {
    /// Reads the next record, and gives [its number](Survey::last_record).
    ///
    /// # Errors
    ///
    /// If the file cannot be read, or has changed since its survey.
    pub fn advance(&mut self) -> Result<Option<u64>, Error> {
        let Some(line) = self.reader.advance().map_err(|problem| self.error(problem))? else {
            return Ok(None);
        };
        (self.line, self.count) = (line, self.count + 1);
        Ok(Some(if self.numbered_by_line { line } else { self.count }))
    }

    /// The current record's value in one of the columns that were asked for.
    ///
    /// # Errors
    ///
    /// If the file has changed since its survey, so that the value does not fit.
    ///
    /// # Panics
    ///
    /// If there are not that many columns.
    pub fn value(&self, index: usize) -> Result<Value<'_>, Error> {
        let (column, options) = (&self.columns[index], &self.options);
        let text = match &self.reader {
            Reader::Csv(rows, positions) => {
                positions[index].and_then(|position| rows.field(position))
            }
            Reader::Json(documents, _, places) => {
                places[index].clone().map(|place| &documents.text()[place])
            }
        };
        let Some(text) = text else { return Ok(Value::Missing) };
        let value = match (&self.reader, &column.kind) {
            (Reader::Json(..), _) => json::value(text, column, options),
            _ if options.null.as_deref() == Some(text) => Some(Value::Missing),
            (_, Kind::Text) => Some(Value::Text(text.into())),
            _ => Value::typed(text, column, options),
        };
        value.ok_or_else(|| {
            let cause = format!(
                "{} does not fit column {:?}; is the file being changed?",
                excerpt(text),
                column.name
            );
            self.error(Problem::at(self.line, cause))
        })
    }

    fn error(&self, problem: Problem) -> Error {
        Error::new(Path::new(&*self.name), problem)
    }
}

impl<R: Read> Reader<R> {
    fn advance(&mut self) -> Result<Option<u64>, Problem> {
        let (documents, indices, places) = match self {
            Self::Csv(rows, _) => return rows.advance(),
            Self::Json(documents, indices, places) => (documents, indices, places),
        };
        let Some(line) = documents.advance()? else { return Ok(None) };
        places.fill(None);
        let object = documents.text();
        for (key, value) in Members::of(object).map_err(|cause| Problem::at(line, cause))?.0 {
            if let Some(&index) = indices.get(key.as_ref()) {
                let start = value.as_ptr().addr() - object.as_ptr().addr();
                places[index] = Some(start..start + value.len());
            }
        }
        Ok(Some(line))
    }
}
