//! A file that redb can open, check and repair, while nothing is written to it.
//!
//! redb opens a file for reading only if it was closed cleanly. Any other it first marks and
//! repairs, before it can know that the file is damaged or of a newer format.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};
use std::ops::Range;

use parking_lot::Mutex;
use redb::{BackendError, StorageBackend};

const BLOCK: u64 = 4096;

#[derive(Debug)]
pub(super) struct Shadow(Mutex<State>);

#[derive(Debug)]
struct State {
    file: File,
    len: u64,
    /// How much of the file still shows. Beyond that are zeros.
    shown: u64,
    /// The blocks that have been written, by number.
    written: BTreeMap<u64, Vec<u8>>,
}

impl Shadow {
    pub fn new(file: File) -> io::Result<Self> {
        let len = file.metadata()?.len();
        Ok(Self(Mutex::new(State { file, len, shown: len, written: BTreeMap::new() })))
    }
}

impl State {
    fn block(&mut self, number: u64) -> io::Result<Vec<u8>> {
        if let Some(block) = self.written.get(&number) {
            return Ok(block.clone());
        }
        let mut block = vec![0; BLOCK as usize];
        let shown = self.shown.saturating_sub(number * BLOCK).min(BLOCK);
        self.file.seek(SeekFrom::Start(number * BLOCK))?;
        self.file.read_exact(&mut block[..shown as usize])?;
        Ok(block)
    }
}

/// The blocks that some bytes lie in: each one's number, its part, and where that is in the bytes.
fn blocks(offset: u64, len: usize) -> impl Iterator<Item = (u64, Range<usize>, Range<usize>)> {
    let end = offset + len as u64;
    (offset / BLOCK..end.div_ceil(BLOCK)).map(move |number| {
        let (from, to) = (offset.max(number * BLOCK), end.min((number + 1) * BLOCK));
        let after = |start| (from - start) as usize..(to - start) as usize;
        (number, after(number * BLOCK), after(offset))
    })
}

impl StorageBackend for Shadow {
    fn len(&self) -> Result<u64, BackendError> {
        Ok(self.0.lock().len)
    }

    fn read(&self, offset: u64, out: &mut [u8]) -> Result<(), BackendError> {
        let mut state = self.0.lock();
        if offset.saturating_add(out.len() as u64) > state.len {
            return Err(io::Error::new(io::ErrorKind::UnexpectedEof, "it is cut short").into());
        }
        for (number, in_block, in_bytes) in blocks(offset, out.len()) {
            out[in_bytes].copy_from_slice(&state.block(number)?[in_block]);
        }
        Ok(())
    }

    fn set_len(&self, len: u64) -> Result<(), BackendError> {
        let mut state = self.0.lock();
        (state.len, state.shown) = (len, state.shown.min(len));
        state.written.retain(|number, block| {
            block[len.saturating_sub(number * BLOCK).min(BLOCK) as usize..].fill(0);
            number * BLOCK < len
        });
        Ok(())
    }

    fn sync_data(&self) -> Result<(), BackendError> {
        Ok(())
    }

    fn write(&self, offset: u64, data: &[u8]) -> Result<(), BackendError> {
        let mut state = self.0.lock();
        for (number, in_block, in_bytes) in blocks(offset, data.len()) {
            let mut block = state.block(number)?;
            block[in_block].copy_from_slice(&data[in_bytes]);
            state.written.insert(number, block);
        }
        Ok(())
    }
}
