//! The command line.

use std::path::PathBuf;
use std::time::Duration;

use clap::{Args, Parser, Subcommand, ValueEnum};
use clap_complete::Shell;
use jiff::{Span, SpanRelativeTo};
use propnet::net::Address;
use propnet_sql::{ColumnCache, Options};

use crate::output::Format;
use crate::{cluster, kv, serve, token};

/// SQL over files, streams and lake tables, in which every row can be traced and corrected; an audited
/// key-value store; and a look inside any running network.
#[derive(Parser)]
#[command(name = "propnet", version)]
pub struct Arguments {
    #[command(flatten)]
    pub home: Home,
    /// How to print rows
    #[arg(long, global = true, default_value = "table", help_heading = COMMON)]
    pub format: Format,
    #[command(subcommand)]
    pub command: Command,
}

const COMMON: &str = "Options of every command";

#[derive(Args, Clone)]
#[command(next_help_heading = COMMON)]
pub struct Home {
    /// Where propnet keeps its files
    #[arg(
        id = "home",
        long,
        global = true,
        value_name = "DIR",
        env = "PROPNET_HOME",
        default_value = ".propnet"
    )]
    pub folder: PathBuf,
    /// Keep the catalog at this postgresql:// URL, to share it between machines [default: in the home]
    #[arg(
        long,
        global = true,
        value_name = "URL",
        env = "PROPNET_CATALOG",
        hide_env_values = true
    )]
    pub catalog: Option<String>,
    /// Put new tables under this folder or s3:// URL [default: in the home]
    #[arg(long, global = true, value_name = "LOCATION", env = "PROPNET_WAREHOUSE")]
    pub warehouse: Option<String>,
    /// Spill to disk past this, as in 512M or 4G [default: half the machine's memory]
    #[arg(long, global = true, value_name = "SIZE", env = "PROPNET_MEMORY_LIMIT", value_parser = bytes)]
    pub memory_limit: Option<usize>,
    /// Keep the columns that are read most in shared memory, up to this, as in 4G [default: none]
    #[arg(long, global = true, value_name = "SIZE", env = "PROPNET_CACHE", value_parser = bytes)]
    pub cache: Option<usize>,
    /// Work on the key-value data at this cassandra:// URL [default: the home's store]
    #[arg(
        long,
        global = true,
        value_name = "URL",
        env = "PROPNET_KV_DATA",
        hide_env_values = true
    )]
    pub kv_data: Option<String>,
    /// Keep its history at this mysql:// or cassandra:// URL [default: with the data]
    #[arg(
        long,
        global = true,
        value_name = "URL",
        env = "PROPNET_KV_HISTORY",
        hide_env_values = true
    )]
    pub kv_history: Option<String>,
}

impl Home {
    /// Those that every engine on it has.
    pub fn options(&self) -> Options {
        let options = self.catalog.iter().fold(Options::default(), Options::catalog);
        let options = self.warehouse.iter().fold(options, Options::warehouse);
        let options = self.memory_limit.into_iter().fold(options, Options::memory_limit);
        self.cache
            .map(|bytes| ColumnCache::new(bytes as u64))
            .into_iter()
            .fold(options, Options::cache)
    }
}

#[derive(Subcommand)]
pub enum Command {
    /// Run statements that are parted by `;`, or open a shell
    Sql {
        /// [default: those on standard input]
        #[arg(allow_hyphen_values = true, value_parser = statements)]
        statements: Option<String>,
        /// Run the statements in this file first
        #[arg(short, long)]
        file: Option<PathBuf>,
        /// End a stream query once it has caught up
        #[arg(long)]
        until_idle: bool,
        /// Where a query over sites is delivered, if the identity does not say
        #[arg(long, value_name = "LOCATION", env = "PROPNET_AT")]
        at: Option<String>,
        /// The folder with the certificate to show to the hosts of sites, and to a cluster
        #[arg(long, value_name = "DIR", env = "PROPNET_IDENTITY")]
        identity: Option<PathBuf>,
        /// Run queries on lake tables on the cluster whose scheduler is here
        #[arg(long, value_name = "URL", env = "PROPNET_CLUSTER")]
        cluster: Option<String>,
    },
    /// List the original records that a table's rows, or a cell's value, were made from
    Why {
        /// A table; with --connect, a cell
        table: String,
        /// Only the rows that meet this condition in SQL
        #[arg(
            long = "where",
            value_name = "CONDITION",
            allow_hyphen_values = true,
            conflicts_with = "connect"
        )]
        predicate: Option<String>,
        /// One key of the cell, as `watch` prints it [default: all]
        #[arg(long, allow_hyphen_values = true, requires = "connect")]
        key: Option<String>,
        /// Print the cell's whole explanation instead of rows, whatever the --format
        #[arg(long, requires = "connect")]
        export: Option<Export>,
        #[command(flatten)]
        place: Place,
    },
    /// Count the rows that rest on a source, in each table or cell
    Impact {
        /// A file, a folder, a topic or a table; with --connect, a source or a prefix
        source: String,
        /// Only the records that meet this condition in SQL
        #[arg(
            long = "where",
            value_name = "CONDITION",
            allow_hyphen_values = true,
            conflicts_with = "connect"
        )]
        predicate: Option<String>,
        #[command(flatten)]
        place: Place,
    },
    /// Take records back from everything that was made of them
    Retract {
        #[command(flatten)]
        request: Retract,
        #[command(flatten)]
        place: Place,
    },
    /// List the retractions, with who made them, when and why
    Rulings {
        #[command(flatten)]
        place: Place,
    },
    /// Undo a retraction
    Restore {
        /// The id that `retract` printed
        id: String,
        #[command(flatten)]
        place: Place,
    },
    /// Erase the values that a retraction took back, for good
    Purge {
        /// The id that `retract` printed
        id: String,
        #[command(flatten)]
        place: Place,
    },
    /// Print an OpenLineage event for each write, one to a line
    Lineage {
        /// Only the writes to this table, and to those that it was made from
        table: Option<String>,
    },
    /// Read and write the key-value store, and ask who has
    Kv(kv::Arguments),
    /// Serve the dashboard, the API and the schema registry, run stream queries, and host the store
    Serve(serve::Arguments),
    /// Fill a new home with made-up data for every part, and serve it
    Demo(serve::Http),
    /// Make, list and revoke the tokens that `serve` asks for
    #[command(subcommand)]
    Token(token::Command),
    /// Be the scheduler of a Ballista cluster, for `sql --cluster`
    Scheduler(cluster::SchedulerArguments),
    /// Be an executor of such a cluster
    Executor(cluster::ExecutorArguments),
    /// Show how much the column cache holds
    Cache {
        /// Empty it first
        #[arg(long)]
        clear: bool,
    },
    /// Make an identity for each name, and first a certificate authority if there is none
    Cert {
        /// The names of hosts or people
        #[arg(required = true)]
        names: Vec<String>,
        /// The authority's folder, in which each identity gets a folder [default: HOME/certs]
        #[arg(long)]
        dir: Option<PathBuf>,
        /// Give identities that are there a new certificate; their keys stay
        #[arg(long)]
        renew: bool,
    },
    /// List a network's cells
    Cells {
        #[command(flatten)]
        host: Host,
    },
    /// Print a cell's elements, and then each that changes
    Watch {
        cell: String,
        /// Stop after the elements that it has now
        #[arg(long)]
        once: bool,
        #[command(flatten)]
        host: Host,
    },
    /// List a network's hosts, with their standing and their link to the one that is asked
    Hosts {
        #[command(flatten)]
        host: Host,
    },
    /// Have every host refuse a name, and no longer wait for it
    ShutOut {
        /// The name of a host or a person
        name: String,
        #[command(flatten)]
        host: Host,
    },
    /// Undo `shut-out`
    Admit {
        /// The name of a host or a person
        name: String,
        #[command(flatten)]
        host: Host,
    },
    /// Print a script that completes commands and options in a shell
    Completions { shell: Shell },
}

#[derive(Args)]
#[group(skip)]
pub struct Retract {
    /// A file, a folder, a topic or a table; with --connect, a source or a prefix
    pub source: String,
    /// Only the records that meet this condition in SQL
    #[arg(
        long = "where",
        value_name = "CONDITION",
        allow_hyphen_values = true,
        conflicts_with = "connect"
    )]
    pub predicate: Option<String>,
    /// Also the records that come later
    #[arg(long, conflicts_with = "connect")]
    pub standing: bool,
    /// Why, for the record
    #[arg(long, value_name = "TEXT")]
    pub reason: Option<String>,
    /// Only print what would change
    #[arg(long)]
    pub dry_run: bool,
}

/// The home, unless it names a host.
#[derive(Args)]
pub struct Place {
    /// Work on the network that has a host at NAME:PORT or IP:PORT
    #[arg(long, global = true, value_name = "ADDRESS", requires = "identity")]
    connect: Option<Address>,
    /// For --connect, the folder with your certificate, as `cert` makes it
    #[arg(long, global = true, value_name = "DIR", env = "PROPNET_IDENTITY")]
    identity: Option<PathBuf>,
}

#[derive(Args)]
pub struct Host {
    /// A host of the running network, as NAME:PORT or IP:PORT
    #[arg(long, value_name = "ADDRESS")]
    pub connect: Address,
    /// The folder with your certificate, as `cert` makes it
    #[arg(long, value_name = "DIR", env = "PROPNET_IDENTITY")]
    pub identity: PathBuf,
}

#[derive(Clone, Copy, ValueEnum)]
pub enum Export {
    /// A tree of text, cut short if it is large
    Tree,
    /// Graphviz
    Dot,
    /// W3C PROV-JSON
    ProvJson,
}

impl Place {
    pub fn host(self) -> Option<Host> {
        Some(Host { connect: self.connect?, identity: self.identity? })
    }
}

/// A script may start with a comment, but a misspelt option must not pass for one.
fn statements(argument: &str) -> Result<String, &'static str> {
    match argument.starts_with('-') && !argument.contains('\n') {
        true => Err("there is no such option"),
        false => Ok(argument.to_owned()),
    }
}

fn bytes(argument: &str) -> Result<usize, &'static str> {
    let text = argument.to_ascii_uppercase();
    let (number, unit) = text.split_at(text.find(char::is_alphabetic).unwrap_or(text.len()));
    let power =
        ["", "K", "M", "G", "T"].iter().position(|own| *own == unit.trim_end_matches(['I', 'B']));
    let bytes = number.trim().parse::<f64>().ok().zip(power);
    match bytes.map(|(number, power)| (number * 1024_f64.powi(power as i32)) as usize) {
        Some(bytes) if bytes >= 16 << 20 => Ok(bytes),
        _ => Err("give a size of at least 16M, as in 512M or 4G"),
    }
}

/// A number alone is of seconds.
pub fn duration(argument: &str) -> Result<Duration, &'static str> {
    let spanned = || {
        let span = argument.parse::<Span>().ok()?;
        span.to_duration(SpanRelativeTo::days_are_24_hours()).ok()?.try_into().ok()
    };
    let duration = argument.parse().ok().map(Duration::from_secs).or_else(spanned);
    duration.ok_or("write it as in 500ms, 90s, 15m, 12h or 30d")
}
