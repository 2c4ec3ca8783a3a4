//! A file of edges: a journal at rest.
//!
//! Its [pages](super::page), the latest first. Then their index. Then four words of eight bytes: the
//! number of partial results, the number of pages, the XXH3 of the index and those two, and the
//! letters `pn-edge` with the format's number. All numbers are little-endian.

use std::collections::VecDeque;
use std::io::{self, Write};
use std::ops::Range;

use xxhash_rust::xxh3::xxh3_64;

use super::page::{CAPACITY, Page, Summary, damaged};
use super::records::FIRST_RECORD;

const MAGIC: &[u8; 7] = b"pn-edge";
const FORMAT: u8 = 1;
const FOOTER_BYTES: u64 = 32;

/// The most that a walk reads ahead, once it has wanted many pages in a row.
const MAX_READ_AHEAD: u64 = 4 << 20;

/// A file that can be read anywhere.
pub trait ReadAt: Send {
    /// Its length in bytes.
    fn size(&self) -> u64;

    /// All the bytes of a range that lies within it.
    fn read_at(&self, range: Range<u64>) -> io::Result<Vec<u8>>;
}

impl ReadAt for Vec<u8> {
    fn size(&self) -> u64 {
        self.len() as u64
    }

    fn read_at(&self, range: Range<u64>) -> io::Result<Vec<u8>> {
        Ok(self.get(range.start as usize..range.end as usize).ok_or_else(damaged)?.to_vec())
    }
}

/// The edges of one firing. Each walk reads only the pages that it needs, and fails if one is damaged.
pub struct Edges {
    file: Box<dyn ReadAt>,
    /// The latest first.
    pub(super) pages: Vec<Summary>,
    pub(super) partial_results: u64,
}

/// Reads pages, ever more at a time while they are neighbours.
pub(super) struct Cursor<'a> {
    file: &'a dyn ReadAt,
    start: u64,
    window: Vec<u8>,
    page: Page,
}

impl Edges {
    /// Opens what [`Journal::finish`](super::Journal::finish) wrote.
    ///
    /// # Errors
    ///
    /// If it cannot be read, is damaged, or has a newer format.
    pub fn open(file: impl ReadAt + 'static) -> io::Result<Self> {
        let footer_start = file.size().checked_sub(FOOTER_BYTES).ok_or_else(damaged)?;
        let footer = file.read_at(footer_start..file.size())?;
        let &[partial_results, count, checksum, [magic @ .., format]] = footer.as_chunks::<8>().0
        else {
            return Err(damaged());
        };
        let [partial_results, count, checksum] =
            [partial_results, count, checksum].map(u64::from_le_bytes);
        if &magic == MAGIC && format > FORMAT {
            let cause = format!(
                "it has format {format}, and this release reads up to {FORMAT}; upgrade propnet"
            );
            return Err(io::Error::new(io::ErrorKind::Unsupported, cause));
        }
        let start = count
            .checked_mul(Summary::BYTES as u64)
            .and_then(|bytes| footer_start.checked_sub(bytes));
        let start = start
            .filter(|_| &magic == MAGIC && partial_results < FIRST_RECORD)
            .ok_or_else(damaged)?;
        let index = file.read_at(start..footer_start + 16)?;
        let summaries = &index[..index.len().saturating_sub(16)];
        let pages = Vec::from_iter(summaries.as_chunks().0.iter().map(Summary::decode));
        let is_within = |page: &Summary| {
            page.offset.checked_add(page.bytes.into()).is_some_and(|end| end <= start)
        };
        if xxh3_64(&index) != checksum || !pages.iter().all(is_within) {
            return Err(damaged());
        }
        Ok(Self { file: Box::new(file), pages, partial_results })
    }

    /// How many edges there are.
    pub fn count(&self) -> u64 {
        self.pages.iter().map(|page| u64::from(page.edges)).sum()
    }

    /// Writes the same edges, but with other stamps for the records that were made.
    pub fn renamed(&self, name: impl Fn(u64) -> u64, file: impl Write) -> io::Result<()> {
        let (mut cursor, mut writer) = (self.cursor(), EdgeWriter::new(file));
        for summary in &self.pages {
            let Page { made, used, replaces } = cursor.read(summary)?;
            made.iter_mut()
                .filter(|made| **made >= FIRST_RECORD)
                .for_each(|made| *made = name(*made));
            writer.prepend(made, used, *replaces)?;
        }
        writer.finish(self.partial_results)
    }

    pub(super) fn cursor(&self) -> Cursor<'_> {
        Cursor { file: &*self.file, start: 0, window: Vec::new(), page: Page::default() }
    }
}

impl Cursor<'_> {
    pub fn read(&mut self, summary: &Summary) -> io::Result<&mut Page> {
        let (from, to) = (summary.offset, summary.offset + u64::from(summary.bytes));
        let end = self.start + self.window.len() as u64;
        if from < self.start || to > end {
            let ahead = (self.window.len() as u64 * 2).min(MAX_READ_AHEAD);
            let range = if (self.start..=end).contains(&from) {
                from..(to + ahead).min(self.file.size())
            } else if (self.start..=end).contains(&to) {
                from.saturating_sub(ahead)..to
            } else {
                from..to
            };
            (self.start, self.window) = (range.start, self.file.read_at(range)?);
        }
        let packed = self.window.get((from - self.start) as usize..(to - self.start) as usize);
        self.page.unpack(summary, packed.ok_or_else(damaged)?)?;
        Ok(&mut self.page)
    }
}

/// Takes edges from the last to the first.
pub(super) struct EdgeWriter<W> {
    file: W,
    length: u64,
    index: Vec<u8>,
    /// Edges that do not fill a page yet.
    made: VecDeque<u64>,
    used: VecDeque<u64>,
    replaces: bool,
}

impl<W: Write> EdgeWriter<W> {
    pub fn new(file: W) -> Self {
        Self {
            file,
            length: 0,
            index: Vec::new(),
            made: VecDeque::new(),
            used: VecDeque::new(),
            replaces: false,
        }
    }

    /// Adds a page as it is.
    pub fn copy(&mut self, summary: &Summary, packed: &[u8]) -> io::Result<()> {
        self.flush()?;
        self.index.extend(Summary { offset: self.length, ..summary.clone() }.encode());
        self.length += packed.len() as u64;
        self.file.write_all(packed)
    }

    /// Adds up to a page of edges that came before all that it has.
    pub fn prepend(&mut self, made: &[u64], used: &[u64], replaces: bool) -> io::Result<()> {
        if replaces != self.replaces || self.made.len() + made.len() > CAPACITY {
            self.flush()?;
        }
        self.replaces = replaces;
        made.iter().rev().for_each(|&stamp| self.made.push_front(stamp));
        used.iter().rev().for_each(|&stamp| self.used.push_front(stamp));
        Ok(())
    }

    pub fn finish(mut self, partial_results: u64) -> io::Result<()> {
        self.flush()?;
        let count = (self.index.len() / Summary::BYTES) as u64;
        self.index.extend([partial_results, count].into_iter().flat_map(u64::to_le_bytes));
        self.index.extend(xxh3_64(&self.index).to_le_bytes());
        self.index.extend(MAGIC.iter().chain([&FORMAT]));
        self.file.write_all(&self.index)?;
        self.file.flush()
    }

    fn flush(&mut self) -> io::Result<()> {
        if self.made.is_empty() {
            return Ok(());
        }
        let (summary, packed) =
            Page::pack(self.made.make_contiguous(), self.used.make_contiguous(), self.replaces);
        self.made.clear();
        self.used.clear();
        self.copy(&summary, &packed)
    }
}

impl std::fmt::Debug for Edges {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Edges").field("count", &self.count()).finish_non_exhaustive()
    }
}
