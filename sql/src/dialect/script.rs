//! Parting a script into statements.
//!
//! This comes before the tokenizer, since a bare URL may have `--` or `/*` in it, and since a shell
//! must know whether a statement has ended even where it is malformed.

use crate::error::{Error, Result};

const SCHEMES: [&str; 6] =
    ["kafka://", "s3://", "s3a://", "file://", "postgresql://", "postgres://"];

/// Statements that are parted by `;`.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Script {
    /// Those that are more than space and comments.
    pub statements: Vec<StatementText>,
    /// Whether a `;` ends the last.
    pub is_complete: bool,
}

/// One statement of a [`Script`].
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct StatementText {
    /// Its text.
    pub text: String,
    /// The line that it starts on, counted from 1.
    pub line: usize,
}

/// A value for `$1`, `$2` and so on. It stays a value, whatever it holds.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum Parameter {
    /// `NULL`.
    Null,
    /// `TRUE` or `FALSE`.
    Boolean(bool),
    /// A whole number.
    Integer(i64),
    /// A float.
    Float(f64),
    /// Text, which SQL also takes for a date or a decimal.
    Text(String),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Piece {
    /// Space or a comment.
    Blank,
    End,
    Url,
    Placeholder,
    /// A quote or a comment that the text does not close.
    Open,
    Other,
}

impl Script {
    /// Parts a text. A `;` in quotes or in a comment ends nothing.
    pub fn split(text: &str) -> Self {
        let (mut statements, mut current, mut line) = (Vec::new(), None::<StatementText>, 1);
        for (kind, piece) in pieces(text.trim_start_matches('\u{feff}')) {
            match (kind, &mut current) {
                (Piece::End, _) => statements.extend(current.take()),
                (_, Some(statement)) => statement.text.push_str(piece),
                (Piece::Blank, None) => {}
                (_, None) => current = Some(StatementText { text: piece.to_owned(), line }),
            }
            line += piece.matches('\n').count();
        }
        let is_complete = current.is_none();
        statements.extend(current);
        Self { statements, is_complete }
    }
}

/// A statement with its bare URLs in quotes, with values for its placeholders, and with no comments.
pub(crate) fn substitute(text: &str, parameters: &[Parameter]) -> Result<String> {
    let mut plain = String::with_capacity(text.len());
    for (kind, piece) in pieces(text) {
        match kind {
            Piece::Url => plain.push_str(&quoted(piece)),
            Piece::Placeholder => {
                let value = piece[1..]
                    .parse::<usize>()
                    .ok()
                    .and_then(|number| parameters.get(number.checked_sub(1)?));
                let value =
                    value.ok_or_else(|| Error::Syntax(format!("no value is given for {piece}")))?;
                plain.extend([" ", &value.literal(), " "]);
            }
            // A statement may be stored, and no purge could tell what its comments give away.
            Piece::Blank => {
                plain.extend(piece.chars().map(|one| if one.is_whitespace() { one } else { ' ' }));
            }
            _ => plain.push_str(piece),
        }
    }
    Ok(plain)
}

impl Parameter {
    fn literal(&self) -> String {
        match self {
            Self::Null => "NULL".to_owned(),
            Self::Boolean(value) => value.to_string(),
            Self::Integer(value @ 0..) => value.to_string(),
            Self::Integer(value) => format!("({value})"),
            Self::Float(value) => format!("CAST('{value}' AS DOUBLE)"),
            Self::Text(value) => quoted(value),
        }
    }
}

fn quoted(text: &str) -> String {
    format!("'{}'", text.replace('\'', "''"))
}

fn pieces(mut text: &str) -> impl Iterator<Item = (Piece, &str)> {
    std::iter::from_fn(move || {
        let (kind, length) = next_piece(text)?;
        let (piece, rest) = text.split_at(length.unwrap_or(text.len()));
        text = rest;
        Some((if length.is_none() && kind != Piece::Blank { Piece::Open } else { kind }, piece))
    })
}

/// What a text starts with, and its length if it is closed.
fn next_piece(text: &str) -> Option<(Piece, Option<usize>)> {
    let first = text.chars().next()?;
    let run = |from: usize, belongs: fn(char) -> bool| {
        text[from..].find(|one| !belongs(one)).map_or(text.len(), |end| from + end)
    };
    let until = |from: usize, end: &str| text[from..].find(end).map(|at| from + at + end.len());
    let is_word = |one: char| one.is_alphanumeric() || one == '_';
    Some(match first {
        ';' => (Piece::End, Some(1)),
        '\'' | '"' | '`' => (Piece::Other, until(1, &text[..1])),
        'e' | 'E' if text[1..].starts_with('\'') => (Piece::Other, escaped_string_end(text)),
        '-' if text.starts_with("--") => (Piece::Blank, until(2, "\n")),
        '/' if text.starts_with("/*") => {
            comment_end(text).map_or((Piece::Open, None), |end| (Piece::Blank, Some(end)))
        }
        '$' if text[1..].starts_with(|one: char| one.is_ascii_digit()) => {
            (Piece::Placeholder, Some(run(1, |one| one.is_ascii_digit())))
        }
        '$' if text[run(1, is_word)..].starts_with('$') => {
            let tag = &text[..=run(1, is_word)];
            (Piece::Other, until(tag.len(), tag))
        }
        _ if SCHEMES.iter().any(|scheme| text.starts_with(scheme)) => {
            (Piece::Url, Some(run(0, |one| !one.is_whitespace() && !";,()".contains(one))))
        }
        _ if first.is_whitespace() => (Piece::Blank, Some(run(0, char::is_whitespace))),
        _ if is_word(first) => {
            (Piece::Other, Some(run(0, |one| one.is_alphanumeric() || "_$".contains(one))))
        }
        _ => (Piece::Other, Some(first.len_utf8())),
    })
}

fn escaped_string_end(text: &str) -> Option<usize> {
    let mut bytes = text.bytes().enumerate().skip(2).peekable();
    loop {
        match bytes.next()? {
            (_, b'\\') => _ = bytes.next(),
            (at, b'\'') if bytes.next_if(|&(_, next)| next == b'\'').is_none() => {
                return Some(at + 1);
            }
            _ => {}
        }
    }
}

/// Comments nest.
fn comment_end(text: &str) -> Option<usize> {
    let (mut depth, mut at) = (0, 0);
    loop {
        (depth, at) = match text.as_bytes().get(at..at + 2)? {
            b"/*" => (depth + 1, at + 2),
            b"*/" if depth == 1 => return Some(at + 2),
            b"*/" => (depth - 1, at + 2),
            _ => (depth, at + 1),
        };
    }
}

macro_rules! parameter_from {
    ($($from:ty => $variant:ident),*) => {$(
        impl From<$from> for Parameter {
            fn from(value: $from) -> Self {
                Self::$variant(value.into())
            }
        }
    )*};
}
parameter_from!(bool => Boolean, i32 => Integer, i64 => Integer, f64 => Float, &str => Text, String => Text);

impl<T: Into<Self>> From<Option<T>> for Parameter {
    fn from(value: Option<T>) -> Self {
        value.map_or(Self::Null, Into::into)
    }
}
