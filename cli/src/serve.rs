//! `propnet serve`: stream queries, the schema registry, and the home's store and sites for remote clients and peers.

use std::fs::File;
use std::net::SocketAddr;
use std::ops::RangeInclusive;
use std::path::PathBuf;
use std::{future, io};

use axum::Json;
use axum::routing::get;
use clap::{Args, ValueEnum};
use futures::future::OptionFuture;
use propnet::kv::Replica;
use propnet::net::{Config, Grants, Host};
use propnet_geo::SiteHost;
use propnet_sql::Engine;
use propnet_stream::{Incompatible, Registry, Streams};
use serde_json::json;
use tokio::net::TcpListener;
use tokio::task::block_in_place;

use crate::arguments::Home;
use crate::failure::Failure;
use crate::output::{Format, printable, warn};
use crate::workbench::{Analyst, Workbench};
use crate::{kv, signal};

#[derive(Args)]
#[group(skip)]
pub struct Arguments {
    /// Where to answer HTTP, on loopback
    #[arg(long, value_name = "ADDRESS", default_value = "127.0.0.1:8081", value_parser = loopback)]
    listen: SocketAddr,
    /// The host's file, with its address, peers and grants [default: HOME/host.toml, if that is there]
    #[arg(long, value_name = "FILE")]
    config: Option<PathBuf>,
    /// The UDP ports that queries over this host's sites may take, as in 4434-4497 [default: any]
    #[arg(long, value_name = "FIRST-LAST", value_parser = ports)]
    query_ports: Option<RangeInclusive<u16>>,
    /// The Kafka connection of schemas that name none [default: the only one, or the one named default]
    #[arg(long, value_name = "CONNECTION")]
    kafka: Option<String>,
    /// What the table of a new topic is named
    #[arg(long, value_name = "PATTERN", default_value = "{topic}")]
    table_name: String,
    /// The category of a new topic
    #[arg(long, value_parser = ["timeseries", "changelog"])]
    category: Option<String>,
    /// What a schema does that a query cannot read, unless the query or its stream says
    #[arg(long, default_value = "stop")]
    incompatible: Answer,
    /// Tell this URL of each query that fails and has no webhook of its own
    #[arg(long, value_name = "URL", env = "PROPNET_WEBHOOK", hide_env_values = true)]
    webhook: Option<String>,
}

#[derive(Clone, Copy, ValueEnum)]
enum Answer {
    /// It stops the query at its first record
    Stop,
    /// It is not registered
    Refuse,
}

impl Arguments {
    fn registry(&self, engine: &Engine) -> Registry {
        let registry = Registry::new(engine).table_name(&self.table_name).incompatible(match self
            .incompatible
        {
            Answer::Stop => Incompatible::Stop,
            Answer::Refuse => Incompatible::Refuse,
        });
        self.category
            .iter()
            .fold(self.kafka.iter().fold(registry, Registry::connection), Registry::category)
    }
}

pub async fn run(home: &Home, arguments: Arguments) -> Result<(), Failure> {
    let (address, config) = (arguments.listen, arguments.config.clone());
    if home.kv_data.is_some() {
        return Err(Failure::Usage(
            "`serve` hosts the home's own store; leave out --kv-data".to_owned(),
        ));
    }
    let config =
        load(config.or_else(|| Some(home.folder.join("host.toml")).filter(|path| path.exists())))?;
    let unusable = |error| Failure::Listen { address, error };
    let listener = TcpListener::bind(address).await.map_err(unusable)?;
    let streams = arguments.webhook.iter().fold(Streams::default(), Streams::webhook);
    let analyst = Analyst {
        identity: config.as_ref().map(|own| own.identity().clone()),
        ..Analyst::default()
    };
    let engine = Workbench::open(home, Format::Table, streams.clone(), analyst).await?.engine;
    // Further servers on one home only share its queries, and answer as its registry.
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
        arguments.query_ports.clone().into_iter().fold(sites, SiteHost::ports).serve(host);
    }

    let address = listener.local_addr().map_err(unusable)?;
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
        eprintln!("ready on http://{address}");
        let routes = arguments
            .registry(&engine)
            .router()
            .route("/health", get(async || Json(json!({ "status": "ok" }))));
        axum::serve(listener, routes).await
    };
    let outcome = tokio::select! {
        // The signals come first, so that they are handled before anyone is told that it is ready.
        biased;
        signalled = until_signal(host.as_ref()) => signalled.map_err(Failure::Start),
        failure = answer => failure.map_err(unusable),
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

/// Nothing that it answers over HTTP is guarded by a grant.
fn loopback(argument: &str) -> Result<SocketAddr, &'static str> {
    match argument.replacen("localhost:", "127.0.0.1:", 1).parse::<SocketAddr>() {
        Ok(address) if address.ip().is_loopback() => Ok(address),
        Ok(_) => {
            Err("HTTP is served on loopback only; clients and peers come by `listen` in --config")
        }
        Err(_) => Err("write it as IP:PORT, such as 127.0.0.1:8081"),
    }
}

fn ports(argument: &str) -> Result<RangeInclusive<u16>, &'static str> {
    let range = argument
        .split_once('-')
        .and_then(|(first, last)| Some(first.parse().ok()?..=last.parse().ok()?));
    range.filter(|own| !own.is_empty()).ok_or("write them as FIRST-LAST, such as 4434-4497")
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
