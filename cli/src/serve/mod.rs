//! `propnet serve`: the dashboard and its API, the schema registry, stream queries and the store's host.

mod arguments;
mod door;
mod fence;
mod page;

use std::fs::File;
use std::net::{Ipv4Addr, Ipv6Addr, SocketAddr};
use std::path::PathBuf;
use std::{future, io};

use axum::middleware::from_fn_with_state;
use axum::routing::get;
use axum::{Json, Router};
use futures::future::OptionFuture;
use propnet::kv::Replica;
use propnet::net::{Address, Config, Grants, Host, Identity};
use propnet_geo::SiteHost;
use propnet_stream::Streams;
use serde_json::json;
use tokio::task::block_in_place;

pub use self::arguments::{Arguments, Http};
pub use self::door::Door;
use crate::api::{self, Server};
use crate::arguments::Home;
use crate::failure::Failure;
use crate::output::{Format, printable, warn};
use crate::workbench::{Analyst, Workbench};
use crate::{kv, signal, token};

pub async fn run(home: &Home, arguments: Arguments) -> Result<(), Failure> {
    let door = Door::open(&arguments.http).await?;
    run_at(door, home, arguments).await
}

pub async fn run_at(door: Door, home: &Home, arguments: Arguments) -> Result<(), Failure> {
    let Arguments { mut connect, identity, config, query_ports, webhook, topics, .. } = arguments;
    if home.kv_data.is_some() {
        return Err(Failure::Usage(
            "`serve` hosts the home's own store; leave out --kv-data".to_owned(),
        ));
    }
    let config =
        load(config.or_else(|| Some(home.folder.join("host.toml")).filter(|path| path.exists())))?;
    let own = || config.as_ref().map(|own| own.identity().clone());
    let identity = identity.map(Identity::load).transpose()?.or_else(own);
    if identity.is_none() && !connect.is_empty() {
        return Err(Failure::Usage("--connect needs --identity, or a host's --config".to_owned()));
    }
    let streams = webhook.iter().fold(Streams::default(), Streams::webhook);
    let analyst = Analyst { identity: identity.clone(), ..Analyst::default() };
    let engine = Workbench::open(home, Format::Table, streams.clone(), analyst).await?.engine;
    if door.needs_tokens && token::all(&engine).await?.is_empty() {
        return Err(Failure::Usage(
            "nobody could get in, since there is no token; make one with `propnet token create`"
                .to_owned(),
        ));
    }
    // Further servers on one home only share its queries, and answer over HTTP.
    let first = File::create(home.folder.join("serve.lock")).map_err(Failure::Start)?;
    let hosts_store = first.try_lock().is_ok() || config.is_some();
    let store = hosts_store.then(|| Replica::open(kv::folder(home))).transpose()?;
    let mut host = None;
    if let Some((store, config)) = store.as_ref().zip(config) {
        let (host, sites) = (
            host.insert(Host::start(store.network(), &config)?),
            SiteHost::new(&engine, config.identity().clone()),
        );
        store.serve(host);
        query_ports.into_iter().fold(sites, SiteHost::ports).serve(host);
        connect.extend(config.listen().map(|_| from_here(host.address())));
    }

    let server = Server::new(home, &engine, identity, connect, door.needs_tokens);
    let routes = Router::new()
        .route("/health", get(async || Json(json!({ "status": "ok" }))))
        .merge(page::routes())
        .merge(api::routes(&server, topics.registry(&engine).router()))
        .layer(from_fn_with_state(door.needs_tokens, fence::guard));
    let answer = async {
        match &host {
            Some(host) => {
                eprintln!("{} takes clients and peers on {}", host.name(), host.address());
            }
            None => {
                eprintln!(
                    "the key-value store takes no remote clients, since there is no --config or host.toml"
                );
            }
        }
        eprintln!("ready on {}", door.url());
        door.answer(routes).await;
    };
    let outcome = tokio::select! {
        // The signals come first, so that they are handled before anyone is told that it is ready.
        biased;
        signalled = until_signal(host.as_ref()) => signalled.map_err(Failure::Start),
        () = answer => Ok(()),
        () = server.keep_up() => Ok(()),
        () = print_notices(host.as_ref()) => Ok(()),
        () = streams.serve(&engine) => Ok(()),
        Some(()) = OptionFuture::from(store.as_ref().map(|store| kv::follow_rulings(home, store))) => Ok(()),
    };
    if let Some(host) = host {
        host.stop().await?;
    }
    block_in_place(|| drop(store));
    outcome
}

/// Where this machine reaches what listens at an address.
fn from_here(listening: SocketAddr) -> Address {
    let ip = match listening {
        _ if !listening.ip().is_unspecified() => listening.ip(),
        SocketAddr::V4(_) => Ipv4Addr::LOCALHOST.into(),
        SocketAddr::V6(_) => Ipv6Addr::LOCALHOST.into(),
    };
    SocketAddr::new(ip, listening.port()).into()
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
    match host {
        Some(host) => host.until_signal().await,
        None => signal::to_end().await,
    }
}

async fn print_notices(host: Option<&Host>) {
    let Some(mut notices) = host.map(Host::notices) else { return future::pending().await };
    while let Some(notice) = notices.next().await {
        eprintln!("{}", printable(&notice.to_string()));
    }
}
