//! The jobs, and who competes in them.

use clap::ValueEnum;

use crate::changes::Log;
use crate::grid::Grid;
use crate::outcome::Checksums;
use crate::{Result, bulk, closure, grid, kv, landing, latency, paths, store, tpch, wide};

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, ValueEnum)]
pub enum Job {
    Grid,
    Skips,
    Heavy,
    Million,
    Closure,
    Paths,
    Bulk,
    Latency,
    Store,
    Tpch,
    Lineage,
    Why,
    Landing,
    Hopping,
    Updates,
    Keys,
    Sums,
    Sites,
    Planning,
    Wide,
    WideDisk,
    Ycsb,
    Remote,
    Fronted,
    History,
    ShortHistory,
}

impl Job {
    /// What every contender must find, worked out in the plainest way.
    pub fn answers(self, scale: u32) -> Result<Checksums> {
        match self {
            Self::Grid => grid::answers(scale),
            Self::Skips => Ok(Grid::with_skips(scale).reference()),
            Self::Heavy => Ok(Grid::heavy(scale).reference()),
            Self::Million => Ok(Grid::million(scale).reference()),
            Self::Closure => closure::answers(scale),
            Self::Paths => paths::answers(scale),
            Self::Bulk => bulk::answers(scale),
            Self::Latency => Ok(latency::answers()),
            Self::Store => Ok(store::answers(&bulk::entries(scale))),
            Self::Tpch | Self::Lineage => Ok(tpch::answers()),
            Self::Why => Ok(tpch::why::answers()),
            Self::Landing => Ok(landing::Query::Lookup.answers(scale)),
            Self::Hopping => Ok(landing::Query::Hopping.answers(scale)),
            Self::Updates => Ok(Log::Updates.answers(scale)),
            Self::Keys => Ok(Log::Keys.answers(scale)),
            Self::Sums => Ok(Log::Sums.answers(scale)),
            Self::Sites => Ok(tpch::sites::answers()),
            Self::Planning => Ok(tpch::sites::planning::answers()),
            Self::Wide | Self::WideDisk => wide::answers(),
            Self::Ycsb => Ok(kv::ycsb::answers()),
            Self::Remote => Ok(kv::remote::answers()),
            Self::Fronted => Ok(kv::fronted::answers()),
            Self::History => Ok(kv::history::answers(kv::history::USUAL * u64::from(scale))),
            Self::ShortHistory => Ok(kv::history::answers(kv::history::SHORT)),
        }
    }
}

/// A system with one choice of settings.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, ValueEnum)]
pub enum Contender {
    Plain,
    PlainCurrent,
    Traced,
    Salsa,
    SalsaOrdered,
    Datafrog,
    DatafrogLeap,
    Ascent,
    AscentPar,
    Differential,
    Yrs,
    Loro,
    Quinn,
    QuinnCurrent,
    Redb,
    RedbGrouped,
    Cassandra,
    TracedMysql,
    Datafusion,
    Duckdb,
    Flink,
    Fdw,
    Traditional,
    Cached,
    Landed,
    Compacted,
}

impl Contender {
    pub fn system(self) -> &'static str {
        match self {
            Self::Plain
            | Self::PlainCurrent
            | Self::Traced
            | Self::TracedMysql
            | Self::Cached
            | Self::Traditional => "propnet",
            Self::Salsa | Self::SalsaOrdered => "salsa",
            Self::Datafrog | Self::DatafrogLeap => "datafrog",
            Self::Ascent | Self::AscentPar => "ascent",
            Self::Differential => "differential-dataflow",
            Self::Yrs => "yrs",
            Self::Loro => "loro",
            Self::Quinn | Self::QuinnCurrent => "quinn",
            Self::Redb | Self::RedbGrouped => "redb",
            Self::Cassandra => "cassandra",
            Self::Datafusion | Self::Landed | Self::Compacted => "datafusion",
            Self::Duckdb => "duckdb",
            Self::Flink => "flink",
            Self::Fdw => "postgres_fdw",
        }
    }
}
