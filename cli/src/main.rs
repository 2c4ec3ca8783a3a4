//! The `propnet` program.

mod arguments;
mod cert;
mod connect;
mod failure;
mod hosts;
mod output;

use std::process::ExitCode;

use clap::Parser;

use self::arguments::{Arguments, Command};

#[tokio::main(flavor = "current_thread")]
async fn main() -> ExitCode {
    let Arguments { home, format, command } = Arguments::parse();
    let outcome = match command {
        Command::Cert { names, dir, renew } => {
            let command = if renew { cert::renew } else { cert::issue };
            command(&dir.unwrap_or_else(|| home.join("certs")), &names, format)
        }
        Command::Cells { host } => connect::cells(&host, format).await,
        Command::Watch { cell, once, host } => connect::watch(&host, &cell, !once, format).await,
        Command::Why { cell, key, export, host } => {
            connect::why(&host, cell, key, export, format).await
        }
        Command::Impact { source, host } => connect::impact(&host, source, format).await,
        Command::Retract { source, reason, dry_run, host } => {
            connect::retract(&host, source, reason, dry_run, format).await
        }
        Command::Rulings { host } => connect::rulings(&host, format).await,
        Command::Restore { id, host } => connect::restore(&host, id, format).await,
        Command::Purge { id, host } => connect::purge(&host, id, format).await,
        Command::Hosts { host } => hosts::list(&host, format).await,
        Command::ShutOut { name, host } => hosts::shut_out(&host, &name, format).await,
        Command::Admit { name, host } => hosts::admit(&host, &name, format).await,
    };
    outcome.map_or_else(|failure| failure.report(), |()| ExitCode::SUCCESS)
}
