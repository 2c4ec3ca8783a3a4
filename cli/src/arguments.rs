//! The command line.

use std::path::PathBuf;

use clap::{Args, Parser, Subcommand, ValueEnum};
use propnet::SourceError;
use propnet::net::Address;

use crate::output::Format;

/// Makes certificates for hosts, and looks inside any running network.
#[derive(Parser)]
#[command(
    name = "propnet",
    version,
    after_help = "Exit status: 0 done, 1 failed, 2 wrong usage, 3 refused for want of a grant."
)]
pub struct Arguments {
    /// Where propnet keeps its files
    #[arg(
        long,
        global = true,
        value_name = "DIR",
        env = "PROPNET_HOME",
        default_value = ".propnet"
    )]
    pub home: PathBuf,
    /// How to print rows
    #[arg(long, global = true, default_value = "table")]
    pub format: Format,
    #[command(subcommand)]
    pub command: Command,
}

#[derive(Subcommand)]
pub enum Command {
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
    /// List the records that a cell's value rests on
    Why {
        cell: String,
        /// One key, as `watch` prints it [default: all]
        #[arg(long, allow_hyphen_values = true)]
        key: Option<String>,
        /// Print the whole explanation instead of rows, whatever the --format
        #[arg(long)]
        export: Option<Export>,
        #[command(flatten)]
        host: Host,
    },
    /// Count what rests on a source, or on any under a prefix
    Impact {
        #[arg(value_parser = source)]
        source: String,
        #[command(flatten)]
        host: Host,
    },
    /// Take a source, or all under a prefix, back from every host
    Retract {
        #[arg(value_parser = source)]
        source: String,
        /// Why, for the record
        #[arg(long, value_name = "TEXT")]
        reason: Option<String>,
        /// Only print what would change
        #[arg(long)]
        dry_run: bool,
        #[command(flatten)]
        host: Host,
    },
    /// List the retractions and restores, with who made them, when and why
    Rulings {
        #[command(flatten)]
        host: Host,
    },
    /// Undo a retraction
    Restore {
        /// The id that `retract` printed
        id: String,
        #[command(flatten)]
        host: Host,
    },
    /// Erase what a retraction took back from every host's files, for good
    Purge {
        /// The id that `retract` printed
        id: String,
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

fn source(argument: &str) -> Result<String, SourceError> {
    SourceError::check(argument).map(|()| argument.to_owned())
}
