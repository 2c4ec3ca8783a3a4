//! A site's policies in a catalog, and the record of their changes.

use std::fmt;

use jiff::Timestamp;
use propnet_catalog::{Catalog, Record, Transaction};
use serde::{Deserialize, Serialize};

use super::{Locations, Policy};
use crate::Result;

/// All that decides what may leave a site's location.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Book {
    pub mode: Mode,
    pub policies: Vec<Policy>,
}

/// It is kept under its site's name, once it has been set.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Mode {
    /// A column that chooses or orders rows counts as shipped, and so does the number of a table's rows.
    #[default]
    Strict,
    /// Only the columns that are shipped count.
    Paper,
}

/// What a data officer asks of a site. Expressions are text, which the site reads for itself.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) enum Change {
    Create { name: String, comment: Option<String>, text: String, replaces: bool },
    Reword { name: String, comment: Option<String>, text: Option<String> },
    Switch { name: String, is_on: bool, locations: Locations },
    Drop { name: String },
    Mode(Mode),
}

/// One change that has been made.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Entry {
    pub micros: u64,
    pub who: String,
    pub site: String,
    pub action: String,
    /// The policy as it has been left, or as it was when it was dropped.
    pub policy: Option<Policy>,
}

impl Record for Mode {
    const KIND: &str = "policy mode";
}

impl Record for Entry {
    const KIND: &str = "policy change";
}

impl Book {
    pub async fn of(catalog: &Catalog, site: &str) -> Result<Self> {
        let all = catalog.list::<Policy>("").await?.into_iter().map(|stored| stored.value);
        Ok(Self {
            policies: all.filter(|policy| policy.site == site).collect(),
            mode: catalog.get::<Mode>(site).await?.map(|stored| stored.value).unwrap_or_default(),
        })
    }
}

impl Policy {
    pub fn switched(mut self, is_on: bool, locations: &Locations) -> Self {
        self.enabled.set(locations, is_on);
        self
    }
}

impl Entry {
    pub fn new(who: &str, site: &str, action: impl Into<String>, policy: Option<Policy>) -> Self {
        let micros = Timestamp::now().as_microsecond() as u64;
        Self { micros, who: who.to_owned(), site: site.to_owned(), action: action.into(), policy }
    }

    /// Adds it to the transaction that makes its change.
    pub async fn put(&self, catalog: &Catalog, transaction: &mut Transaction) -> Result<()> {
        let number = catalog.reserve("policy changes", 1).await?;
        transaction.put(&format!("{number:020}"), self);
        Ok(())
    }

    /// The oldest first.
    pub async fn all(catalog: &Catalog) -> Result<Vec<Self>> {
        Ok(catalog.list::<Self>("").await?.into_iter().map(|stored| stored.value).collect())
    }
}

impl fmt::Display for Mode {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(if *self == Self::Strict { "strict" } else { "paper" })
    }
}
