//! Correcting the tables for a retraction that was made in an attachment.

use std::collections::BTreeSet;
use std::sync::Arc;

use propnet_catalog::{Sharing, Transaction};
use propnet_provenance::bulk::Records;

use super::ruling::{Ruled, Subject};
use super::{Outcome, Ruling, Rulings, State, Steps};
use crate::Engine;
use crate::attach::{Followed, Origin};
use crate::error::Result;
use crate::session::{Session, blocking};

type Choose = dyn Fn(&[Origin]) -> Result<Vec<bool>> + Send + Sync;

impl Engine {
    /// Takes back from the tables what an [attachment](crate::attach::Attachment) has retracted. `takes_back` says
    /// that of each of some records, and may block.
    ///
    /// It can be done twice. The id then serves to [`restore`](Self::restore) and [`purge`](Self::purge) here, after the
    /// same has been done there. The outcome has no id if no table was made from those records, or they have been restored.
    ///
    /// # Errors
    ///
    /// If `takes_back` or the catalog fails.
    pub async fn follow(
        &self,
        retraction: &Followed,
        takes_back: impl Fn(&[Origin]) -> Result<Vec<bool>> + Send + Sync + 'static,
    ) -> Result<Outcome> {
        let (_turn, takes_back) =
            (self.turn_to_commit(Sharing::Alone).await?, &(Arc::new(takes_back) as Arc<Choose>));
        self.persist(|session| {
            Box::pin(async move { session.follow(retraction, takes_back).await })
        })
        .await
    }
}

impl Session {
    async fn follow(&self, followed: &Followed, takes_back: &Arc<Choose>) -> Result<Outcome> {
        let Followed { attachment, id, source, who, reason } = followed.clone();
        if let Some(id) = &id
            && let Some(known) = self.engine.catalog().get::<Ruling>(id).await?
        {
            let id = (known.value.state != State::Restored).then_some(known.value.id);
            return Ok(Outcome { id, ..Outcome::default() });
        }
        let steps = Steps::all(&self.engine).await?;
        let records = self.taken_back(&attachment, takes_back, &steps).await?;
        let (count, spaces, mut transaction) =
            (records.len(), records.spaces(), Transaction::new());
        let Some(id) = id.filter(|_| count > 0) else {
            let changed = self.would_lose(&records, &Arc::new(steps)).await?;
            return Ok(Outcome { records: count, changed, ..Outcome::default() });
        };
        let mut ruling = Ruling {
            reason,
            ..Ruling::new(&self.engine, id.clone(), &source, Subject::Attachment, count)
        };
        ruling.made.who = who.unwrap_or(ruling.made.who);
        let mut rulings = Rulings::caught_up(self, &mut transaction).await?;
        rulings.ruled.push_mut(Ruled { ruling: id, edition: None, records }).put(&mut transaction);
        rulings.rulings.push(ruling.clone());
        Ok(Outcome {
            records: count,
            ..self.correct(ruling, rulings, spaces, steps, transaction).await?
        })
    }

    /// Those of the records that tables were made from.
    async fn taken_back(
        &self,
        name: &str,
        takes_back: &Arc<Choose>,
        steps: &Steps,
    ) -> Result<Records> {
        let (prefix, mut records) = (format!("{name}://"), Records::default());
        let readers = steps
            .steps
            .iter()
            .filter(|step| step.datasets.iter().any(|url| url.starts_with(&prefix)));
        for space in
            BTreeSet::from_iter(readers.flat_map(|step| &step.write.reads).map(|read| read.space))
        {
            let edition = self.engine.edition(space).await?;
            let Some(edition) = edition.filter(|own| own.url.starts_with(&prefix)) else {
                continue;
            };
            for first in edition.pages() {
                let (takes_back, origins) =
                    (Arc::clone(takes_back), self.engine.origins(space, first).await?);
                let verdicts = blocking(move || takes_back(&origins)).await?;
                let rows = (first..).zip(verdicts).filter(|(_, is_taken_back)| *is_taken_back);
                rows.for_each(|(row, _)| records.insert(space.stamp(row)));
            }
        }
        Ok(records)
    }
}
