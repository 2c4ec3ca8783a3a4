//! One contender on one job.

use std::process::{Command, Stdio};
use std::str::FromStr;
use std::{env, fmt};

use clap::ValueEnum;

use crate::changes::Log;
use crate::executor::Executor;
use crate::grid::Grid;
use crate::outcome::Outcome;
use crate::paths::Graph;
use crate::roster::{Contender, Job};
use crate::subject::Subject;
use crate::{Result, bulk, closure, grid, kv, landing, latency, paths, store, tpch, wide};

/// Written `JOB/CONTENDER`.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Entry {
    pub job: Job,
    pub contender: Contender,
}

impl Entry {
    /// `None` if this contender does not do this job.
    fn program(self) -> Option<fn(Trial) -> Result<Outcome>> {
        use Contender::*;
        use Job::*;
        Some(match (self.job, self.contender) {
            (Grid | Skips | Million, Plain | Traced) => |t| grid::ours::run(&t.grid(), t.subject()),
            (Grid | Skips, Salsa) => |t| grid::salsa::on_demand(&t.grid()),
            (Grid | Skips, SalsaOrdered) => |t| grid::salsa::in_order(&t.grid()),
            (Heavy, Plain | Traced) => |t| grid::ours::run_heavy(&t.grid(), t.subject()),
            (Closure, Plain | Traced) => {
                |t| closure::ours::run(&closure::edges(t.scale), t.subject())
            }
            (Closure, Datafrog) => |t| Ok(closure::datafrog::join(closure::edges(t.scale))),
            (Closure, DatafrogLeap) => |t| Ok(closure::datafrog::leapjoin(closure::edges(t.scale))),
            (Closure, Ascent) => |t| Ok(closure::ascent::serial(closure::edges(t.scale))),
            (Closure, AscentPar) => |t| Ok(closure::ascent::parallel(closure::edges(t.scale))),
            (Paths, Plain | Traced) => |t| paths::ours::run(&Graph::new(t.scale), t.subject()),
            (Paths, Ascent) => |t| Ok(paths::ascent::serial(Graph::new(t.scale))),
            (Paths, AscentPar) => |t| Ok(paths::ascent::parallel(Graph::new(t.scale))),
            (Paths, Differential) => |t| paths::differential::run(Graph::new(t.scale), t.threads),
            (Bulk, Plain | PlainCurrent) => {
                |t| t.executor().run(bulk::ours::run(bulk::entries(t.scale), t.subject()))
            }
            (Bulk, Yrs) => |t| bulk::yrs::run(&bulk::entries(t.scale)),
            (Bulk, Loro) => |t| bulk::loro::run(&bulk::entries(t.scale)),
            (Latency, Plain | PlainCurrent) => {
                |t| t.executor().run(latency::ours::run(t.subject()))
            }
            (Latency, Quinn | QuinnCurrent) => |t| t.executor().run(latency::quinn::run()),
            (Store, Plain | Traced) => |t| store::ours::run(&bulk::entries(t.scale), t.subject()),
            (Store, Redb) => |t| store::redb::run(&bulk::entries(t.scale)),
            (Tpch, Plain) => |t| t.executor().run(tpch::ours::queries()),
            (Tpch, Datafusion) => |t| t.executor().run(tpch::datafusion::queries()),
            (Tpch, Duckdb) => |t| t.executor().run(tpch::duckdb::queries()),
            (Lineage, Plain | Traced) => |t| t.executor().run(tpch::ours::tables(t.subject())),
            (Why, Traced) => |t| t.executor().run(tpch::why::ask()),
            (Why, Plain) => |t| t.executor().run(tpch::why::run_again()),
            (Landing | Hopping, Plain | Traced) => {
                |t| t.executor().run(landing::ours::run(t.query(), t.scale, t.subject().traced))
            }
            (Landing | Hopping, Flink) => {
                |t| t.executor().run(landing::flink::run(t.query(), t.scale))
            }
            (Updates, Traced) => |t| t.executor().run(Log::Updates.land(t.scale)),
            (Keys, Traced) => |t| t.executor().run(Log::Keys.land(t.scale)),
            (Sums, Traced) => |t| t.executor().run(Log::Sums.land(t.scale)),
            (Sites, Traced) => |t| t.executor().run(tpch::sites::ours::run()),
            (Sites, Fdw) => |_| tpch::sites::fdw::run(),
            (Planning, Traced) => |t| t.executor().run(tpch::sites::planning::run("compliant")),
            (Planning, Traditional) => {
                |t| t.executor().run(tpch::sites::planning::run("traditional"))
            }
            (Wide | WideDisk, Plain | Cached) => {
                |t| t.executor().run(wide::ours::run(t.place(), t.entry.contender == Cached))
            }
            (Wide | WideDisk, Landed | Compacted) => |t| {
                t.executor().run(wide::datafusion::run(t.place(), t.entry.contender == Compacted))
            },
            (Ycsb, Plain) => |_| kv::ycsb::run(kv::ours::Ours::open),
            (Ycsb, Redb) => |_| kv::ycsb::run(kv::redb::Single::open),
            (Ycsb, RedbGrouped) => |_| kv::ycsb::run(kv::redb::Grouped::open),
            (Remote, Plain | Traced) => |t| kv::remote::run(t.subject().traced),
            (Fronted, Cassandra) => |t| t.executor().run(kv::fronted::cassandra_alone()),
            (Fronted, Traced) => |_| kv::fronted::history_in_cassandra(),
            (Fronted, TracedMysql) => |_| kv::fronted::history_in_mysql(),
            (History, Traced) => |t| kv::history::run(kv::history::USUAL * u64::from(t.scale)),
            (ShortHistory, Traced) => |_| kv::history::run(kv::history::SHORT),
            _ => return None,
        })
    }

    fn all() -> impl Iterator<Item = Self> {
        let entries = |&job| {
            Contender::value_variants().iter().map(move |&contender| Self { job, contender })
        };
        Job::value_variants().iter().flat_map(entries).filter(|entry| entry.program().is_some())
    }
}

impl fmt::Display for Entry {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let job = self.job.to_possible_value().ok_or(fmt::Error)?;
        let contender = self.contender.to_possible_value().ok_or(fmt::Error)?;
        write!(f, "{}/{}", job.get_name(), contender.get_name())
    }
}

impl FromStr for Entry {
    type Err = String;

    fn from_str(name: &str) -> std::result::Result<Self, String> {
        Self::all().find(|entry| entry.to_string() == name).ok_or_else(|| {
            let names = Vec::from_iter(Self::all().map(|entry| entry.to_string()));
            format!("the trials are {}", names.join(", "))
        })
    }
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Trial {
    pub entry: Entry,
    pub scale: u32,
    /// `None` is one per core.
    pub threads: Option<usize>,
}

impl Trial {
    pub fn run(self) -> Result<Outcome> {
        self.entry.program().ok_or_else(|| format!("{} is no trial", self.entry))?(self)
    }

    /// Runs it in a new process, where no other trial has shaped the heap or raised its peak.
    pub fn run_apart(self) -> Result<Outcome> {
        let output = Command::new(env::current_exe()?)
            .arg("--trial")
            .args(self.to_string().split(' '))
            .stderr(Stdio::inherit())
            .output()?;
        if !output.status.success() {
            return Err(format!("{self} failed with {}", output.status).into());
        }
        Ok(serde_json::from_slice(&output.stdout)?)
    }

    fn grid(self) -> Grid {
        match self.entry.job {
            Job::Skips => Grid::with_skips(self.scale),
            Job::Heavy => Grid::heavy(self.scale),
            Job::Million => Grid::million(self.scale),
            _ => Grid::new(self.scale),
        }
    }

    fn query(self) -> landing::Query {
        if self.entry.job == Job::Hopping {
            landing::Query::Hopping
        } else {
            landing::Query::Lookup
        }
    }

    fn place(self) -> wide::Place {
        if self.entry.job == Job::Wide { wide::Place::S3 } else { wide::Place::Disk }
    }

    fn subject(self) -> Subject {
        Subject { traced: self.entry.contender == Contender::Traced, threads: self.threads }
    }

    fn executor(self) -> Executor {
        match self.entry.contender {
            Contender::PlainCurrent | Contender::QuinnCurrent => Executor::CurrentThread,
            _ => Executor::MultiThread,
        }
    }
}

/// What follows `--trial` to run it.
impl fmt::Display for Trial {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}", self.entry)?;
        if self.scale != 1 {
            write!(f, " --scale {}", self.scale)?;
        }
        self.threads.map_or(Ok(()), |threads| write!(f, " --threads {threads}"))
    }
}
