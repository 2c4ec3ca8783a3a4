//! What a user can say about a file that the file itself leaves open.

use encoding_rs::Encoding;

use crate::number::Mark;

const NAMES: &str =
    "delimiter, quote, header, skip, short_rows, encoding, decimal, date_format, null";

/// How to read a file. What is not [set](Self::set) is found out from the file.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Options {
    pub(super) delimiter: Option<u8>,
    pub(super) quote: Option<Option<u8>>,
    pub(super) header: Option<bool>,
    pub(super) skip: Option<u64>,
    pub(super) short_rows: ShortRows,
    pub(super) encoding: Option<&'static Encoding>,
    pub(super) decimal: Option<Mark>,
    pub(super) date_format: Option<String>,
    pub(super) null: Option<String>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) enum ShortRows {
    #[default]
    Refuse,
    Pad,
    Skip,
}

/// An option that there is not, or a value that it cannot have.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct OptionError(String);

impl Options {
    /// Sets an option, as a user writes it.
    ///
    /// | name | value |
    /// | --- | --- |
    /// | `delimiter` | one character, or `\t` |
    /// | `quote` | one character, or nothing if values are never quoted |
    /// | `header` | `true` or `false` |
    /// | `skip` | how many lines stand above the table |
    /// | `short_rows` | `refuse`, `pad` or `skip` |
    /// | `encoding` | a name such as `latin2` or `shift_jis` |
    /// | `decimal` | `.` or `,` |
    /// | `date_format` | as for `strptime`, such as `%d/%m/%y`; a time of day may follow it |
    /// | `null` | a text that stands for a missing value in every column |
    ///
    /// # Errors
    ///
    /// For any other name or value.
    pub fn set(&mut self, name: &str, value: &str) -> Result<(), OptionError> {
        let must_be =
            |what| OptionError(format!("the option {name} must be {what}, not {value:?}"));
        let character = || match value.as_bytes() {
            br"\t" => Ok(b'\t'),
            &[byte] if !byte.is_ascii_alphanumeric() && !b"\r\n\0".contains(&byte) => Ok(byte),
            _ => Err(must_be("one ASCII sign")),
        };
        match (name, value.to_ascii_lowercase().as_str()) {
            ("delimiter", _) => self.delimiter = Some(character()?),
            ("quote", "") => self.quote = Some(None),
            ("quote", _) => self.quote = Some(Some(character()?)),
            ("header", word) => {
                self.header = Some(word.parse().map_err(|_| must_be("true or false"))?);
            }
            ("skip", _) => {
                self.skip = Some(value.parse().map_err(|_| must_be("a number of lines"))?);
            }
            ("short_rows", "refuse") => self.short_rows = ShortRows::Refuse,
            ("short_rows", "pad") => self.short_rows = ShortRows::Pad,
            ("short_rows", "skip") => self.short_rows = ShortRows::Skip,
            ("short_rows", _) => return Err(must_be("'refuse', 'pad' or 'skip'")),
            ("encoding", _) => {
                let known = Encoding::for_label_no_replacement(value.as_bytes());
                self.encoding = Some(known.ok_or_else(|| must_be("a name such as 'latin2'"))?);
            }
            ("decimal", ".") => self.decimal = Some(Mark::Point),
            ("decimal", ",") => self.decimal = Some(Mark::Comma),
            ("decimal", _) => return Err(must_be("'.' or ','")),
            ("date_format", _) if value.contains('%') => self.date_format = Some(value.to_owned()),
            ("date_format", _) => return Err(must_be("a pattern such as '%d/%m/%Y'")),
            ("null", _) => self.null = Some(value.to_owned()),
            _ => {
                return Err(OptionError(format!("there is no option {name:?}; there are {NAMES}")));
            }
        }
        Ok(())
    }

    pub(super) fn quote(&self) -> Option<u8> {
        self.quote.unwrap_or(Some(b'"'))
    }
}
