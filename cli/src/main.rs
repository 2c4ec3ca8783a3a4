//! The `propnet` program.

mod api;
mod arguments;
mod batches;
mod cache;
mod cert;
mod cluster;
mod connect;
mod demo;
mod failure;
mod help;
mod hosts;
mod kv;
mod output;
mod serve;
mod shell;
mod signal;
mod sql;
mod tables;
mod token;
mod workbench;

use std::process::ExitCode;
use std::{panic, thread};

use propnet::net::Identity;
use propnet_stream::Streams;
use tokio::runtime;

use self::arguments::{Arguments, Command};
use self::failure::Failure;
use self::kv::Verdict;
use self::workbench::{Analyst, Workbench};

/// Enough for a statement that is nested as deeply as its limits allow.
const STACK_BYTES: usize = 64 << 20;

fn main() -> ExitCode {
    let arguments = help::parse();
    let work = move || {
        let runtime = runtime::Builder::new_multi_thread()
            .thread_stack_size(STACK_BYTES)
            .enable_all()
            .build();
        let runtime = runtime.map_err(Failure::Start)?;
        let outcome = runtime.block_on(run(arguments));
        // What a failed statement has left running is of no use.
        runtime.shutdown_background();
        outcome
    };
    let thread = thread::Builder::new().stack_size(STACK_BYTES).spawn(work).map_err(Failure::Start);
    let outcome =
        thread.and_then(|thread| thread.join().unwrap_or_else(|panic| panic::resume_unwind(panic)));
    outcome.map_or_else(|failure| failure.report(), |()| ExitCode::SUCCESS)
}

async fn run(Arguments { home, format, command }: Arguments) -> Result<(), Failure> {
    let open = || Workbench::open(&home, format, Streams::default(), Analyst::default());
    match command {
        Command::Sql { statements, file, until_idle, at, identity, cluster } => {
            let streams =
                if until_idle { Streams::default().until_idle() } else { Streams::default() };
            let analyst = Analyst {
                identity: identity.map(Identity::load).transpose()?,
                location: at,
                cluster,
            };
            sql::run(|| Workbench::open(&home, format, streams, analyst), file, statements).await
        }
        Command::Why { table, predicate, key, export, place } => match place.host() {
            Some(host) => connect::why(&host, table, key, export, format).await,
            None => tables::why(&open().await?, &table, predicate.as_deref()).await,
        },
        Command::Impact { source, predicate, place } => match place.host() {
            Some(host) => connect::impact(&host, source, format).await,
            None => tables::impact(&open().await?, &source, predicate.as_deref()).await,
        },
        Command::Retract { request, place } => match place.host() {
            Some(host) => connect::retract(&host, request, format).await,
            None => tables::retract(&open().await?, request).await,
        },
        Command::Rulings { place } => match place.host() {
            Some(host) => connect::rulings(&host, format).await,
            None => open().await?.statement("SELECT * FROM system.retractions").await,
        },
        Command::Restore { id, place } => match place.host() {
            host if kv::conclude(&home, host.as_ref(), Verdict::Restore, &id, format).await? => {
                Ok(())
            }
            Some(host) => connect::restore(&host, id, format).await,
            None => tables::restore(&open().await?, &id).await,
        },
        Command::Purge { id, place } => match place.host() {
            host if kv::conclude(&home, host.as_ref(), Verdict::Purge, &id, format).await? => {
                Ok(())
            }
            Some(host) => connect::purge(&host, id, format).await,
            None => tables::purge(&open().await?, &id).await,
        },
        Command::Lineage { table } => tables::lineage(&open().await?, table.as_deref()).await,
        Command::Kv(arguments) => kv::run(&home, arguments, format).await,
        Command::Serve(arguments) => serve::run(&home, arguments).await,
        Command::Demo(http) => demo::run(&home, http).await,
        Command::Token(command) => token::run(&open().await?.engine, command, format).await,
        Command::Completions { shell } => help::completions(shell),
        Command::Scheduler(arguments) => cluster::scheduler(arguments).await,
        Command::Executor(arguments) => cluster::executor(&home, arguments).await,
        Command::Cache { clear } => cache::run(clear, format),
        Command::Cert { names, dir, renew } => {
            let command = if renew { cert::renew } else { cert::issue };
            command(&dir.unwrap_or_else(|| home.folder.join("certs")), &names, format)
        }
        Command::Cells { host } => connect::cells(&host, format).await,
        Command::Watch { cell, once, host } => connect::watch(&host, &cell, !once, format).await,
        Command::Hosts { host } => hosts::list(&host, format).await,
        Command::ShutOut { name, host } => hosts::shut_out(&host, &name, format).await,
        Command::Admit { name, host } => hosts::admit(&host, &name, format).await,
    }
}
