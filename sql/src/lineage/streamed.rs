//! Finding the records of a stream that a user means, and keeping retracted ones out of what reads it.

use std::collections::BTreeMap;
use std::sync::Arc;

use futures::FutureExt;
use futures::future::BoxFuture;
use propnet_catalog::Transaction;
use propnet_provenance::bulk::Records;

use super::ruling::{Ruled, Subject};
use super::select::{Found, Named};
use super::{Rulings, Steps};
use crate::Engine;
use crate::bind::Binding;
use crate::dialect::columns_in;
use crate::error::{Error, Result};
use crate::part::{Extent, HIDDEN, Home, Log, Stream};
use crate::session::Session;
use crate::source::{Bounds, Input, Source, shown};

impl Session {
    pub(super) async fn named_stream(&self, stream: &Stream) -> Result<Named> {
        Home::of(&self.engine).open(stream).await.map(Named::Stream)
    }

    /// The stream of a topic with this name, also if it has been dropped since it was read.
    pub(super) async fn stream_of_topic(&self, topic: &str) -> Result<Option<Stream>> {
        if std::path::Path::new(topic).exists() || topic.contains('/') {
            return Ok(None);
        }
        let mut all = self.all_streams(&Steps::all(&self.engine).await?).await?;
        all.retain(|url, _| url.starts_with("kafka://") && url.rsplit('/').next() == Some(topic));
        // One that names no connection is the same as that which it has been read through.
        if all.len() > 1 {
            all.remove(&format!("kafka:///{topic}"));
        }
        match all.len() {
            0 | 1 => Ok(all.into_values().next()),
            _ => Err(Error::refused(format!(
                "say which topic is meant: {}",
                Vec::from_iter(all.into_keys()).join(" or ")
            ))),
        }
    }

    /// The streams that may have read a source's files.
    pub(super) async fn streams_over(
        &self,
        source: &Source,
        steps: &Steps,
    ) -> Result<Vec<Arc<dyn Log>>> {
        let mut logs = Vec::new();
        for (_, stream) in
            self.all_streams(steps).await?.into_iter().filter(|(url, _)| source.overlaps(url))
        {
            logs.push(Home::of(&self.engine).open(&stream).await?);
        }
        Ok(logs)
    }

    /// Those of some records of streams that are in a source's files.
    pub(super) async fn covered(&self, source: &Source, records: &Records) -> Result<Records> {
        let mut covered = Records::default();
        for space in records.spaces() {
            if self.engine.edition(space).await?.is_some_and(|edition| source.covers(&edition.url))
            {
                covered |= &records.within(space);
            }
        }
        Ok(covered)
    }

    /// The records that meet a condition, in a stream and in what has been landed of it.
    pub(super) async fn matching_streamed(
        &self,
        log: &Arc<dyn Log>,
        predicate: Option<&str>,
        steps: &Steps,
    ) -> Result<Found> {
        let url = &log.stream().url;
        let readers = Vec::from_iter(steps.steps.iter().filter_map(|step| {
            let read = step.read_of(url);
            (!read.is_empty()).then_some((step, read))
        }));
        let mut extents = match log.extents(true).await {
            Err(
                error @ (Error::Unavailable(_) | Error::Lake(propnet_lake::Error::File { .. })),
            ) if !readers.is_empty() => {
                self.warn(format!("only what has been landed is searched, since {error}"));
                Vec::new()
            }
            extents => extents?,
        };
        let mut found = Found::default();
        let Some(predicate) = predicate else {
            found.records =
                readers.iter().fold(Extent::all_of(&extents), |all, (_, read)| &all | read);
            return Ok(found);
        };
        let input = Input::of_log(self, log, Some(Bounds::all(extents.clone())));
        // The stream may no longer have a column that was landed.
        let mut misfit = None;
        match self.matching(&input, Some(predicate)).await {
            Err(error @ Error::Query(_)) => (misfit, extents) = (Some(error), Vec::new()),
            records => found.records = records?,
        }
        let (mut seen, mut by_rows) = (Records::default(), Records::default());
        for (step, read) in &readers {
            found.unseen |= read;
            if let Some(verdict) = self.matching_remnants(step, log, read, predicate).await? {
                misfit = None;
                *(if verdict.is_by_rows { &mut by_rows } else { &mut found.records }) |=
                    &verdict.matched;
                seen |= &verdict.tried;
            }
        }
        let keepers = readers.iter().map(|(step, _)| *step).filter(|step| step.write.is_cumulative);
        for step in BTreeMap::from_iter(keepers.map(|step| (step.write.space, step))).into_values()
        {
            if let Some((matched, tried)) = self.matching_kept(step, log, predicate).await? {
                misfit = None;
                by_rows |= &matched;
                seen |= &tried;
            }
        }
        found.unseen -= &seen;
        // Of a record that is still there, the stream's own word counts.
        let open = &(&by_rows - &found.records) | &found.unseen;
        extents.retain(|extent| extent.records().meets(&open));
        let present = log.present(&extents).await?;
        found.unseen -= &present;
        found.records |= &(&by_rows - &present);
        misfit.map_or(Ok(found), Err)
    }

    /// As [`matching`](Self::matching), but that among rows in memory, one on which the condition fails
    /// does not meet it, and spoils no other.
    async fn matching_each(
        &self,
        input: &Input,
        predicate: Option<&str>,
        id: &str,
    ) -> Result<Records> {
        let (mut open, mut found, mut failure) = (vec![input.clone()], Records::default(), None);
        while let Some(part) = open.pop() {
            match (self.matching(&part, predicate).await, part.halves()) {
                (Err(error @ Error::Query(_)), Some(halves)) => {
                    if failure.replace(error).is_none() {
                        // With no rows, it fails only if it does not fit the columns.
                        self.matching(&input.holding([]), predicate).await?;
                    }
                    open.extend(halves);
                }
                (records, _) => found |= &records?,
            }
        }
        // The cause is left out, since it may have a value that is purged.
        failure.inspect(|_| {
            self.engine.warn(&format!(
                "the condition of retraction {id} fails on some records, which it lets in"
            ));
        });
        Ok(found)
    }

    /// The streams that have a name or have been read, by URL.
    pub(super) async fn all_streams(&self, steps: &Steps) -> Result<BTreeMap<String, Stream>> {
        let bindings = steps
            .steps
            .iter()
            .flat_map(|step| &step.recipe)
            .flat_map(|recipe| recipe.bindings.values());
        let read = bindings.filter_map(|binding| match binding {
            Binding::Stream(excerpt) => Some(excerpt.stream.clone()),
            _ => None,
        });
        let named = self.engine.streams().await?.into_iter().map(|(_, stream)| stream);
        Ok(read.chain(named).map(|stream| (stream.url.clone(), stream)).collect())
    }
}

impl Rulings {
    /// The conditions of the standing retractions that may be of a stream.
    pub fn conditions_on(&self, url: &str) -> impl Iterator<Item = &str> {
        let standing = self
            .rulings
            .iter()
            .filter(move |ruling| ruling.standing && ruling.subject.reaches(url));
        standing.filter_map(|ruling| ruling.predicate.as_deref())
    }

    /// The records of a stream that each standing retraction takes back, and is not yet known to.
    /// Without the stream's columns, only conditions on their positions are tried.
    pub async fn newly_ruled(
        &self,
        session: &Session,
        input: &Input,
        has_columns: bool,
    ) -> Result<Vec<(String, Records)>> {
        let mut ruled = Vec::new();
        for ruling in self
            .rulings
            .iter()
            .filter(|ruling| ruling.standing && ruling.subject.reaches(&input.dataset))
        {
            let predicate = ruling.predicate.as_deref();
            let names = predicate.map(columns_in).transpose()?.unwrap_or_default();
            if !has_columns
                && names.iter().any(|name| name != "_record" && !HIDDEN.contains(&&**name))
            {
                continue;
            }
            let outcome = session.matching_each(input, predicate, &ruling.id).await;
            let mut records =
                ruling.checked(session, shown(&input.dataset), outcome)?.unwrap_or_default();
            if let Subject::Source(source) = &ruling.subject {
                records = session.covered(source, &records).await?;
            }
            records -= &self.records(Some(&ruling.id));
            ruled.extend((!records.is_empty()).then(|| (ruling.id.clone(), records)));
        }
        Ok(ruled)
    }

    /// The retracted records among some of a stream. What standing retractions find there is kept.
    pub fn withheld_from<'a>(
        &'a mut self,
        session: &'a Session,
        log: &'a Arc<dyn Log>,
        extents: &'a [Extent],
    ) -> BoxFuture<'a, Result<Records>> {
        async move {
            let (engine, input) =
                (&session.engine, Input::of_log(session, log, Some(Bounds::all(extents.to_vec()))));
            let ruled = &self.newly_ruled(session, &input, true).await?;
            if !ruled.is_empty() {
                engine
                    .persist(|_| async {
                        Ok(engine.catalog().commit(engine.noting(ruled).await?).await?)
                    })
                    .await?;
            }
            let all = ruled.iter().fold(self.records(None), |all, (_, own)| &all | own);
            Ok(&all & &Extent::all_of(extents))
        }
        .boxed()
    }
}

impl Engine {
    /// A transaction that adds to retractions some records of streams. It keeps one record for each
    /// partition, however long a stream runs.
    pub(crate) async fn noting(&self, ruled: &[(String, Records)]) -> Result<Transaction> {
        let mut transaction = Transaction::new();
        for (ruling, records) in ruled {
            for space in records.spaces() {
                let (key, mut records) = (format!("{ruling}/{space}"), records.within(space));
                let known = self.catalog().get::<Ruled>(&key).await?;
                known.iter().for_each(|known| records |= &known.value.records);
                transaction.expect::<Ruled>(&key, known.map(|known| known.version));
                transaction.put(&key, &Ruled { ruling: ruling.clone(), edition: None, records });
            }
        }
        Ok(transaction)
    }
}

impl Subject {
    fn reaches(&self, stream: &str) -> bool {
        match self {
            Self::Stream(url) => url == stream,
            Self::Source(source) => source.overlaps(stream),
            Self::Table(_) | Self::Attachment => false,
        }
    }
}
