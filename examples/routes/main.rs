//! Shortest routes over a graph that no one host has all of.
//!
//! The network is in `network.rs`. The one line that adds provenance to it is in `start` below.

#[path = "../hosts/mod.rs"]
mod hosts;
mod length;
mod network;
mod report;

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use clap::Parser;
use propnet::lattice::Min;
use propnet::provenance::{self, Explanation, TracedNetwork};

use self::hosts::{Cluster, Program, Result};
use self::length::Length;
use self::network::{Node, Routes};
use self::report::{Explained, Report};

const SAMPLE_START: &str = "harbour";
const MAX_KM: f64 = 1e15;

/// The shortest distance from one node to all others, with the edges spread over several hosts.
#[derive(Parser)]
#[command(name = "routes")]
struct Arguments {
    /// A CSV file of directed edges, with the columns origin, destination and km [default: a made-up sample]
    #[arg(requires = "from")]
    file: Option<PathBuf>,
    /// Where to start [default for the sample: harbour]
    #[arg(long, value_name = "NODE")]
    from: Option<Node>,
    /// How many hosts to spread the edges over, by origin
    #[arg(long, value_name = "N", default_value_t = 3, value_parser = clap::value_parser!(u8).range(1..=32))]
    hosts: u8,
    /// Explain the distance to this node [default: the farthest, but not in JSON]
    #[arg(long, value_name = "NODE")]
    why: Option<Node>,
    /// Take back an edge, as ORIGIN/DESTINATION, or all that leave an ORIGIN. May be repeated
    #[arg(long, value_name = "SOURCE", value_parser = hosts::source)]
    retract: Vec<String>,
    /// Print one JSON object
    #[arg(long)]
    json: bool,
}

type Edge = (Node, Node, f64);

impl Program for Routes {
    /// Where to start, and the host's edges.
    type Part = (Node, Vec<Edge>);
    type Results = BTreeMap<Node, f64>;
    type Question = Node;

    fn start((from, edges): Self::Part) -> Result<(TracedNetwork, Self)> {
        let (plan, cells) = network::routes(from);
        let network = provenance::rewrite(plan).start()?;
        for (origin, destination, km) in edges {
            let source = network.source(format!("{origin}/{destination}"));
            source.tell(cells.edges.at((origin, destination)), Min(Length::of_edge(km)))?;
        }
        Ok((network, cells))
    }

    fn results(&self, network: &TracedNetwork) -> Self::Results {
        network
            .snapshot(self.km)
            .into_iter()
            .map(|(node, Min(length))| (node, length.km()))
            .collect()
    }

    fn explain(&self, network: &TracedNetwork, node: Node) -> Explanation {
        network.why(self.km.at(node))
    }
}

fn main() -> ExitCode {
    hosts::main::<Routes>(|| run(Arguments::parse()))
}

fn run(arguments: Arguments) -> Result<()> {
    let edges = read_edges(arguments.file.as_deref())?;
    let from = arguments.from.unwrap_or_else(|| SAMPLE_START.to_owned());
    if !edges.iter().any(|(origin, destination, _)| [origin, destination].contains(&&from)) {
        eprintln!("warning: no edge starts or ends at {from}");
    }

    let origins = BTreeSet::from_iter(edges.iter().map(|(origin, ..)| origin.clone()));
    let owners = BTreeMap::from_iter(origins.into_iter().zip((0..arguments.hosts.into()).cycle()));
    let mut parts = vec![Vec::new(); arguments.hosts.into()];
    edges.into_iter().for_each(|edge| parts[owners[&edge.0]].push(edge));
    let parts =
        (1..).zip(parts).map(|(number, edges)| (format!("host-{number}"), (from.clone(), edges)));
    let mut cluster = Cluster::<Routes>::start(parts)?;
    cluster.retract(&arguments.retract, |origin| owners.get(origin).copied())?;
    let (km, run) = cluster.results()?;

    let farthest = km.iter().max_by(|a, b| a.1.total_cmp(b.1)).map(|(node, _)| node.clone());
    let mut why = None;
    if let Some(node) = arguments.why.or(farthest.filter(|_| !arguments.json)) {
        if !km.contains_key(&node) {
            eprintln!("warning: no route leads from {from} to {node}");
        }
        why = Some(Explained { why: cluster.explain(node.clone())?, node });
    }
    hosts::print(&Report { run: &run, from, km, why }, &run, arguments.json)
}

fn read_edges(file: Option<&Path>) -> Result<Vec<Edge>> {
    let csv = hosts::read_csv(file, include_str!("sample.csv"), ["origin", "destination", "km"])?;
    hosts::warn_of_lookalikes(
        csv.rows().flat_map(|[origin, destination, _]| [origin, destination]),
    );
    let edges = csv.rows().map(|[origin, destination, length]| match length.number()? {
        km @ 0.0..=MAX_KM => {
            Ok((hosts::segment(origin)?.to_owned(), hosts::segment(destination)?.to_owned(), km))
        }
        _ => Err(length.error(format!("must be from 0 to {MAX_KM:e}")).into()),
    });
    edges.collect()
}
