//! Correcting the tables for a retraction that was made in an attachment.

use std::collections::BTreeSet;

use propnet_catalog::{Sharing, Transaction};
use propnet_provenance::bulk::Records;

use super::ruling::{Ruled, Subject};
use super::{Outcome, Ruling, Rulings, State, Steps};
use crate::Engine;
use crate::error::{Error, Result};
use crate::session::{Session, blocking};

impl Engine {
    /// Takes back from the tables what an [attachment](crate::attach::Attachment) has retracted under an id.
    /// That id then serves to [`restore`](Self::restore) and [`purge`](Self::purge) here, after the same has
    /// been done there. It can be done twice. The outcome has no id if no table was made from those records, or they have been restored.
    ///
    /// # Errors
    ///
    /// If nothing is attached under that name, or it fails.
    pub async fn follow(&self, attachment: &str, id: &str) -> Result<Outcome> {
        let _turn = self.turn_to_commit(Sharing::Alone).await?;
        self.persist(|session| Box::pin(async move { session.follow(attachment, id).await })).await
    }
}

impl Session {
    async fn follow(&self, name: &str, id: &str) -> Result<Outcome> {
        if let Some(known) = self.engine.catalog().get::<Ruling>(id).await? {
            let id = (known.value.state != State::Restored).then_some(known.value.id);
            return Ok(Outcome { id, ..Outcome::default() });
        }
        let steps = Steps::all(&self.engine).await?;
        let records = self.taken_back(name, id, &steps).await?;
        if records.is_empty() {
            return Ok(Outcome::default());
        }
        let ruling =
            Ruling::new(&self.engine, id.to_owned(), name, Subject::Attachment, records.len());
        let (count, spaces, mut transaction) =
            (records.len(), records.spaces(), Transaction::new());
        let mut rulings = Rulings::caught_up(self, &mut transaction).await?;
        let ruled = Ruled { ruling: id.to_owned(), edition: None, records };
        rulings.ruled.push_mut(ruled).put(&mut transaction);
        rulings.rulings.push(ruling.clone());
        Ok(Outcome {
            records: count,
            ..self.correct(ruling, rulings, spaces, steps, transaction).await?
        })
    }

    /// Those of the records that tables were made from.
    async fn taken_back(&self, name: &str, id: &str, steps: &Steps) -> Result<Records> {
        let part = self.engine.attachment(name);
        let part = part.ok_or_else(|| Error::refused(format!("{name} is not attached")))?;
        let (prefix, mut records) = (format!("{name}://"), Records::default());
        let readers = steps
            .steps
            .iter()
            .filter(|step| step.datasets.iter().any(|url| url.starts_with(&prefix)));
        for space in
            BTreeSet::from_iter(readers.flat_map(|step| &step.write.reads).map(|read| read.space))
        {
            let edition =
                self.engine.edition(space).await?.filter(|own| own.url.starts_with(&prefix));
            for first in edition.iter().flat_map(|edition| edition.pages()).collect::<Vec<_>>() {
                let (part, id, origins) =
                    (part.clone(), id.to_owned(), self.engine.origins(space, first).await?);
                let verdicts = blocking(move || part.takes_back(&id, &origins)).await?;
                let rows = (first..).zip(verdicts).filter(|(_, is_taken_back)| *is_taken_back);
                rows.for_each(|(row, _)| records.insert(space.stamp(row)));
            }
        }
        Ok(records)
    }
}
