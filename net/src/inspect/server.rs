//! A host's answers to a client.

use std::future::poll_fn;
use std::sync::Arc;
use std::task::{Context, Poll, Waker};

use propnet_runtime::Network;
use propnet_runtime::hooks::{self, CellId, Inspector, Permit, Refusal, Right};
use quinn::{RecvStream, SendStream};
use serde_bytes::ByteBuf;
use tokio::task::spawn_blocking;
use tokio::time::timeout;

use super::{Admission, Channel, HostInfo, Reply, Request, listing};
use crate::driver::{Driver, HANDSHAKE};
use crate::grants::HostGrants;
use crate::host::{AdmitError, Verdict};
use crate::protocol::Standing;

const MAX_REQUEST: usize = 64 << 10;
const MAX_SESSION_REQUEST: usize = 16 << 20;

/// Answers one request. If that fails, the client has gone or sent nonsense, and is left to it.
pub(crate) async fn serve(driver: &Driver, caller: &str, streams: (SendStream, RecvStream)) {
    let mut call = Call { driver, caller, channel: Channel::new(streams, MAX_REQUEST) };
    let last = match call.answer().await {
        Ok(()) => Reply::Done,
        Err(Unanswered::Refused(refusal)) => Reply::Refused(refusal),
        Err(Unanswered::ShutOut) => Reply::ShutOut(caller.to_owned()),
    };
    let mut channel = call.channel;
    if channel.send(&last).await.is_ok() && channel.send.finish().is_ok() {
        // Closing any sooner could drop what is unsent.
        let _ = channel.send.stopped().await;
    }
}

struct Call<'a> {
    driver: &'a Driver,
    caller: &'a str,
    channel: Channel,
}

enum Unanswered {
    Refused(Refusal),
    ShutOut,
}

impl<E: Into<Refusal>> From<E> for Unanswered {
    fn from(refusal: E) -> Self {
        Self::Refused(refusal.into())
    }
}

impl Call<'_> {
    async fn answer(&mut self) -> Result<(), Unanswered> {
        let request = timeout(HANDSHAKE, self.channel.receive()).await;
        let request = request.unwrap_or_else(|_| Err("it takes too long to arrive".to_owned()));
        let request = request.map_err(|why| failed(format!("the request is refused: {why}")))?;
        let (network, caller) = (self.driver.network.clone(), self.grants()?);
        let replies = match request {
            Request::Cells => blocking(move || Ok(cells(&network, &caller))).await?,
            Request::Call(request) => blocking(move || call(&network, &caller, &request)).await?,
            Request::Watch { cell, follow } => return self.watch(&cell, follow).await,
            Request::Session(service) => return self.session(&service).await,
            Request::Graph => {
                let hosts = self.hosts();
                blocking(move || Ok(graph(&network, &caller, hosts))).await?
            }
            Request::Page { cell, search, skip, limit } => {
                let cell = self.readable(&cell)?;
                let page =
                    move |network: Inspector| listing::page(network, cell, &search, skip, limit);
                blocking(move || Ok(vec![Reply::Page(hooks::inspect(&network, page))])).await?
            }
            Request::Hosts => self.hosts().into_iter().map(Reply::Host).collect(),
            Request::ShutOut(name) => vec![self.decide(&caller, &name, Verdict::ShutOut).await?],
            Request::Admit(name) => vec![self.decide(&caller, &name, Verdict::Admit).await?],
        };
        for reply in replies {
            self.channel.send(&reply).await.map_err(failed)?;
        }
        Ok(())
    }

    /// What the caller may do as of now.
    fn grants(&self) -> Result<HostGrants, Unanswered> {
        match self.driver.is_shut_out(self.caller) {
            true => Err(Unanswered::ShutOut),
            false => Ok(self.driver.grants().of(self.caller)),
        }
    }

    /// Answers calls until the caller goes, or one is refused.
    async fn session(&mut self, name: &str) -> Result<(), Unanswered> {
        let service = self.driver.services.read().get(name).cloned();
        let service = service.ok_or_else(|| failed(format!("it does not serve {name}")))?;
        self.channel.limit = MAX_SESSION_REQUEST;
        let mut replies = Vec::new();
        loop {
            for reply in replies.into_iter().chain([Reply::Done]) {
                self.channel.send(&reply).await.map_err(failed)?;
            }
            self.channel.received = 0;
            let request: ByteBuf = self.channel.receive().await.map_err(failed)?;
            let (network, caller) = (self.driver.network.clone(), self.grants()?);
            let service = Arc::clone(&service);
            let answer = move || service.call(&network, &caller, &request).map(|all| pieces(&all));
            replies = blocking(answer).await?;
        }
    }

    /// The cell with a name, if the caller may read it.
    fn readable(&self, cell: &str) -> Result<CellId, Unanswered> {
        self.grants()?.check(Right::Read, cell)?;
        let found = hooks::inspect(&self.driver.network, |network| {
            network.cells().find(|listed| *listed.name == *cell)
        });
        Ok(found
            .ok_or_else(|| failed(format!("no cell is named {cell:?}; `cells` lists them")))?
            .id)
    }

    async fn watch(&mut self, cell: &str, follow: bool) -> Result<(), Unanswered> {
        let mut watch = hooks::watch(&self.driver.network, self.readable(cell)?);
        loop {
            let waiting = watch.poll_next(&mut Context::from_waker(Waker::noop()));
            let (key, value) = match waiting {
                Poll::Ready(element) => element,
                Poll::Pending if follow => poll_fn(|context| watch.poll_next(context)).await,
                Poll::Pending => return Ok(()),
            };
            // A watch may outlast the grant that it began under.
            self.grants()?.check(Right::Read, cell)?;
            let element = Reply::Element(key.to_string(), value.to_string());
            self.channel.send(&element).await.map_err(failed)?;
        }
    }

    fn hosts(&self) -> Vec<HostInfo> {
        let own =
            HostInfo { name: self.driver.name.clone(), standing: Standing::Member, linked: None };
        let others = self.driver.with_node(|node| node.members()).into_iter().map(|member| {
            HostInfo { name: member.name, standing: member.standing, linked: Some(member.linked) }
        });
        std::iter::once(own).chain(others).collect()
    }

    async fn decide(
        &self,
        caller: &HostGrants,
        name: &str,
        verdict: Verdict,
    ) -> Result<Reply, Refusal> {
        let standing =
            || self.hosts().iter().find(|host| host.name == name).map(|host| host.standing);
        let before = standing();
        verdict.give(self.driver, caller, name).map_err(|error| match error {
            AdmitError::Denied(denied) => Refusal::Denied(denied),
            other => failed(other),
        })?;
        let pending = self.driver.flush().await.map(|outstanding| outstanding.to_string());
        self.driver.network.saved().await.map_err(failed)?;
        Ok(Reply::Admission(Admission { before, after: standing(), pending }))
    }
}

/// The answer of the network's service, in pieces.
fn call(network: &Network, caller: &HostGrants, request: &[u8]) -> Result<Vec<Reply>, Refusal> {
    let service = hooks::service(network)
        .ok_or_else(|| failed("the network was started without the rewrite"))?;
    service.call(network, caller, request).map(|answer| pieces(&answer))
}

fn pieces(answer: &[u8]) -> Vec<Reply> {
    answer.chunks(1 << 20).map(|piece| Reply::Answer(piece.to_vec().into())).collect()
}

fn cells(network: &Network, caller: &HostGrants) -> Vec<Reply> {
    let cells = hooks::inspect(network, |network| listing::cells(network, caller));
    cells.into_iter().map(|(_, cell)| Reply::Cell(cell)).collect()
}

fn graph(network: &Network, caller: &HostGrants, hosts: Vec<HostInfo>) -> Vec<Reply> {
    hooks::inspect(network, |network| {
        let cells = listing::cells(network, caller);
        let propagators = listing::propagators(network, &cells).into_iter().map(Reply::Propagator);
        let replies = [Reply::Name(network.name().to_string())].into_iter().chain(propagators);
        let cells = cells.into_iter().map(|(_, cell)| Reply::Cell(cell));
        replies.chain(cells).chain(hosts.into_iter().map(Reply::Host)).collect()
    })
}

/// Work that may be long must not hold up the host's links.
async fn blocking(
    work: impl FnOnce() -> Result<Vec<Reply>, Refusal> + Send + 'static,
) -> Result<Vec<Reply>, Refusal> {
    spawn_blocking(work).await.map_err(failed)?
}

fn failed(reason: impl ToString) -> Refusal {
    Refusal::Failed(reason.to_string())
}
