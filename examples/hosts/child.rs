//! One host's process. It answers each line of its standard input with a line of JSON.

use std::io::{self, Write};
use std::net::Ipv4Addr;

use propnet::net::{Host, Identity, Notice, Pem};
use serde::Serialize;
use tokio::sync::mpsc;

use super::{Order, Program, Result, Why};

#[tokio::main(flavor = "current_thread")]
pub async fn serve<P: Program>() -> Result<()> {
    let mut lines = read_lines();
    let Some(first) = lines.recv().await else { return Ok(()) };
    let (pem, part): (Pem, P::Part) = serde_json::from_str(&first)?;
    let (network, program) = P::start(part)?;
    let host = Host::bind(&network, &Identity::from_pem(pem)?, (Ipv4Addr::LOCALHOST, 0).into())?;
    tokio::spawn(warn(host.notices()));
    answer(host.address())?;

    while let Some(line) = lines.recv().await {
        match serde_json::from_str::<Order<P>>(&line)? {
            Order::Dial(peers) => {
                peers.iter().for_each(|(name, address)| host.connect(name, *address));
                answer(())
            }
            Order::Settle => answer(network.settle().await?),
            Order::Retract(source) => {
                let outcome = network.retract(&source).await?;
                match outcome.pending {
                    Some(pending) => {
                        Err(format!("retracting {source} is pending: {pending}").into())
                    }
                    None => answer(outcome.seen),
                }
            }
            Order::Results => answer(program.results(&network)),
            Order::Explain(question) => {
                let why = program.explain(&network, question);
                let sources = why.sources().into_iter().map(str::to_owned).collect();
                answer(Why { sources, tree: why.to_string() })
            }
        }?;
    }
    Ok(())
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

fn answer(value: impl Serialize) -> Result<()> {
    Ok(writeln!(io::stdout(), "{}", serde_json::to_string(&value)?)?)
}

async fn warn(mut notices: propnet::net::Notices) {
    while let Some(notice) = notices.next().await {
        if matches!(notice, Notice::Refused { .. } | Notice::CellStopped { .. }) {
            eprintln!("warning: {notice}");
        }
    }
}
