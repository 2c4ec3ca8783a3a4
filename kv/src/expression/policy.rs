//! Saying what is to be recorded.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

use super::scanner::{Parsed, Scanner};
use super::{Bindings, Level, Resource, SyntaxError, Term};

const ACCESS: &str = "enable_dataprov_access";
const WRITE: &str = "enable_dataprov_write";
const SCHEMA: &str = "enable_schemaprov_modify";

/// An operator and a resource, as in `enable_dataprov_access /PI/Patient`.
///
/// | operator | applies to | records |
/// | --- | --- | --- |
/// | `enable_dataprov_access` | a family, a column | every read and write |
/// | `enable_dataprov_write(MARKER)` | a column | every write, with a marker |
/// | `enable_schemaprov_modify` | a keyspace, a row | its families or columns, as they come and go |
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct Policy {
    pub(crate) watch: Watch,
    pub(crate) resource: Resource,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Watch {
    Access,
    Write(Term),
    Schema,
}

impl Policy {
    /// What it covers.
    pub fn resource(&self) -> &Resource {
        &self.resource
    }

    pub(crate) fn bind(&mut self, bindings: &Bindings) {
        if let Watch::Write(marker) = &mut self.watch {
            marker.bind(bindings);
        }
        self.resource.bind(bindings);
    }

    fn parse(scanner: &mut Scanner) -> Parsed<Self> {
        let start = *scanner;
        let operator = scanner.word().to_ascii_lowercase();
        let (watch, levels): (_, &[_]) = match &*operator {
            ACCESS => (Watch::Access, &[Level::Family, Level::Column]),
            WRITE => (Watch::Write(Term::parse_argument(scanner, "a marker")?), &[Level::Column]),
            SCHEMA => (Watch::Schema, &[Level::Keyspace, Level::Row]),
            _ => return Err(start.error(format!("expected {ACCESS}, {WRITE}(MARKER) or {SCHEMA}"))),
        };
        scanner.skip_space();
        let (start, resource) = (*scanner, Resource::parse(scanner, 0)?);
        match resource.level().refusal(&operator, levels) {
            Some(refusal) => Err(start.error(refusal)),
            None => Ok(Self { watch, resource }),
        }
    }
}

impl fmt::Display for Policy {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.watch {
            Watch::Access => write!(f, "{ACCESS} {}", self.resource),
            Watch::Write(marker) => write!(f, "{WRITE}({marker}) {}", self.resource),
            Watch::Schema => write!(f, "{SCHEMA} {}", self.resource),
        }
    }
}

impl FromStr for Policy {
    type Err = SyntaxError;

    fn from_str(text: &str) -> Parsed<Self> {
        Scanner::whole(text, Self::parse)
    }
}

impl TryFrom<String> for Policy {
    type Error = SyntaxError;

    fn try_from(text: String) -> Parsed<Self> {
        text.parse()
    }
}

impl From<Policy> for String {
    fn from(policy: Policy) -> Self {
        policy.to_string()
    }
}
