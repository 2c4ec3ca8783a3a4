//! What may leave a site's location.

mod book;
mod imply;
mod parse;
mod rule;

use std::collections::BTreeSet;

use propnet_catalog::Record;
use serde::{Deserialize, Serialize};

pub(crate) use self::book::{Book, Change, Entry, Mode};
pub(crate) use self::imply::implies;
pub(crate) use self::parse::{Expression, locations};
pub(crate) use self::rule::Rule;

/// A policy, checked against its site's tables. It is kept under its name.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Policy {
    pub name: String,
    pub site: String,
    pub comment: Option<String>,
    /// Its expression, as it was written.
    pub text: String,
    /// Each with what the condition calls it.
    pub tables: Vec<(String, String)>,
    pub columns: Vec<Attribute>,
    pub to: Locations,
    /// In SQL.
    pub conditions: Vec<String>,
    pub aggregates: Option<Aggregates>,
    /// The locations that it is not disabled for.
    pub enabled: Locations,
}

/// A column, with the position of its table among the policy's.
pub(crate) type Attribute = (usize, String);

/// What makes a policy one for aggregates only.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Aggregates {
    pub functions: BTreeSet<String>,
    pub groups: Vec<Attribute>,
    /// How many rows each group must have.
    pub least: u64,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Locations {
    Only(BTreeSet<String>),
    AllBut(BTreeSet<String>),
}

impl Record for Policy {
    const KIND: &str = "shipping policy";
}

impl Policy {
    pub fn reaches(&self, location: &str) -> bool {
        self.to.contains(location) && self.enabled.contains(location)
    }

    pub fn state(&self) -> String {
        let listed = |names: &BTreeSet<String>| Vec::from_iter(names.iter().cloned()).join(", ");
        match &self.enabled {
            Locations::AllBut(names) if names.is_empty() => "enabled".to_owned(),
            Locations::Only(names) if names.is_empty() => "disabled".to_owned(),
            Locations::AllBut(names) => format!("disabled for {}", listed(names)),
            Locations::Only(names) => format!("enabled for {}", listed(names)),
        }
    }
}

impl Locations {
    pub const ALL: Self = Self::AllBut(BTreeSet::new());

    pub fn contains(&self, location: &str) -> bool {
        match self {
            Self::Only(names) => names.contains(location),
            Self::AllBut(names) => !names.contains(location),
        }
    }

    /// Puts some locations in, or takes them out.
    fn set(&mut self, these: &Self, are_in: bool) {
        match (these, self) {
            (Self::AllBut(_), own) => {
                *own = if are_in { Self::ALL } else { Self::Only(BTreeSet::new()) }
            }
            (Self::Only(these), Self::Only(names)) if are_in => names.extend(these.iter().cloned()),
            (Self::Only(these), Self::AllBut(names)) if !are_in => {
                names.extend(these.iter().cloned());
            }
            (Self::Only(these), Self::Only(names) | Self::AllBut(names)) => {
                names.retain(|name| !these.contains(name));
            }
        }
    }
}
