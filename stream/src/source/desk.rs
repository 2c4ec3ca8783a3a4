//! Between the thread that reads a stream and whoever wants its records.
//!
//! Each chunk holds a lease on a fixed amount of memory. When that is used up, the thread waits until
//! chunks are dropped, which a query does once it has committed them.

use std::collections::HashMap;
use std::sync::{Arc, mpsc};
use std::thread;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use propnet_sql::part::Home;
use tokio::runtime::Handle;
use tokio::sync::Semaphore;
use tokio::sync::mpsc::{UnboundedReceiver, UnboundedSender, unbounded_channel};

use super::{Partition, Stretch};
use crate::Result;
use crate::chunk::Chunk;

/// How much may have been decoded and not yet dropped.
pub(crate) const BACKLOG_BYTES: usize = 32 << 20;
/// Records are handed on once there are so many, or they had so many bytes.
pub(crate) const CHUNK_RECORDS: usize = 16 << 10;
pub(crate) const CHUNK_BYTES: usize = 4 << 20;

/// For each file that has been read to its end: its size then, and the number of its next record.
type Ends = Arc<Mutex<HashMap<i32, (u64, u64)>>>;

/// How a stream is read. By default that is to the end of what has been asked for, in any order of its partitions.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Pace {
    /// Whether to wait for more records at the end. It can then be given more to read.
    pub follows: bool,
    /// Whether to take from all partitions in turn, since one that is behind holds windows open.
    pub is_abreast: bool,
}

/// The end for whoever wants the records. The thread stops when it is dropped.
pub(crate) struct Reader {
    orders: mpsc::Sender<Stretch>,
    /// Each comes with the time at which its first record was read. After a failure comes nothing.
    pub chunks: UnboundedReceiver<Result<(Chunk, Instant)>>,
    ends: Ends,
}

/// The end for the thread.
pub(crate) struct Desk {
    /// Whether to wait for more at the end.
    pub follows: bool,
    pub home: Home,
    pub runtime: Handle,
    orders: mpsc::Receiver<Stretch>,
    chunks: UnboundedSender<Result<(Chunk, Instant)>>,
    memory: Arc<Semaphore>,
    ends: Ends,
}

impl Reader {
    pub(super) fn start(
        home: &Home,
        stretches: Vec<Stretch>,
        follows: bool,
        read: impl FnOnce(&Desk) -> Result<()> + Send + 'static,
    ) -> Result<Self> {
        let ((orders, given), (found, chunks)) = (mpsc::channel(), unbounded_channel());
        let memory = Arc::new(Semaphore::new(BACKLOG_BYTES));
        let desk = Desk {
            follows,
            home: home.clone(),
            runtime: Handle::current(),
            orders: given,
            chunks: found,
            memory,
            ends: Ends::default(),
        };
        let reader = Self { orders, chunks, ends: Arc::clone(&desk.ends) };
        stretches.into_iter().for_each(|stretch| reader.add(stretch));
        thread::Builder::new().name("propnet-reader".to_owned()).spawn(move || {
            // A panic must not pass for the end of the records.
            let outcome = std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| read(&desk)));
            let panicked =
                || Err(propnet_sql::Error::Refused("the stream's reader has failed".to_owned()));
            if let Err(error) = outcome.unwrap_or_else(|_| panicked()) {
                let _ = desk.chunks.send(Err(error));
            }
        })?;
        Ok(reader)
    }

    /// Has it read another partition, or read on in a file that has grown.
    pub fn add(&self, stretch: Stretch) {
        let _ = self.orders.send(stretch);
    }

    /// The number after a file's last record, if it has read all that the file has.
    pub fn end_of(&self, partition: &Partition) -> Option<u64> {
        let (size, next) = *self.ends.lock().get(&partition.number)?;
        (partition.file.as_ref()?.size == size).then_some(next)
    }
}

impl Desk {
    pub fn is_wanted(&self) -> bool {
        !self.chunks.is_closed()
    }

    /// What it has been given to read since it last looked. It waits so long for the first.
    pub fn take(&self, patience: Duration) -> Vec<Stretch> {
        self.orders.recv_timeout(patience).into_iter().chain(self.orders.try_iter()).collect()
    }

    /// Notes that it has read all that a file has, and has handed that on.
    pub fn note_end(&self, partition: &Partition, next: u64) {
        let end = partition.file.as_ref().map(|file| (partition.number, (file.size, next)));
        self.ends.lock().extend(end);
    }

    /// It blocks while there is no room.
    pub fn hand_on(&self, mut chunk: Chunk, since: Instant) {
        self.home.note_read(chunk.records());
        let lease = Arc::clone(&self.memory)
            .acquire_many_owned(chunk.bytes().min(BACKLOG_BYTES / 2) as u32);
        chunk.lease = self.runtime.block_on(lease).ok().map(Arc::new);
        let _ = self.chunks.send(Ok((chunk, since)));
    }
}
