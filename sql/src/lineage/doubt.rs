//! Records that a condition could not be tried on, since they can no longer be read.

use std::collections::BTreeMap;
use std::sync::Arc;

use propnet_catalog::Transaction;
use propnet_provenance::bulk::{Records, Space};

use super::ruling::{Ruled, Subject};
use super::{Rulings, State, Steps, Uncorrected};
use crate::error::{Error, Result};
use crate::session::Session;
use crate::source::{Content, Edition, Format, Opened, Source, shown};

impl Session {
    /// The records of an earlier edition that meet a condition, if it can still be read.
    pub(super) async fn matching_earlier(
        &self,
        source: &Source,
        edition: &Edition,
        predicate: Option<&str>,
    ) -> Result<Option<Records>> {
        if predicate.is_none() {
            return Ok(Some(edition.records()));
        }
        let matching = async {
            // An attachment no longer gives what it has retracted, and no table has that any more.
            let gone = match source.format {
                Some(Format::Attached) => Rulings::load(&self.engine).await?.records(None),
                _ => Records::default(),
            };
            let input = Opened::again(self, source, std::slice::from_ref(edition), &gone).await?;
            self.matching(&input, predicate).await
        };
        match matching.await {
            Err(error @ Error::Lake(propnet_lake::Error::Catalog(_))) => Err(error),
            outcome => Ok(outcome.ok()),
        }
    }

    /// The rows that rest on such records.
    pub(super) async fn doubts(
        &self,
        unseen: &Records,
        steps: &Arc<Steps>,
    ) -> Result<Vec<Uncorrected>> {
        let mut by_reason = BTreeMap::<String, Records>::new();
        for space in unseen.spaces() {
            *by_reason.entry(self.why_unseen(space).await?).or_default() |= &unseen.within(space);
        }
        let mut doubts = Vec::new();
        for (reason, records) in by_reason {
            let mut tables = self.by_table(&self.resting_on(&records, steps).await?, steps).await?;
            // What could not be decoded meets no condition on its columns.
            tables.retain(|table, _| !table.starts_with("system."));
            doubts.extend(
                tables.into_iter().map(|(table, rows)| Uncorrected::new(table, rows, &reason)),
            );
        }
        Ok(doubts)
    }

    async fn why_unseen(&self, space: Space) -> Result<String> {
        let Some(Edition { url, content, .. }) = self.engine.edition(space).await? else {
            let table = self.engine.name_of(space).await?;
            return Ok(format!(
                "former rows of {table} have been vacuumed away, so there is no telling which of them match"
            ));
        };
        if let Content::Partition { .. } = content {
            return Ok(format!(
                "{} no longer has its records, and the condition has a column that was not landed as it was, so there is no telling which of them match",
                shown(&url)
            ));
        }
        let noun = if matches!(content, Content::Bytes { .. }) { "lines" } else { "rows" };
        Ok(format!(
            "{} has changed or gone since it was read, so there is no telling which of its former {noun} match",
            shown(&url)
        ))
    }
}

impl Rulings {
    /// Loads them, and tries each on the editions that it could not see and that are back.
    pub(super) async fn caught_up(
        session: &Session,
        transaction: &mut Transaction,
    ) -> Result<Self> {
        let mut all = Self::load(&session.engine).await?;
        for ruling in all.rulings.iter_mut().filter(|ruling| ruling.state == State::Retracted) {
            // A purge of another retraction may have erased its condition.
            let (Subject::Source(source), Some(predicate)) = (&ruling.subject, &ruling.predicate)
            else {
                continue;
            };
            for space in ruling.unseen.spaces() {
                let Some(edition) = session.engine.edition(space).await? else { continue };
                if let Some(records) =
                    session.matching_earlier(source, &edition, Some(predicate)).await?
                {
                    ruling.unseen -= &edition.records();
                    let ruled =
                        Ruled { ruling: ruling.id.clone(), edition: Some(edition), records };
                    all.ruled.push_mut(ruled).put(transaction);
                    transaction.put(&ruling.id, ruling);
                }
            }
        }
        Ok(all)
    }
}
