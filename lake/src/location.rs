//! Where a file or a folder is.

use std::fmt;
use std::path::{Component, Path, PathBuf};

use serde::{Deserialize, Serialize};

use crate::error::{Error, Result};

const FILE: &str = "file://";
const S3: &str = "s3://";

/// An absolute path, or a key in an S3 bucket. As in Iceberg, nothing in it is percent-encoded.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Location(String);

impl Location {
    /// Reads a path, or a URL that starts with `file:` or `s3://`.
    ///
    /// # Errors
    ///
    /// For any other URL.
    pub fn parse(text: &str) -> Result<Self> {
        match text.split_once("://") {
            Some(("s3" | "s3a" | "s3n", rest)) if rest.split('/').next().is_some_and(is_bucket) => {
                Ok(Self(format!("{S3}{}", rest.trim_end_matches('/'))))
            }
            Some(("s3", _)) => {
                Err(Error::refused("an S3 location is s3://BUCKET/KEY, with no keys or port in it"))
            }
            Some(("file", path)) => Self::of_path(path),
            Some((scheme, _)) if !scheme.contains('/') => Err(Error::refused(format!(
                "files can be on disk or at s3://, but not at {scheme}://"
            ))),
            _ => Self::of_path(
                text.strip_prefix("file:").filter(|path| path.starts_with('/')).unwrap_or(text),
            ),
        }
    }

    /// The location of a path. It has no links in it as far as it exists, so that a file has one name.
    ///
    /// # Errors
    ///
    /// If it is empty or is not Unicode.
    pub fn of_path(path: impl AsRef<Path>) -> Result<Self> {
        let path = path.as_ref();
        let refuse = |cause: &dyn fmt::Display| {
            Error::refused(format!("{path:?} is no usable path: {cause}"))
        };
        let absolute = std::path::absolute(path).map_err(|error| refuse(&error))?;
        let mut resolved = PathBuf::new();
        let mut parts = absolute.components().peekable();
        while let Some(part) = parts.next() {
            if part == Component::ParentDir {
                resolved.pop();
            } else {
                resolved.push(part);
                // A linked file keeps its own name, which says what its format is.
                if parts.peek().is_some() || resolved.is_dir() {
                    resolved = resolved.canonicalize().unwrap_or(resolved);
                }
            }
        }
        Ok(Self(format!(
            "{FILE}{}",
            resolved.to_str().ok_or_else(|| refuse(&"it is not Unicode"))?
        )))
    }

    /// What a table's metadata calls it.
    pub(crate) fn from_metadata(text: &str) -> Result<Self> {
        match text.starts_with("file:///") {
            true => Ok(Self(text.to_owned())),
            false => Self::parse(text),
        }
    }

    /// Its URL.
    pub fn url(&self) -> &str {
        &self.0
    }

    /// Its path, if it is on disk.
    pub fn path(&self) -> Option<&Path> {
        self.0.strip_prefix(FILE).map(Path::new)
    }

    /// Its bucket and its key, if it is on S3.
    pub fn bucket_and_key(&self) -> Option<(&str, &str)> {
        let rest = self.0.strip_prefix(S3)?;
        Some(rest.split_once('/').unwrap_or((rest, "")))
    }

    /// Its last segment.
    pub fn name(&self) -> &str {
        self.0.rsplit('/').next().unwrap_or_default()
    }

    /// The location of something in this folder.
    #[must_use]
    pub fn join(&self, relative: &str) -> Self {
        Self(format!("{}/{relative}", self.0.strip_suffix('/').unwrap_or(&self.0)))
    }

    /// The way from a folder to here, if this is in it. It is empty if the two are one.
    pub fn below(&self, folder: &Self) -> Option<&str> {
        match self.0.strip_prefix(folder.0.strip_suffix('/').unwrap_or(&folder.0))? {
            "" => Some(""),
            rest => rest.strip_prefix('/'),
        }
    }
}

fn is_bucket(name: &str) -> bool {
    !name.is_empty()
        && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b".-_".contains(&byte))
}

/// As its path, or else as its URL.
impl fmt::Display for Location {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.0.strip_prefix(FILE).unwrap_or(&self.0))
    }
}
