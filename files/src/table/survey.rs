//! The first pass over a file.

use std::io::{self, BufRead, Read};
use std::path::Path;
use std::sync::Arc;

use encoding_rs::WINDOWS_1252;

use super::Options;
use super::delimited::Delimited;
use super::documents::Documents;
use super::evidence::{Evidence, Fields, Spot};
use super::json::Members;
use super::layout::Layout;
use crate::decoder::Decoder;
use crate::encoding::GUESSED;
use crate::error::{Error, Problem};
use crate::records::MAX_COLUMNS;

/// How much of a CSV file shows its layout.
const SAMPLE_BYTES: u64 = 4 << 20;

/// How a file is written.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Format {
    /// Rows of values, parted by commas, semicolons, tabs or bars.
    Csv,
    /// JSON objects: one per line, one after another, or in an array.
    Json,
}

/// What there is to know about a file before its [rows](Self::rows) can be read.
#[derive(Clone, Debug)]
pub struct Survey {
    pub(super) name: Arc<str>,
    pub(super) options: Options,
    /// There is one if it is CSV.
    pub(super) layout: Option<Layout>,
    pub(super) fields: Fields,
    /// Whether no two records start on one line.
    pub(super) numbered_by_line: bool,
    rows: u64,
    last_line: u64,
    warnings: Vec<String>,
}

impl Survey {
    /// Reads all of a file. `name` is for messages. `open` is called again if the file proves not to be UTF-8.
    ///
    /// # Errors
    ///
    /// If it cannot be read, or has a record that is malformed or does not fit its header.
    pub fn of<R: Read>(
        name: &str,
        format: Format,
        options: &Options,
        mut open: impl FnMut() -> io::Result<R>,
    ) -> Result<Self, Error> {
        let mut survey = Self::empty(name, options.clone());
        let mut pass = |survey: &mut Self| {
            let mut text =
                Decoder::new(open().map_err(Problem::unreadable)?, survey.options.encoding)?;
            let outcome = match format {
                Format::Csv => survey.read_csv(&mut text),
                Format::Json => survey.read_json(&mut text),
            };
            if text.assumed_wrongly() { Ok(false) } else { outcome.map(|()| true) }
        };
        let failed = |problem| Error::new(Path::new(name), problem);
        if !pass(&mut survey).map_err(failed)? {
            survey = Self::empty(name, Options { encoding: Some(WINDOWS_1252), ..options.clone() });
            survey.warnings.push(format!("{GUESSED}; for another, give the option encoding"));
            pass(&mut survey).map_err(failed)?;
        }
        Ok(survey)
    }

    fn empty(name: &str, options: Options) -> Self {
        Self {
            name: name.into(),
            options,
            layout: None,
            fields: Fields::new(),
            numbered_by_line: true,
            rows: 0,
            last_line: 0,
            warnings: Vec::new(),
        }
    }

    /// How many records there are.
    pub fn records(&self) -> u64 {
        self.rows
    }

    /// The last record's number. That is its line, unless two records share a line; then they count from 1.
    pub fn last_record(&self) -> u64 {
        if self.numbered_by_line { self.last_line } else { self.rows }
    }

    /// What was assumed about the file, each with its name and the option that says otherwise.
    pub fn warnings(&self) -> impl Iterator<Item = String> {
        self.warnings.iter().map(|warning| format!("{}: {warning}", self.name))
    }

    pub(super) fn separator(&self) -> Option<u8> {
        self.layout.as_ref().map(|layout| layout.separator)
    }

    fn read_csv(&mut self, mut text: impl BufRead) -> Result<(), Problem> {
        let mut start = Vec::new();
        // A fault stays in `text`, to be met again at its line.
        let fault = text.by_ref().take(SAMPLE_BYTES).read_to_end(&mut start).err();
        let layout = Layout::find(&start, &self.options, &mut self.warnings)
            .map_err(|problem| fault.map_or(problem, Problem::of_file))?;
        self.fields = layout.names.iter().map(|name| (name.clone(), Evidence::default())).collect();
        let mut rows = Delimited::new(start.chain(text), layout.clone(), &self.options)?;
        self.layout = Some(layout);
        let mut is_total = false;
        while let Some(line) = rows.advance()? {
            is_total = rows.field(0).is_some_and(names_a_total);
            let spot = Spot { file: &self.name, line, options: &self.options };
            for (position, evidence) in self.fields.values_mut().enumerate() {
                rows.field(position).inspect(|text| evidence.note_field(text, spot));
            }
            self.count(line);
        }
        if is_total {
            let line = self.last_line;
            self.warnings.push(format!("line {line} seems to be a total, and is read as a record"));
        }
        let repeated = rows.repeated_header;
        self.warnings.extend(
            repeated.map(|line| format!("line {line} repeats the header, and is left out")),
        );
        Ok(())
    }

    fn read_json(&mut self, text: impl BufRead) -> Result<(), Problem> {
        let mut documents = Documents::new(text);
        while let Some(line) = documents.advance()? {
            let spot = Spot { file: &self.name, line, options: &self.options };
            Members::of(documents.text())
                .and_then(|members| members.note(&mut self.fields, MAX_COLUMNS, spot))
                .map_err(|cause| Problem::at(line, cause))?;
            if self.fields.len() > MAX_COLUMNS {
                return Err(Problem::at(line, "the records have over 20,000 different keys"));
            }
            self.count(line);
        }
        Ok(())
    }

    fn count(&mut self, line: u64) {
        self.numbered_by_line &= line > self.last_line;
        (self.rows, self.last_line) = (self.rows + 1, line);
    }
}

fn names_a_total(field: &str) -> bool {
    let word = field.trim_end_matches([':', ' ']);
    ["total", "totals", "grand total", "sum"].iter().any(|own| own.eq_ignore_ascii_case(word))
}
