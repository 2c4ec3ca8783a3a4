//! The command line of `propnet kv`.

use std::ffi::OsString;
use std::fs;
use std::time::Duration;

use clap::{ArgGroup, Args, Subcommand};
use jiff::Timestamp;
use propnet::kv::{Head, Version};

use crate::arguments::{Place, duration};

#[derive(Args)]
pub struct Arguments {
    /// Give $NAME a value, in this command and in the policies that cover it
    #[arg(long, global = true, value_name = "NAME=VALUE", value_parser = binding)]
    pub bind: Vec<(String, String)>,
    #[command(flatten)]
    pub place: Place,
    #[command(subcommand)]
    pub command: Command,
}

#[derive(Subcommand)]
pub enum Command {
    /// Set a column, and make what is missing above it
    Put(Put),
    /// Print a column's value, or the columns of a row or a family
    Get(Get),
    /// Delete a column, or all those of a row
    Delete {
        resource: String,
        /// Mark the write, where a policy records it
        #[arg(long)]
        marker: Option<String>,
    },
    /// Make a keyspace or a family
    Create { resource: String },
    /// Delete a keyspace or a family with its values; its history stays
    Drop { resource: String },
    /// List what is one level under a resource
    List {
        #[arg(default_value = "/")]
        resource: String,
        #[command(flatten)]
        range: Range,
    },
    /// Say what is to be recorded, as in 'enable_dataprov_access /PI/Patient'
    Policy {
        #[arg(required_unless_present = "list")]
        policy: Option<String>,
        /// End it; what it has recorded stays
        #[arg(long)]
        disable: bool,
        /// List those that are in force
        #[arg(long, conflicts_with_all = ["policy", "disable"])]
        list: bool,
    },
    /// Read the history: ALL, LAST, AT(VERSION) or FOR(MARKER), and a resource
    Query {
        query: String,
        /// Only the writes with this marker
        #[arg(long)]
        marker: Option<String>,
        /// Only the records after this version, or time
        #[arg(long, value_name = "VERSION", value_parser = moment)]
        after: Option<Version>,
        /// No more than this many
        #[arg(long, value_name = "N")]
        limit: Option<usize>,
    },
    /// List the changes of policy, the rulings, and the queries that have shown values
    Log,
    /// Print the history's head, to keep elsewhere for `verify`
    Head,
    /// Check the history for tampering
    Verify {
        /// Also that it goes through what `head` printed earlier; @FILE reads that from a file
        #[arg(long, value_parser = head)]
        head: Option<Head>,
    },
    /// Undo writes, and print an id for `propnet restore` or `propnet purge`
    Retract(Retract),
}

#[derive(Args)]
pub struct Put {
    pub resource: String,
    #[arg(allow_hyphen_values = true, required_unless_present = "stdin")]
    pub value: Option<OsString>,
    /// Take the value from standard input, byte for byte
    #[arg(long, conflicts_with = "value")]
    pub stdin: bool,
    /// Set another column in the same commit
    #[arg(long, num_args = 2, value_names = ["RESOURCE", "VALUE"], allow_hyphen_values = true)]
    pub and: Vec<String>,
    /// Let it expire after this long, as in 90s, 12h or 30d; a number alone is seconds
    #[arg(long, value_name = "DURATION", value_parser = duration)]
    pub ttl: Option<Duration>,
    /// Mark the write, where a policy records it
    #[arg(long)]
    pub marker: Option<String>,
}

#[derive(Args)]
pub struct Get {
    pub resource: String,
    /// Read a row or a column as it was at this version, or time
    #[arg(long, value_name = "WHEN", value_parser = moment, conflicts_with = "Range")]
    pub as_of: Option<Version>,
    /// Print a column as a row, with its version, revision and expiry
    #[arg(long)]
    pub details: bool,
    /// Print a column's bytes alone, with no line break after them
    #[arg(long, conflicts_with = "details")]
    pub raw: bool,
    #[command(flatten)]
    pub range: Range,
}

#[derive(Args)]
pub struct Range {
    /// Only the names one level down that start so
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    pub prefix: Option<String>,
    /// Only what comes after this
    #[arg(long, value_name = "RESOURCE")]
    pub after: Option<String>,
    /// No more than this many
    #[arg(long, value_name = "N")]
    pub limit: Option<usize>,
}

#[derive(Args)]
#[group(skip)]
#[command(group = ArgGroup::new("writes").required(true).multiple(true))]
pub struct Retract {
    /// The writes at or under this
    #[arg(group = "writes")]
    pub resource: Option<String>,
    /// Only those that are recorded as this accessor's
    #[arg(long, group = "writes")]
    pub accessor: Option<String>,
    /// Only those that are recorded with this marker
    #[arg(long, group = "writes")]
    pub marker: Option<String>,
    /// Why, for the record
    #[arg(long, value_name = "TEXT")]
    pub reason: Option<String>,
    /// Only count the columns that have such a write, and the rows of tables that rest on those
    #[arg(long)]
    pub dry_run: bool,
}

fn binding(argument: &str) -> Result<(String, String), &'static str> {
    let (name, value) = argument.split_once('=').ok_or("write it as in who=John")?;
    Ok((name.to_owned(), value.to_owned()))
}

fn head(argument: &str) -> Result<Head, String> {
    let read = |path| fs::read_to_string(path).map_err(|error| format!("cannot read it: {error}"));
    let text = argument.strip_prefix('@').map_or_else(|| Ok(argument.to_owned()), read)?;
    text.trim_start_matches('\u{feff}').parse::<Head>().map_err(|error| error.to_string())
}

fn moment(argument: &str) -> Result<Version, &'static str> {
    let time = || argument.parse::<Timestamp>().ok()?.try_into().ok().map(Version::at);
    argument
        .parse()
        .ok()
        .or_else(time)
        .ok_or("give a version, or a time as in 2026-01-31T12:00:00Z")
}
