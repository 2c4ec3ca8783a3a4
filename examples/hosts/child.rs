//! One host's process. It answers each line of its standard input with a line of JSON.

use std::io::{self, Write};
use std::net::Ipv4Addr;

use propnet::net::{Host, Identity, Notice, Pem};
use propnet::provenance::TracedNetwork;
use serde::Serialize;
use tokio::sync::mpsc;

use super::{Answer, Order, Program, Result, Why};

#[tokio::main(flavor = "current_thread")]
pub async fn serve<P: Program>() -> Result<()> {
    let mut lines = read_lines();
    let Some(setup) = lines.recv().await else { return Ok(()) };
    let started = start::<P>(&setup);
    answer(started.as_ref().map(|(.., host)| host.address()))?;

    while let Some(line) = lines.recv().await
        && let Ok((network, program, host)) = &started
    {
        match serde_json::from_str::<Order<P>>(&line)? {
            Order::Dial(peers) => {
                peers.iter().for_each(|(name, address)| host.connect(name, *address));
                answer(Answer::Ok(()))
            }
            Order::Settle => answer(network.settle().await),
            Order::Retract(source) => answer(retract(network, &source).await),
            Order::Results => answer(Answer::Ok(program.results(network))),
            Order::Explain(question) => {
                let why = program.explain(network, question);
                let sources = why.sources().into_iter().map(str::to_owned).collect();
                answer(Answer::Ok(Why { sources, tree: why.to_string() }))
            }
        }?;
    }
    Ok(())
}

fn start<P: Program>(setup: &str) -> Result<(TracedNetwork, P, Host)> {
    let (pem, part): (Pem, P::Part) = serde_json::from_str(setup)?;
    let (network, program) = P::start(part)?;
    let host = Host::bind(&network, &Identity::from_pem(pem)?, (Ipv4Addr::LOCALHOST, 0).into())?;
    tokio::spawn(warn(host.notices()));
    Ok((network, program, host))
}

/// Says whether any host has seen the source.
async fn retract(network: &TracedNetwork, source: &str) -> Result<bool> {
    let outcome = network.retract(source).await?;
    match outcome.pending {
        Some(pending) => Err(format!("retracting {source} is pending: {pending}").into()),
        None => Ok(outcome.seen),
    }
}

/// Standard input closes when the command ends, however it does. The host then ends at once.
fn read_lines() -> mpsc::UnboundedReceiver<String> {
    let (sender, receiver) = mpsc::unbounded_channel();
    std::thread::spawn(move || {
        let _ =
            io::stdin().lines().map_while(io::Result::ok).try_for_each(|line| sender.send(line));
        std::process::exit(0);
    });
    receiver
}

fn answer(outcome: Result<impl Serialize, impl ToString>) -> Result<()> {
    let answer: Answer<_> = outcome.map_err(|error| error.to_string());
    Ok(writeln!(io::stdout(), "{}", serde_json::to_string(&answer)?)?)
}

async fn warn(mut notices: propnet::net::Notices) {
    while let Some(notice) = notices.next().await {
        if matches!(notice, Notice::Refused { .. } | Notice::CellStopped { .. }) {
            eprintln!("warning: {notice}");
        }
    }
}
