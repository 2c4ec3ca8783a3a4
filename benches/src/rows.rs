//! What is compared with what, and the ratio that it must reach.

use clap::ValueEnum;

use crate::outcome::Figure::{
    self, Delete, Initial, Insert, Memory, Read, Reopen, RoundTrip, Update,
};
use crate::roster::Contender::{self, *};
use crate::roster::Job::{self, *};
use crate::trial::{Entry, Trial};

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub enum Workload {
    Grid,
    Closure,
    Paths,
    Mirror,
    Provenance,
    Cores,
    Kv,
    Sql,
    Landing,
    Windows,
    Sites,
    Wide,
    Changes,
    Store,
    Scale,
    History,
}

pub struct Row {
    pub name: &'static str,
    pub figure: Figure,
    /// The best of these counts.
    pub ours: Vec<Trial>,
    pub against: Against,
    pub must: Option<f64>,
}

pub enum Against {
    BestOf(Vec<Trial>),
    Limit(f64),
}

impl Row {
    pub fn trials(&self) -> impl Iterator<Item = Trial> {
        let theirs = match &self.against {
            Against::BestOf(trials) => trials.as_slice(),
            Against::Limit(_) => &[],
        };
        self.ours.iter().chain(theirs).copied()
    }
}

/// The rows of these workloads or, if none is named, of all but `store`, which has no targets, and
/// `scale`, `history` and `changes`, which take long.
pub fn of(named: &[Workload]) -> Vec<Row> {
    let wanted = |workload: &&Workload| match named {
        [] => !matches!(
            workload,
            Workload::Store | Workload::Scale | Workload::History | Workload::Changes
        ),
        _ => named.contains(workload),
    };
    Workload::value_variants().iter().filter(wanted).flat_map(|workload| workload.rows()).collect()
}

impl Workload {
    #[rustfmt::skip]
    fn rows(self) -> Vec<Row> {
        let salsa = |job| trials(job, &[Salsa, SalsaOrdered]);
        let datalog = || trials(Closure, &[Datafrog, DatafrogLeap, Ascent, AscentPar]);
        let ascent = || trials(Paths, &[Ascent, AscentPar]);
        let differential = || [one_thread(Paths, Differential), trials(Paths, &[Differential])].concat();
        let quinn = || trials(Latency, &[Quinn, QuinnCurrent]);
        let redb = || trials(Store, &[Redb]);
        let plain = |job| trials(job, &[Plain]);
        let traced = |job| trials(job, &[Traced]);
        let linked = |job| trials(job, &[Plain, PlainCurrent]);
        match self {
            Self::Grid => vec![
                versus("grid/build", Initial, plain(Grid), salsa(Grid), 1.0),
                versus("grid/update", Update, plain(Grid), salsa(Grid), 0.33),
                versus("grid/skips", Update, plain(Skips), salsa(Skips), 0.5),
            ],
            Self::Closure => vec![versus("closure/total", Initial, plain(Closure), datalog(), 0.6)],
            Self::Paths => vec![
                versus("paths/initial", Initial, plain(Paths), ascent(), 0.75),
                versus("paths/insert", Insert, plain(Paths), differential(), 0.02),
                versus("paths/delete", Delete, traced(Paths), differential(), 0.1),
                versus("paths/memory", Memory, traced(Paths), differential(), 0.5),
            ],
            Self::Mirror => vec![
                versus("mirror/bulk", Initial, linked(Bulk), trials(Bulk, &[Yrs, Loro]), 0.75),
                versus("mirror/latency", RoundTrip, linked(Latency), quinn(), 5.0),
            ],
            Self::Provenance => vec![
                versus("provenance/paths", Initial, traced(Paths), plain(Paths), 1.5),
                versus("provenance/closure", Initial, traced(Closure), plain(Closure), 1.5),
            ],
            Self::Cores => vec![
                versus("cores/heavy", Update, plain(Heavy), one_thread(Heavy, Plain), 0.6),
                versus("cores/closure", Initial, plain(Closure), one_thread(Closure, Plain), 0.75),
            ],
            Self::Kv => vec![
                versus("kv/plain", Update, plain(Ycsb), trials(Ycsb, &[Redb, RedbGrouped]), 1.25),
                versus("kv/put", Insert, traced(Remote), plain(Remote), 1.3),
                versus("kv/get", Read, traced(Remote), plain(Remote), 1.5),
                versus("kv/cassandra", Insert, traced(Fronted), trials(Fronted, &[Cassandra]), None),
                versus("kv/mysql", Insert, trials(Fronted, &[TracedMysql]), trials(Fronted, &[Cassandra]), None),
            ],
            Self::History => vec![
                tenfold("history/memory", Memory, traced(History), 1.25),
                tenfold("history/put", Insert, traced(History), 3.0),
                versus("history/last", Read, tenfold_of(traced(History)), traced(ShortHistory), 2.0),
            ],
            Self::Sql => vec![
                versus("sql/tpch", Initial, plain(Tpch), trials(Tpch, &[Datafusion]), 1.15),
                versus("sql/duckdb", Initial, plain(Tpch), trials(Tpch, &[Duckdb]), None),
                versus("sql/lineage", Initial, traced(Lineage), plain(Lineage), 1.5),
                versus("sql/why", Initial, traced(Why), plain(Why), 0.1),
            ],
            Self::Landing => vec![
                versus("landing/avro", Initial, traced(Landing), trials(Landing, &[Flink]), 0.5),
                versus("landing/memory", Memory, traced(Landing), trials(Landing, &[Flink]), 0.33),
            ],
            Self::Windows => vec![
                versus("windows/hopping", Initial, traced(Hopping), trials(Hopping, &[Flink]), 0.5),
                versus("windows/memory", Memory, traced(Hopping), trials(Hopping, &[Flink]), None),
            ],
            Self::Changes => vec![
                tenfold("changes/updates", Initial, traced(Updates), 12.0),
                tenfold("changes/updates-read", Read, traced(Updates), 2.0),
                tenfold("changes/updates-memory", Memory, traced(Updates), 2.0),
                tenfold("changes/keys", Initial, traced(Keys), 20.0),
                tenfold("changes/keys-memory", Memory, traced(Keys), 11.0),
                tenfold("changes/sums", Initial, traced(Sums), 20.0),
            ],
            Self::Sites => vec![
                versus("sites/tpch", Initial, traced(Sites), trials(Sites, &[Fdw]), 0.5),
                versus("sites/planning", Initial, traced(Planning), trials(Planning, &[Traditional]), 2.0),
            ],
            Self::Wide => vec![
                versus("wide/layout", Initial, plain(Wide), trials(Wide, &[Landed]), 0.25),
                versus("wide/compacted", Initial, plain(Wide), trials(Wide, &[Compacted]), 0.8),
                versus("wide/cache", Initial, trials(Wide, &[Cached]), plain(Wide), 0.27),
                versus("wide/disk-layout", Initial, plain(WideDisk), trials(WideDisk, &[Landed]), None),
                versus("wide/disk-compacted", Initial, plain(WideDisk), trials(WideDisk, &[Compacted]), None),
                versus("wide/disk-cache", Initial, trials(WideDisk, &[Cached]), plain(WideDisk), None),
            ],
            Self::Store => vec![
                versus("store/bulk", Initial, plain(Store), redb(), None),
                versus("store/single", Insert, plain(Store), redb(), None),
                versus("store/reopen", Reopen, plain(Store), redb(), None),
                versus("store/traced-bulk", Initial, traced(Store), plain(Store), None),
                versus("store/traced-single", Insert, traced(Store), plain(Store), None),
                versus("store/traced-reopen", Reopen, traced(Store), plain(Store), None),
            ],
            Self::Scale => vec![
                tenfold("scale/grid-build", Initial, plain(Grid), 20.0),
                tenfold("scale/grid-update", Update, plain(Grid), 20.0),
                tenfold("scale/paths", Initial, plain(Paths), 20.0),
                tenfold("scale/mirror", Initial, plain(Bulk), 20.0),
                tenfold("scale/grid-memory", Memory, plain(Grid), 11.0),
                tenfold("scale/paths-memory", Memory, traced(Paths), 11.0),
                tenfold("scale/mirror-memory", Memory, plain(Bulk), 11.0),
                tenfold("scale/insert", Insert, plain(Paths), 3.0),
                tenfold("scale/delete", Delete, traced(Paths), 3.0),
                tenfold("scale/store", Initial, traced(Store), 20.0),
                tenfold("scale/store-single", Insert, traced(Store), 3.0),
                tenfold("scale/store-reopen", Reopen, traced(Store), 20.0),
                tenfold("scale/store-memory", Memory, traced(Store), 11.0),
                tenfold("scale/landing", Initial, traced(Landing), 12.0),
                tenfold("scale/landing-memory", Memory, traced(Landing), 2.0),
                tenfold("scale/windows", Initial, traced(Hopping), 12.0),
                tenfold("scale/windows-memory", Memory, traced(Hopping), 2.0),
                within("scale/million", Memory, plain(Million), 300e6),
            ],
        }
    }
}

fn versus(
    name: &'static str,
    figure: Figure,
    ours: Vec<Trial>,
    theirs: Vec<Trial>,
    must: impl Into<Option<f64>>,
) -> Row {
    Row { name, figure, ours, against: Against::BestOf(theirs), must: must.into() }
}

fn tenfold(name: &'static str, figure: Figure, usual: Vec<Trial>, must: f64) -> Row {
    versus(name, figure, tenfold_of(usual.clone()), usual, must)
}

fn tenfold_of(usual: Vec<Trial>) -> Vec<Trial> {
    usual.into_iter().map(|trial| Trial { scale: 10, ..trial }).collect()
}

fn within(name: &'static str, figure: Figure, ours: Vec<Trial>, limit: f64) -> Row {
    Row { name, figure, ours, against: Against::Limit(limit), must: Some(1.0) }
}

fn trials(job: Job, contenders: &[Contender]) -> Vec<Trial> {
    let trial = |&contender| Trial { entry: Entry { job, contender }, scale: 1, threads: None };
    contenders.iter().map(trial).collect()
}

fn one_thread(job: Job, contender: Contender) -> Vec<Trial> {
    vec![Trial { entry: Entry { job, contender }, scale: 1, threads: Some(1) }]
}
