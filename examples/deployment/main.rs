//! A weather station that is left running, as one of several on separate machines.
//!
//! Each takes its own readings on standard input, keeps them on disk, and prints the low and high
//! of each day over all stations whenever those change. The TOML files beside this one set up three
//! stations, and `run.sh` runs them on one machine, over a network that fails.

mod station;

use std::error::Error;
use std::io::{self, BufRead, Write};
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::thread;
use std::time::Duration;

use clap::Parser;
use propnet::net::{Config, Host, Notices};
use propnet::{Network, StoreError, provenance};
use tokio::sync::mpsc;

use self::station::{Reading, Station};

type Result<T = ()> = std::result::Result<T, Box<dyn Error>>;

/// How many readings may share one wait for the disk.
const BATCH: usize = 1024;

/// Runs a weather station until SIGTERM or Ctrl-C. SIGHUP reloads its file.
///
/// Standard input has a reading per line, with its time in UTC and its °C: 2026-01-05T06:00 -3.5
#[derive(Parser)]
#[command(name = "deployment")]
struct Arguments {
    /// The host's TOML file
    config: PathBuf,
}

#[tokio::main]
async fn main() -> ExitCode {
    match run(&Arguments::parse().config).await {
        Err(error) if !is_closed_pipe(&*error) => {
            eprintln!("error: {error}");
            ExitCode::FAILURE
        }
        _ => ExitCode::SUCCESS,
    }
}

async fn run(config: &Path) -> Result {
    let config = Config::load(config)?;
    let (plan, station) = Station::plan();
    let network = provenance::rewrite(plan).start_with(config.options())?;
    let host = Host::start(&network, &config)?;

    let outcome = tokio::select! {
        // The signals come first, so that they are handled before anything is printed.
        biased;
        signalled = host.until_signal() => signalled.map_err(Into::into),
        failure = take_readings(&network, &station, host.name()) => failure,
        failure = print_days(&network, &station) => failure,
        () = print_notices(host.notices()) => Ok(()),
    };
    host.stop().await?;
    outcome
}

/// At the end of the input, the station goes on mirroring.
async fn take_readings(network: &Network, station: &Station, name: &str) -> Result {
    let (mut input, mut readings) = (read_input(), Vec::new());
    while input.recv_many(&mut readings, BATCH).await > 0 {
        let mut last = String::new();
        for reading in readings.drain(..) {
            last = station.tell(network, name, reading)?;
        }
        save(network).await?;
        eprintln!("saved up to {last}");
    }
    std::future::pending().await
}

/// While the disk is full, it takes no more readings, and goes on mirroring.
async fn save(network: &Network) -> Result {
    let mut outcome = network.saved().await;
    if let Err(full @ StoreError::Full { .. }) = &outcome {
        eprintln!("warning: {full}");
    }
    while let Err(StoreError::Full { .. }) = outcome {
        tokio::time::sleep(Duration::from_secs(1)).await;
        outcome = network.saved().await;
    }
    Ok(outcome?)
}

/// On a thread of its own, since a read cannot be cancelled, and must not hold up the exit.
fn read_input() -> mpsc::Receiver<Reading> {
    let (sender, receiver) = mpsc::channel(BATCH);
    thread::spawn(move || {
        for (number, line) in (1_u64..).zip(io::stdin().lock().split(b'\n')) {
            let line = match line {
                Ok(line) => String::from_utf8_lossy(&line).into_owned(),
                Err(error) => return eprintln!("warning: cannot read standard input: {error}"),
            };
            match line.parse() {
                Ok(reading) => drop(sender.blocking_send(reading)),
                Err(_) if line.trim().is_empty() => {}
                Err(why) => eprintln!("warning: line {number} is skipped: {why}"),
            }
        }
    });
    receiver
}

async fn print_days(network: &Network, station: &Station) -> Result {
    let mut changes = network.keyed_changes(station.days);
    loop {
        let (day, _) = changes.next().await;
        match network.read(station.days.at(day)) {
            Some(span) => writeln!(io::stdout(), "{day} {span}")?,
            None => writeln!(io::stdout(), "{day} has no readings")?,
        }
    }
}

async fn print_notices(mut notices: Notices) {
    while let Some(notice) = notices.next().await {
        eprintln!("{notice}");
    }
}

fn is_closed_pipe(error: &(dyn Error + 'static)) -> bool {
    error.downcast_ref::<io::Error>().is_some_and(|error| error.kind() == io::ErrorKind::BrokenPipe)
}
