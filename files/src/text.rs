//! Reading a file whole.

use std::fs::File;
use std::io::Read;
use std::path::Path;

use crate::encoding::decode;
use crate::error::{Error, Problem};

const MAX_BYTES: u64 = 1 << 30;

/// The text of a file of up to 1 GiB, in any encoding that [`Csv`](crate::Csv) reads, with every
/// line ending in LF.
///
/// # Errors
///
/// If it cannot be read, or is not text.
pub fn read_text(path: impl AsRef<Path>) -> Result<String, Error> {
    let read =
        |path| Ok(decode(&read_bounded(path)?)?.text.replace("\r\n", "\n").replace('\r', "\n"));
    read(path.as_ref()).map_err(|problem| Error::new(path.as_ref(), problem))
}

pub(crate) fn read_bounded(path: &Path) -> Result<Vec<u8>, Problem> {
    let unreadable = Problem::unreadable;
    let file = File::open(path).map_err(unreadable)?;
    let mut bytes = Vec::new();
    // A pipe has no length to ask for.
    let too_large = file.metadata().map_err(unreadable)?.len() > MAX_BYTES
        || file.take(MAX_BYTES + 1).read_to_end(&mut bytes).map_err(unreadable)? as u64 > MAX_BYTES;
    if too_large { Err(Problem::of_file("it is larger than 1 GiB; split it")) } else { Ok(bytes) }
}
