//! Staying within the memory limit.

use std::fmt;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use datafusion::common::resources_err;
use datafusion::config::ExecutionOptions;
use datafusion::execution::memory_pool::{
    MemoryConsumer, MemoryLimit, MemoryPool, MemoryReservation,
};
use datafusion::execution::runtime_env::RuntimeEnvBuilder;
use datafusion::execution::{SessionState, SessionStateBuilder};

use crate::error::{Error, Result};

/// What an operator needs to get anywhere: a few batches, or a batch of each run that it merges.
const LEAST_SHARE: usize = 8 << 20;
const LEAST_TO_MERGE: usize = 32 << 20;

/// Fits the settings to a limit.
pub(crate) fn fit(execution: &mut ExecutionOptions, limit: usize) {
    execution.target_partitions = execution.target_partitions.min((limit / LEAST_TO_MERGE).max(1));
    execution.sort_spill_reservation_bytes = execution.sort_spill_reservation_bytes.min(limit / 32);
    execution.batch_size = execution.batch_size.min((limit >> 15).max(256));
    // A repartition that spills to two open files can wait on the wrong one for ever
    // (apache/datafusion#24883). This ends each file with its first batch.
    execution.max_spill_file_size_bytes = 0;
}

/// Does some work, and if memory runs out, again with joins that sort: a hash join cannot spill.
pub(crate) async fn within_memory<T, F: Future<Output = Result<T>>>(
    state: &SessionState,
    work: impl Fn(SessionState) -> F,
) -> Result<T> {
    let (outcome, runtime) = (work(state.clone()).await, state.runtime_env());
    let (Err(Error::Memory(_)), MemoryLimit::Finite(limit)) =
        (&outcome, runtime.memory_pool.memory_limit())
    else {
        return outcome;
    };
    let pool = Arc::new(Shares { limit, ..Shares::default() });
    let runtime =
        RuntimeEnvBuilder::from_runtime_env(runtime).with_memory_pool(pool).build_arc()?;
    let mut state =
        SessionStateBuilder::new_from_existing(state.clone()).with_runtime_env(runtime).build();
    let options = state.config_mut().options_mut();
    options.optimizer.prefer_hash_join = false;
    // With one partition, DataFusion joins by hash whatever it is told.
    options.execution.target_partitions = 2;
    options.execution.batch_size = options.execution.batch_size.div_ceil(4);
    work(state).await
}

/// Gives each operator a share that does not depend on what the others hold. In DataFusion's fair
/// pool, a sort that merges its runs takes all that is free, and the one beside it fails.
#[derive(Debug, Default)]
struct Shares {
    limit: usize,
    spillers: AtomicUsize,
    reserved: AtomicUsize,
}

impl MemoryPool for Shares {
    fn name(&self) -> &str {
        "shares"
    }

    fn register(&self, consumer: &MemoryConsumer) {
        self.spillers.fetch_add(consumer.can_spill().into(), Ordering::Relaxed);
    }

    fn unregister(&self, consumer: &MemoryConsumer) {
        self.spillers.fetch_sub(consumer.can_spill().into(), Ordering::Relaxed);
    }

    fn grow(&self, _: &MemoryReservation, bytes: usize) {
        self.reserved.fetch_add(bytes, Ordering::Relaxed);
    }

    fn shrink(&self, _: &MemoryReservation, bytes: usize) {
        self.reserved.fetch_sub(bytes, Ordering::Relaxed);
    }

    fn try_grow(&self, own: &MemoryReservation, bytes: usize) -> datafusion::error::Result<()> {
        let share = match own.consumer().can_spill() {
            true => (self.limit / self.spillers.load(Ordering::Relaxed).max(1)).max(LEAST_SHARE),
            false => (self.limit / 4).max(LEAST_TO_MERGE),
        };
        if own.size() + bytes > share {
            return resources_err!("{} needs over {} MiB", own.consumer().name(), share >> 20);
        }
        self.grow(own, bytes);
        Ok(())
    }

    fn reserved(&self) -> usize {
        self.reserved.load(Ordering::Relaxed)
    }
}

impl fmt::Display for Shares {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "shares of {} bytes", self.limit)
    }
}
