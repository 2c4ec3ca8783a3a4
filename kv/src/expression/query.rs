//! Asking the history.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

use super::scanner::{Parsed, Scanner};
use super::{Level, Resource, SyntaxError, Term};
use crate::Version;

/// An operator and a resource, as in `ALL /PI/Patient(id=John)`.
///
/// | operator | gives |
/// | --- | --- |
/// | `ALL` | every record at or under the resource, oldest first |
/// | `LAST` | the latest of those |
/// | `AT(VERSION)` | the one with that version |
/// | `FOR(MARKER)` | a column's latest write with that marker |
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[must_use]
pub struct Query {
    pub(crate) selector: Selector,
    pub(crate) resource: Resource,
    pub(crate) marker: Option<String>,
    pub(crate) after: Option<Version>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum Selector {
    All,
    Last,
    At(Term),
    For(Term),
}

impl Query {
    /// `ALL` on a resource.
    pub fn all(resource: Resource) -> Self {
        Self { selector: Selector::All, resource, marker: None, after: None }
    }

    /// `LAST` on a resource.
    pub fn last(resource: Resource) -> Self {
        Self { selector: Selector::Last, ..Self::all(resource) }
    }

    /// Looks only at the writes with this marker.
    pub fn marked(self, marker: impl Into<String>) -> Self {
        Self { marker: Some(marker.into()), ..self }
    }

    /// Looks only at the records after this version, to go on from where an earlier answer ended.
    pub fn after(self, version: Version) -> Self {
        Self { after: Some(version), ..self }
    }

    /// Why the operator does not apply to the resource, if it does not.
    pub(crate) fn refusal(&self) -> Option<String> {
        const ANY: &[Level] = &[Level::Keyspace, Level::Family, Level::Row, Level::Column];
        let (operator, levels) = match self.selector {
            Selector::All => ("ALL", ANY),
            Selector::Last => ("LAST", ANY),
            Selector::At(_) => ("AT", ANY),
            Selector::For(_) => ("FOR", &[Level::Column][..]),
        };
        self.resource.level().refusal(operator, levels)
    }

    fn parse(scanner: &mut Scanner) -> Parsed<Self> {
        let start = *scanner;
        let selector = match &*scanner.word().to_ascii_uppercase() {
            "ALL" => Selector::All,
            "LAST" => Selector::Last,
            "AT" => Selector::At(Term::parse_argument(scanner, "a version")?),
            "FOR" => Selector::For(Term::parse_argument(scanner, "a marker")?),
            _ => return Err(start.error("expected ALL, LAST, AT(VERSION) or FOR(MARKER)")),
        };
        scanner.skip_space();
        let (start, resource) = (*scanner, Resource::parse(scanner, 0)?);
        let query = Self { selector, ..Self::all(resource) };
        query.refusal().map_or(Ok(query), |refusal| Err(start.error(refusal)))
    }
}

impl fmt::Display for Query {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.selector {
            Selector::All => write!(f, "ALL {}", self.resource),
            Selector::Last => write!(f, "LAST {}", self.resource),
            Selector::At(version) => write!(f, "AT({version}) {}", self.resource),
            Selector::For(marker) => write!(f, "FOR({marker}) {}", self.resource),
        }
    }
}

impl FromStr for Query {
    type Err = SyntaxError;

    fn from_str(text: &str) -> Parsed<Self> {
        Scanner::whole(text, Self::parse)
    }
}
