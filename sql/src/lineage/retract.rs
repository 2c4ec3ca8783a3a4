//! `retract` and `restore`.

use std::collections::BTreeMap;
use std::ops::ControlFlow;
use std::sync::Arc;

use datafusion::catalog::TableProvider;
use datafusion::sql::sqlparser::ast::visit_relations;
use propnet_catalog::{Sharing, Transaction};
use propnet_provenance::bulk::{Records, Space};

use super::ruling::{Act, Digests, Ruled, Subject};
use super::select::{Found, Named};
use super::{Changed, Outcome, Ruling, Rulings, State, Steps};
use crate::Engine;
use crate::dialect::parse_predicate;
use crate::error::{Error, Result};
use crate::session::Session;
use crate::source::{Content, Edition, Format, SITE, shown, space_of};
use crate::stack::deep;

/// Which records to take back, for [`Engine::retract`].
#[derive(Clone, Debug, PartialEq, Eq)]
#[must_use]
pub struct Retraction {
    source: String,
    predicate: Option<String>,
    standing: bool,
    reason: Option<String>,
    dry_run: bool,
}

impl Retraction {
    /// All the records of a table, a stream, a file or a folder.
    pub fn of(source: impl Into<String>) -> Self {
        Self {
            source: source.into(),
            predicate: None,
            standing: false,
            reason: None,
            dry_run: false,
        }
    }

    /// Only those that meet a condition in SQL. In it, `_record` is a record's line or row number.
    pub fn matching(self, predicate: impl Into<String>) -> Self {
        Self { predicate: Some(predicate.into()), ..self }
    }

    /// Also those that come later.
    pub fn standing(self) -> Self {
        Self { standing: true, ..self }
    }

    /// Gives a reason, for the record.
    pub fn because(self, reason: impl Into<String>) -> Self {
        Self { reason: Some(reason.into()), ..self }
    }

    /// Changes nothing, and only counts the rows that rest on them.
    pub fn dry_run(self) -> Self {
        Self { dry_run: true, ..self }
    }
}

impl Engine {
    /// Takes records back. In one commit, every table that was made from them becomes what its
    /// statements would have given without them; and later queries leave them out. No file of the
    /// user's is changed.
    ///
    /// Look at the outcome's [`uncorrected`](Outcome::uncorrected): a table whose input has changed or
    /// gone may keep rows.
    ///
    /// # Errors
    ///
    /// If there is no such source, or the condition does not fit it.
    pub async fn retract(&self, retraction: &Retraction) -> Result<Outcome> {
        let reads_tables = |predicate: &str| {
            let found = visit_relations(&parse_predicate(predicate)?, |_| ControlFlow::Break(()));
            Ok::<_, Error>(found.is_break())
        };
        if deep(|| retraction.predicate.as_deref().map_or(Ok(false), reads_tables))?
            && retraction.standing
        {
            return Err(Error::refused(
                "a standing retraction's condition is on each record alone, and reads no tables",
            ));
        }
        let _turn = if retraction.dry_run {
            None
        } else {
            Some(self.turn_to_commit(Sharing::Alone).await?)
        };
        self.persist(|session| Box::pin(async move { session.retract(retraction).await })).await
    }

    /// Undoes a retraction, and corrects the tables again.
    ///
    /// # Errors
    ///
    /// If there is no such retraction, or it has been purged.
    pub async fn restore(&self, id: &str) -> Result<Outcome> {
        let _turn = self.turn_to_commit(Sharing::Alone).await?;
        self.persist(|session| Box::pin(async move { session.restore(id).await })).await
    }

    pub(super) async fn ruling(&self, id: &str) -> Result<Ruling> {
        let found = self.catalog().get::<Ruling>(id.trim()).await?.map(|stored| stored.value);
        found.ok_or_else(|| {
            Error::refused(format!(
                "there is no retraction {id}; see SELECT * FROM system.retractions"
            ))
        })
    }
}

impl Session {
    async fn retract(&self, request: &Retraction) -> Result<Outcome> {
        let (mut named, steps) =
            (self.named(&request.source).await?, Arc::new(Steps::all(&self.engine).await?));
        if let Named::Source(source) = &named
            && source.format == Some(Format::Attached)
        {
            let part = source.url.split(':').next().unwrap_or_default();
            return Err(Error::refused(format!(
                "{} is kept by {part}, and would stay as it is there; retract it there, as by `propnet kv retract`",
                request.source
            )));
        }
        if matches!(&named, Named::Source(source) if source.url.starts_with(SITE))
            && request.standing
        {
            return Err(Error::refused(
                "to keep a site's table out of later queries, drop its policies",
            ));
        }
        if let Named::Table(table) = &named {
            self.engine.check_unkept(table).await?;
        }
        let found = self.find(&mut named, request.predicate.as_deref(), &steps).await?;
        let doubts = self.doubts(&found.unseen, &steps).await?;
        self.warn_of_untraced(&named, &found.records, &steps);
        let mut outcome =
            Outcome { records: found.count(), uncorrected: doubts, ..Outcome::default() };
        let is_idle = found.records.is_empty() && !request.standing;
        if is_idle {
            self.warn(format!("no record of {} matches, so nothing is retracted", request.source));
        }
        if is_idle || request.dry_run {
            outcome.changed = self.would_lose(&found.records, &steps).await?;
            return Ok(outcome);
        }

        let (source, subject) = match named {
            Named::Table(table) => (table.name().to_owned(), Subject::Table(space_of(table.id())?)),
            Named::Source(source) => (shown(&source.url).to_owned(), Subject::Source(source)),
            Named::Stream(log) => {
                (shown(&log.stream().url).to_owned(), Subject::Stream(log.stream().url.clone()))
            }
        };
        let id = format!("{:016x}", uuid::Uuid::new_v4().as_u64_pair().1 ^ fastrand::u64(..));
        let ruling = Ruling {
            predicate: request.predicate.clone(),
            standing: request.standing,
            reason: request.reason.clone(),
            unseen: found.unseen.clone(),
            ..Ruling::new(&self.engine, id, &source, subject, outcome.records)
        };
        let mut transaction = Transaction::new();
        let mut rulings = Rulings::caught_up(self, &mut transaction).await?;
        let of = |edition: Option<&Edition>| Ruled {
            ruling: ruling.id.clone(),
            edition: edition.cloned(),
            records: edition.map_or_else(
                || found.records.clone(),
                |edition| found.records.within(edition.space),
            ),
        };
        let mut ruled = if found.editions.is_empty() {
            vec![of(None)]
        } else {
            found.editions.iter().map(Some).map(of).collect()
        };
        if !found.editions.is_empty() && !found.streamed.is_empty() {
            ruled.push(Ruled { records: found.streamed.clone(), ..of(None) });
        }
        ruled.iter().for_each(|ruled| ruled.put(&mut transaction));
        self.note_digests(&ruling, &found, &mut transaction).await?;
        rulings.ruled.extend(ruled);
        rulings.rulings.push(ruling.clone());
        let corrected = self
            .correct(
                ruling,
                rulings,
                found.records.spaces(),
                Arc::unwrap_or_clone(steps),
                transaction,
            )
            .await?;
        outcome.uncorrected.extend(corrected.uncorrected);
        Ok(Outcome { records: outcome.records, uncorrected: outcome.uncorrected, ..corrected })
    }

    /// The rows of each table that rest on some records.
    pub(super) async fn would_lose(
        &self,
        records: &Records,
        steps: &Arc<Steps>,
    ) -> Result<Vec<Changed>> {
        let reached =
            self.by_table(&self.resting_on(records, steps).await?, steps).await?.into_iter();
        Ok(reached.map(|(table, rows)| Changed { table, removed: rows.len(), added: 0 }).collect())
    }

    async fn restore(&self, id: &str) -> Result<Outcome> {
        let (mut ruling, mut transaction) = (self.engine.ruling(id).await?, Transaction::new());
        let mut rulings = Rulings::caught_up(self, &mut transaction).await?;
        match ruling.state {
            State::Purged => {
                return Err(Error::refused(format!(
                    "retraction {id} has been purged, which is final"
                )));
            }
            State::Restored => {
                self.warn(format!("retraction {id} has been restored before"));
                return Ok(Outcome { id: Some(ruling.id), ..Outcome::default() });
            }
            State::Retracted => {
                (ruling.state, ruling.ended) = (State::Restored, Some(Act::now(&self.engine)));
            }
        }
        let (spaces, records) = (rulings.records(Some(&ruling.id)).spaces(), ruling.records);
        rulings.rulings.retain(|other| other.id != ruling.id);
        rulings.ruled.retain(|ruled| ruled.ruling != ruling.id);
        let prefix = format!("{}/", ruling.id);
        transaction.delete_all::<Ruled>(&prefix).delete_all::<Digests>(&prefix);
        Ok(Outcome {
            records,
            ..self
                .correct(ruling, rulings, spaces, Steps::all(&self.engine).await?, transaction)
                .await?
        })
    }

    pub(super) async fn find(
        &self,
        named: &mut Named,
        predicate: Option<&str>,
        steps: &Arc<Steps>,
    ) -> Result<Found> {
        match named {
            Named::Table(table) => self.matching_ever(table, predicate, steps).await,
            Named::Source(source) => self.matching_outside(source, predicate, steps).await,
            Named::Stream(log) => self.matching_streamed(log, predicate, steps).await,
        }
    }

    /// Keeps what it takes to know the records in later editions, unless a condition or a file's bytes tell that.
    async fn note_digests(
        &self,
        ruling: &Ruling,
        found: &Found,
        transaction: &mut Transaction,
    ) -> Result<()> {
        let is_needed = |editions: &[Edition]| {
            ruling.predicate.is_some() || !matches!(editions[0].content, Content::Bytes { .. })
        };
        let Some((input, editions)) =
            found.current.as_ref().filter(|(_, editions)| !ruling.standing && is_needed(editions))
        else {
            return Ok(());
        };
        let columns =
            Vec::from_iter(input.schema().fields().iter().map(|field| field.name().clone()));
        let mut by_space = BTreeMap::<Space, Vec<u64>>::new();
        let note = |stamp, digest| by_space.entry(Space::split(stamp).0).or_default().push(digest);
        self.each_digest(input, &columns, &ruling.id, |stamp| found.records.contains(stamp), note)
            .await?;
        for edition in editions {
            if let Some(digests) = by_space.remove(&edition.space) {
                transaction.put(
                    &format!("{}/{}", ruling.id, edition.url),
                    &Digests { columns: columns.clone(), digests },
                );
            }
        }
        Ok(())
    }
}

impl Found {
    /// How many records match, not counting those of a file again for each of its editions.
    fn count(&self) -> u64 {
        let mut by_url = BTreeMap::<&str, u64>::new();
        for edition in &self.editions {
            by_url.entry(&edition.url).or_insert_with(|| self.records.within(edition.space).len());
        }
        if by_url.is_empty() { self.records.len() } else { by_url.values().sum() }
    }
}
