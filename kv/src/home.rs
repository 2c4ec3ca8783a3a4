//! A store in a folder, which this process opens unless another has.

use std::path::PathBuf;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use parking_lot::Mutex;

use crate::engine::Owner;
use crate::replica::{self, Replica};
use crate::request::{Context, Request, Response};
use crate::running::Running;
use crate::{Result, socket};

/// Another process may take this long to open a large store, and answers only then.
const PATIENCE: Duration = Duration::from_secs(300);

pub(crate) struct Home {
    folder: PathBuf,
    own: OnceLock<Arc<Running>>,
    opening: Mutex<()>,
}

impl Home {
    pub fn new(folder: PathBuf) -> Self {
        Self { folder, own: OnceLock::new(), opening: Mutex::default() }
    }

    pub fn call(&self, owner: &Owner, context: &Context, request: Request) -> Result<Response> {
        if self.own.get().is_none() {
            let answer = replica::patiently(&self.folder, PATIENCE, || {
                match socket::call(&self.folder, context, &request) {
                    Some(answer) => answer.map(|answer| Some(Some(answer))),
                    None => Ok(self.open()?.then_some(None)),
                }
            })?;
            if let Some(answer) = answer {
                return Ok(answer);
            }
        }
        self.own.wait().engine.handle(owner, context, request)
    }

    /// Says whether this process has it now.
    fn open(&self) -> Result<bool> {
        let _opening = self.opening.lock();
        if self.own.get().is_none()
            && let Some(replica) = Replica::try_open(&self.folder)?
        {
            self.own.get_or_init(|| replica.into_running());
        }
        Ok(self.own.get().is_some())
    }
}
