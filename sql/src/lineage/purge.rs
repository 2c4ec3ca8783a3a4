//! Erasing what a retraction took back.
//!
//! The ruling is marked first, which is final. Then each table is erased. All of it can be done twice,
//! so a purge that is cut off is finished by purging again.

use std::collections::{BTreeSet, HashSet};
use std::sync::Arc;

use futures::TryStreamExt;
use propnet_catalog::{Sharing, Transaction};
use propnet_lake::Scan;
use propnet_provenance::bulk::{Records, Space, Write};

use super::digest::{concealed, each_text};
use super::ruling::{Act, Ruled};
use super::{Outcome, Ruling, Rulings, State, Steps};
use crate::Engine;
use crate::dialect::literals_in;
use crate::error::{Error, Result};
use crate::landing::erase_from_state;
use crate::session::Session;
use crate::source::space_of;

impl Engine {
    /// Erases the values of a retraction's records, and of all rows that were made from them, from the
    /// tables' files, their old versions and the catalog. It cannot be undone. Users' own files stay as
    /// they are, and queries go on leaving those records out.
    ///
    /// # Errors
    ///
    /// If there is no such retraction, or it has been restored.
    pub async fn purge(&self, id: &str) -> Result<Outcome> {
        let mut outcome = {
            let _turn = self.turn_to_commit(Sharing::Alone).await?;
            self.persist(|session| Box::pin(async move { session.mark_purged(id).await })).await?
        };
        let (session, steps) = (self.session().await?, Arc::new(Steps::all(self).await?));
        let ruling = self.ruling(id).await?;
        let erased = &session.to_erase(&ruling, &Rulings::load(self).await?, &steps).await?;
        for table in self.lake().ids().await? {
            let Some((name, _)) = self.lake().identify(table).await? else { continue };
            let _turn = self.turn_at(&name).await?;
            self.persist(|_| Box::pin(self.erase(table, erased))).await?;
            // An earlier attempt may have left its replica behind.
            if erased.spaces().contains(&space_of(table)?)
                && outcome.uncorrected.iter().all(|own| own.table != name)
                && let Some(table) = self.lake().table_by_id(table).await?
            {
                outcome.uncorrected.extend(self.correct_replica(&table).await);
            }
        }
        self.0.scratch.clear_abandoned()?;
        self.catalog().scrub().await?;
        for mut doubt in session.doubts(&ruling.unseen, &steps).await? {
            doubt
                .reason
                .push_str("; they are not erased, so retract them from that table and purge that");
            outcome.uncorrected.push(doubt);
        }
        Ok(outcome)
    }

    /// It also removes the files that killed writers have left, which may have anything in them.
    async fn erase(&self, id: u64, erased: &Records) -> Result<()> {
        let Some(table) = self.lake().table_by_id(id).await? else { return Ok(()) };
        if table.is_changed_by_others() {
            return Err(self.adopt(&table).await);
        }
        let space = space_of(id)?;
        let steps = Steps::upstream(self, space).await?;
        let stored = steps.history.stored(space, u64::MAX);
        let (mut rows, own) =
            ((erased - &stored).rows(space), steps.steps.iter().map(|step| &step.write));
        let own = Vec::from_iter(own.filter(|write| write.space == space));
        let has_read =
            |write: &&Write| write.reads.iter().any(|read| !read.among(erased).is_empty());
        // The rows that a change log has replaced long ago have no edges left, and may rest on anything.
        if !table.is_gone() && own.iter().filter(|write| write.is_cumulative).any(has_read) {
            let mut forgotten = table.hidden_rows().await?;
            own.iter()
                .flat_map(|write| &write.runs)
                .for_each(|run| forgotten -= run.added.rows(space));
            rows |= forgotten;
        }
        table.erase(&rows, &stored.rows(space), steps.attachments(space)).await?;
        erase_from_state(self.storage(), &table, erased).await
    }
}

impl Session {
    async fn mark_purged(&self, id: &str) -> Result<Outcome> {
        let (stored, mut transaction) = (self.engine.ruling(id).await?, Transaction::new());
        let mut rulings = Rulings::caught_up(self, &mut transaction).await?;
        let mut ruling =
            rulings.rulings.iter().find(|own| own.id == stored.id).cloned().unwrap_or(stored);
        let records = ruling.records;
        match ruling.state {
            State::Restored => {
                return Err(Error::refused(format!(
                    "retraction {id} has been restored; retract the records again first"
                )));
            }
            State::Purged => {
                return Ok(Outcome { id: Some(ruling.id), records, ..Outcome::default() });
            }
            State::Retracted => {
                (ruling.state, ruling.ended) = (State::Purged, Some(Act::now(&self.engine)));
            }
        }
        let steps = Arc::new(Steps::all(&self.engine).await?);
        rulings
            .rulings
            .iter_mut()
            .filter(|own| own.id == ruling.id)
            .for_each(|own| own.state = State::Purged);
        // Rows that could not be corrected have the values too, and go now.
        let (own, mut left) = (rulings.records(Some(&ruling.id)), Records::default());
        let tainted = self.resting_on(&own, &steps).await?;
        tainted
            .spaces()
            .into_iter()
            .for_each(|space| left |= &(&tainted & &steps.history.stored(space, u64::MAX)));
        if !left.is_empty() {
            let ruled = Ruled { ruling: ruling.id.clone(), edition: None, records: left };
            ruled.put(&mut transaction);
            rulings.ruled.push(ruled);
        }
        let erased = self.to_erase(&ruling, &rulings, &steps).await?;
        let vanishing = self.vanishing(&ruling, &erased, &steps).await?;
        let has_any =
            |text: &str| literals_in(text).iter().any(|literal| vanishing.contains(literal));
        let mut outcome =
            self.correct_and_conceal(ruling, rulings, own.spaces(), transaction, &has_any).await?;
        outcome.records = records;
        Ok(outcome)
    }

    /// Corrects the tables, and drops every stored text that `has_any` purged value.
    async fn correct_and_conceal(
        &self,
        mut ruling: Ruling,
        rulings: Rulings,
        concerned: Vec<Space>,
        mut transaction: Transaction,
        has_any: &(dyn Fn(&str) -> bool + Sync),
    ) -> Result<Outcome> {
        let conceal = |ruling: &mut Ruling| {
            let kept = ruling
                .predicate
                .take()
                .filter(|_| ruling.standing && ruling.state != State::Restored);
            ruling.predicate =
                kept.map(|predicate| concealed(&predicate, &ruling.id)).transpose()?;
            if ruling.predicate.as_deref().is_some_and(has_any) {
                self.warn(format!("the standing retraction {} keeps its condition, which has a purged value in it", ruling.id));
            }
            Ok::<_, Error>(())
        };
        conceal(&mut ruling)?;
        for mut other in
            self.engine.catalog().list::<Ruling>("").await?.into_iter().map(|stored| stored.value)
        {
            if other.id != ruling.id
                && other.state != State::Purged
                && other.predicate.as_deref().is_some_and(has_any)
            {
                conceal(&mut other)?;
                transaction.put(&other.id, &other);
            }
        }
        let mut steps = Steps::all(&self.engine).await?;
        for step in steps
            .steps
            .iter_mut()
            .filter(|step| step.recipe.as_ref().is_some_and(|recipe| has_any(&recipe.sql)))
        {
            self.warn(format!("a statement that wrote {} had a purged value in it and is erased, so it cannot be run again for a later correction", step.table));
            step.recipe = None;
            step.put(&mut transaction);
        }
        self.correct(ruling, rulings, concerned, steps, transaction).await
    }

    /// A retraction's records, all that was made from them, and past rows that were made from records which it could not see.
    async fn to_erase(
        &self,
        ruling: &Ruling,
        rulings: &Rulings,
        steps: &Arc<Steps>,
    ) -> Result<Records> {
        let mut erased = self.resting_on(&rulings.records(Some(&ruling.id)), steps).await?;
        let doubtful = self.resting_on(&ruling.unseen, steps).await?;
        for space in doubtful.spaces() {
            erased |= &(&doubtful.within(space) - &steps.history.stored(space, u64::MAX));
        }
        Ok(erased)
    }

    /// The strings and long numbers in stored statements that the erased rows have, or the retraction's
    /// condition, and that no row of those tables will have afterwards.
    async fn vanishing(
        &self,
        ruling: &Ruling,
        erased: &Records,
        steps: &Steps,
    ) -> Result<HashSet<String>> {
        let is_telling =
            |literal: &String| literal.len() >= if literal.parse::<f64>().is_ok() { 6 } else { 3 };
        let statements = steps
            .steps
            .iter()
            .filter_map(|step| step.recipe.as_ref())
            .map(|recipe| recipe.sql.clone());
        let predicates = self
            .engine
            .catalog()
            .list::<Ruling>("")
            .await?
            .into_iter()
            .filter_map(|stored| stored.value.predicate);
        let written = HashSet::<String>::from_iter(
            statements.chain(predicates).flat_map(|text| literals_in(&text)).filter(is_telling),
        );
        let mut vanishing = HashSet::from_iter(
            ruling.predicate.iter().flat_map(|text| literals_in(text)).filter(is_telling),
        );
        let mut tables = Vec::new();
        for space in erased.spaces().into_iter().filter(|_| !written.is_empty()) {
            let Some(table) = self
                .engine
                .lake()
                .table_by_id(space.number())
                .await?
                .filter(|table| !table.is_gone())
            else {
                continue;
            };
            let own = steps.steps.iter().filter(|step| {
                step.write.space == space
                    && step.write.runs.iter().any(|run| run.added.meets(erased))
            });
            let shapes = BTreeSet::from_iter(own.filter_map(|step| step.shape));
            for shape in shapes {
                let (scan, _) = table
                    .in_shape(shape)?
                    .recall(&erased.rows(space), table.version(), &[], 0)
                    .await?;
                each_value(&scan, |text| vanishing.extend(written.get(text).cloned())).await?;
            }
            tables.push((space, table));
        }
        for (space, table) in tables {
            let staying = (&steps.history.stored(space, u64::MAX) - erased).rows(space);
            if !vanishing.is_empty() {
                each_value(&table.recall(&staying, table.version(), &[], 0).await?.0, |text| {
                    _ = vanishing.remove(text);
                })
                .await?;
            }
        }
        Ok(vanishing)
    }
}

async fn each_value(scan: &Scan, mut visit: impl FnMut(&str)) -> Result<()> {
    let mut batches = scan.batches();
    loop {
        match batches.try_next().await {
            Ok(Some(batch)) => batch
                .columns()
                .iter()
                .try_for_each(|column| each_text(column, |_, text| visit(text)))?,
            // A column that has been vacuumed away has no values.
            Ok(None) | Err(propnet_lake::Error::Refused(_)) => return Ok(()),
            Err(error) => return Err(error.into()),
        }
    }
}
