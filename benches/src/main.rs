//! Times propnet, through its public API, against its peers.
//!
//! A *job* is a piece of work with known answers, and has a folder with a file per *contender*. A
//! *trial* is one contender on one job, in a process of its own. A *row* divides one trial's
//! *figure* by another's.

mod bulk;
mod changes;
mod closure;
mod contest;
mod executor;
mod grid;
mod hosts;
mod kv;
mod landing;
mod latency;
mod outcome;
mod paths;
mod random;
mod report;
mod roster;
mod rows;
mod store;
mod subject;
mod tpch;
mod trial;
mod wide;

use std::num::{NonZeroU32, NonZeroUsize};
use std::process::ExitCode;

use clap::Parser;

use self::rows::Workload;
use self::trial::{Entry, Trial};

type Result<T> = std::result::Result<T, Box<dyn std::error::Error + Send + Sync>>;

/// Runs propnet and its peers in turn, checks their answers, and compares their best figures.
#[derive(Parser)]
#[command(name = "cargo xtask bench")]
struct Arguments {
    /// What to run [default: all but store, scale, history and changes]
    #[arg(value_name = "WORKLOAD")]
    workloads: Vec<Workload>,
    /// Print a line of JSON per row, in seconds and bytes
    #[arg(long)]
    json: bool,
    /// How often to run each contender
    #[arg(long, value_name = "N", default_value = "5")]
    runs: NonZeroU32,
    /// Run one JOB/CONTENDER in this process, and print its figures and checksums
    #[arg(long, hide = true, conflicts_with_all = ["workloads", "json", "runs"])]
    trial: Option<Entry>,
    /// The trial's worker threads, for propnet and differential [default: one per core]
    #[arg(long, hide = true, requires = "trial")]
    threads: Option<NonZeroUsize>,
    /// The trial's size, as a multiple of the usual one
    #[arg(long, hide = true, requires = "trial", default_value = "1")]
    scale: NonZeroU32,
}

fn main() -> ExitCode {
    match run(Arguments::parse()) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("error: {error}");
            ExitCode::FAILURE
        }
    }
}

fn run(arguments: Arguments) -> Result<()> {
    if let Some(entry) = arguments.trial {
        let threads = arguments.threads.map(NonZeroUsize::get);
        let outcome = Trial { entry, threads, scale: arguments.scale.get() }.run()?;
        println!("{}", serde_json::to_string(&outcome)?);
        return Ok(());
    }
    let rows = rows::of(&arguments.workloads);
    let best = contest::hold(&rows, arguments.runs.get())?;
    report::contenders(&best)?;
    let comparisons = report::compare(&rows, &best);
    if arguments.json { report::json(&comparisons) } else { report::table(&comparisons) }
}
