//! Files on disk and on S3, behind one interface whose errors name them.

use std::ops::Range;
use std::sync::Arc;
use std::time::{SystemTime, UNIX_EPOCH};
use std::{fmt, fs, io};

use bytes::Bytes;
use futures::TryStreamExt;
use object_store::local::LocalFileSystem;
use object_store::path::Path;
use object_store::{ObjectMeta, ObjectStore, ObjectStoreExt};

use crate::cache::Cache;
use crate::error::{Error, Result};
use crate::file::{Columns, Footer};
use crate::{ColumnCache, Location};

/// Folders are not followed deeper than this, since links can make a circle.
const MAX_DEPTH: usize = 32;

/// What opens S3 buckets.
pub trait Buckets: Send + Sync + 'static {
    /// The store for a bucket. It is asked for at every use.
    ///
    /// # Errors
    ///
    /// The reason, if there is none.
    fn open(&self, bucket: &str) -> std::result::Result<Arc<dyn ObjectStore>, String>;
}

/// Reads and writes files. Clones share their caches.
#[derive(Clone)]
pub struct Storage {
    disk: Arc<dyn ObjectStore>,
    buckets: Option<Arc<dyn Buckets>>,
    pub(crate) footers: Arc<Cache<(Location, String), Footer>>,
    pub(crate) columns: Arc<Cache<u128, Columns>>,
    pub(crate) cache: ColumnCache,
}

/// A file, as a listing shows it.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Entry {
    /// Where it is.
    pub location: Location,
    /// Its length in bytes.
    pub size: u64,
    /// When it was last written.
    pub modified: SystemTime,
    /// A text that changes when the file does.
    pub tag: String,
}

impl Storage {
    /// Storage on disk alone.
    pub fn local() -> Self {
        Self {
            disk: Arc::new(LocalFileSystem::new()),
            buckets: None,
            footers: Arc::default(),
            columns: Arc::default(),
            cache: ColumnCache::new(0),
        }
    }

    /// Storage on disk and in these buckets.
    pub fn with_buckets(buckets: Arc<dyn Buckets>) -> Self {
        Self { buckets: Some(buckets), ..Self::local() }
    }

    /// The same, where queries on lake tables use a cache.
    #[must_use]
    pub fn with_cache(self, cache: ColumnCache) -> Self {
        Self { cache, ..self }
    }

    /// The store that has a location, and its path there.
    pub fn store(&self, location: &Location) -> Result<(Arc<dyn ObjectStore>, Path)> {
        let (store, key) = match (location.bucket_and_key(), &self.buckets) {
            (None, _) => (Ok(Arc::clone(&self.disk)), location.to_string()),
            (Some((bucket, key)), Some(buckets)) => (buckets.open(bucket), key.to_owned()),
            (Some(_), None) => return Err(Error::file(location, "no buckets are set up")),
        };
        let path = Path::parse(key).map_err(|error| Error::file(location, error))?;
        Ok((store.map_err(|cause| Error::file(location, cause))?, path))
    }

    /// All of a file.
    pub async fn read(&self, location: &Location) -> Result<Bytes> {
        let (store, path) = self.store(location)?;
        let read = async { store.get(&path).await?.bytes().await };
        read.await.map_err(|error| failure(location, &error))
    }

    /// Just these bytes of a file.
    pub async fn read_range(&self, location: &Location, range: Range<u64>) -> Result<Bytes> {
        let (store, path) = self.store(location)?;
        let bytes = store
            .get_range(&path, range.clone())
            .await
            .map_err(|error| failure(location, &error))?;
        match bytes.len() as u64 == range.end - range.start {
            true => Ok(bytes),
            false => Err(Error::file(location, "it is cut short")),
        }
    }

    /// Writes a file durably.
    pub async fn write(&self, location: &Location, bytes: impl Into<Bytes>) -> Result<()> {
        let (store, path) = self.store(location)?;
        store.put(&path, bytes.into().into()).await.map_err(|error| failure(location, &error))?;
        self.sync(location).await
    }

    /// Waits until a file that was written through its [store](Self::store) would outlast a power cut.
    pub async fn sync(&self, location: &Location) -> Result<()> {
        // Its folder may be new, and so may the table's and the warehouse.
        on_disk(location, |path| {
            path.ancestors().take(4).try_for_each(|one| fs::File::open(one)?.sync_all())
        })
        .await
        .map(drop)
    }

    /// Removes a file, if it is there.
    pub async fn delete(&self, location: &Location) -> Result<()> {
        let remove = |path: &std::path::Path| match fs::remove_file(path) {
            Err(error) if error.kind() != io::ErrorKind::NotFound => Err(error),
            // The folders go with their last file.
            _ => Ok(_ = path.ancestors().skip(1).take(2).try_for_each(fs::remove_dir)),
        };
        if on_disk(location, remove).await?.is_none() {
            let (store, path) = self.store(location)?;
            store.delete(&path).await.map_err(|error| failure(location, &error))?;
        }
        Ok(())
    }

    /// The file at a location, or all files in the folder there and below it, in order. It is empty if
    /// there is neither.
    pub async fn list(&self, location: &Location) -> Result<Vec<Entry>> {
        let root = location.clone();
        let walked = on_disk(location, move |path| {
            let mut entries = Vec::new();
            walk(path, root, 0, &mut entries).map(|()| entries)
        });
        let mut entries = match walked.await? {
            Some(entries) => entries,
            None => self.list_bucket(location).await?,
        };
        entries.sort_by(|a, b| a.location.cmp(&b.location));
        Ok(entries)
    }

    async fn list_bucket(&self, location: &Location) -> Result<Vec<Entry>> {
        let (store, path) = self.store(location)?;
        let entry = |location, meta: ObjectMeta| Entry {
            location,
            size: meta.size,
            modified: meta.last_modified.into(),
            tag: meta.e_tag.unwrap_or_else(|| meta.last_modified.to_string()),
        };
        if !path.as_ref().is_empty() {
            match store.head(&path).await {
                Ok(meta) => return Ok(vec![entry(location.clone(), meta)]),
                Err(object_store::Error::NotFound { .. }) => {}
                Err(error) => return Err(failure(location, &error)),
            }
        }
        let found = store.list(Some(&path)).map_ok(|meta| {
            let below = meta.location.as_ref()[path.as_ref().len()..].trim_start_matches('/');
            entry(location.join(below), meta)
        });
        found.try_collect().await.map_err(|error| failure(location, &error))
    }
}

/// Unlike an object store's listing, this has the halves of files that a killed writer has left.
fn walk(
    path: &std::path::Path,
    location: Location,
    depth: usize,
    entries: &mut Vec<Entry>,
) -> io::Result<()> {
    let metadata = match fs::metadata(path) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(()),
        metadata => metadata?,
    };
    if metadata.is_file() {
        let (size, modified) = (metadata.len(), metadata.modified()?);
        let tag = format!(
            "{size}@{}",
            modified.duration_since(UNIX_EPOCH).unwrap_or_default().as_nanos()
        );
        entries.push(Entry { location, size, modified, tag });
    } else if depth == MAX_DEPTH {
        return Err(io::Error::other("its folders are nested more than 32 deep"));
    } else if metadata.is_dir() {
        for child in fs::read_dir(path)? {
            let child = child?;
            walk(
                &child.path(),
                location.join(&child.file_name().to_string_lossy()),
                depth + 1,
                entries,
            )?;
        }
    } else if depth == 0 {
        return Err(io::Error::other(
            "it is a pipe or a device, and only files can be read twice; save it first",
        ));
    }
    Ok(())
}

/// Does blocking work on a location's path, if it has one.
async fn on_disk<T: Send + 'static>(
    location: &Location,
    work: impl FnOnce(&std::path::Path) -> io::Result<T> + Send + 'static,
) -> Result<Option<T>> {
    let Some(path) = location.path().map(ToOwned::to_owned) else { return Ok(None) };
    let outcome = tokio::task::spawn_blocking(move || work(&path)).await;
    outcome
        .map_err(io::Error::other)
        .flatten()
        .map(Some)
        .map_err(|error| Error::file(location, error))
}

pub(crate) fn failure(location: &Location, error: &object_store::Error) -> Error {
    match error {
        object_store::Error::NotFound { .. } => Error::file(location, "it is not there"),
        object_store::Error::PermissionDenied { .. }
        | object_store::Error::Unauthenticated { .. } => Error::file(
            location,
            "access is denied; check the keys of its connection, or the AWS_* variables",
        ),
        _ => Error::file(location, error),
    }
}

impl fmt::Debug for Storage {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Storage").finish_non_exhaustive()
    }
}
