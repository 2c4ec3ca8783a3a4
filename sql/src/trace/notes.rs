//! The pen of a plan that runs on a cluster.
//!
//! Each task writes what it notes to a file, and gives out stamps that have its number in them. Where the rows
//! arrive, the real pen is taken through the files that their stamps lead to. So a task that was lost or run twice counts
//! just as far as its rows do.

use std::collections::HashMap;
use std::io::{self, BufReader, Read, Seek, Write};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use arrow::array::{ArrayRef, AsArray, RecordBatch, UInt64Array};
use arrow::datatypes::UInt64Type;
use datafusion::logical_expr::{AggregateUDF, ScalarUDF};
use futures::TryStreamExt;
use object_store::ObjectStoreExt;
use parking_lot::Mutex;
use propnet_lake::{Location, Storage};
use propnet_provenance::bulk::Space;
use propnet_runtime::hooks::BulkPen;
use tempfile::SpooledTempFile;
use tokio::runtime::Handle;

use super::Pen;
use crate::dialect::one_row;
use crate::error::{Error, Result};
use crate::lineage::upload;
use crate::session::blocking;

/// A file has this, the number of its task's stamps, and then runs of edges in zstd. A run is its length and
/// the stamps that were made and used, each as its difference from the one before. All have eight bytes.
const VERSION: u8 = 1;
/// A task's stamp is these bits, its number in 28, and a count in 32.
const FOREIGN: u64 = 0xf << 60;
const RUN_EDGES: usize = 1 << 16;
const MEMORY_BYTES: usize = 8 << 20;

/// What one task notes.
#[derive(Clone)]
pub struct Notes(Arc<Pad>);

struct Pad {
    task: u32,
    stamps: AtomicU64,
    file: Mutex<io::Result<Option<zstd::Encoder<'static, SpooledTempFile>>>>,
}

impl Notes {
    /// Those of the task with a number, which no other of its job has, nor another attempt at it.
    pub fn of_task(task: u32) -> Self {
        Self(Arc::new(Pad { task, stamps: AtomicU64::new(0), file: Mutex::new(Ok(None)) }))
    }

    /// The function with a name, if it is one that plans are given and DataFusion lacks.
    pub fn function(&self, name: &str) -> Option<ScalarUDF> {
        Pen(self.0.clone())
            .function(name)
            .or(Some(one_row::function()).filter(|own| own.name() == name))
    }

    /// The same of aggregates.
    pub fn aggregate(&self, name: &str) -> Option<AggregateUDF> {
        Some(Pen(self.0.clone()).gather()).filter(|own| own.name() == name)
    }

    /// Puts them in their job's folder. That must be done before the task counts as done.
    pub async fn store(&self, storage: &Storage, folder: &Location) -> Result<()> {
        let (task, stamps) = (self.0.task, self.0.stamps.load(Ordering::Relaxed));
        if stamps == 0 {
            return Ok(());
        } else if stamps >> 32 > 0 || task >> 28 > 0 {
            return Err(Error::refused(
                "a task has over 4 billion partial results; raise target_partitions",
            ));
        }
        let file = std::mem::replace(&mut *self.0.file.lock(), Ok(None))?;
        let mut edges = file.map_or_else(new_file, Ok)?.finish()?;
        edges.rewind()?;
        let header = io::Cursor::new([&[VERSION][..], &stamps.to_le_bytes()].concat());
        upload(storage, &folder.join(&task.to_string()), header.chain(edges)).await
    }

    /// Whether a task's stamps can be told from those of a table's records.
    pub(crate) fn can_tell_apart(space: Space) -> bool {
        space.stamp(0) < FOREIGN
    }
}

fn new_file() -> io::Result<zstd::Encoder<'static, SpooledTempFile>> {
    zstd::Encoder::new(SpooledTempFile::new(MEMORY_BYTES), 1)
}

impl BulkPen for Pad {
    fn fresh(&self, count: usize) -> u64 {
        FOREIGN
            | u64::from(self.task) << 32
            | self.stamps.fetch_add(count as u64, Ordering::Relaxed)
    }

    fn derived(&self, made: &[u64], used: &[u64]) {
        for (made, used) in made.chunks(RUN_EDGES).zip(used.chunks(RUN_EDGES)) {
            let (mut run, mut last) = ((made.len() as u64).to_le_bytes().to_vec(), 0);
            for &stamp in made.iter().chain(used) {
                run.extend(stamp.wrapping_sub(std::mem::replace(&mut last, stamp)).to_le_bytes());
            }
            let mut file = self.file.lock();
            *file = std::mem::replace(&mut *file, Ok(None)).and_then(|open| {
                let mut open = open.map_or_else(new_file, Ok)?;
                open.write_all(&run).map(|()| Some(open))
            });
        }
    }

    fn replaced(&self, _: &[u64], _: &[u64]) {
        *self.file.lock() = Err(io::Error::other("rows are replaced only where they are written"));
    }
}

/// Takes a pen through the notes of a job's tasks.
pub(crate) struct Replay {
    pen: Pen,
    storage: Storage,
    folder: Location,
    /// For each task that has been come to: the pen's stamp for its first, and how many it has.
    tasks: HashMap<u64, (u64, u64)>,
}

impl Replay {
    pub fn new(pen: Pen, storage: Storage, folder: Location) -> Self {
        Self { pen, storage, folder, tasks: HashMap::new() }
    }

    /// The rows with the pen's own stamps, which are in the columns after the first `width`.
    pub async fn adopt(mut self, batch: RecordBatch, width: usize) -> Result<(Self, RecordBatch)> {
        blocking(move || {
            let mut columns = batch.columns().to_vec();
            for column in &mut columns[width..] {
                let stamps = column.as_primitive::<UInt64Type>().iter();
                let own = stamps.map(|stamp| stamp.map(|stamp| self.own(stamp)).transpose());
                *column = Arc::new(own.collect::<Result<UInt64Array>>()?) as ArrayRef;
            }
            Ok((self, RecordBatch::try_new(batch.schema(), columns)?))
        })
        .await
    }

    fn own(&mut self, stamp: u64) -> Result<u64> {
        if stamp < FOREIGN {
            return Ok(stamp);
        }
        let (task, number) = ((stamp - FOREIGN) >> 32, u64::from(stamp as u32));
        let (first, count) = match self.tasks.get(&task) {
            Some(&known) => known,
            None => self.replay(task)?,
        };
        (number < count).then_some(first + number).ok_or_else(|| self.damaged(task))
    }

    /// What a run of edges leads to is gone through before that run is noted.
    fn replay(&mut self, task: u64) -> Result<(u64, u64)> {
        let (mut file, mut header) = (self.download(task)?, [0; 9]);
        file.read_exact(&mut header).map_err(|_| self.damaged(task))?;
        let [VERSION, count @ ..] = header else { return Err(self.damaged(task)) };
        let count = u32::try_from(u64::from_le_bytes(count)).map_err(|_| self.damaged(task))?;
        let known = (self.pen.0.fresh(count as usize), count.into());
        self.tasks.insert(task, known);
        let mut edges = BufReader::new(zstd::Decoder::new(file)?);
        while let Some(mut run) = next_run(&mut edges).map_err(|_| self.damaged(task))? {
            for stamp in &mut run {
                *stamp = self.own(*stamp)?;
            }
            let (made, used) = run.split_at(run.len() / 2);
            self.pen.0.derived(made, used);
        }
        Ok(known)
    }

    fn download(&self, task: u64) -> Result<SpooledTempFile> {
        let location = self.folder.join(&task.to_string());
        let ((store, path), mut file) =
            (self.storage.store(&location)?, SpooledTempFile::new(MEMORY_BYTES));
        let downloading = async {
            let mut bytes = store.get(&path).await?.into_stream();
            while let Some(some) = bytes.try_next().await? {
                file.write_all(&some)?;
            }
            file.rewind()
        };
        Handle::current().block_on(downloading).map_err(|error| {
            Error::file(&location, format!("a task's lineage cannot be read; the cluster and this machine must share the table's storage: {error}"))
        })?;
        Ok(file)
    }

    fn damaged(&self, task: u64) -> Error {
        Error::file(
            &self.folder.join(&task.to_string()),
            "it is damaged, or is from another release",
        )
    }
}

fn next_run(edges: &mut impl io::BufRead) -> io::Result<Option<Vec<u64>>> {
    if edges.fill_buf()?.is_empty() {
        return Ok(None);
    }
    let (mut length, mut last) = ([0; 8], 0_u64);
    edges.read_exact(&mut length)?;
    let length = usize::try_from(u64::from_le_bytes(length)).ok().filter(|&own| own <= RUN_EDGES);
    let mut bytes = vec![0; 16 * length.ok_or(io::ErrorKind::InvalidData)?];
    edges.read_exact(&mut bytes)?;
    let stamps = bytes.as_chunks().0.iter().map(|&step| {
        last = last.wrapping_add(u64::from_le_bytes(step));
        last
    });
    Ok(Some(stamps.collect()))
}

impl std::fmt::Debug for Notes {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_tuple("Notes").field(&self.0.task).finish()
    }
}
