//! An entry's file: the length of each chunk in eight bytes, and then the chunks.

use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::path::Path;

use bytes::Bytes;
use memmap2::MmapOptions;

/// What an entry's name ends in until it is whole.
pub(super) const UNFINISHED: &str = "part";
/// A smaller entry is quicker to read than to map, and a process may have only so many maps.
const MAPPED_BYTES: u64 = 64 << 10;

pub(super) fn size(chunks: &[Bytes]) -> u64 {
    chunks.iter().map(|chunk| (size_of::<u64>() + chunk.len()) as u64).sum()
}

pub(super) fn write(path: &Path, chunks: &[Bytes]) -> io::Result<()> {
    let unfinished = path.with_extension(UNFINISHED);
    let _ = fs::remove_file(&unfinished);
    let lengths = Vec::from_iter(chunks.iter().flat_map(|own| (own.len() as u64).to_le_bytes()));
    let written = File::create_new(&unfinished).and_then(|mut file| {
        file.write_all(&lengths)?;
        chunks.iter().try_for_each(|chunk| file.write_all(chunk))?;
        fs::rename(&unfinished, path)
    });
    written.inspect_err(|_| drop(fs::remove_file(&unfinished)))
}

/// There are none unless the file is there, and is just so many chunks.
pub(super) fn read(path: &Path, count: usize) -> Option<Vec<Bytes>> {
    let mut rest = whole(&File::open(path).ok()?).ok()?;
    let mut take =
        |length: u64| (length <= rest.len() as u64).then(|| rest.split_to(length as usize));
    let lengths = take((count * size_of::<u64>()) as u64)?;
    let chunks = lengths.as_chunks().0.iter().map(|&own| take(u64::from_le_bytes(own)));
    chunks.collect::<Option<_>>().filter(|_| rest.is_empty())
}

#[allow(unsafe_code, reason = "a copy would cost more than decoding text does")]
fn whole(mut file: &File) -> io::Result<Bytes> {
    let length = file.metadata()?.len();
    if length < MAPPED_BYTES {
        let mut bytes = vec![0; length as usize];
        return file.read_exact(&mut bytes).map(|()| bytes.into());
    }
    // SAFETY: only this user can open the folder, and nothing writes to an entry or shortens it once it has its name.
    Ok(Bytes::from_owner(unsafe { MmapOptions::new().len(length as usize).populate().map(file)? }))
}
