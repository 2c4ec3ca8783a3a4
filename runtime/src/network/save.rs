//! Waiting for the disk.

use std::future::poll_fn;
use std::task::{Poll, Waker};

use super::{Core, Network};
use crate::durable::{Mark, StoreError};

impl Network {
    /// Waits until all that has been told so far is in the network's [store](crate::Options::store),
    /// and outlasts a crash. Callers that wait at the same time share a commit. With no store, it
    /// returns at once.
    ///
    /// # Errors
    ///
    /// If the store cannot be written. The cells keep what they hold.
    pub async fn saved(&self) -> Result<(), StoreError> {
        self.core.saved().await
    }

    /// Writes the store anew, without what nothing needs. That also happens by itself as the store
    /// is written. It takes room for a second copy, and commits wait for it.
    ///
    /// # Errors
    ///
    /// As for [`saved`](Self::saved), and if the copy cannot be made. Saving then goes on.
    pub async fn compact(&self) -> Result<(), StoreError> {
        let Some(durable) = self.core.durable.get() else { return Ok(()) };
        loop {
            let request = durable.ask_for_compaction();
            self.saved().await?;
            if let Some(outcome) = request.get() {
                return outcome.clone();
            }
        }
    }
}

impl Core {
    pub async fn saved(&self) -> Result<(), StoreError> {
        let mark = self.mark();
        poll_fn(|context| self.poll_saved(mark, context.waker())).await
    }

    pub fn mark(&self) -> Mark {
        self.durable.get().map(|durable| durable.mark()).unwrap_or_default()
    }

    pub fn poll_saved(&self, mark: Mark, waker: &Waker) -> Poll<Result<(), StoreError>> {
        self.durable.get().map_or(Poll::Ready(Ok(())), |durable| durable.poll_saved(mark, waker))
    }
}
