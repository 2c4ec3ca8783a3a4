//! Blocking on a future, for programs with no async runtime.

/// Lets a program with no async runtime write `.wait()` where another writes `.await`.
pub trait Wait: IntoFuture + Sized {
    /// Blocks the thread until the future is done. Do not call it from async code.
    fn wait(self) -> Self::Output {
        pollster::block_on(self)
    }
}

impl<F: IntoFuture> Wait for F {}
