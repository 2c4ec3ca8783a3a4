//! An engine, with the thread that does its upkeep.

use std::sync::Arc;
use std::sync::mpsc::{self, RecvTimeoutError, Sender};
use std::thread::{self, JoinHandle};

use propnet_runtime::Network;
use propnet_runtime::hooks::{Permit, Refusal, Service};

use crate::engine::Engine;
use crate::request::{self, Context, Request};
use crate::socket::Listener;
use crate::{Error, Result};

/// Dropping it waits for local callers and for the thread, and closes the store.
pub(crate) struct Running {
    pub engine: Arc<Engine>,
    pub listener: Option<Listener>,
    keeper: Option<(Sender<()>, JoinHandle<()>)>,
}

impl Running {
    pub fn start(engine: Engine) -> Result<Self> {
        let (engine, (stop, stopped)) = (Arc::new(engine), mpsc::channel());
        let kept = Arc::clone(&engine);
        let keep = move || {
            let mut last = Ok(());
            while stopped.recv_timeout(kept.period()) == Err(RecvTimeoutError::Timeout) {
                let outcome = kept.upkeep();
                if let Some(error) = outcome.as_ref().err().filter(|_| outcome != last) {
                    tracing::warn!(%error, "the key-value store's upkeep has failed, and is tried again");
                }
                last = outcome;
            }
        };
        let thread = thread::Builder::new().name("propnet kv".to_owned()).spawn(keep);
        Ok(Self {
            engine,
            listener: None,
            keeper: Some((stop, thread.map_err(Error::unavailable)?)),
        })
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        self.listener.take();
        if let Some((stop, thread)) = self.keeper.take() {
            drop(stop);
            let _ = thread.join();
        }
        if let Err(error) = self.engine.close() {
            tracing::warn!(%error, "the key-value store was not closed cleanly");
        }
    }
}

impl Service for Running {
    fn call(
        &self,
        _: &Network,
        caller: &dyn Permit,
        request: &[u8],
    ) -> std::result::Result<Vec<u8>, Refusal> {
        let answer =
            request::decode(request).and_then(
                |(context, request): (Context, Request)| match context.accessor {
                    Some(_) => Err(Error::Invalid(
                        "a remote accessor is the name in its certificate".to_owned(),
                    )),
                    None => self.engine.handle(caller, &context, request),
                },
            );
        Ok(request::encode(&answer))
    }
}
