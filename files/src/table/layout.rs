//! Where a CSV file's table starts, what parts its values, and what its columns are called.

use std::collections::{HashMap, HashSet};

use super::Options;
use super::digits::Digits;
use super::evidence::MARKS;
use super::value::moment;
use crate::error::{Problem, excerpt};
use crate::header::{MAX_TITLE_ROWS, SEPARATORS};
use crate::records::Records;
use crate::time::Order;

/// How many rows show what the file's shape is.
const SAMPLE_ROWS: usize = 3 * MAX_TITLE_ROWS;

#[derive(Clone, Debug)]
pub(super) struct Layout {
    pub separator: u8,
    /// How many lines stand above the header, or above the first row if there is none.
    pub skip: u64,
    /// The header as it is written, if there is one.
    pub header: Option<Vec<String>>,
    pub names: Vec<String>,
}

struct Row {
    line: u64,
    fields: Vec<String>,
    filled_width: usize,
}

impl Layout {
    /// Finds it in the start of a file.
    pub fn find(
        start: &[u8],
        options: &Options,
        warnings: &mut Vec<String>,
    ) -> Result<Self, Problem> {
        // Excel writes `sep=;` above a table, and reads it.
        let (stated, least) = match start {
            [b's', b'e', b'p', b'=', separator, b'\r' | b'\n', ..] => (Some(*separator), 1),
            _ => (None, 0),
        };
        let separators =
            options.delimiter.or(stated).map_or(SEPARATORS.to_vec(), |only| vec![only]);
        let sample = |separator| {
            (separator, sample(start, separator, options.skip.unwrap_or(least), options))
        };
        let (separator, rows) = (separators.into_iter().rev().map(sample))
            .max_by_key(|(separator, rows)| {
                rows.as_ref().map_or((0, false, 0), |rows| fitness(*separator, rows))
            })
            .expect("there is a separator");
        let rows = rows?;
        let (width, _) = usual_width(&rows);
        let titles = match options.skip {
            Some(_) => 0,
            None => count_titles(&rows, width),
        };
        let first = rows.get(titles).ok_or_else(|| Problem::of_file("it is empty"))?;
        let values = Vec::from_iter(first.fields.iter().filter(|field| is_value(field)));
        let all_values =
            values.len() == first.fields.iter().filter(|field| !field.is_empty()).count();
        if titles > 0 && all_values && options.header.is_none() {
            let cause = "this row has values, but no row above it has as many names; \
                         give the options delimiter, skip or header";
            return Err(Problem::at(first.line, cause));
        }
        if titles > 0 {
            let line = first.line;
            warnings.push(format!(
                "the table is taken to start at line {line}; if it does not, give the option skip"
            ));
        }
        match (options.header, values.first()) {
            (None, Some(_)) if all_values => warnings.push(
                "it seems to have no header; if it has, give the option header 'true'".to_owned(),
            ),
            (None, Some(value)) => warnings.push(format!(
                "a column is named {}; if line {} is no header, give the option header 'false'",
                excerpt(value),
                first.line
            )),
            _ => {}
        }
        // Under an empty name there may be values, or only the separator that ends each line.
        let filled = rows[titles..].iter().map(|row| row.filled_width).max().unwrap_or(0);
        let fields = &first.fields[..filled.min(first.fields.len())];
        let header = options.header.unwrap_or(!all_values).then(|| fields.to_vec());
        let names = distinct(header.clone().unwrap_or_else(|| vec![String::new(); fields.len()]));
        Ok(Self { separator, skip: first.line - 1, header, names })
    }
}

impl Row {
    fn is_title(&self, width: usize) -> bool {
        let filled = self.fields.iter().filter(|field| !field.is_empty()).count();
        let is_comment = self.fields[0].starts_with('#') && self.fields.len() != width;
        is_comment || self.filled_width < width && filled <= width / 2
    }
}

fn count_titles(rows: &[Row], width: usize) -> usize {
    let count = rows.iter().position(|row| !row.is_title(width)).unwrap_or(0);
    // A few names above a row with values in it are a header whose last columns have none.
    let has_values = |row: &Row| row.fields.iter().any(|field| is_value(field));
    let is_header =
        |row: &Row| row.fields.len() >= width && row.filled_width > 1 && !has_values(row);
    count - usize::from(count > 0 && is_header(&rows[count - 1]) && has_values(&rows[count]))
}

/// The first rows. A fault after the first is left for the survey to find, or is where `start` is cut.
fn sample(start: &[u8], separator: u8, skip: u64, options: &Options) -> Result<Vec<Row>, Problem> {
    let mut records = Records::quoted_by(start, separator, options.quote());
    records.skip_lines(skip)?;
    let mut rows = Vec::new();
    while rows.len() < SAMPLE_ROWS {
        match records.advance() {
            Ok(Some(line)) => {
                let fields = Vec::from_iter(records.fields().map(str::to_owned));
                rows.push(Row { line, fields, filled_width: records.filled_width() });
            }
            Err(problem) if rows.is_empty() => return Err(problem),
            _ => break,
        }
    }
    Ok(rows)
}

/// The number of columns that most rows have, and how many have it.
fn usual_width(rows: &[Row]) -> (usize, usize) {
    let mut counts = HashMap::<usize, (usize, usize)>::new();
    for row in rows {
        let (count, filled) = counts.entry(row.fields.len()).or_default();
        (*count, *filled) = (*count + 1, row.filled_width.max(*filled));
    }
    let usual = counts.into_iter().max_by_key(|&(width, (count, _))| (width > 1, count, width));
    // A few values with a separator in them do not make a second column.
    let usual = usual.filter(|&(_, (count, _))| {
        count * 2 >= rows.len()
            || rows.len() > 1 && count > 1 && rows.last().is_some_and(|last| last.fields.len() > 1)
    });
    usual.map_or((1, 0), |(_, (count, filled))| (filled.max(1), count))
}

/// Greater for the likelier separator. Commas part as many rows where they are decimal marks.
fn fitness(separator: u8, rows: &[Row]) -> (usize, bool, usize) {
    match usual_width(rows) {
        (1, _) => (0, separator == b',', 1),
        (width, count) => (count, separator != b',', width),
    }
}

fn is_value(field: &str) -> bool {
    MARKS.iter().any(|&mark| Digits::of(field, mark).is_some())
        || [Order::MonthFirst, Order::DayFirst]
            .iter()
            .any(|&order| moment(field, None, Some(order)).is_some())
}

/// Names the columns that have no name, and numbers those that share one.
fn distinct(mut names: Vec<String>) -> Vec<String> {
    let written = HashSet::<String>::from_iter(names.iter().map(|name| name.trim().to_owned()));
    let mut seen = HashMap::<String, usize>::new();
    for (number, name) in (1..).zip(&mut names) {
        let (stem, first) = match name.trim() {
            "" => (format!("column_{number}"), !written.contains(&format!("column_{number}"))),
            stem => (stem.to_owned(), true),
        };
        let count = seen.entry(stem.clone()).or_insert(usize::from(!first));
        *count += 1;
        while *count > 1 && written.contains(&format!("{stem}_{count}")) {
            *count += 1;
        }
        *name = if *count == 1 { stem } else { format!("{stem}_{count}") };
    }
    names
}
