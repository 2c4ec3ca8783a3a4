//! Files of edges, in the `lineage` folder of each table.

use std::collections::HashMap;
use std::io::{self, BufWriter, Read, Seek, Write};
use std::ops::Range;

use object_store::buffered;
use parking_lot::Mutex;
use propnet_lake::{Location, Storage, Table};
use propnet_provenance::bulk::{self, Edges, ReadAt, Space};
use tempfile::SpooledTempFile;
use tokio::runtime::Handle;
use uuid::Uuid;

use crate::Engine;
use crate::error::{Error, Result};
use crate::session::blocking;

const CHUNK_BYTES: usize = 8 << 20;

/// For use from a thread that may block.
pub(crate) struct Shelf {
    engine: Engine,
    pub runtime: Handle,
    folders: Mutex<HashMap<Space, Location>>,
}

struct File {
    storage: Storage,
    runtime: Handle,
    location: Location,
    size: u64,
}

impl Shelf {
    pub fn new(engine: &Engine) -> Self {
        Self { engine: engine.clone(), runtime: Handle::current(), folders: Mutex::default() }
    }

    fn locate(&self, space: Space, name: &str) -> io::Result<Location> {
        let mut folders = self.folders.lock();
        if !folders.contains_key(&space) {
            let found = self
                .runtime
                .block_on(self.engine.lake().identify(space.number()))
                .map_err(io::Error::other)?;
            folders.extend(found.map(|(_, folder)| (space, folder)));
        }
        folders
            .get(&space)
            .map(|folder| Table::attachment(folder, name))
            .ok_or_else(|| io::Error::other("its table is not in the catalog"))
    }
}

impl bulk::Shelf for Shelf {
    fn open(&self, space: Space, name: &str) -> io::Result<Edges> {
        let (storage, location) = (self.engine.storage().clone(), self.locate(space, name)?);
        let listed = self.runtime.block_on(storage.list(&location)).map_err(cause)?;
        let size = listed.first().ok_or_else(|| io::Error::other("it is not there"))?.size;
        Edges::open(File { storage, runtime: self.runtime.clone(), location, size })
    }

    fn describe(&self, space: Space, name: &str) -> String {
        self.locate(space, name).map_or_else(|_| name.to_owned(), |location| location.to_string())
    }
}

impl ReadAt for File {
    fn size(&self) -> u64 {
        self.size
    }

    fn read_at(&self, range: Range<u64>) -> io::Result<Vec<u8>> {
        Ok(self
            .runtime
            .block_on(self.storage.read_range(&self.location, range))
            .map_err(cause)?
            .into())
    }
}

/// The walk adds the file's name.
fn cause(error: propnet_lake::Error) -> io::Error {
    match error {
        propnet_lake::Error::File { cause, .. } => io::Error::other(cause),
        other => io::Error::other(other),
    }
}

impl Engine {
    /// Walks lineage on a thread that may block.
    pub(crate) async fn walk<T: Send + 'static>(
        &self,
        walk: impl FnOnce(&Shelf) -> io::Result<T> + Send + 'static,
    ) -> Result<T> {
        let shelf = Shelf::new(self);
        blocking(move || Ok(walk(&shelf)?)).await
    }

    /// Stores what `write` writes as a new file of edges in a table's folder, and gives its name.
    pub(crate) async fn shelve(
        &self,
        folder: &Location,
        write: impl FnOnce(&mut dyn Write) -> io::Result<()> + Send + 'static,
    ) -> Result<String> {
        let name = format!("{}.edges", Uuid::new_v4().simple());
        let (location, scratch) =
            (Table::attachment(folder, &name), self.0.scratch.path().to_owned());
        let spool = blocking(move || {
            let mut spool = SpooledTempFile::new_in(CHUNK_BYTES, scratch);
            write(&mut BufWriter::new(&mut spool))?;
            spool.rewind()?;
            Ok(spool)
        })
        .await?;
        upload(self.storage(), &location, spool).await.map(|()| name)
    }
}

/// Writes a file durably, a part at a time.
pub(crate) async fn upload(
    storage: &Storage,
    location: &Location,
    mut bytes: impl Read,
) -> Result<()> {
    let (store, path) = storage.store(location)?;
    let mut upload = buffered::BufWriter::new(store, path);
    let uploading = async {
        let mut chunk = Vec::new();
        while bytes.by_ref().take(CHUNK_BYTES as u64).read_to_end(&mut chunk)? > 0 {
            upload.put(std::mem::take(&mut chunk).into()).await?;
        }
        tokio::io::AsyncWriteExt::shutdown(&mut upload).await
    };
    uploading.await.map_err(|error| Error::file(location, error))?;
    Ok(storage.sync(location).await?)
}
