//! The lines of a CSV file that has a header.

use csv_core::{ReadRecordResult, Reader, ReaderBuilder, Terminator};
use propnet_files::table::{self, Survey};

use super::{Column, Fault, Scalar};

const SEPARATORS: [u8; 4] = *b",;\t|";
/// What stands for a missing value, in a column that is not text.
const MISSING: [&str; 6] = ["NA", "N/A", "#N/A", "NULL", "\\N", "-"];

pub(crate) struct Csv {
    reader: Box<Reader>,
    /// How the file writes the numbers or times of each column, where its start shows that.
    notations: Vec<Option<table::Column>>,
    /// How many fields a line has, and which of them goes to each column.
    width: usize,
    sources: Vec<Option<usize>>,
    /// The fields of the latest record, and where each ends.
    fields: Vec<u8>,
    ends: Vec<usize>,
}

impl Csv {
    /// A reader of the `wanted` columns from lines under this header, unless it has none of `all`. `start`
    /// is the file's first lines.
    pub fn under(header: &str, start: &[u8], all: &[&str], wanted: &[&str]) -> Option<Self> {
        let count = |separator: &&u8| header.bytes().filter(|byte| byte == *separator).count();
        let separator = *SEPARATORS.iter().rev().max_by_key(count)?;
        let reader =
            ReaderBuilder::new().delimiter(separator).terminator(Terminator::Any(b'\n')).build();
        let (notations, sources, fields, ends) = Default::default();
        let mut csv = Self { reader: Box::new(reader), notations, width: 0, sources, fields, ends };
        csv.split(header.as_bytes(), true);
        let names = Vec::from_iter((0..csv.ends.len()).map(|at| csv.field(at).trim().to_owned()));
        let source = |column: &&str| {
            names
                .iter()
                .position(|name| name == column)
                .or_else(|| names.iter().position(|name| name.eq_ignore_ascii_case(column)))
        };
        (csv.width, csv.sources) = (names.len(), wanted.iter().map(source).collect());
        let mut options = table::Options::default();
        options.set("short_rows", "skip").ok()?;
        let survey = Survey::of("", table::Format::Csv, &options, || Ok(start)).ok();
        let surveyed = table::Column::all_of(&survey);
        let notation = |source: &Option<usize>| {
            surveyed.iter().find(|own| Some(&own.name) == source.map(|at| &names[at])).cloned()
        };
        csv.notations = csv.sources.iter().map(notation).collect();
        all.iter().any(|column| source(column).is_some()).then_some(csv)
    }

    /// The positions of the columns that the header lacks.
    pub fn missing(&self) -> impl Iterator<Item = usize> {
        (0..self.sources.len()).filter(|&at| self.sources[at].is_none())
    }

    /// The length of the record that some bytes start with, if its line ends in them.
    pub fn length_of(&mut self, bytes: &[u8]) -> Option<usize> {
        self.split(bytes, false)
    }

    /// Adds a record to a column of records. After a fault, that may have a part of it.
    pub fn read(&mut self, line: &str, row: &mut Column) -> Result<(), Fault> {
        self.split(line.as_bytes(), true);
        if self.ends.len() < self.width
            || (self.width..self.ends.len()).any(|at| !self.field(at).trim().is_empty())
        {
            return Err(format!(
                "it has {} fields, and the header has {}",
                self.ends.len(),
                self.width
            )
            .into());
        }
        row.push_parts(|parts| {
            parts.iter_mut().zip(&self.sources).zip(&self.notations).try_for_each(
                |((part, source), notation)| {
                    push(source.map_or("", |at| self.field(at)), notation.as_ref(), part)
                        .map_err(|fault| fault.within(part))
                },
            )
        })
    }

    fn field(&self, at: usize) -> &str {
        let start = at.checked_sub(1).map_or(0, |before| self.ends[before]);
        str::from_utf8(&self.fields[start..self.ends[at]]).unwrap_or_default()
    }

    /// Takes a record apart, and gives its length. If it `is_whole`, it needs no end of line.
    fn split(&mut self, bytes: &[u8], is_whole: bool) -> Option<usize> {
        let (mut read, mut written, mut count) = (0, 0, 0);
        self.reader.reset();
        let length = loop {
            self.fields.resize(self.fields.len().max(2 * written + 256), 0);
            self.ends.resize(2 * count + 32, 0);
            let (result, more, put, ended) = self.reader.read_record(
                &bytes[read..],
                &mut self.fields[written..],
                &mut self.ends[count..],
            );
            (read, written, count) = (read + more, written + put, count + ended);
            match result {
                ReadRecordResult::Record | ReadRecordResult::End => break Some(read),
                _ if read == bytes.len() && !is_whole => break None,
                _ => {}
            }
        };
        self.ends.truncate(count);
        length
    }
}

fn push(text: &str, notation: Option<&table::Column>, column: &mut Column) -> Result<(), Fault> {
    let text = if column.kind().is_string() { text } else { text.trim() };
    match (column.kind(), text.as_bytes()) {
        (_, []) => column.push(Scalar::Null),
        (kind, _) if kind.is_string() => column.push(Scalar::Text(text)),
        _ if MISSING.iter().any(|word| word.eq_ignore_ascii_case(text)) => {
            column.push(Scalar::Null)
        }
        // It is a code, which would lose its zero.
        (kind, [b'0', b'0'..=b'9', b'0'..=b'9', ..]) if kind.is_numeric() => column.refuse(text),
        _ => column.push(Scalar::Text(
            notation.and_then(|own| own.plain(text)).as_deref().unwrap_or(text),
        )),
    }
}
