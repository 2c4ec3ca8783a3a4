//! What is wrong with a configuration, and where.

use std::fmt;
use std::path::{Path, PathBuf};

use toml::Spanned;

/// A configuration that cannot be read, or a value in it that cannot be used.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub struct ConfigError {
    path: PathBuf,
    line: Option<usize>,
    cause: String,
}

impl ConfigError {
    /// The file.
    pub fn path(&self) -> &Path {
        &self.path
    }

    /// The line, counted from 1, unless the whole file is at fault.
    pub fn line(&self) -> Option<usize> {
        self.line
    }
}

impl fmt::Display for ConfigError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}", self.path.display())?;
        self.line.iter().try_for_each(|line| write!(f, ", line {line}"))?;
        write!(f, ": {}", self.cause)
    }
}

/// A [`ConfigError`] that does not know its file yet.
pub(super) struct Problem {
    byte: Option<usize>,
    cause: String,
}

impl Problem {
    pub fn of_file(cause: impl ToString) -> Self {
        Self { byte: None, cause: cause.to_string() }
    }

    pub fn at<T>(value: &Spanned<T>, cause: impl ToString) -> Self {
        Self::at_byte(value.span().start, cause)
    }

    pub fn at_byte(byte: usize, cause: impl ToString) -> Self {
        Self { byte: Some(byte), cause: cause.to_string() }
    }

    /// The error's own `Display` quotes the line, which could be a secret's if the wrong file was given.
    pub fn of_toml(error: &toml::de::Error, text: &str) -> Self {
        // A key that the top of the file lacks is on no line.
        let byte = error.span().filter(|span| *span != (0..0)).map(|span| span.start);
        let hint = byte.and_then(|byte| lookalike(text, byte)).map(|found| {
            format!(
                "; the line has U+{:04X}, which only looks like a space or a quote",
                u32::from(found)
            )
        });
        Self { byte, cause: error.message().to_owned() + &hint.unwrap_or_default() }
    }

    pub fn in_file(self, path: &Path, bytes: &[u8]) -> ConfigError {
        let line = |byte| 1 + bytes.iter().take(byte).filter(|&&byte| byte == b'\n').count();
        ConfigError { path: path.to_owned(), line: self.byte.map(line), cause: self.cause }
    }
}

/// The first space or quote on a line that is not ASCII's, as text that is pasted may have.
fn lookalike(text: &str, byte: usize) -> Option<char> {
    let start = text.get(..byte)?.rfind('\n').map_or(0, |end| end + 1);
    let line = text[start..].split(['\n', '#']).next()?;
    line.chars().find(|&c| !c.is_ascii() && (c.is_whitespace() || "\u{200b}‘’“”„".contains(c)))
}
