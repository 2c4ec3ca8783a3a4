//! The edges of a firing, as it notes them.

use std::io::{self, Read, Seek, SeekFrom, Write};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use parking_lot::Mutex;
use propnet_runtime::hooks::{BulkPen, CellId};
use tempfile::SpooledTempFile;

use super::edges::EdgeWriter;
use super::marks::Marks;
use super::page::{CAPACITY, Page, Summary};
use super::records::{FIRST_RECORD, Records};
use crate::TracedNetwork;

/// Past this, a journal moves to a temporary file.
const MEMORY_BYTES: usize = 64 << 20;

/// Fewer edges than this wait for others to fill a page.
const FEW: usize = CAPACITY / 8;

/// The provenance cell of a cell that holds records in bulk.
///
/// Every edge into a stamp comes before every edge out of it, so each walk is one pass.
pub struct Journal {
    partial_results: AtomicU64,
    log: Mutex<Log>,
}

struct Log {
    open: Page,
    pages: Vec<Summary>,
    spool: SpooledTempFile,
    length: u64,
    failure: Option<io::Error>,
}

impl TracedNetwork {
    /// Takes what the [bulk propagator](propnet_runtime::Blueprint::bulk_propagator) of this cell has
    /// noted so far. Its next firing starts a new journal.
    pub fn take_journal(&self, cell: impl Into<CellId>) -> Option<Arc<Journal>> {
        self.trace.tracer.take_journal(cell.into())
    }
}

impl Journal {
    /// Writes the edges that some record rests on, for [`Edges`](super::Edges) to read.
    ///
    /// # Errors
    ///
    /// If `file` fails, or the journal's temporary file has.
    pub fn finish(&self, file: impl Write) -> io::Result<()> {
        let log = &mut *self.log.lock();
        log.seal();
        log.failure.take().map_or(Ok(()), Err)?;
        let partial_results = self.partial_results.load(Ordering::Relaxed);
        let mut needed = Marks::new(partial_results, Records::default());
        let mut writer = EdgeWriter::new(file);
        let (mut page, mut packed) = (Page::default(), Vec::new());
        for summary in log.pages.iter().rev() {
            if *summary.made.end() < FIRST_RECORD && !needed.may_have(&summary.made) {
                continue;
            }
            packed.resize(summary.bytes as usize, 0);
            log.spool.seek(SeekFrom::Start(summary.offset))?;
            log.spool.read_exact(&mut packed)?;
            if *summary.made.start() >= FIRST_RECORD && *summary.used.start() >= FIRST_RECORD {
                writer.copy(summary, &packed)?;
                continue;
            }
            page.unpack(summary, &packed)?;
            match keep_needed(&mut page, &mut needed) {
                0 => writer.copy(summary, &packed)?,
                dropped => {
                    writer.prepend(&page.made[dropped..], &page.used[dropped..], page.replaces)?;
                }
            }
        }
        writer.finish(partial_results)
    }

    fn note(&self, made: &[u64], used: &[u64], replaces: bool) {
        for (made, used) in made.chunks(CAPACITY).zip(used.chunks(CAPACITY)) {
            let packed = (made.len() >= FEW).then(|| Page::pack(made, used, replaces));
            let mut log = self.log.lock();
            if packed.is_some()
                || log.open.replaces != replaces
                || log.open.made.len() + made.len() > CAPACITY
            {
                log.seal();
            }
            if let Some(packed) = packed {
                log.push(packed);
            } else {
                log.open.made.extend(made);
                log.open.used.extend(used);
                log.open.replaces = replaces;
            }
        }
    }
}

/// Moves the edges that are needed to the page's end, and says how many are not.
fn keep_needed(Page { made, used, .. }: &mut Page, needed: &mut Marks) -> usize {
    let mut start = made.len();
    for at in (0..made.len()).rev() {
        if made[at] >= FIRST_RECORD || needed.has(made[at]) {
            if used[at] < FIRST_RECORD {
                needed.add(used[at]);
            }
            start -= 1;
            (made[start], used[start]) = (made[at], used[at]);
        }
    }
    start
}

impl Log {
    fn seal(&mut self) {
        if !self.open.made.is_empty() {
            self.push(Page::pack(&self.open.made, &self.open.used, self.open.replaces));
            self.open.made.clear();
            self.open.used.clear();
        }
    }

    fn push(&mut self, (summary, packed): (Summary, Vec<u8>)) {
        let appended = self
            .spool
            .seek(SeekFrom::Start(self.length))
            .and_then(|_| self.spool.write_all(&packed));
        self.failure = self.failure.take().or(appended.err());
        self.pages.push(Summary { offset: self.length, ..summary });
        self.length += packed.len() as u64;
    }
}

impl BulkPen for Journal {
    fn fresh(&self, count: usize) -> u64 {
        self.partial_results.fetch_add(count as u64, Ordering::Relaxed)
    }

    fn derived(&self, made: &[u64], used: &[u64]) {
        self.note(made, used, false);
    }

    fn replaced(&self, made: &[u64], earlier: &[u64]) {
        self.note(made, earlier, true);
    }
}

impl Default for Journal {
    fn default() -> Self {
        let spool = SpooledTempFile::new(MEMORY_BYTES);
        let log = Log { open: Page::default(), pages: Vec::new(), spool, length: 0, failure: None };
        Self { partial_results: AtomicU64::new(0), log: Mutex::new(log) }
    }
}

impl std::fmt::Debug for Journal {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Journal").field("bytes", &self.log.lock().length).finish_non_exhaustive()
    }
}
