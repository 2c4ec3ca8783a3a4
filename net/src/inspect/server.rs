//! A host's answers to a client.

use std::future::poll_fn;
use std::task::{Context, Poll, Waker};

use propnet_runtime::Network;
use propnet_runtime::hooks::{self, Permit, Refusal, Right};
use quinn::{RecvStream, SendStream};
use tokio::task::spawn_blocking;

use super::{CellInfo, Channel, Reply, Request};
use crate::grants::HostGrants;

/// Answers one request. If that fails, the client has gone or sent nonsense, and is left to it.
pub(crate) async fn serve(network: Network, caller: HostGrants, streams: (SendStream, RecvStream)) {
    let mut channel = Channel::new(streams);
    let outcome = match channel.receive().await {
        Ok(request) => answer(network, caller, request, &mut channel).await,
        Err(reason) => Err(Refusal::Failed(reason)),
    };
    if channel.send(&outcome.map_or_else(Reply::Refused, |()| Reply::Done)).await.is_ok()
        && channel.send.finish().is_ok()
    {
        // Closing any sooner could drop what is unsent.
        let _ = channel.send.stopped().await;
    }
}

async fn answer(
    network: Network,
    caller: HostGrants,
    request: Request,
    channel: &mut Channel,
) -> Result<(), Refusal> {
    let replies = match request {
        Request::Cells => blocking(move || Ok(cells(&network, &caller))).await?,
        Request::Call(request) => {
            let service = hooks::service(&network)
                .ok_or_else(|| failed("the network was started without the rewrite"))?;
            blocking(move || {
                let answer = service.call(&network, &caller, &request)?;
                Ok(answer
                    .chunks(1 << 20)
                    .map(|piece| Reply::Answer(piece.to_vec().into()))
                    .collect())
            })
            .await?
        }
        Request::Watch { cell, follow } => {
            caller.check(Right::Read, &cell)?;
            let found = hooks::inspect(&network, |network| {
                network.cells().find(|listed| *listed.name == cell)
            });
            let mut watch = hooks::watch(
                &network,
                found
                    .ok_or_else(|| {
                        failed(format!("no cell is named {cell:?}; `cells` lists them"))
                    })?
                    .id,
            );
            loop {
                let waiting = watch.poll_next(&mut Context::from_waker(Waker::noop()));
                let (key, value) = match waiting {
                    Poll::Ready(element) => element,
                    Poll::Pending if follow => poll_fn(|context| watch.poll_next(context)).await,
                    Poll::Pending => return Ok(()),
                };
                channel
                    .send(&Reply::Element(key.to_string(), value.to_string()))
                    .await
                    .map_err(failed)?;
            }
        }
    };
    for reply in replies {
        channel.send(&reply).await.map_err(failed)?;
    }
    Ok(())
}

/// The cells for which the caller has any grant to read. The network's own are left out.
fn cells(network: &Network, caller: &HostGrants) -> Vec<Reply> {
    hooks::inspect(network, |network| {
        let contradictions = network.contradictions();
        let visible = network.cells().filter_map(|cell| {
            let readable = caller.allows(Right::Read, &cell.name);
            let known = readable
                || cell.companion.is_some_and(|companion| caller.allows(Right::Read, &companion));
            (known && !cell.name.contains('#')).then(|| CellInfo {
                name: cell.name.to_string(),
                lattice: cell.signature,
                mirrored: cell.shared,
                elements: readable.then(|| network.places(cell.id).len()),
                contradictions: readable
                    .then(|| contradictions.iter().filter(|place| place.cell() == cell.id).count()),
            })
        });
        visible.map(Reply::Cell).collect()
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
