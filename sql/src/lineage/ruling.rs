//! Retractions as the catalog holds them.

use propnet_catalog::{Record, Transaction};
use propnet_provenance::bulk::{Records, Space};
use serde::{Deserialize, Serialize};
use uuid::Uuid;

use crate::Engine;
use crate::error::Result;
use crate::session::now;
use crate::source::{Edition, Source};

/// A retraction, by its id.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Ruling {
    pub id: String,
    /// What it is of, for people.
    pub source: String,
    pub(super) subject: Subject,
    /// A purge erases it, or if the retraction is standing, the values in it.
    pub predicate: Option<String>,
    pub standing: bool,
    pub reason: Option<String>,
    /// How many records it took back when it was made.
    pub records: u64,
    pub state: State,
    pub made: Act,
    /// Its restore or its purge.
    pub ended: Option<Act>,
    /// The tables that it changed.
    pub(super) changed: Vec<Space>,
    /// Records that could not be read, and that it might have taken back.
    pub(super) unseen: Records,
}

impl Record for Ruling {
    const KIND: &str = "retraction";
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Subject {
    Table(Space),
    Source(Source),
    /// By its URL.
    Stream(String),
    /// Records that an attachment has taken back, and so keeps out of later reads by itself.
    Attachment,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum State {
    Retracted,
    Restored,
    Purged,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Act {
    pub who: String,
    pub micros: u64,
}

/// Records that a retraction takes back. There is one for each edition that it has been tried on.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Ruled {
    pub ruling: String,
    pub edition: Option<Edition>,
    pub records: Records,
}

impl Record for Ruled {
    const KIND: &str = "retracted records";
}

/// What a retraction's records of one file held, so that they are known in its later editions.
#[derive(Serialize, Deserialize)]
pub(super) struct Digests {
    pub columns: Vec<String>,
    pub digests: Vec<u64>,
}

impl Record for Digests {
    const KIND: &str = "retracted digests";
}

/// The retractions that have not been restored.
#[derive(Clone, Default)]
pub(crate) struct Rulings {
    pub(super) rulings: Vec<Ruling>,
    pub(super) ruled: Vec<Ruled>,
}

impl Ruling {
    /// One that is made now, with no condition or reason.
    pub(super) fn new(
        engine: &Engine,
        id: String,
        source: &str,
        subject: Subject,
        records: u64,
    ) -> Self {
        Self {
            id,
            source: source.to_owned(),
            subject,
            predicate: None,
            standing: false,
            reason: None,
            records,
            state: State::Retracted,
            made: Act::now(engine),
            ended: None,
            changed: Vec::new(),
            unseen: Records::default(),
        }
    }
}

impl Act {
    pub(super) fn now(engine: &Engine) -> Self {
        Self { who: engine.0.user.clone(), micros: now() }
    }
}

impl Ruled {
    pub fn put(&self, transaction: &mut Transaction) {
        let own = self
            .edition
            .as_ref()
            .map_or_else(|| Uuid::new_v4().to_string(), |edition| edition.space.to_string());
        transaction.put(&format!("{}/{own}", self.ruling), self);
    }
}

impl Rulings {
    pub async fn load(engine: &Engine) -> Result<Self> {
        let mut rulings = Vec::from_iter(
            engine.catalog().list::<Ruling>("").await?.into_iter().map(|stored| stored.value),
        );
        rulings.retain(|ruling| ruling.state != State::Restored);
        let ruled = if rulings.is_empty() {
            Vec::new()
        } else {
            engine.catalog().list::<Ruled>("").await?
        };
        let ruled = ruled
            .into_iter()
            .map(|stored| stored.value)
            .filter(|ruled| rulings.iter().any(|ruling| ruling.id == ruled.ruling));
        Ok(Self { ruled: ruled.collect(), rulings })
    }

    pub fn any_restorable(&self) -> bool {
        self.rulings.iter().any(|ruling| ruling.state == State::Retracted)
    }

    /// Whether a retraction may have records of the file or table with this URL.
    pub fn cover(&self, url: &str) -> bool {
        self.rulings
            .iter()
            .any(|ruling| matches!(&ruling.subject, Subject::Source(source) if source.covers(url)))
    }

    /// The records that no restore can bring back, and whose values must not be kept.
    pub fn purged(&self) -> Records {
        let purged = self.rulings.iter().filter(|ruling| ruling.state == State::Purged);
        purged.fold(Records::default(), |all, ruling| &all | &self.records(Some(&ruling.id)))
    }

    /// The same, with what has been found since for some retractions.
    pub fn purged_with(&self, more: &[(String, Records)]) -> Records {
        let is_purged = |id: &str| {
            self.rulings.iter().any(|ruling| ruling.id == id && ruling.state == State::Purged)
        };
        more.iter().filter(|(id, _)| is_purged(id)).fold(self.purged(), |all, (_, own)| &all | own)
    }

    /// The records of one retraction, or of all.
    pub fn records(&self, id: Option<&str>) -> Records {
        let mut records = Records::default();
        self.ruled
            .iter()
            .filter(|ruled| id.is_none_or(|id| id == ruled.ruling))
            .for_each(|ruled| records |= &ruled.records);
        records
    }
}
