//! The low and high of each day over several weather stations, with a host for each station.
//!
//! The network is in `network.rs`. The one line that adds provenance to it is in `start` below.

#[path = "../hosts/mod.rs"]
mod hosts;
mod network;
mod readings;
mod report;

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::process::ExitCode;

use clap::Parser;
use jiff::civil::Date;
use propnet::lattice::{Max, Min};
use propnet::provenance::{self, Explanation, TracedNetwork};

use self::hosts::{Cluster, Program, Result};
use self::network::{Span, Weather};
use self::readings::{Readings, Station};
use self::report::{Day, Explained, Question, Report};

/// The low and high of each UTC day, in °C, computed by a host for each station.
#[derive(Parser)]
#[command(name = "weather")]
struct Arguments {
    /// A CSV file with the columns origin, time_hour and temp (°F) [default: a made-up sample]
    file: Option<PathBuf>,
    /// Explain this day's low and high, as in 2013-05-09 [default: the coldest day, but not in JSON]
    #[arg(long, value_name = "DATE")]
    why: Option<Date>,
    /// Take back a reading, as STATION/LINE, or a whole STATION. May be repeated
    #[arg(long, value_name = "SOURCE", value_parser = hosts::source)]
    retract: Vec<String>,
    /// Print one JSON object
    #[arg(long)]
    json: bool,
}

impl Program for Weather {
    type Part = Station;
    type Results = BTreeMap<Date, Day>;
    type Question = Question;

    fn start(station: Station) -> Result<(TracedNetwork, Self)> {
        let (plan, cells) = network::weather();
        let network = provenance::rewrite(plan).start()?;
        let record = |(line, day, degrees)| (line, (day, line), Span(Min(degrees), Max(degrees)));
        let records = station.readings.into_iter().map(record);
        network.source(station.name).tell_records(cells.fahrenheit, records)?;
        Ok((network, cells))
    }

    fn results(&self, network: &TracedNetwork) -> Self::Results {
        let highs = network.snapshot(self.high);
        let day = |(date, Min(low))| Some((date, Day { low, high: highs.get(&date)?.0 }));
        network.snapshot(self.low).into_iter().filter_map(day).collect()
    }

    fn explain(&self, network: &TracedNetwork, question: Question) -> Explanation {
        match question {
            Question::Low(day) => network.why(self.low.at(day)),
            Question::High(day) => network.why(self.high.at(day)),
        }
    }
}

fn main() -> ExitCode {
    hosts::main::<Weather>(|| run(&Arguments::parse()))
}

fn run(arguments: &Arguments) -> Result<()> {
    let Readings { stations, readings, skipped } = Readings::read(arguments.file.as_deref())?;
    let names = Vec::from_iter(stations.iter().map(|station| station.name.clone()));
    let mut cluster = Cluster::<Weather>::start(names.iter().cloned().zip(stations))?;
    cluster.retract(&arguments.retract, |station| names.iter().position(|name| name == station))?;
    let (days, run) = cluster.results()?;

    let coldest = report::coldest(&days).map(|(date, _)| *date);
    let mut why = None;
    if let Some(day) = arguments.why.or(coldest.filter(|_| !arguments.json)) {
        if !days.contains_key(&day) {
            eprintln!("warning: there is no reading for {day}");
        }
        let (low, high) =
            (cluster.explain(Question::Low(day))?, cluster.explain(Question::High(day))?);
        why = Some(Explained { day, low, high });
    }
    hosts::print(&Report { run: &run, readings, skipped, days, why }, &run, arguments.json)
}
