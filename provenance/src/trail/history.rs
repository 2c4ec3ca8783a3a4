//! What a store must do to keep a trail.

use std::collections::HashMap;

use super::{Chain, Result, Sealed, Topic, Version};

/// A store for records. It keeps their [bytes](Sealed::bytes), and gives them back by
/// [`Sealed::parse`]. Its methods block, and are called from many threads.
///
/// A record is found by its chain and position, and under each of its [topics](Sealed::topics) by its
/// version. Where two records have one topic and version they say the same, and either may be listed.
pub trait History: Send + Sync + 'static {
    /// Adds the next records of one chain, and lists them. After a failure or a crash, the chain's
    /// [length](Self::lengths) must take in all of them or none, and with none, none may be listed.
    fn append(&self, records: &[Sealed]) -> Result<()>;

    /// Waits until all that has been appended outlasts a crash, if `append` does not.
    fn sync(&self) -> Result<()> {
        Ok(())
    }

    /// Lists appended records again, if a crash can come between keeping and listing them.
    fn relist(&self, records: &[Sealed]) -> Result<()> {
        let _ = records;
        Ok(())
    }

    /// Every chain, with the position of its last record.
    fn lengths(&self) -> Result<Vec<(Chain, u64)>>;

    /// Up to `limit` records of a chain, in order, from a position on. It may give fewer, but one at least if
    /// there is any.
    fn read(&self, chain: Chain, from: u64, limit: usize) -> Result<Vec<Sealed>>;

    /// The records under a topic that are in a span, each checked by [`Sealed::listed`].
    fn find(&self, topic: &Topic, span: Span) -> Result<Vec<Sealed>>;

    /// Puts these bytes in the place of those that it has for the same records, for good. They are as long.
    fn erase(&self, records: &[Sealed]) -> Result<()>;

    /// The numbers that have been noted.
    fn notes(&self) -> Result<HashMap<String, u64>>;

    /// Notes how far some work has got, under a name of up to 64 bytes. If a note is lost, the work is done again.
    fn note(&self, name: &str, number: u64) -> Result<()>;
}

/// A range of versions, and which end of it is wanted.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Span {
    /// The earliest version that is wanted.
    pub first: Version,
    /// The latest.
    pub last: Version,
    /// Whether the records are given from the latest back.
    pub newest_first: bool,
    /// How many are given, unless the range has fewer.
    pub limit: usize,
}

impl Span {
    /// Every version, oldest first.
    pub const ALL: Self = Self::new(Version::FIRST, Version::LAST);

    /// From one version to another, both included, oldest first.
    pub const fn new(first: Version, last: Version) -> Self {
        Self { first, last, newest_first: false, limit: usize::MAX }
    }

    /// The same versions, newest first.
    #[must_use]
    pub const fn reversed(self) -> Self {
        Self { newest_first: true, ..self }
    }
}
