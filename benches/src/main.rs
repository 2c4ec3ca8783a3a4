//! Times propnet through its public API. Each run checks its results against known answers.

mod grid;
mod paths;
mod subject;

use std::collections::BTreeMap;
use std::time::Duration;

use clap::{Parser, ValueEnum};

use self::subject::Mode;

type Result<T> = std::result::Result<T, Box<dyn std::error::Error>>;

/// The times of one run's phases.
type Times = Vec<(&'static str, Duration)>;

const RUNS: usize = 5;

/// Prints the best of five runs of each workload, without provenance and with it.
#[derive(Parser)]
#[command(name = "cargo xtask bench")]
struct Arguments {
    /// What to run [default: all]
    workloads: Vec<Workload>,
    /// The number of worker threads [default: one per core]
    #[arg(long)]
    threads: Option<usize>,
}

#[derive(Clone, Copy, ValueEnum)]
enum Workload {
    Grid,
    Paths,
}

fn main() -> Result<()> {
    let Arguments { mut workloads, threads } = Arguments::parse();
    if workloads.is_empty() {
        workloads.extend(Workload::value_variants());
    }
    println!("{:<16}{:>12}{:>12}", "", "plain", "traced");
    for workload in workloads {
        let (mut names, mut best) = (Vec::new(), BTreeMap::new());
        for traced in [false, true].repeat(RUNS) {
            let mode = Mode { traced, threads };
            let times = match workload {
                Workload::Grid => grid::run(mode)?,
                Workload::Paths => paths::run(mode)?,
            };
            names = times.iter().map(|(name, _)| *name).collect();
            for (name, time) in times {
                best.entry((name, traced))
                    .and_modify(|best| *best = time.min(*best))
                    .or_insert(time);
            }
        }
        for name in names {
            let show = |traced| {
                best.get(&(name, traced)).map_or(String::new(), |time| format!("{time:.1?}"))
            };
            println!("{name:<16}{:>12}{:>12}", show(false), show(true));
        }
    }
    Ok(())
}

fn expect<T: PartialEq + std::fmt::Debug>(what: &str, found: T, known: T) -> Result<()> {
    if found == known { Ok(()) } else { Err(format!("{what} is {found:?}, not {known:?}").into()) }
}
