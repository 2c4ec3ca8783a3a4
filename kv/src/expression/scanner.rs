//! Reading an expression character by character, and saying where it goes wrong.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::limits;

/// How many characters are shown on each side of a fault.
const CONTEXT: usize = 48;

/// A malformed expression. It displays with a line that points at the character.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error, Serialize, Deserialize)]
pub struct SyntaxError {
    message: String,
    position: usize,
    before: String,
    after: String,
}

impl SyntaxError {
    /// The number of the character, from 1. Where something is missing, it is one past the last.
    pub fn position(&self) -> usize {
        self.position
    }
}

impl fmt::Display for SyntaxError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { message, position, before, after } = self;
        let indent = " ".repeat(before.chars().count());
        write!(f, "at character {position}: {message}\n{before}{after}\n{indent}^")
    }
}

pub(super) type Parsed<T> = Result<T, SyntaxError>;

#[derive(Clone, Copy)]
pub(super) struct Scanner<'a> {
    text: &'a str,
    at: usize,
}

/// Whether a name can have it with no quotes.
pub(super) fn is_bare(character: char) -> bool {
    !(character.is_whitespace() || character.is_control() || "/()".contains(character))
}

impl<'a> Scanner<'a> {
    /// Reads all of a text, but for the space around it.
    pub fn whole<T>(text: &'a str, read: impl FnOnce(&mut Self) -> Parsed<T>) -> Parsed<T> {
        if text.len() > limits::EXPRESSION_BYTES {
            let end = Self { text, at: text.floor_char_boundary(limits::EXPRESSION_BYTES) };
            return Err(end.error(format!("the limit is {} bytes", limits::EXPRESSION_BYTES)));
        }
        let mut scanner = Self { text, at: 0 };
        scanner.skip_space();
        let parsed = read(&mut scanner)?;
        match scanner.rest().trim_start() {
            "" => Ok(parsed),
            _ => Err(scanner.unexpected("the end")),
        }
    }

    pub fn error(&self, message: impl Into<String>) -> SyntaxError {
        let (before, after) = self.text.split_at(self.at);
        let count = before.chars().count();
        let shown = |character: char| if character.is_control() { ' ' } else { character };
        SyntaxError {
            message: message.into(),
            position: count + 1,
            before: before.chars().skip(count.saturating_sub(CONTEXT)).map(shown).collect(),
            after: after.chars().take(CONTEXT).map(shown).collect(),
        }
    }

    /// What ends a bare name may have been meant as a part of it.
    pub fn unexpected(&self, expected: &str) -> SyntaxError {
        let is_in_name = self.text[..self.at].ends_with(|last: char| last.is_alphanumeric());
        let hint = match self.peek() {
            Some(next) if is_in_name && !is_bare(next) => {
                format!("; a name with {next:?} in it goes in quotes")
            }
            _ => String::new(),
        };
        self.error(format!("expected {expected}{hint}"))
    }

    pub fn peek(&self) -> Option<char> {
        self.rest().chars().next()
    }

    pub fn eat(&mut self, wanted: char) -> bool {
        let is_next = self.peek() == Some(wanted);
        self.at += if is_next { wanted.len_utf8() } else { 0 };
        is_next
    }

    /// Takes a character that may have space before it.
    pub fn expect(&mut self, wanted: char) -> Parsed<()> {
        let start = *self;
        self.skip_space();
        self.eat(wanted).then_some(()).ok_or_else(|| start.unexpected(&format!("`{wanted}`")))
    }

    pub fn skip_space(&mut self) {
        self.take_while(char::is_whitespace);
    }

    /// Letters, digits and underscores, if there are any.
    pub fn word(&mut self) -> &'a str {
        self.take_while(|character| character.is_alphanumeric() || character == '_')
    }

    /// A name, bare or in quotes.
    pub fn name(&mut self, what: &str) -> Parsed<String> {
        let start = *self;
        let name = match self.peek() {
            Some(quote @ ('"' | '\'')) => self.quoted(quote)?,
            Some('$') => return Err(self.error(format!("{what} cannot be a variable"))),
            Some(first) if is_bare(first) => self.take_while(is_bare).to_owned(),
            _ => return Err(self.error(format!("expected {what}"))),
        };
        match name.len() > limits::KEY_BYTES {
            true => Err(start.error(format!("{what} may have {} bytes", limits::KEY_BYTES))),
            false => Ok(name),
        }
    }

    fn quoted(&mut self, quote: char) -> Parsed<String> {
        let (start, mut name) = (*self, String::new());
        self.eat(quote);
        loop {
            name.push_str(self.take_while(|character| character != quote && character != '\\'));
            if self.eat(quote) {
                return Ok(name);
            } else if self.peek().is_none() {
                return Err(start.error("this quote is never closed"));
            }
            let escape = *self;
            name.push(self.escape().ok_or_else(|| {
                escape.error(r#"after `\` comes one of \ " ' n r t 0, or u{HEX}"#)
            })?);
        }
    }

    fn escape(&mut self) -> Option<char> {
        self.eat('\\');
        let letter = self.peek()?;
        self.eat(letter);
        match letter {
            '\\' | '"' | '\'' => Some(letter),
            'n' => Some('\n'),
            'r' => Some('\r'),
            't' => Some('\t'),
            '0' => Some('\0'),
            'u' if self.eat('{') => {
                let code = u32::from_str_radix(self.word(), 16).ok()?;
                char::from_u32(code).filter(|_| self.eat('}'))
            }
            _ => None,
        }
    }

    fn take_while(&mut self, wanted: impl Fn(char) -> bool) -> &'a str {
        let rest = self.rest();
        let taken = &rest[..rest.find(|character| !wanted(character)).unwrap_or(rest.len())];
        self.at += taken.len();
        taken
    }

    fn rest(&self) -> &'a str {
        &self.text[self.at..]
    }
}
