//! The command line of `propnet serve`.

use std::net::SocketAddr;
use std::ops::RangeInclusive;
use std::path::PathBuf;

use clap::{Args, ValueEnum};
use propnet::net::Address;
use propnet_sql::Engine;
use propnet_stream::{Incompatible, Registry};

#[derive(Args)]
#[group(skip)]
pub struct Arguments {
    #[command(flatten)]
    pub http: Http,
    /// Show the network that has a host here on the dashboard; it can be given again
    #[arg(long, value_name = "ADDRESS")]
    pub connect: Vec<Address>,
    /// The folder with the certificate to show to those, and to the hosts of sites [default: the host's own]
    #[arg(long, value_name = "DIR")]
    pub identity: Option<PathBuf>,
    /// The host's file, with its address, peers and grants [default: HOME/host.toml, if that is there]
    #[arg(long, value_name = "FILE")]
    pub config: Option<PathBuf>,
    /// The UDP ports that queries over this host's sites may take, as in 4434-4497 [default: any]
    #[arg(long, value_name = "FIRST-LAST", value_parser = ports)]
    pub query_ports: Option<RangeInclusive<u16>>,
    /// Tell this URL of each query that fails and has no webhook of its own
    #[arg(long, value_name = "URL", env = "PROPNET_WEBHOOK", hide_env_values = true)]
    pub webhook: Option<String>,
    #[command(flatten)]
    pub topics: Topics,
}

#[derive(Args)]
#[group(skip)]
pub struct Http {
    /// Where to answer HTTP; off loopback that takes TLS and tokens
    #[arg(long, value_name = "ADDRESS", default_value = "127.0.0.1:8081", value_parser = address)]
    pub listen: SocketAddr,
    /// Speak HTTPS, with this certificate and its chain in PEM
    #[arg(long, value_name = "FILE", requires = "tls_key")]
    pub tls_certificate: Option<PathBuf>,
    /// That certificate's private key, in PEM
    #[arg(long, value_name = "FILE", requires = "tls_certificate")]
    pub tls_key: Option<PathBuf>,
    /// Ask for tokens on loopback too
    #[arg(long)]
    pub require_tokens: bool,
}

/// What the registry makes of a new topic.
#[derive(Args)]
#[group(skip)]
pub struct Topics {
    /// The Kafka connection of schemas that name none [default: the only one, or the one named default]
    #[arg(long, value_name = "CONNECTION")]
    kafka: Option<String>,
    /// What the table of a new topic is named [default: {topic}]
    #[arg(long, value_name = "PATTERN")]
    table_name: Option<String>,
    /// The category of a new topic
    #[arg(long, value_parser = ["timeseries", "changelog"])]
    category: Option<String>,
    /// What a schema does that a query cannot read, unless the query or its stream says
    #[arg(long, default_value = "stop")]
    incompatible: Answer,
}

#[derive(Clone, Copy, ValueEnum)]
enum Answer {
    /// It stops the query at its first record
    Stop,
    /// It is not registered
    Refuse,
}

impl From<Http> for Arguments {
    fn from(http: Http) -> Self {
        Self {
            http,
            connect: Vec::new(),
            identity: None,
            config: None,
            query_ports: None,
            webhook: None,
            topics: Topics {
                kafka: None,
                table_name: None,
                category: None,
                incompatible: Answer::Stop,
            },
        }
    }
}

impl Topics {
    pub fn registry(&self, engine: &Engine) -> Registry {
        let registry = Registry::new(engine).incompatible(match self.incompatible {
            Answer::Stop => Incompatible::Stop,
            Answer::Refuse => Incompatible::Refuse,
        });
        let registry = self.table_name.iter().fold(registry, Registry::table_name);
        let registry = self.kafka.iter().fold(registry, Registry::connection);
        self.category.iter().fold(registry, Registry::category)
    }
}

fn address(argument: &str) -> Result<SocketAddr, &'static str> {
    let address = argument.replacen("localhost:", "127.0.0.1:", 1).parse();
    address.map_err(|_| "write it as IP:PORT, such as 127.0.0.1:8081")
}

fn ports(argument: &str) -> Result<RangeInclusive<u16>, &'static str> {
    let range = argument
        .split_once('-')
        .and_then(|(first, last)| Some(first.parse().ok()?..=last.parse().ok()?));
    range.filter(|own| !own.is_empty()).ok_or("write them as FIRST-LAST, such as 4434-4497")
}
