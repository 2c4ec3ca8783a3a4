//! What retractions keep out of later reads and writes.

use std::cmp::Reverse;
use std::collections::HashMap;

use futures::FutureExt;
use futures::future::BoxFuture;
use propnet_catalog::Transaction;
use propnet_lake::{Table, Written};
use propnet_provenance::bulk::Records;

use super::ruling::{Digests, Ruled, Subject};
use super::{Ruling, Rulings, State};
use crate::error::{Error, Result};
use crate::output::counted;
use crate::session::Session;
use crate::source::{Content, Edition, Input, Opened, Source, shown, space_of};

impl Rulings {
    /// The retracted records of some editions, which are those of `input`. Retractions that have not
    /// met an edition before are tried on it, and the outcome is kept.
    pub fn withheld<'a>(
        &'a mut self,
        session: &'a Session,
        input: &'a Input,
        editions: &'a [Edition],
    ) -> BoxFuture<'a, Result<Records>> {
        async move {
            let (mut transaction, mut found) = (Transaction::new(), Vec::new());
            for ruling in &self.rulings {
                let Subject::Source(source) = &ruling.subject else { continue };
                let tried = self.tried_by(ruling);
                for edition in editions.iter().filter(|edition| source.covers(&edition.url)) {
                    let earlier = tried.get(&*edition.url).map_or(&[][..], Vec::as_slice);
                    let is_known = earlier.iter().any(|(own, _)| own.space == edition.space);
                    if is_known || !ruling.standing && earlier.is_empty() {
                        continue;
                    }
                    let outcome = ruling.try_on(session, source, edition, input, earlier).await;
                    if let Some(records) = ruling.checked(session, shown(&edition.url), outcome)? {
                        let (ruling, edition) = (ruling.id.clone(), Some(edition.clone()));
                        found.push_mut(Ruled { ruling, edition, records }).put(&mut transaction);
                    }
                }
            }
            if !transaction.is_empty() {
                session.engine.catalog().commit(transaction).await?;
            }
            self.ruled.extend(found);
            let all = self.records(None);
            Ok(editions
                .iter()
                .fold(Records::default(), |own, edition| &own | &all.within(edition.space)))
        }
        .boxed()
    }

    /// By URL, the editions that a retraction has been tried on and its records in them. The latest is first.
    fn tried_by(&self, ruling: &Ruling) -> HashMap<&str, Vec<(&Edition, &Records)>> {
        let mut tried = HashMap::<&str, Vec<_>>::new();
        for ruled in self.ruled.iter().filter(|ruled| ruled.ruling == ruling.id) {
            if let Some(edition) = &ruled.edition {
                tried.entry(&edition.url).or_default().push((edition, &ruled.records));
            }
        }
        tried.values_mut().for_each(|own| own.sort_by_key(|(edition, _)| Reverse(edition.space)));
        tried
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
            let outcome = session
                .matching(&Input::of_scan(table.name(), scan), ruling.predicate.as_deref())
                .await;
            let records = ruling.checked(session, table.name(), outcome)?.unwrap_or_default();
            if !records.is_empty() {
                withheld |= &records;
                let ruled = Ruled { ruling: ruling.id.clone(), edition: None, records };
                self.ruled.push_mut(ruled).put(transaction);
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
        earlier: &[(&Edition, &Records)],
    ) -> Result<Records> {
        let input = async {
            match edition.content {
                Content::Bytes { .. } => {
                    Opened::again(
                        session,
                        source,
                        std::slice::from_ref(edition),
                        &Records::default(),
                    )
                    .await
                }
                _ => Ok(open.clone()),
            }
        };
        if self.standing {
            return session.matching(&input.await?, self.predicate.as_deref()).await;
        }
        // A file that has only grown has them where it had, whatever types its new lines give its columns.
        for (before, own) in earlier.iter().filter(|(_, own)| !own.is_empty()) {
            if session.engine.find_again(before).await.is_ok() {
                return Ok(edition.space.records(&own.rows(before.space)));
            }
        }
        // Without digests, the whole file was taken back, and one that replaces it is new.
        let key = format!("{}/{}", self.id, edition.url);
        let Some(known) = session.engine.catalog().get::<Digests>(&key).await? else {
            return Ok(Records::default());
        };
        let records = self.known_by(session, known.value, &input.await?).await?;
        if let Some(lost @ 1..) =
            earlier.first().and_then(|(_, own)| own.len().checked_sub(records.len()))
        {
            session.warn(format!(
                "{} no longer has {} of retraction {}; any that were edited and not removed are read again",
                shown(&edition.url),
                counted(lost, "record"),
                self.id
            ));
        }
        Ok(records)
    }

    async fn known_by(&self, session: &Session, known: Digests, input: &Input) -> Result<Records> {
        let mut wanted = HashMap::<u64, (usize, Vec<u64>)>::new();
        known.digests.into_iter().for_each(|digest| wanted.entry(digest).or_default().0 += 1);
        let note =
            |stamp, digest| _ = wanted.get_mut(&digest).map(|(_, stamps)| stamps.push(stamp));
        session.each_digest(input, &known.columns, &self.id, |_| true, note).await?;
        // An equal record that has come since is a later one, and stays.
        let firsts = wanted.into_values().flat_map(|(count, mut stamps)| {
            stamps.sort_unstable();
            stamps.into_iter().take(count)
        });
        Ok(firsts.collect())
    }

    /// A condition that does not fit the columns stops the statement, unless no restore could lift that.
    pub(super) fn checked(
        &self,
        session: &Session,
        place: &str,
        outcome: Result<Records>,
    ) -> Result<Option<Records>> {
        let Err(Error::Query(cause)) = outcome else { return outcome.map(Some) };
        let problem = format!("retraction {} cannot be tried on {place}", self.id);
        if self.state != State::Purged {
            return Err(Error::refused(format!(
                "{problem}; restore it, and make one that can: {cause}"
            )));
        }
        session.warn(format!("{problem}, and keeps nothing out of it: {cause}"));
        Ok(None)
    }
}
