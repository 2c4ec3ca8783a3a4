//! Waiting for a network client, from a caller that may have no async runtime or may be inside one.

use std::sync::LazyLock;
use std::{future, io, thread};

use propnet_runtime::Wait;
use tokio::runtime::{Builder, Handle};
use tokio::task::coop::unconstrained;

/// One thread carries the I/O of every client in the process.
static RUNTIME: LazyLock<Result<Handle, String>> =
    LazyLock::new(|| start().map_err(|error| format!("cannot start a thread for I/O: {error}")));

fn start() -> io::Result<Handle> {
    let runtime = Builder::new_current_thread().enable_all().build()?;
    let handle = runtime.handle().clone();
    let run = move || runtime.block_on(future::pending::<()>());
    thread::Builder::new().name("propnet kv I/O".to_owned()).spawn(run).map(|_| handle)
}

/// Polls a future on this thread. The outer error is that there is no runtime for it.
pub(crate) fn block_on<T>(future: impl Future<Output = T>) -> Result<T, String> {
    let _entered = RUNTIME.as_ref()?.enter();
    // Within a task, tokio would have it yield to a scheduler that this call is blocking.
    Ok(unconstrained(future).wait())
}
