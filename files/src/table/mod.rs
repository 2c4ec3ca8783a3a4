//! Reads a CSV or JSON file of any size, whatever its columns.
//!
//! A file is read twice. Its [`Survey`] sees every value, so a column's type is wide enough however
//! late its widest value comes, and no value is changed to fit. Then come its [`Rows`].
//!
//! ```
//! use propnet_files::table::{Column, Format, Kind, Options, Survey, Value};
//!
//! let saved = "zip;price\n00420;1,5\n12345;NA\n";
//! let options = Options::default();
//! let survey = Survey::of("prices.csv", Format::Csv, &options, || Ok(saved.as_bytes()))?;
//! let columns = Column::all_of([&survey]);
//! assert_eq!([&columns[0].kind, &columns[1].kind], [&Kind::Text, &Kind::Float]);
//!
//! let mut rows = survey.rows(saved.as_bytes(), columns)?;
//! assert_eq!(rows.advance()?, Some(2));
//! assert_eq!([rows.value(0)?, rows.value(1)?], [Value::Text("00420".into()), Value::Float(1.5)]);
//! # Ok::<(), propnet_files::Error>(())
//! ```

mod column;
mod delimited;
mod digits;
mod documents;
mod evidence;
mod json;
mod layout;
mod options;
mod rows;
mod survey;
mod value;

pub use self::column::{Column, Kind};
pub use self::options::{OptionError, Options};
pub use self::rows::Rows;
pub use self::survey::{Format, Survey};
pub use self::value::Value;
