//! Rows on standard output.

use std::io::{self, Write};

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

/// Prints rows with `N` columns. A table's are aligned as far as they have come at each flush.
pub struct Rows<const N: usize> {
    format: Format,
    columns: [&'static str; N],
    out: Box<dyn Write>,
}

impl<const N: usize> Rows<N> {
    pub fn new(format: Format, columns: [&'static str; N]) -> io::Result<Self> {
        let out: Box<dyn Write> = match format {
            Format::Table => Box::new(TabWriter::new(io::stdout())),
            _ => Box::new(io::BufWriter::new(io::stdout())),
        };
        let mut rows = Self { format, columns, out };
        if format != Format::Json {
            rows.push(columns.map(Value::from))?;
        }
        Ok(rows)
    }

    pub fn push(&mut self, row: [Value; N]) -> io::Result<()> {
        match self.format {
            Format::Table => {
                writeln!(self.out, "{}", row.map(|value| printable(&text(&value))).join("\t"))
            }
            Format::Csv => {
                let mut line = csv::Writer::from_writer(Vec::new());
                line.write_record(row.map(|value| inert(&value)))?;
                self.out.write_all(&line.into_inner().map_err(csv::IntoInnerError::into_error)?)
            }
            Format::Json => {
                let fields = self
                    .columns
                    .iter()
                    .zip(row)
                    .map(|(column, value)| format!("\"{column}\":{value}"));
                writeln!(self.out, "{{{}}}", Vec::from_iter(fields).join(","))
            }
        }
    }

    pub fn flush(&mut self) -> io::Result<()> {
        self.out.flush()
    }
}

pub fn print<const N: usize>(
    format: Format,
    columns: [&'static str; N],
    rows: impl IntoIterator<Item = [Value; N]>,
) -> io::Result<()> {
    let mut out = Rows::new(format, columns)?;
    rows.into_iter().try_for_each(|row| out.push(row))?;
    out.flush()
}

fn text(value: &Value) -> String {
    match value {
        Value::Null => String::new(),
        Value::String(text) => text.clone(),
        _ => value.to_string(),
    }
}

/// Text that a spreadsheet would run as a formula gets a `'` in front.
fn inert(value: &Value) -> String {
    match value.as_str() {
        Some(text) if text.starts_with(['=', '+', '-', '@', '\t', '\r']) => format!("'{text}"),
        _ => text(value),
    }
}

/// Text from a network must not add lines or steer the terminal.
pub fn printable(text: &str) -> String {
    let escaped = |character: char| match character.is_control() {
        true => character.escape_default().to_string(),
        false => character.to_string(),
    };
    text.chars().map(escaped).collect()
}
