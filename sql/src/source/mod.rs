//! Rows from outside the lake: files, other engines' Iceberg tables, PostgreSQL, attachments and streams.

mod attached;
mod avro;
mod bytes;
mod current;
mod edition;
mod excerpt;
mod exec;
mod files;
mod input;
mod listing;
mod open;
mod origins;
mod postgres;
mod served;
mod spool;
mod streamed;
mod survey;
mod values;
mod windowed;

use std::collections::BTreeMap;

use propnet_files::table::Options;
use propnet_lake::Location;
use serde::{Deserialize, Serialize};

pub(crate) use self::current::LENDERS;
pub(crate) use self::edition::{Content, Edition, space_of};
pub(crate) use self::excerpt::{Closed, Excerpt, Held, expired};
pub(crate) use self::input::Input;
pub use self::input::ROW;
pub(crate) use self::listing::visible;
pub(crate) use self::open::Opened;
pub(crate) use self::postgres::{normal_url, server_and_table};
pub use self::served::{POSTGRES_SETTINGS, Served, quoted};
pub use self::streamed::those;
pub(crate) use self::streamed::{Bounds, all_but, stamps};
pub(crate) use self::survey::Surveys;
pub(crate) use self::windowed::Supply;
use crate::error::{Error, Result};
use crate::session::Session;

/// What the URL of a site's table starts with. `SITE.TABLE` follows.
pub(crate) const SITE: &str = "site://";

/// Where rows are, and how to read them.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Source {
    /// A [`Location`], which may have wildcards, `postgresql://CONNECTION/SCHEMA.TABLE`, or an attached table's.
    pub url: String,
    pub format: Option<Format>,
    pub options: BTreeMap<String, String>,
    /// Names and SQL types, if they are not to be found out.
    pub columns: Vec<(String, String)>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Format {
    Csv,
    Json,
    Avro,
    Parquet,
    Iceberg,
    Postgres,
    Attached,
}

impl Format {
    /// The format with this name or file extension.
    pub fn named(name: &str) -> Option<Self> {
        Some(match name.to_ascii_lowercase().as_str() {
            "csv" | "tsv" | "psv" => Self::Csv,
            "json" | "jsonl" | "ndjson" => Self::Json,
            "avro" => Self::Avro,
            "parquet" | "pq" => Self::Parquet,
            "iceberg" => Self::Iceberg,
            "postgres" | "postgresql" => Self::Postgres,
            _ => return None,
        })
    }

    pub fn name(self) -> String {
        format!("{self:?}").to_lowercase()
    }
}

impl Source {
    /// What a user's path or URL names.
    pub fn at(session: &Session, path: &str) -> Result<Self> {
        let (url, format) = match path.split_once("://") {
            Some(("postgresql" | "postgres", rest)) => {
                (normal_url(&session.engine, rest)?, Some(Format::Postgres))
            }
            None if let Some(folder) =
                session.folder.as_ref().filter(|_| !path.starts_with("file:")) =>
            {
                (Location::of_path(folder.join(path))?.url().to_owned(), None)
            }
            _ => (
                Location::parse(&session.engine.0.connections.resolve(path))?.url().to_owned(),
                None,
            ),
        };
        Ok(Self::new(url, format))
    }

    pub fn new(url: String, format: Option<Format>) -> Self {
        Self { url, format, options: BTreeMap::new(), columns: Vec::new() }
    }

    /// Whether a file or a table is this, or one of its files, or might become one.
    pub fn covers(&self, url: &str) -> bool {
        url.strip_prefix(&self.url).is_some_and(|rest| rest.is_empty() || rest.starts_with('/'))
            || listing::matches(&self.url, url)
    }

    /// Whether another source, with this URL, may have a file in common with it.
    pub fn overlaps(&self, url: &str) -> bool {
        self.covers(url) || Self { url: url.to_owned(), ..self.clone() }.covers(&self.url)
    }

    /// The start that the URLs of all its files have.
    pub fn prefix(&self) -> &str {
        listing::folder_of(&self.url).unwrap_or(&self.url)
    }

    pub fn text_options(&self) -> Result<Options> {
        let mut options = Options::default();
        for (key, value) in &self.options {
            // DataFusion's own names work too.
            match key.trim_start_matches("format.") {
                "compression" => Ok(()),
                "has_header" => options.set("header", value),
                key => options.set(key, value),
            }
            .map_err(Error::refused)?;
        }
        Ok(options)
    }
}

/// A URL as people write it.
pub(crate) fn shown(url: &str) -> &str {
    url.strip_prefix("file://").or_else(|| url.strip_prefix(SITE)).unwrap_or(url)
}

/// Whether a file's name says that it has a table, in a format that is read.
pub fn is_table_file(name: &str) -> bool {
    name.split('.').skip(1).any(|ending| {
        matches!(
            Format::named(ending),
            Some(Format::Csv | Format::Json | Format::Avro | Format::Parquet)
        )
    })
}
