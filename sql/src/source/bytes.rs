//! A file's bytes, for code that blocks.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read};
use std::sync::Arc;

use ::bytes::{Buf, Bytes};
use propnet_lake::{Entry, Progress, Storage};
use tokio::runtime::Handle;

use crate::Engine;

const REQUEST_BYTES: u64 = 8 << 20;

/// The extensions that come after a format's own.
pub(super) const COMPRESSIONS: [&str; 6] = ["gz", "gzip", "zst", "zstd", "bz2", "xz"];

/// Opens files from a thread that may block.
#[derive(Clone)]
pub(super) struct Opener {
    storage: Storage,
    progress: Arc<Progress>,
    runtime: Handle,
}

impl Opener {
    pub fn new(engine: &Engine) -> Self {
        Self {
            storage: engine.storage().clone(),
            progress: Arc::clone(&engine.0.progress),
            runtime: Handle::current(),
        }
    }

    /// A file's first `size` bytes, so that one which is growing reads the same each time.
    pub fn raw(&self, entry: &Entry) -> io::Result<impl Read + Send + use<>> {
        self.progress.expect(entry.size);
        let file = entry.location.path().map(File::open).transpose()?;
        Ok(Raw {
            opener: self.clone(),
            entry: entry.clone(),
            file,
            position: 0,
            fetched: Bytes::new(),
        })
    }

    /// The same, unpacked if its first bytes show that it is compressed.
    pub fn unpacked(&self, entry: &Entry) -> io::Result<Box<dyn Read + Send>> {
        let mut raw = BufReader::with_capacity(64 << 10, self.raw(entry)?);
        Ok(match raw.fill_buf()? {
            [0x1f, 0x8b, ..] => Box::new(flate2::bufread::MultiGzDecoder::new(raw)),
            [0x28, 0xb5, 0x2f, 0xfd, ..] => Box::new(zstd::Decoder::with_buffer(raw)?),
            [b'B', b'Z', b'h', b'1'..=b'9', 0x31 | 0x17, ..] => {
                Box::new(bzip2::bufread::MultiBzDecoder::new(raw))
            }
            [0xfd, b'7', b'z', b'X', b'Z', 0, ..] => {
                Box::new(liblzma::bufread::XzDecoder::new_multi_decoder(raw))
            }
            _ => Box::new(raw),
        })
    }
}

struct Raw {
    opener: Opener,
    entry: Entry,
    file: Option<File>,
    position: u64,
    fetched: Bytes,
}

impl Read for Raw {
    fn read(&mut self, into: &mut [u8]) -> io::Result<usize> {
        let left = self.entry.size - self.position;
        let count = match &mut self.file {
            _ if left == 0 || into.is_empty() => return Ok(0),
            Some(file) => file.take(left).read(into)?,
            None => {
                if self.fetched.is_empty() {
                    let range = self.position..self.position + left.min(REQUEST_BYTES);
                    let request = self.opener.storage.read_range(&self.entry.location, range);
                    self.fetched =
                        self.opener.runtime.block_on(request).map_err(io::Error::other)?;
                }
                (&mut self.fetched).reader().read(into)?
            }
        };
        self.position += count as u64;
        self.opener.progress.read(count as u64, 0);
        if count == 0 {
            Err(io::Error::other("it has become shorter while it was read"))
        } else {
            Ok(count)
        }
    }
}

impl Drop for Raw {
    fn drop(&mut self) {
        self.opener.progress.read(self.entry.size - self.position, 0);
    }
}
