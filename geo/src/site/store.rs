//! The folder or the database that has a site's rows.

use std::collections::BTreeMap;

use propnet_lake::Location;
use propnet_sql::Error;
use propnet_sql::part::{Home, is_table_file};

use super::{Backing, Shape, Site};
use crate::Result;
use crate::postgres::Database;

#[derive(Clone, Debug)]
pub(crate) enum Store {
    Files(String, BTreeMap<String, String>),
    Postgres(Box<Database>),
}

impl Store {
    pub async fn of(home: &Home, site: &Site) -> Result<Self> {
        match &site.backing {
            Backing::Files { url, options } => Ok(Self::Files(url.clone(), options.clone())),
            Backing::Postgres { url, schema, pushes_down } => {
                let (address, schema) = (home.postgres(url).await?, schema.clone());
                Ok(Self::Postgres(Database { address, schema, pushes_down: *pushes_down }.into()))
            }
            Backing::Host { .. } => Err(Error::Refused("it is kept by another host".to_owned())),
        }
    }

    pub async fn tables(&self, home: &Home) -> Result<Vec<String>> {
        match self {
            Self::Files(folder, _) => Ok(files(home, folder).await?.into_keys().collect()),
            Self::Postgres(database) => database.tables().await,
        }
    }

    /// A table's columns with all their statistics, if there is such a table.
    pub async fn shape(&self, home: &Home, table: &str) -> Result<Option<Shape>> {
        match self {
            Self::Files(folder, options) => {
                let Some((url, bytes)) = files(home, folder).await?.remove(table) else {
                    return Ok(None);
                };
                let shape = Shape::of(table, &home.file(&url, options, false).await?.schema());
                Ok(Some(Shape {
                    rows: Some(bytes / (8 * shape.columns.len() as u64 + 1)),
                    ..shape
                }))
            }
            Self::Postgres(database) => Ok(database.describe(table).await?.map(|(shape, _)| shape)),
        }
    }
}

/// The URL and the size of each table in a folder. A file is one, by its name in lower case up to the first
/// dot, and so is a folder of files.
pub(crate) async fn files(home: &Home, folder: &str) -> Result<BTreeMap<String, (String, u64)>> {
    let (root, mut tables) = (Location::parse(folder)?, BTreeMap::<String, (String, u64)>::new());
    for file in home.files(folder).await? {
        let within = file.location.url().strip_prefix(root.url()).unwrap_or_default();
        let Some(first) = within.split('/').find(|part| !part.is_empty()) else { continue };
        if !is_table_file(file.location.name()) {
            continue;
        }
        let (name, url) = (
            first.split('.').next().unwrap_or(first).to_lowercase(),
            root.join(first).url().to_owned(),
        );
        let (known, bytes) = tables.entry(name.clone()).or_insert_with(|| (url.clone(), 0));
        if *known != url {
            return Err(Error::Refused(format!(
                "{root} has two files for the table {name}; rename {first}, or put both in a folder {name}"
            )));
        }
        *bytes += file.size;
    }
    Ok(tables)
}
