//! `propnet scheduler` and `propnet executor`.

use std::net::SocketAddr;
use std::num::NonZeroUsize;
use std::path::PathBuf;

use clap::Args;
use propnet::net::Identity;
use propnet_cluster::{Cluster, Executor, Scheduler};
use propnet_sql::{Engine, Options};

use crate::arguments::Home;
use crate::failure::Failure;
use crate::output::warn;
use crate::signal;

#[derive(Args)]
#[group(skip)]
pub struct SchedulerArguments {
    /// Where to listen; anywhere but on loopback, it needs --identity
    #[arg(long, value_name = "ADDRESS", default_value = "127.0.0.1:50050")]
    listen: SocketAddr,
    /// The folder with its certificate, whose name is the one that it is dialled by
    #[arg(long, value_name = "DIR")]
    identity: Option<PathBuf>,
}

#[derive(Args)]
#[group(skip)]
pub struct ExecutorArguments {
    /// The scheduler to ask for work
    #[arg(
        long,
        value_name = "URL",
        env = "PROPNET_CLUSTER",
        default_value = "http://127.0.0.1:50050"
    )]
    cluster: String,
    /// Where the others fetch its results; anywhere but on loopback, it needs TLS
    #[arg(long, value_name = "ADDRESS", default_value = "127.0.0.1:0")]
    listen: SocketAddr,
    /// The folder with its certificate, whose name is the one that it is dialled by
    #[arg(long, value_name = "DIR", env = "PROPNET_IDENTITY")]
    identity: Option<PathBuf>,
    /// How many tasks it runs at once [default: one for each core]
    #[arg(long, value_name = "N")]
    tasks: Option<NonZeroUsize>,
}

pub fn at(url: &str, identity: Option<Identity>) -> Result<Cluster, Failure> {
    let cluster = Cluster::at(url).map_err(|error| Failure::Usage(error.to_string()))?;
    Ok(identity.into_iter().fold(cluster, Cluster::identity))
}

pub async fn scheduler(
    SchedulerArguments { listen, identity }: SchedulerArguments,
) -> Result<(), Failure> {
    let identity = identity.map(Identity::load).transpose()?;
    let name = identity.as_ref().map(|own| own.name().to_owned());
    let scheduler = Scheduler::bind(listen, identity).await?;
    let url = match name {
        Some(name) => format!("https://{name}:{}", scheduler.address().port()),
        None => format!("http://{}", scheduler.address()),
    };
    until_signal(&url, scheduler.serve()).await
}

pub async fn executor(home: &Home, arguments: ExecutorArguments) -> Result<(), Failure> {
    let ExecutorArguments { cluster, listen, identity, tasks } = arguments;
    let executor =
        Executor::bind(listen, &at(&cluster, identity.map(Identity::load).transpose()?)?).await?;
    let options = home.options().on_warning(warn);
    let options = tasks.into_iter().map(NonZeroUsize::get).fold(options, Options::threads);
    let engine = Engine::open_with(&home.folder, options).await?;
    until_signal(&executor.address().to_string(), executor.serve(engine)).await
}

async fn until_signal(
    place: &str,
    serving: impl Future<Output = Result<(), propnet_sql::Error>>,
) -> Result<(), Failure> {
    let serving = async {
        eprintln!("ready on {place}");
        serving.await
    };
    tokio::select! {
        // The signals come first, so that they are handled before anyone is told that it is ready.
        biased;
        signalled = signal::to_end() => signalled.map_err(Failure::Start),
        outcome = serving => Ok(outcome?),
    }
}
