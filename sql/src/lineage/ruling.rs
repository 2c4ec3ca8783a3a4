//! Retractions as the catalog holds them, and what they keep out of later reads and writes.

use std::collections::HashMap;

use datafusion::catalog::TableProvider;
use futures::FutureExt;
use futures::future::BoxFuture;
use propnet_catalog::{Record, Transaction};
use propnet_lake::{Table, Written};
use propnet_provenance::bulk::{Records, Space};
use serde::{Deserialize, Serialize};
use uuid::Uuid;

use crate::Engine;
use crate::error::{Error, Result};
use crate::session::{Session, now};
use crate::source::{Content, Edition, Input, Opened, Source, shown, space_of};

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
    /// Earlier editions that may have had records which it would have taken back.
    pub(super) unreadable: Vec<Space>,
}

impl Record for Ruling {
    const KIND: &str = "retraction";
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Subject {
    Table(Space),
    Source(Source),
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

    /// The records of one retraction, or of all.
    pub(super) fn records(&self, id: Option<&str>) -> Records {
        let mut records = Records::default();
        self.ruled
            .iter()
            .filter(|ruled| id.is_none_or(|id| id == ruled.ruling))
            .for_each(|ruled| records |= &ruled.records);
        records
    }

    /// The retracted records of some editions, which are those of `input`. Retractions that have not
    /// met an edition before are tried on it, and the outcome is kept.
    pub fn withheld<'a>(
        &'a mut self,
        session: &'a Session,
        input: &'a Input,
        editions: &'a [Edition],
    ) -> BoxFuture<'a, Result<Records>> {
        async move {
            let mut transaction = Transaction::new();
            for ruling in &self.rulings {
                let Subject::Source(source) = &ruling.subject else { continue };
                let mut tried = HashMap::<String, Vec<Ruled>>::new();
                for (ruled, edition) in self
                    .ruled
                    .iter()
                    .filter(|ruled| ruled.ruling == ruling.id)
                    .filter_map(|ruled| Some((ruled, ruled.edition.as_ref()?)))
                {
                    tried.entry(edition.url.clone()).or_default().push(ruled.clone());
                }
                for edition in editions.iter().filter(|edition| source.covers(&edition.url)) {
                    let earlier = tried.get(&edition.url).map_or(&[][..], Vec::as_slice);
                    let is_known = earlier
                        .iter()
                        .flat_map(|ruled| &ruled.edition)
                        .any(|own| own.space == edition.space);
                    if !is_known && (ruling.standing || !earlier.is_empty()) {
                        let records = ruling
                            .try_on(session, source, edition, input, earlier)
                            .await
                            .map_err(|error| ruling.failure(shown(&edition.url), error))?;
                        let ruled = Ruled {
                            ruling: ruling.id.clone(),
                            edition: Some(edition.clone()),
                            records,
                        };
                        ruled.put(&mut transaction);
                        self.ruled.push(ruled);
                    }
                }
            }
            if !transaction.is_empty() {
                session.engine.catalog().commit(transaction).await?;
            }
            let all = self.records(None);
            Ok(editions
                .iter()
                .fold(Records::default(), |own, edition| &own | &all.within(edition.space)))
        }
        .boxed()
    }

    /// Those of a table's new rows that a standing retraction takes back, as noted in `transaction`.
    pub async fn withhold_new(
        &mut self,
        session: &Session,
        table: &Table,
        rows: &Records,
        staged: &[Written],
        transaction: &mut Transaction,
    ) -> Result<Records> {
        let (space, mut withheld) = (space_of(table.id())?, Records::default());
        let standing = self.rulings.iter().filter(|ruling| {
            ruling.standing && matches!(ruling.subject, Subject::Table(own) if own == space)
        });
        for ruling in Vec::from_iter(standing.filter(|_| !rows.is_empty())) {
            let (scan, _) =
                table.recall(&rows.rows(space), table.version(), staged, space.stamp(0)).await?;
            let matching = session
                .matching(&Input::of_scan(table.name(), scan), ruling.predicate.as_deref())
                .await;
            let records = matching.map_err(|error| ruling.failure(table.name(), error))?;
            if !records.is_empty() {
                withheld |= &records;
                self.ruled
                    .push_mut(Ruled { ruling: ruling.id.clone(), edition: None, records })
                    .put(transaction);
            }
        }
        Ok(withheld)
    }
}

impl Ruling {
    /// Its records in a later edition of a file or a table.
    async fn try_on(
        &self,
        session: &Session,
        source: &Source,
        edition: &Edition,
        open: &Input,
        earlier: &[Ruled],
    ) -> Result<Records> {
        let is_file = matches!(edition.content, Content::Bytes { .. });
        let input = async {
            if is_file {
                Opened::again(session, source, std::slice::from_ref(edition)).await
            } else {
                Ok(open.clone())
            }
        };
        if self.standing {
            return session.matching(&input.await?, self.predicate.as_deref()).await;
        }
        let Some(known) = session
            .engine
            .catalog()
            .get::<Digests>(&format!("{}/{}", self.id, edition.url))
            .await?
        else {
            // The whole file was taken back. One that has grown still has that; one that was replaced is new.
            let mut records = Records::default();
            for (before, own) in
                earlier.iter().filter_map(|ruled| Some((ruled.edition.as_ref()?, &ruled.records)))
            {
                if !own.is_empty() && session.engine.find_again(before).await.is_ok() {
                    records |= &edition.space.records(&own.rows(before.space));
                }
            }
            return Ok(records);
        };
        let (Digests { columns, digests }, input) = (known.value, input.await?);
        if let Some(lost) = columns.iter().find(|name| input.schema().index_of(name).is_err()) {
            session.warn(format!("{} has lost its column {lost:?}, so the records of retraction {} may not be known in it", shown(&edition.url), self.id));
        }
        let mut wanted = HashMap::<u64, (usize, Vec<u64>)>::new();
        digests.into_iter().for_each(|digest| wanted.entry(digest).or_default().0 += 1);
        let note = |stamp, digest| {
            wanted.get_mut(&digest).into_iter().for_each(|(_, stamps)| stamps.push(stamp))
        };
        session.each_digest(&input, &columns, &self.id, |_| true, note).await?;
        // An equal record that has come since is a later one, and stays.
        let firsts = wanted.into_values().flat_map(|(count, mut stamps)| {
            stamps.sort_unstable();
            stamps.into_iter().take(count)
        });
        Ok(firsts.collect())
    }

    fn failure(&self, place: &str, error: Error) -> Error {
        match error {
            Error::Query(cause) => Error::refused(format!(
                "retraction {} cannot be tried on {place}; restore it, and make one that can: {cause}",
                self.id
            )),
            other => other,
        }
    }
}
