//! What the catalog holds of a query.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::time::Duration;

use propnet_catalog::{Record, Sharing, Stored};
use propnet_sql::Error;
use propnet_sql::part::{Home, Intake, Order, Stream};
use serde::{Deserialize, Serialize};

use crate::Result;
use crate::kafka::Address;
use crate::settings::{Options, RUNNING};

/// A query, by its name. Each commit of a run expects it to be as that run has found it, so writing it
/// ends all runs.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Query {
    /// What its positions are kept under. A rewording keeps it.
    pub id: String,
    pub select: String,
    pub options: Options,
    /// Its streams have the columns that they had when it was written.
    pub intakes: Vec<Intake>,
    /// The name and the id of its table.
    pub target: String,
    pub table: u64,
    /// What its relative paths start from, and what had been `SET`.
    pub folder: Option<PathBuf>,
    pub settings: BTreeMap<String, String>,
    pub owner: String,
    /// Whether it has a name of its user's, and whether it is for servers to run.
    pub is_named: bool,
    pub is_served: bool,
    pub state: State,
}

impl Record for Query {
    const KIND: &str = "query";
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum State {
    Started,
    Stopped,
    Failed(String),
}

/// What holds up a query that keeps trying, by the query's id.
#[derive(Serialize, Deserialize)]
pub(super) struct Trouble(pub String);

impl Record for Trouble {
    const KIND: &str = "query trouble";
}

impl Query {
    pub async fn named(home: &Home, name: &str) -> Result<Stored<Self>> {
        let found = home.catalog().get(name).await?;
        found.ok_or_else(|| Error::Refused(format!("there is no query {name}; see SHOW QUERIES")))
    }

    pub fn order(&self) -> Order {
        Order {
            id: self.id.clone(),
            query: self.select.clone(),
            streams: self.intakes.iter().map(|intake| intake.stream.clone()).collect(),
            feed: None,
            table: self.table,
            folder: self.folder.clone(),
            settings: self.settings.clone(),
        }
    }

    /// The URLs of its streams, for people to read.
    pub fn sources(&self) -> String {
        Vec::from_iter(self.intakes.iter().map(|intake| &*intake.stream.url)).join(", ")
    }

    /// That of the registered schema which it reads its first stream with.
    pub fn schema_id(&self) -> Option<i64> {
        self.intakes[0].stream.options.get("schema_ids")?.rsplit(',').next()?.trim().parse().ok()
    }

    pub fn has_windows(&self) -> bool {
        self.intakes[0].windows.is_some()
    }

    pub fn follows_changes(&self) -> bool {
        self.intakes[0].key.is_some()
    }

    /// Whether it keeps records from one commit to the next, and so needs all partitions.
    pub fn has_state(&self) -> bool {
        self.has_windows() || self.follows_changes()
    }

    /// The turn that each process shares for as long as it runs the query.
    pub fn turn(&self) -> String {
        format!("query/{}", self.id)
    }

    pub async fn is_running(&self, home: &Home) -> Result<bool> {
        Ok(!home
            .catalog()
            .turn(&self.turn(), Sharing::Alone, Duration::ZERO)
            .await?
            .is_undisputed())
    }
}

/// The options of a query's stream, with those for running as they are now.
pub(super) async fn options_now(home: &Home, then: &Stream) -> Result<Options> {
    let mut options = then.options.clone();
    let unresolved =
        Address::parse(&then.url)?.map(|address| format!("kafka:///{}", address.topic));
    let is_own =
        |stream: &Stream| stream.url == then.url || Some(&stream.url) == unresolved.as_ref();
    if let [(_, now)] =
        &Vec::from_iter(home.streams().await?.into_iter().filter(|(_, stream)| is_own(stream)))[..]
    {
        options.retain(|key, _| !RUNNING.contains(&&**key));
        options
            .extend(now.options.clone().into_iter().filter(|(key, _)| RUNNING.contains(&&**key)));
    }
    Ok(options)
}
