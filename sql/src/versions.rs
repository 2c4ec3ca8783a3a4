//! Which table a name means, and which version of it a statement sees.

use propnet_catalog::Version;
use propnet_lake::{Location, Table};

use crate::Engine;
use crate::dialect::AsOf;
use crate::error::{Error, Result};
use crate::session::{Session, micros};
use crate::source::normal_url;

impl Engine {
    /// The lake table with this name, or the one that is named after the place that this path leads to.
    pub(crate) async fn table_named(&self, name: &str) -> Result<Option<Table>> {
        match self.lake().table(name).await? {
            None if let Some(("postgresql" | "postgres", rest)) = name.split_once("://") => {
                Ok(self.lake().table(&normal_url(self, rest)?).await?)
            }
            None if name.contains('/')
                && let Ok(place) = Location::parse(&self.0.connections.resolve(name)) =>
            {
                Ok(self.lake().table(place.url()).await?)
            }
            found => Ok(found),
        }
    }
}

impl Session {
    /// A table as this statement sees it, or as it was.
    pub async fn version_of(
        &self,
        table: Table,
        as_of: Option<&AsOf>,
        needs_numbers: bool,
    ) -> Result<Table> {
        let name = table.name();
        let version = match as_of {
            None if needs_numbers && table.is_changed_by_others() => {
                return Err(self.engine.adopt(&table).await);
            }
            None if table.version() <= self.version => return Ok(table),
            // A table that was made since the statement started has no earlier state to be seen in.
            None => table
                .versions()
                .await?
                .first()
                .map_or(self.version, |first| first.version.max(self.version)),
            Some(&AsOf::Version(version)) if version > self.version.0 => {
                return Err(Error::refused(format!(
                    "there is no version {version} yet; see SHOW VERSIONS {name}"
                )));
            }
            Some(&AsOf::Version(version)) => Version(version),
            Some(AsOf::Time(text)) => {
                let nanos = arrow::compute::kernels::cast_utils::string_to_timestamp_nanos(text);
                let until = nanos.map_err(|_| {
                    Error::refused(format!(
                        "{text:?} is no time; write it as in '2026-01-31 12:00:00Z'"
                    ))
                })? / 1000;
                let found = table
                    .versions()
                    .await?
                    .into_iter()
                    .rfind(|version| micros(version.time) as i64 <= until);
                found
                    .ok_or_else(|| {
                        Error::refused(format!(
                            "the table {name} was not there at {text}; see SHOW VERSIONS {name}"
                        ))
                    })?
                    .version
            }
        };
        Ok(table.at(version).await?)
    }
}
