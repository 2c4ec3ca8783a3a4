//! `propnet serve`: the home's store, for remote clients and peers.

use std::net::SocketAddr;
use std::path::PathBuf;
use std::{future, io};

use axum::routing::get;
use axum::{Json, Router};
use propnet::kv::Replica;
use propnet::net::{Config, Grants, Host};
use serde_json::json;
use tokio::net::TcpListener;
use tokio::task::block_in_place;

use crate::arguments::Home;
use crate::failure::Failure;
use crate::kv;
use crate::output::{printable, warn};

pub async fn run(home: &Home, address: SocketAddr, config: Option<PathBuf>) -> Result<(), Failure> {
    if home.kv_data.is_some() {
        return Err(Failure::Usage(
            "`serve` hosts the home's own store; leave out --kv-data".to_owned(),
        ));
    }
    let config =
        load(config.or_else(|| Some(home.folder.join("host.toml")).filter(|path| path.exists())))?;
    let unusable = |error| Failure::Listen { address, error };
    let listener = TcpListener::bind(address).await.map_err(unusable)?;
    let store = Replica::open(kv::folder(home))?;
    let host = config.map(|config| Host::start(store.network(), &config)).transpose()?;
    host.iter().for_each(|host| store.serve(host));

    let address = listener.local_addr().map_err(unusable)?;
    let answer = async {
        match &host {
            Some(host) => {
                eprintln!("{} takes clients and peers on {}", host.name(), host.address());
            }
            None => {
                eprintln!("no clients or peers are taken, since there is no --config or host.toml");
            }
        }
        eprintln!("ready on http://{address}");
        let routes = Router::new().route("/health", get(async || Json(json!({ "status": "ok" }))));
        axum::serve(listener, routes).await
    };
    let outcome = tokio::select! {
        // The signals come first, so that they are handled before anyone is told that it is ready.
        biased;
        signalled = until_signal(host.as_ref()) => signalled.map_err(Failure::Start),
        failure = answer => failure.map_err(unusable),
        () = print_notices(host.as_ref()) => Ok(()),
        () = kv::follow_rulings(home, &store) => Ok(()),
    };
    if let Some(host) = host {
        host.stop().await?;
    }
    block_in_place(|| drop(store));
    outcome
}

fn load(path: Option<PathBuf>) -> Result<Option<Config>, Failure> {
    let Some(path) = path else { return Ok(None) };
    let (config, path) = (Config::load(&path)?, path.display());
    if config.data().is_some() {
        return Err(Failure::Usage(format!(
            "{path}: the store is kept in the home; leave out `data`, and give --home"
        )));
    } else if *config.grants() == Grants::all() {
        warn(&format!(
            "{path} has no [[grants]], so anyone with a certificate may do anything, and copy the store unrecorded"
        ));
    }
    Ok(Some(config))
}

async fn until_signal(host: Option<&Host>) -> io::Result<()> {
    if let Some(host) = host {
        return host.until_signal().await;
    }
    #[cfg(unix)]
    {
        use tokio::signal::unix::{SignalKind, signal};
        let mut terminate = signal(SignalKind::terminate())?;
        tokio::select! {
            _ = terminate.recv() => Ok(()),
            interrupted = tokio::signal::ctrl_c() => interrupted,
        }
    }
    #[cfg(not(unix))]
    tokio::signal::ctrl_c().await
}

async fn print_notices(host: Option<&Host>) {
    let Some(mut notices) = host.map(Host::notices) else { return future::pending().await };
    while let Some(notice) = notices.next().await {
        eprintln!("{}", printable(&notice.to_string()));
    }
}
