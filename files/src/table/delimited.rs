//! The rows of a CSV file's table.

use std::io::BufRead;

use super::Options;
use super::layout::Layout;
use super::options::ShortRows;
use crate::error::Problem;
use crate::records::Records;

pub(super) struct Delimited<R> {
    records: Records<R>,
    layout: Layout,
    short_rows: ShortRows,
    /// The first line on which the header came again, as it does in files that were joined.
    pub repeated_header: Option<u64>,
}

impl<R: BufRead> Delimited<R> {
    pub fn new(input: R, layout: Layout, options: &Options) -> Result<Self, Problem> {
        let mut records = Records::quoted_by(input, layout.separator, options.quote());
        records.skip_lines(layout.skip)?;
        if layout.header.is_some() {
            records.advance()?;
        }
        Ok(Self { records, layout, short_rows: options.short_rows, repeated_header: None })
    }

    /// Reads the next row, and gives its line.
    pub fn advance(&mut self) -> Result<Option<u64>, Problem> {
        let columns = self.layout.names.len();
        while let Some(line) = self.records.advance()? {
            let is_short = self.records.width() < columns;
            match (self.records.check_width(columns), self.short_rows) {
                (Ok(()), _) if self.is_header() => _ = self.repeated_header.get_or_insert(line),
                (Ok(()), _) => return Ok(Some(line)),
                (Err(_), ShortRows::Pad) if is_short => return Ok(Some(line)),
                (Err(_), ShortRows::Skip) if is_short => {}
                (Err(cause), _) => {
                    let options =
                        if is_short { "short_rows 'pad' or 'skip'" } else { "delimiter or skip" };
                    return Err(Problem::at(line, format!("{cause} (see the option {options})")));
                }
            }
        }
        Ok(None)
    }

    /// A field of the current row, unless it has nothing, not even quotes.
    pub fn field(&self, position: usize) -> Option<&str> {
        let text = (position < self.records.width()).then(|| self.records.field(position))?;
        (!text.is_empty() || self.records.is_quoted(position)).then_some(text)
    }

    fn is_header(&self) -> bool {
        let header = self.layout.header.as_ref().filter(|header| header.len() > 1);
        header.is_some_and(|header| {
            header.iter().zip(self.records.fields()).all(|(name, field)| name == field)
        })
    }
}
