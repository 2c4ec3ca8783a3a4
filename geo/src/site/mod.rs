//! Sites: what a catalog knows of them, and asking the one that keeps each.

mod hosted;
mod keeper;
mod own;
mod store;
mod table;

use std::collections::BTreeMap;

use propnet_catalog::Record;
use propnet_sql::Error;
use propnet_sql::part::Home;
use serde::{Deserialize, Serialize};

pub(crate) use self::hosted::Line;
pub(crate) use self::keeper::Keeper;
pub(crate) use self::own::Own;
pub(crate) use self::store::{Store, files};
pub(crate) use self::table::{Shape, SiteTable};
use crate::Result;
use crate::plan::Place;

/// It is kept under its name.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Site {
    pub name: String,
    pub location: String,
    pub backing: Backing,
    /// The names of its tables, when it was last asked for them.
    pub tables: Vec<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Backing {
    /// A folder, and how its files are read.
    Files {
        url: String,
        options: BTreeMap<String, String>,
    },
    Postgres {
        url: String,
        schema: String,
        pushes_down: bool,
    },
    /// Its tables and its policies are kept by the host with this name in its certificate.
    Host {
        address: String,
        name: String,
    },
}

impl Record for Site {
    const KIND: &str = "site";
}

impl Site {
    pub async fn all(home: &Home) -> Result<Vec<Self>> {
        Ok(home.catalog().list::<Self>("").await?.into_iter().map(|stored| stored.value).collect())
    }

    pub async fn find(home: &Home, name: &str) -> Result<Option<Self>> {
        Ok(home.catalog().get::<Self>(name).await?.map(|stored| stored.value))
    }

    pub async fn named(home: &Home, name: &str) -> Result<Self> {
        Self::find(home, name)
            .await?
            .ok_or_else(|| Error::Refused(format!("there is no site {name}; see SHOW SITES")))
    }

    /// The one that has a table, if any has.
    pub async fn with_table(home: &Home, table: &str) -> Result<Option<Self>> {
        let mut all = Self::all(home).await?;
        all.retain(|site| site.tables.iter().any(|own| own == table));
        if let [one, other, ..] = &all[..] {
            let (one, other) = (&one.name, &other.name);
            return Err(Error::Refused(format!(
                "{one} and {other} both have a table {table}; say which, as in {one}.{table}"
            )));
        }
        Ok(all.pop())
    }

    pub fn host(&self) -> Option<&str> {
        if let Backing::Host { name, .. } = &self.backing { Some(name) } else { None }
    }

    pub fn place(&self) -> Place {
        Place {
            site: Some(self.name.clone()),
            location: self.location.clone(),
            host: self.host().map(str::to_owned),
        }
    }
}

/// A location's name in its one spelling. It must be able to end the name in a certificate.
pub(crate) fn location_named(name: &str) -> Result<String> {
    let is_word = name.starts_with(|one: char| one.is_ascii_alphabetic())
        && name.bytes().all(|one| one.is_ascii_alphanumeric() || one == b'_');
    match is_word && name.len() <= 63 {
        true => Ok(name.to_ascii_lowercase()),
        false => Err(Error::Syntax(format!(
            "a location is named by a word such as north_america, and {name:?} is none"
        ))),
    }
}

/// Where the holder of a certificate is: `ada.at.europe` is in `europe`.
pub(crate) fn location_of(identity: &str) -> Option<String> {
    location_named(identity.rsplit_once(".at.")?.1).ok()
}

/// An error of a site's, with its name.
pub(crate) fn at_site(site: &str, error: Error) -> Error {
    match error {
        Error::Denied(cause) => Error::Denied(format!("the site {site} refuses: {cause}")),
        Error::Unavailable(cause) => {
            Error::Unavailable(format!("the site {site} is out of reach: {cause}"))
        }
        other => Error::Refused(format!("at the site {site}: {other}")),
    }
}
