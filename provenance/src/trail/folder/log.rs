//! The file of one chain: a first line, and then each record after its length and that length's complement.
//!
//! A crash can leave the last commit unfinished, and nothing else. The complement tells such an end from an
//! edited length, so that evidence is never cut off as though it were one.

use std::fs::{self, File};
use std::io::{self, BufReader, Read, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering};

use parking_lot::Mutex;

use super::failed;
use crate::trail::head::Tip;
use crate::trail::{Chain, Damage, Result, Sealed, TrailError};

const FIRST_LINE: &[u8] = b"propnet trail 1\n";
const FRAME: usize = 8;
const SECTOR: u64 = 512;

/// A walk ends with the record that takes it past this.
const WALK_BYTES: usize = 4 << 20;

/// The end of a commit.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct Mark {
    /// How many records are before it.
    pub length: u64,
    pub offset: u64,
    /// The latest time among them, in microseconds.
    pub latest: u64,
}

impl Mark {
    pub const START: Self = Self { length: 0, offset: FIRST_LINE.len() as u64, latest: 0 };

    fn pass(&mut self, record: &Sealed) {
        self.length += 1;
        self.offset += (FRAME + record.bytes().len()) as u64;
        self.latest = self.latest.max(record.version().micros());
    }
}

pub(super) struct Log {
    pub chain: Chain,
    path: PathBuf,
    file: Mutex<File>,
    /// The same file, so that a sync holds up neither readers nor writers.
    syncer: Mutex<File>,
    is_dirty: AtomicBool,
    mark: Mutex<Mark>,
}

impl Log {
    pub fn list(folder: &Path) -> Result<Vec<Chain>> {
        let entries: Vec<_> =
            fs::read_dir(folder).and_then(Iterator::collect).map_err(failed(folder))?;
        let chain =
            |entry: fs::DirEntry| entry.file_name().to_str()?.strip_suffix(".log")?.parse().ok();
        Ok(entries.into_iter().filter_map(chain).collect())
    }

    /// Opens a log that is known to reach as far as `mark`.
    pub fn open(folder: &Path, chain: Chain, mark: Mark) -> Result<Self> {
        let path = folder.join(format!("{chain}.log"));
        let size = fs::metadata(&path).map_or(0, |metadata| metadata.len());
        if mark.length > 0 && size < mark.offset {
            let left = Frames::open(&path, chain)
                .and_then(|mut frames| frames.check(Mark::START, |_| Ok(())));
            let left = if size == 0 { 0 } else { left?.length };
            return Err(Damage::new(chain, left + 1, "it has been removed, or cut short").into());
        }
        let open = || {
            let mut file =
                File::options().read(true).write(true).create(true).truncate(false).open(&path)?;
            if size < Mark::START.offset {
                file.write_all(FIRST_LINE)?;
                file.sync_all()?;
                #[cfg(unix)]
                File::open(folder)?.sync_all()?;
            }
            Ok((file.try_clone()?, file))
        };
        let (file, syncer) = open().map_err(failed(&path))?;
        let is_dirty = AtomicBool::new(size > mark.offset);
        Ok(Self {
            chain,
            path,
            file: file.into(),
            syncer: syncer.into(),
            is_dirty,
            mark: mark.into(),
        })
    }

    pub fn examine(folder: &Path, chain: Chain) -> Option<Damage> {
        let path = folder.join(format!("{chain}.log"));
        match Frames::open(&path, chain).ok()?.check(Mark::START, |_| Ok(())) {
            Err(TrailError::Damaged(damage)) => Some(damage),
            _ => None,
        }
    }

    pub fn mark(&self) -> Mark {
        *self.mark.lock()
    }

    /// Visits the commits that are past the mark, with their offsets, and drops an unfinished one.
    pub fn replay(&self, mut visit: impl FnMut(&[(u64, Sealed)]) -> Result<()>) -> Result<()> {
        Frames::open(&self.path, self.chain)?.check(self.mark(), |commit| {
            commit.iter().for_each(|(_, record)| self.mark.lock().pass(record));
            visit(commit)
        })?;
        self.cut_back().map_err(failed(&self.path))
    }

    /// Drops what is past the mark.
    pub fn cut_back(&self) -> io::Result<()> {
        self.file.lock().set_len(self.mark().offset)
    }

    /// Gives the offset of each.
    pub fn append(&self, records: &[Sealed]) -> Result<Vec<u64>> {
        let (start, mut bytes, mut offsets) = (self.mark(), Vec::new(), Vec::new());
        let mut mark = start;
        for record in records {
            let length = record.bytes().len() as u32;
            bytes.extend_from_slice([length, !length].map(u32::to_be_bytes).as_flattened());
            bytes.extend_from_slice(record.bytes());
            offsets.push(mark.offset);
            mark.pass(record);
        }
        self.write(start.offset, &bytes)?;
        *self.mark.lock() = mark;
        Ok(offsets)
    }

    /// Writes into the record at an offset.
    pub fn overwrite(&self, offset: u64, at: usize, bytes: &[u8]) -> Result<()> {
        self.write(offset + (FRAME + at) as u64, bytes)
    }

    fn write(&self, offset: u64, bytes: &[u8]) -> Result<()> {
        let mut file = self.file.lock();
        let written = file.seek(SeekFrom::Start(offset)).and_then(|_| file.write_all(bytes));
        self.is_dirty.store(true, Ordering::Release);
        written.map_err(failed(&self.path))
    }

    pub fn sync(&self) -> Result<()> {
        let file = self.syncer.lock();
        match self.is_dirty.swap(false, Ordering::Acquire) {
            true => file.sync_data().map_err(failed(&self.path)),
            false => Ok(()),
        }
    }

    pub fn read(&self, offset: u64, position: u64) -> Result<Sealed> {
        let mut file = self.file.lock();
        file.seek(SeekFrom::Start(offset)).map_err(failed(&self.path))?;
        let mut frames = Frames { reader: &mut *file, path: &self.path, chain: self.chain };
        let bytes = frames.expect(position)?;
        drop(file);
        Ok(Sealed::parse(bytes, self.chain, position)?)
    }

    /// Reads from a position on, starting at one before it whose offset is known.
    pub fn walk(
        &self,
        (start, mut offset): (u64, u64),
        from: u64,
        limit: usize,
    ) -> Result<Vec<(u64, Sealed)>> {
        let mut frames = Frames::open(&self.path, self.chain)?;
        frames.reader.seek(SeekFrom::Start(offset)).map_err(failed(&self.path))?;
        let (mut records, mut weight) = (Vec::new(), 0);
        for position in start..=self.mark().length {
            let bytes = frames.expect(position)?;
            let size = FRAME + bytes.len();
            if position >= from {
                records.push((offset, Sealed::parse(bytes, self.chain, position)?));
                weight += size;
            }
            offset += size as u64;
            if records.len() >= limit || weight >= WALK_BYTES {
                break;
            }
        }
        Ok(records)
    }
}

struct Frames<'a, R> {
    reader: R,
    path: &'a Path,
    chain: Chain,
}

impl<'a> Frames<'a, BufReader<File>> {
    fn open(path: &'a Path, chain: Chain) -> Result<Self> {
        let mut frames =
            Self { reader: BufReader::new(File::open(path).map_err(failed(path))?), path, chain };
        match frames.take(FIRST_LINE.len())?.as_deref() {
            Some(FIRST_LINE) => Ok(frames),
            _ => Err(TrailError::Store(format!(
                "{}: this is not the start of a history, or is from a later release",
                path.display()
            ))),
        }
    }

    /// Visits each whole commit after a mark, and gives the end of the last.
    fn check(
        &mut self,
        mut end: Mark,
        mut visit: impl FnMut(&[(u64, Sealed)]) -> Result<()>,
    ) -> Result<Mark> {
        self.reader.seek(SeekFrom::Start(end.offset)).map_err(failed(self.path))?;
        let (mut mark, mut commit, mut tip) =
            (end, Vec::new(), (end.length == 0).then(Tip::default));
        while let Some(bytes) = self.next(mark.length + 1)? {
            let length = bytes.len() as u64;
            let end_of_record = mark.offset + FRAME as u64 + length;
            let zeros = bytes.iter().rev().take_while(|&&byte| byte == 0).count() as u64;
            let record = match Sealed::parse(bytes, self.chain, mark.length + 1) {
                // A loss of power has left the sectors from somewhere in it on unwritten.
                Err(_)
                    if zeros >= ((end_of_record - 1) % SECTOR + 1).min(length)
                        && self.has_only_zeros()? =>
                {
                    break;
                }
                record => record?,
            };
            tip = Some(tip.map_or(Ok(record.tip()), |tip| record.follow(tip))?);
            let (offset, goes_on) = (mark.offset, record.goes_on());
            mark.pass(&record);
            commit.push((offset, record));
            if !goes_on {
                visit(&std::mem::take(&mut commit))?;
                end = mark;
            }
        }
        Ok(end)
    }
}

impl<R: Read> Frames<'_, R> {
    /// The next record's bytes, or `None` where the file ends before they do.
    fn next(&mut self, position: u64) -> Result<Option<Vec<u8>>> {
        let Some(frame) = self.take(FRAME)? else { return Ok(None) };
        let [length, complement] = [0, 1].map(|half| u32::from_be_bytes(frame.as_chunks().0[half]));
        if length == !complement {
            self.take(length as usize)
        } else if frame[FRAME - 1] == 0 && self.has_only_zeros()? {
            // Some file systems grow a file before they fill it.
            Ok(None)
        } else {
            Err(Damage::new(self.chain, position, "it has been edited or moved").into())
        }
    }

    fn expect(&mut self, position: u64) -> Result<Vec<u8>> {
        Ok(self
            .next(position)?
            .ok_or_else(|| Damage::new(self.chain, position, "it has been removed"))?)
    }

    fn take(&mut self, length: usize) -> Result<Option<Vec<u8>>> {
        let mut bytes = Vec::with_capacity(length.min(WALK_BYTES));
        self.reader
            .by_ref()
            .take(length as u64)
            .read_to_end(&mut bytes)
            .map_err(failed(self.path))?;
        Ok((bytes.len() == length).then_some(bytes))
    }

    fn has_only_zeros(&mut self) -> Result<bool> {
        let other = BufReader::new(&mut self.reader).bytes().find(|byte| !matches!(byte, Ok(0)));
        Ok(other.transpose().map_err(failed(self.path))?.is_none())
    }
}
