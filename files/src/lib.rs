//! Reads CSV and JSON files as people save them.
//!
//! Name the columns that you need. They are found in any order and case, among others and under
//! title rows, whatever the separator, line ending or encoding. What cannot be read for certain
//! gives an error with the file, the line and the cause.
//!
//! ```
//! use propnet_files::Csv;
//!
//! let saved = "\u{feff}Readings\r\n\r\nTemp;Origin\r\n13,1;JFK\r\nNA;LGA\r\n";
//! let file = Csv::parse("weather.csv", saved.as_bytes(), ["origin", "temp"])?;
//! let mut readings = Vec::new();
//! for [origin, temp] in file.rows() {
//!     readings.push((origin.line(), origin.text()?, temp.optional().map(|t| t.number()).transpose()?));
//! }
//! assert_eq!(readings, [(4, "JFK", Some(13.1)), (5, "LGA", None)]);
//! # Ok::<(), propnet_files::Error>(())
//! ```

mod csv;
mod decoder;
mod encoding;
mod error;
mod field;
mod header;
mod lookalike;
mod number;
mod records;
// It is for `propnet-sql`, and is promised to nobody else.
#[doc(hidden)]
pub mod table;
mod text;
mod time;

pub use self::csv::Csv;
pub use self::error::Error;
pub use self::field::Field;
pub use self::lookalike::lookalikes;
pub use self::text::read_text;
