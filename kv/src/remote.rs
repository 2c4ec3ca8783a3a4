//! A store that a host serves.

use parking_lot::Mutex;
use propnet_net::inspect::{CallError, Client, Session};
use propnet_runtime::Denied;
use propnet_runtime::hooks::Refusal;

use crate::request::{self, Context, Request, Response};
use crate::{Error, NAME, Result, reactor};

/// Each thread that calls at the same time has a connection of its own.
pub(crate) struct Remote {
    client: Client,
    idle: Mutex<Vec<Session>>,
}

impl Remote {
    pub fn new(client: Client) -> Self {
        Self { client, idle: Mutex::default() }
    }

    pub fn call(&self, context: &Context, request: &Request) -> Result<Response> {
        let request = request::encode(&(context, request));
        let idle = {
            let mut idle = self.idle.lock();
            idle.retain(Session::is_open);
            idle.pop()
        };
        let call = async {
            let mut session = match idle {
                Some(session) => session,
                None => self.client.session(NAME).await?,
            };
            let answer = session.call(&request).await?;
            self.idle.lock().push(session);
            Ok(answer)
        };
        match reactor::block_on(call).map_err(Error::Unavailable)? {
            Ok(answer) => request::decode(&answer)?,
            Err(CallError::Refused(Refusal::Denied(denied))) => Err(denied.into()),
            Err(error @ CallError::ShutOut(_)) => {
                Err(Error::Denied(Denied::new(error.to_string())))
            }
            Err(error) => Err(Error::unavailable(error)),
        }
    }
}
