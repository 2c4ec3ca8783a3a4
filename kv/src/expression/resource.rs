//! Naming a keyspace, a family, a row or a column.

use std::fmt;
use std::str::FromStr;

use propnet_provenance::trail::Subject;
use serde::{Deserialize, Serialize};

use super::scanner::{Parsed, Scanner};
use super::term::Name;
use super::{Bindings, SyntaxError, Term};
use crate::limits;

/// A keyspace, a family, a row or a column, as in `/PI/Patient(id=John)/medication`.
///
/// Parse one to use a `$variable` or another column's value as the row key. Build one from keys that users
/// give, and they need no quoting. It displays as an expression that parses to it.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct Resource {
    /// Each is there only if the one before it is.
    keyspace: Option<String>,
    family: Option<String>,
    pub(crate) row: Option<Key>,
    column: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Key {
    Term(Term),
    /// The value of this column.
    Lookup(Box<Resource>),
}

/// Its number is the depth of a subject.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Level {
    Root,
    Keyspace,
    Family,
    Row,
    Column,
}

impl Resource {
    /// The whole store, `/`.
    pub fn root() -> Self {
        Self::default()
    }

    /// A keyspace.
    pub fn keyspace(keyspace: &str) -> Self {
        Self::literal([keyspace])
    }

    /// A column family.
    pub fn family(keyspace: &str, family: &str) -> Self {
        Self::literal([keyspace, family])
    }

    /// A row.
    pub fn row(keyspace: &str, family: &str, row: &str) -> Self {
        Self::literal([keyspace, family, row])
    }

    /// A column of a row.
    pub fn column(keyspace: &str, family: &str, row: &str, column: &str) -> Self {
        Self::literal([keyspace, family, row, column])
    }

    /// The keyspace that it is or is in.
    pub fn keyspace_name(&self) -> Option<&str> {
        self.keyspace.as_deref()
    }

    /// The family that it is or is in.
    pub fn family_name(&self) -> Option<&str> {
        self.family.as_deref()
    }

    /// Its row key, if that is a literal, as it is in all that the store gives.
    pub fn row_key(&self) -> Option<&str> {
        match &self.row {
            Some(Key::Term(Term::Literal(key))) => Some(key),
            _ => None,
        }
    }

    /// The column that it is.
    pub fn column_name(&self) -> Option<&str> {
        self.column.as_deref()
    }

    /// Whether it names a row or a column.
    pub fn has_row(&self) -> bool {
        self.row.is_some()
    }

    fn literal(names: impl IntoIterator<Item = impl Into<String>>) -> Self {
        let mut names = names.into_iter().map(Into::into).fuse();
        let (keyspace, family) = (names.next(), names.next());
        let row = names.next().map(|key| Key::Term(Term::Literal(key)));
        Self { keyspace, family, row, column: names.next() }
    }

    pub(crate) fn of(subject: &Subject) -> Self {
        Self::literal(subject.segments())
    }

    /// Its names, with this one for the row. Where it has a row and none is given, they end at the family.
    pub(crate) fn names<'a>(&'a self, row: Option<&'a str>) -> impl Iterator<Item = &'a str> {
        [self.keyspace_name(), self.family_name(), row, self.column_name()]
            .into_iter()
            .map_while(|name| name)
    }

    /// Checks what the parser would, for one that was built.
    pub(crate) fn check(&self) -> crate::Result<()> {
        let mut names = self.names(self.row_key());
        names.try_for_each(|name| limits::check("a key", name.len(), limits::KEY_BYTES))
    }

    pub(crate) fn level(&self) -> Level {
        match (&self.keyspace, &self.family, &self.row, &self.column) {
            (None, ..) => Level::Root,
            (_, None, ..) => Level::Keyspace,
            (_, _, None, _) => Level::Family,
            (.., None) => Level::Row,
            _ => Level::Column,
        }
    }

    pub(crate) fn bind(&mut self, bindings: &Bindings) {
        match &mut self.row {
            Some(Key::Term(term)) => term.bind(bindings),
            Some(Key::Lookup(column)) => column.bind(bindings),
            None => {}
        }
    }

    pub(super) fn parse(scanner: &mut Scanner, nesting: usize) -> Parsed<Self> {
        let mut resource = Self::root();
        if !scanner.eat('/') {
            return Err(scanner.error("expected a resource, which starts with `/`"));
        } else if scanner.peek().is_none_or(char::is_whitespace) {
            return Ok(resource);
        }
        resource.keyspace = Some(scanner.name("a keyspace")?);
        if !scanner.eat('/') {
            return Ok(resource);
        }
        resource.family = Some(scanner.name("a column family")?);
        if scanner.peek() == Some('/') {
            return Err(
                scanner.error("expected a row, as in (id=John), or (id=$row) for any in a policy")
            );
        } else if !scanner.eat('(') {
            return Ok(resource);
        }
        resource.row = Some(Key::parse(scanner, nesting)?);
        scanner.expect(')')?;
        resource.column = scanner.eat('/').then(|| scanner.name("a column")).transpose()?;
        Ok(resource)
    }
}

impl Key {
    fn parse(scanner: &mut Scanner, nesting: usize) -> Parsed<Self> {
        scanner.skip_space();
        let start = *scanner;
        if scanner.word() != "id" {
            return Err(start.error("expected `id`: a row is chosen by its key, as in (id=John)"));
        }
        scanner.expect('=')?;
        scanner.skip_space();
        let start = *scanner;
        if scanner.peek() != Some('/') {
            return Term::parse(scanner, "a row key").map(Self::Term);
        } else if nesting == limits::NESTING {
            return Err(start.error(format!("resources may be nested {} deep", limits::NESTING)));
        }
        match Resource::parse(scanner, nesting + 1)? {
            column if column.level() == Level::Column => Ok(Self::Lookup(column.into())),
            _ => {
                Err(start
                    .error("a row key is read from a column; a key with '/' in it goes in quotes"))
            }
        }
    }
}

impl Level {
    pub fn of(subject: &Subject) -> Self {
        let levels = [Self::Root, Self::Keyspace, Self::Family, Self::Row];
        levels.get(subject.depth()).copied().unwrap_or(Self::Column)
    }

    /// Why something does not apply at this level, if it does not.
    pub fn refusal(self, what: &str, allowed: &[Self]) -> Option<String> {
        let (last, others) = allowed.split_last().filter(|_| !allowed.contains(&self))?;
        let others = Vec::from_iter(others.iter().map(Self::to_string)).join(", ");
        let or = if others.is_empty() { "" } else { " or " };
        Some(format!("{what} applies to {others}{or}{last}, not to {self}"))
    }
}

impl fmt::Display for Level {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Root => "the whole store",
            Self::Keyspace => "a keyspace",
            Self::Family => "a column family",
            Self::Row => "a row",
            Self::Column => "a column",
        })
    }
}

impl fmt::Display for Resource {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("/")?;
        self.keyspace.iter().try_for_each(|name| Name(name).fmt(f))?;
        self.family.iter().try_for_each(|name| write!(f, "/{}", Name(name)))?;
        self.row.iter().try_for_each(|key| match key {
            Key::Term(term) => write!(f, "(id={term})"),
            Key::Lookup(column) => write!(f, "(id={column})"),
        })?;
        self.column.iter().try_for_each(|name| write!(f, "/{}", Name(name)))
    }
}

impl FromStr for Resource {
    type Err = SyntaxError;

    fn from_str(text: &str) -> Parsed<Self> {
        Scanner::whole(text, |scanner| Self::parse(scanner, 0))
    }
}

impl TryFrom<String> for Resource {
    type Error = SyntaxError;

    fn try_from(text: String) -> Parsed<Self> {
        text.parse()
    }
}

impl From<Resource> for String {
    fn from(resource: Resource) -> Self {
        resource.to_string()
    }
}
