//! What a store needs of its medium: ordered bytes, changed in atomic batches.

use std::collections::BTreeMap;
use std::fmt::Debug;
use std::path::Path;
use std::sync::Arc;

use super::StoreError;

pub(crate) type Stored<T> = Result<T, StoreError>;

/// A key and its value.
pub(crate) type Pair = (Vec<u8>, Vec<u8>);

/// Puts a draft in its disk's place, at one stroke. No byte of the old one stays in any file.
pub(crate) type Switch<'a> = Box<dyn FnOnce() -> Stored<()> + 'a>;

#[derive(Default)]
pub(crate) struct Batch {
    /// All keys with these prefixes are removed first.
    pub cleared: Vec<Vec<u8>>,
    /// Then these are set or, with `None`, removed.
    pub edits: BTreeMap<Vec<u8>, Option<Vec<u8>>>,
    /// About how large it is.
    pub bytes: usize,
}

impl Batch {
    pub fn is_empty(&self) -> bool {
        self.cleared.is_empty() && self.edits.is_empty()
    }
}

pub(crate) trait Disk: Debug + Send + Sync {
    /// What errors call it.
    fn path(&self) -> &Path;

    fn get(&self, key: &[u8]) -> Stored<Option<Vec<u8>>>;

    /// The first few entries from a key on that have a prefix, and one at least if there is any.
    fn page(&self, from: &[u8], prefix: &[u8]) -> Stored<Vec<Pair>>;

    /// When it returns, all of the batch outlasts a crash. Until then, all or none does.
    fn commit(&self, batch: &Batch) -> Stored<()>;

    /// Has `fill` write an empty disk, to take this one's place.
    fn draft(&self, fill: &mut dyn FnMut(Arc<dyn Disk>) -> Stored<()>) -> Stored<Switch<'_>>;

    /// How many bytes it takes.
    fn size(&self) -> u64;

    /// How many bytes it is written, at the least, between two compactions.
    fn slack(&self) -> u64;

    /// Lets go of it, for another network to open.
    fn close(&self);
}

/// Takes entries for [`Disk::page`].
pub(super) fn fill_page<E>(
    entries: impl Iterator<Item = Result<Pair, E>>,
    prefix: &[u8],
) -> Result<Vec<Pair>, E> {
    const PAGE_BYTES: usize = 64 << 10;
    let (mut page, mut bytes) = (Vec::new(), 0);
    for entry in entries {
        let (key, value) = entry?;
        if bytes > PAGE_BYTES || !key.starts_with(prefix) {
            break;
        }
        bytes += key.len() + value.len();
        page.push((key, value));
    }
    Ok(page)
}

/// The least key that is greater than all with this prefix.
pub(super) fn after(prefix: &[u8]) -> Vec<u8> {
    let last = prefix.iter().rposition(|&byte| byte < u8::MAX).expect("a key starts with a letter");
    [&prefix[..last], &[prefix[last] + 1]].concat()
}
