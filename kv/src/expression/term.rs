//! Names and variables.

use std::collections::BTreeMap;
use std::fmt::{self, Write};

use serde::{Deserialize, Serialize};

use super::scanner::{Parsed, Scanner, is_bare};
use crate::{Error, Result};

/// What each variable stands for.
pub(crate) type Bindings = BTreeMap<String, String>;

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) enum Term {
    Literal(String),
    Variable(String),
}

impl Term {
    pub(super) fn parse(scanner: &mut Scanner, what: &str) -> Parsed<Self> {
        if !scanner.eat('$') {
            return scanner.name(what).map(Self::Literal);
        }
        match scanner.word() {
            "" => Err(scanner.error("expected the name of a variable")),
            name => Ok(Self::Variable(name.to_owned())),
        }
    }

    /// An operator's argument, with its brackets.
    pub(super) fn parse_argument(scanner: &mut Scanner, what: &str) -> Parsed<Self> {
        scanner.expect('(')?;
        scanner.skip_space();
        let term = Self::parse(scanner, what)?;
        scanner.expect(')').map(|()| term)
    }

    pub fn value<'a>(&'a self, bindings: &'a Bindings) -> Option<&'a str> {
        match self {
            Self::Literal(text) => Some(text),
            Self::Variable(name) => bindings.get(name).map(String::as_str),
        }
    }

    pub fn require<'a>(&'a self, bindings: &'a Bindings) -> Result<&'a str> {
        self.value(bindings)
            .ok_or_else(|| Error::Invalid(format!("{self} is not bound to a value")))
    }

    /// Puts in its value, if it has one.
    pub fn bind(&mut self, bindings: &Bindings) {
        if let Some(value) = self.value(bindings) {
            *self = Self::Literal(value.to_owned());
        }
    }
}

impl fmt::Display for Term {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Literal(text) => Name(text).fmt(f),
            Self::Variable(name) => write!(f, "${name}"),
        }
    }
}

/// It displays in quotes, if it needs them.
pub(super) struct Name<'a>(pub &'a str);

impl fmt::Display for Name<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self(name) = *self;
        if !name.is_empty() && !name.starts_with(['$', '"', '\'']) && name.chars().all(is_bare) {
            return f.write_str(name);
        }
        f.write_char('"')?;
        name.chars().try_for_each(|character| match character {
            '"' | '\\' => write!(f, "\\{character}"),
            _ if character.is_control() => character.escape_debug().fmt(f),
            _ => f.write_char(character),
        })?;
        f.write_char('"')
    }
}
