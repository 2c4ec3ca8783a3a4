//! Calling on the host of a site.

use propnet_net::inspect::{CallError, Client, Session};
use propnet_net::{Address, Identity};
use propnet_sql::Error;
use serde::de::DeserializeOwned;

use crate::Result;
use crate::protocol::{self, Failure, Request, SERVICE};

/// One connection to a host.
#[derive(Debug)]
pub(crate) struct Line {
    session: Session,
    pub address: std::net::SocketAddr,
}

impl Line {
    pub async fn open(identity: &Identity, address: &str) -> Result<Self> {
        let parsed: Address =
            address.parse().map_err(|error| Error::Refused(format!("{error}")))?;
        let found = parsed
            .resolve()
            .await
            .map_err(|error| Error::Unavailable(format!("{address}: {error}")))?;
        let mut failure = Error::Unavailable(format!("{address} leads nowhere"));
        for address in found {
            let client = Client::new(identity, address)
                .map_err(|error| Error::Refused(error.to_string()))?;
            match client.session(SERVICE).await {
                Ok(session) => return Ok(Self { session, address }),
                Err(error) => failure = failure_of(error),
            }
        }
        Err(failure)
    }

    pub async fn ask<T: DeserializeOwned>(&mut self, request: &Request) -> Result<T> {
        let answer = self.session.call(&protocol::encode(request)?).await.map_err(failure_of)?;
        Ok(protocol::decode::<std::result::Result<T, Failure>>(&answer)??)
    }
}

fn failure_of(error: CallError) -> Error {
    match error {
        CallError::ShutOut(_) => Error::Denied(error.to_string()),
        CallError::Link { .. } => Error::Unavailable(error.to_string()),
        other => Error::Refused(other.to_string()),
    }
}
