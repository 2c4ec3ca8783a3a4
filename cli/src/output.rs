//! Rows on standard output.

use std::collections::HashSet;
use std::io::{self, BufWriter, Stdout, Write};

use clap::ValueEnum;
use serde_json::Value;
use tabwriter::TabWriter;

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
pub enum Format {
    /// Aligned columns
    Table,
    /// With a header
    Csv,
    /// One object per row and line
    Json,
}

/// One value of a row.
pub enum Field {
    Null,
    Text(String),
    /// A number, a truth value, a list or an object, as JSON writes it.
    Json(String),
}

/// Prints rows. A table's are aligned as far as they have come at each flush.
pub struct Rows {
    out: Out,
    unflushed: usize,
}

enum Out {
    Table(TabWriter<Stdout>),
    Csv(Box<csv::Writer<Stdout>>),
    /// With the columns' names, in quotes.
    Json(BufWriter<Stdout>, Vec<String>),
}

/// No more of a table than this is held back to be aligned.
const ALIGNED_ROWS: usize = 10_000;

impl Rows {
    pub fn new<'a>(format: Format, columns: impl IntoIterator<Item = &'a str>) -> io::Result<Self> {
        let (stdout, columns) = (io::stdout(), Vec::from_iter(columns));
        let out = match format {
            Format::Table => Out::Table(TabWriter::new(stdout)),
            Format::Csv => Out::Csv(csv::Writer::from_writer(stdout).into()),
            Format::Json => Out::Json(BufWriter::new(stdout), keys(&columns)),
        };
        let mut rows = Self { out, unflushed: 0 };
        if format != Format::Json {
            rows.push(columns.into_iter().map(|name| Field::Text(name.to_owned())))?;
        }
        Ok(rows)
    }

    pub fn push(&mut self, row: impl IntoIterator<Item = Field>) -> io::Result<()> {
        let row = row.into_iter();
        match &mut self.out {
            Out::Table(out) => {
                writeln!(
                    out,
                    "{}",
                    Vec::from_iter(row.map(|field| printable(&field.text()))).join("\t")
                )?;
            }
            Out::Csv(out) => {
                out.write_record(row.map(Field::inert)).map_err(|error| {
                    match error.into_kind() {
                        csv::ErrorKind::Io(error) => error,
                        other => io::Error::other(format!("{other:?}")),
                    }
                })?;
            }
            Out::Json(out, keys) => {
                let fields =
                    keys.iter().zip(row).map(|(key, field)| format!("{key}:{}", field.json()));
                writeln!(out, "{{{}}}", Vec::from_iter(fields).join(","))?;
            }
        }
        self.unflushed += 1;
        if self.unflushed > ALIGNED_ROWS { self.flush() } else { Ok(()) }
    }

    pub fn flush(&mut self) -> io::Result<()> {
        self.unflushed = 0;
        match &mut self.out {
            Out::Table(out) => out.flush(),
            Out::Csv(out) => out.flush(),
            Out::Json(out, _) => out.flush(),
        }
    }
}

pub fn print<const N: usize>(
    format: Format,
    columns: [&'static str; N],
    rows: impl IntoIterator<Item = [Value; N]>,
) -> io::Result<()> {
    let mut out = Rows::new(format, columns)?;
    rows.into_iter().try_for_each(|row| out.push(row.map(Field::from)))?;
    out.flush()
}

/// Lines of CSV.
pub fn csv(rows: impl IntoIterator<Item = Vec<Field>>) -> Vec<u8> {
    let mut out = csv::Writer::from_writer(Vec::new());
    for row in rows {
        out.write_record(row.into_iter().map(Field::inert)).expect("the rows are of one length");
    }
    out.into_inner().expect("memory takes all")
}

/// A name that is taken gets a number, since readers of JSON keep one value for each.
fn keys(columns: &[&str]) -> Vec<String> {
    let mut taken = HashSet::new();
    let key = |name: &&str| {
        let numbered =
            (2..).map(|number| format!("{name}_{number}")).filter(|key| !columns.contains(&&**key));
        let free =
            [name.to_string()].into_iter().chain(numbered).find(|key| taken.insert(key.clone()));
        Value::from(free).to_string()
    };
    columns.iter().map(key).collect()
}

impl Field {
    pub fn present(self) -> Option<Self> {
        (!matches!(self, Self::Null)).then_some(self)
    }

    pub fn size(&self) -> usize {
        match self {
            Self::Null => 0,
            Self::Text(text) | Self::Json(text) => text.len(),
        }
    }

    pub fn text(self) -> String {
        match self {
            Self::Null => String::new(),
            Self::Text(text) | Self::Json(text) => text,
        }
    }

    pub fn json(self) -> String {
        match self {
            Self::Null => Value::Null.to_string(),
            Self::Text(text) => Value::String(text).to_string(),
            Self::Json(json) => json,
        }
    }

    /// Text that a spreadsheet would run as a formula gets a `'` in front. A signed number is none. Where
    /// `;` parts the fields of CSV, a spreadsheet starts a cell after each.
    fn inert(self) -> String {
        let Self::Text(text) = self else { return self.text() };
        let is_number =
            |text: &str| text.bytes().skip(1).all(|byte| byte.is_ascii_digit() || byte == b'.');
        let is_formula = |text: &str| {
            text.starts_with(['=', '@', '\t', '\r'])
                || text.starts_with(['+', '-']) && !is_number(text)
        };
        let mut inert = String::with_capacity(text.len());
        for cell in text.split_inclusive(';') {
            inert.extend([if is_formula(cell.trim_end_matches(';')) { "'" } else { "" }, cell]);
        }
        inert
    }
}

impl From<Value> for Field {
    fn from(value: Value) -> Self {
        match value {
            Value::Null => Self::Null,
            Value::String(text) => Self::Text(text),
            other => Self::Json(other.to_string()),
        }
    }
}

impl From<Field> for Value {
    fn from(field: Field) -> Self {
        match field {
            Field::Null => Self::Null,
            Field::Text(text) => Self::String(text),
            Field::Json(json) => serde_json::from_str(&json).unwrap_or(Self::String(json)),
        }
    }
}

/// Users' text must not add lines or steer the terminal.
pub fn printable(text: &str) -> String {
    if !text.contains(char::is_control) {
        return text.to_owned();
    }
    let escaped = |character: char| match character.is_control() {
        true => character.escape_default().to_string(),
        false => character.to_string(),
    };
    text.chars().map(escaped).collect()
}

pub fn warn(warning: &str) {
    eprintln!("warning: {}", printable(warning));
}
