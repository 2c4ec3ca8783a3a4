//! The tokio runtime that both ends of a link share, ours and bare quinn's alike.

use tokio::runtime::Builder;

use crate::Result;
use crate::outcome::Outcome;

#[derive(Clone, Copy)]
pub enum Executor {
    CurrentThread,
    MultiThread,
}

impl Executor {
    pub fn run(
        self,
        trial: impl Future<Output = Result<Outcome>> + Send + 'static,
    ) -> Result<Outcome> {
        let mut builder = match self {
            Self::CurrentThread => Builder::new_current_thread(),
            Self::MultiThread => Builder::new_multi_thread(),
        };
        let runtime = builder.enable_all().build()?;
        // As a task it runs on a worker, which spares each answer a hop to the main thread.
        runtime.block_on(runtime.spawn(trial))?
    }
}
