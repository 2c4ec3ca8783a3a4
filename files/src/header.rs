//! Finding the separator, the header and the wanted columns in it.

use crate::error::{Problem, excerpt};
use crate::records::Records;

pub(crate) const SEPARATORS: [u8; 4] = *b",;\t|";

/// How many rows may stand above the header.
pub(crate) const MAX_TITLE_ROWS: usize = 100;

pub(crate) struct Header<const N: usize> {
    pub separator: u8,
    /// The position of each wanted column.
    pub positions: [usize; N],
    /// How many columns there are, up to the last with a name.
    pub width: usize,
}

impl<const N: usize> Header<N> {
    /// The first row that has all the wanted columns, and the records that follow it.
    pub fn find<'a>(
        text: &'a str,
        wanted: [&str; N],
    ) -> Result<(Self, Records<&'a [u8]>), Problem> {
        // The row with the most of them, as their number, its line, and those that it lacks.
        let mut nearest: Option<(usize, u64, Vec<&str>)> = None;
        for separator in SEPARATORS {
            let mut records = Records::new(text.as_bytes(), separator);
            for _ in 0..=MAX_TITLE_ROWS {
                let Ok(Some(line)) = records.advance() else { break };
                let found = wanted.map(|name| Vec::from_iter(positions_of(name, &records)));
                let lacking = wanted.iter().zip(&found).filter(|(_, found)| found.is_empty());
                let lacking = Vec::from_iter(lacking.map(|(name, _)| *name));
                if lacking.is_empty() {
                    return Self::new(separator, wanted, found, line, &records)
                        .map(|header| (header, records));
                }
                if nearest.as_ref().is_none_or(|(most, ..)| N - lacking.len() > *most) {
                    nearest = Some((N - lacking.len(), line, lacking));
                }
            }
        }
        let Some((_, line, lacking)) = nearest else {
            Records::new(text.as_bytes(), b',').advance()?;
            return Err(Problem::of_file(format!(
                "it is empty; it needs the columns {}",
                wanted.join(", ")
            )));
        };
        let row = text
            .split_inclusive('\n')
            .flat_map(|line| line.trim_end_matches(['\r', '\n']).split('\r'))
            .nth(line as usize - 1);
        let (lacking, row) = (lacking.join(" or "), excerpt(row.unwrap_or_default()));
        Err(Problem::at(line, format!("no column is named {lacking}; the header is {row}")))
    }

    fn new(
        separator: u8,
        wanted: [&str; N],
        found: [Vec<usize>; N],
        line: u64,
        records: &Records<&[u8]>,
    ) -> Result<Self, Problem> {
        if let Some((name, _)) = wanted.iter().zip(&found).find(|(_, found)| found.len() > 1) {
            return Err(Problem::at(line, format!("two columns are named {name}; rename one")));
        }
        Ok(Self {
            separator,
            positions: found.map(|found| found[0]),
            width: records.filled_width(),
        })
    }

    /// Whether the current record is the header again, as in files that were joined.
    pub fn is_repeated(&self, wanted: [&str; N], records: &Records<&[u8]>) -> bool {
        wanted
            .iter()
            .zip(self.positions)
            .all(|(name, position)| same_name(name, records.field(position)))
    }
}

fn positions_of(name: &str, records: &Records<&[u8]>) -> impl Iterator<Item = usize> {
    records.fields().enumerate().filter(move |(_, field)| same_name(name, field)).map(|(at, _)| at)
}

/// `Time Hour` and `time-hour` name the column `time_hour`.
fn same_name(a: &str, b: &str) -> bool {
    fn plain(name: &str) -> impl Iterator<Item = char> {
        name.chars()
            .filter(|character| !matches!(character, ' ' | '_' | '-'))
            .flat_map(char::to_lowercase)
    }
    plain(a).eq(plain(b))
}
