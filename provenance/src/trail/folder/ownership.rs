//! Which chain a folder writes.
//!
//! A copy of a folder, such as a backup that is put back, must not go on with the chain of the original, which
//! peers may have more of. So the chain's name is kept with the identity of the file that holds it.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::Path;

use super::failed;
use crate::trail::{Chain, Result};

pub(super) fn claim(folder: &Path) -> Result<Chain> {
    let path = folder.join("chain");
    kept(&path).map_or_else(|| keep_new(&path).map_err(failed(&path)), Ok)
}

fn kept(path: &Path) -> Option<Chain> {
    let text = fs::read_to_string(path).ok()?;
    let (chain, place) = text.strip_prefix("1 ")?.trim_end().split_once(' ')?;
    chain.parse().ok().filter(|_| identity(path).is_ok_and(|now| now == place))
}

/// It need not be synced: if it is lost, there is another chain.
fn keep_new(path: &Path) -> io::Result<Chain> {
    let (mut file, chain) = (File::create(path)?, Chain::random());
    writeln!(file, "1 {chain} {}", identity(path)?).map(|()| chain)
}

fn identity(path: &Path) -> io::Result<String> {
    let metadata = fs::metadata(path)?;
    let made =
        metadata.created().ok().and_then(|time| time.duration_since(std::time::UNIX_EPOCH).ok());
    #[cfg(unix)]
    let inode = std::os::unix::fs::MetadataExt::ino(&metadata);
    #[cfg(not(unix))]
    let inode = 0;
    Ok(format!("{inode}:{}", made.unwrap_or_default().as_nanos()))
}
