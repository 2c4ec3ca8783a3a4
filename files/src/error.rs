//! What is wrong with a file, and where.

use std::fmt;
use std::path::{Path, PathBuf};

/// A file that cannot be read, or a value in it that cannot be used.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub struct Error {
    path: PathBuf,
    line: Option<u64>,
    cause: String,
}

impl Error {
    pub(crate) fn new(path: &Path, Problem { line, cause }: Problem) -> Self {
        Self { path: path.to_owned(), line, cause }
    }

    /// The file.
    pub fn path(&self) -> &Path {
        &self.path
    }

    /// The line, counted from 1, unless the whole file is at fault.
    pub fn line(&self) -> Option<u64> {
        self.line
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}", self.path.display())?;
        self.line.iter().try_for_each(|line| write!(f, ", line {line}"))?;
        write!(f, ": {}", self.cause)
    }
}

/// An [`Error`] that does not know its file yet.
#[derive(Debug)]
pub(crate) struct Problem {
    line: Option<u64>,
    cause: String,
}

impl Problem {
    pub fn of_file(cause: impl ToString) -> Self {
        Self { line: None, cause: cause.to_string() }
    }

    pub fn unreadable(error: std::io::Error) -> Self {
        Self::of_file(format!("it cannot be read: {error}"))
    }

    pub fn at(line: u64, cause: impl ToString) -> Self {
        Self { line: Some(line), cause: cause.to_string() }
    }
}

/// Some of a user's text, quoted and escaped for a message.
pub(crate) fn excerpt(text: &str) -> String {
    const MAX_BYTES: usize = 160;
    match text.split_at(text.floor_char_boundary(MAX_BYTES)) {
        (all, "") => format!("{all:?}"),
        (start, _) => format!("{start:?}…"),
    }
}
