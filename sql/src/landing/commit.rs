//! Committing what landings have made, together with how far their stream has been read.
//!
//! A landing may be paused at any point while another takes its place. So it holds up the statements of
//! users as any writer does, but other landings only for a moment.

use std::collections::BTreeMap;
use std::io;
use std::sync::Arc;
use std::time::Duration;

use propnet_catalog::{Sharing, Transaction, Turn, Version};
use propnet_lake::Table;
use propnet_provenance::bulk::{Edges, Journal, Manner, Records, Run, Write};
use uuid::Uuid;

use super::{Fired, Landing};
use crate::Engine;
use crate::bind::Binding;
use crate::error::{Error, Result};
use crate::lineage::{Ruling, Step};
use crate::part::{Extent, Home};
use crate::session::{PATIENCE, blocking};

/// How long a landing waits for another.
pub(super) const MOMENT: Duration = Duration::from_secs(2);
/// How often it tries again, since a conflict may only be with another writer of the table.
const ATTEMPTS: usize = 3;

/// What one landing has made of a piece of its stream.
#[derive(Debug)]
pub struct Yield {
    /// The landing.
    pub landing: Arc<Landing>,
    /// What its propagator has written.
    pub fired: Fired,
    /// The provenance of that, if the network has been through the rewrite.
    pub journal: Option<Arc<Journal>>,
}

impl Home {
    /// Commits rows, their lineage and `also`, all or nothing.
    ///
    /// It fails with a conflict if a condition of `also` does not hold, or a retraction or a change of
    /// a table's columns has come between.
    pub async fn commit_landed(&self, yields: &[Yield], also: &Transaction) -> Result<Version> {
        let (engine, mut steps) = (&self.0, Vec::new());
        for one in yields {
            steps.push(one.step().await?);
        }
        let mut ruled = BTreeMap::<String, Records>::new();
        for (id, records) in yields.iter().flat_map(|one| &one.fired.ruled) {
            *ruled.entry(id.clone()).or_default() |= records;
        }
        let ruled = Vec::from_iter(ruled);
        for _ in 0..ATTEMPTS {
            let (mut transaction, mut turns, mut scrap) = (also.clone(), Vec::new(), Vec::new());
            transaction.append(engine.noting(&ruled).await?);
            for (Yield { landing, fired, .. }, step) in yields.iter().zip(&steps) {
                transaction.expect_none_after::<Ruling>(landing.session.version);
                let (mut step, staged) =
                    (step.clone(), std::slice::from_ref(&fired.landed.written));
                let table = engine.latest_in_turn(&landing.table(), &mut turns).await?;
                let removed = fired.landed.run.removed.rows(step.write.space);
                if !fired.rows().is_empty() || !removed.is_empty() {
                    let (mut rulings, mut change) =
                        (landing.rulings.clone(), table.change("land").await?);
                    // The table is not as the query has left it, so the next attempt looks at all of it.
                    if !removed.is_empty()
                        && change.remove_and_merge(&removed).await? != removed.len()
                    {
                        return Err(Error::CONFLICT);
                    }
                    step.write.withheld |= &rulings
                        .withhold_new(
                            &landing.session,
                            &table,
                            fired.rows(),
                            staged,
                            &mut transaction,
                        )
                        .await?;
                    step.fill(&mut change, staged, &rulings).await?;
                    transaction.append(change.prepare().await?);
                    scrap.extend((!step.write.withheld.is_empty()).then_some((table, &staged[0])));
                }
                step.put(&mut transaction);
            }
            match engine.commit(transaction).await {
                Err(Error::CONFLICT) => {}
                outcome => {
                    drop(turns);
                    for (table, written) in scrap.into_iter().filter(|_| outcome.is_ok()) {
                        engine.discard(&table, written).await;
                    }
                    return outcome;
                }
            }
        }
        Err(Error::CONFLICT)
    }

    /// Removes the receipts of messages that their topic has not taken after all, and commits `also` with that.
    pub async fn void_receipts(&self, rows: &Records, mut also: Transaction) -> Result<()> {
        let (engine, mut turns) = (&self.0, Vec::new());
        for space in rows.spaces() {
            let table = engine
                .latest_in_turn(&engine.table_to_land_in(space.number()).await?, &mut turns)
                .await?;
            let (mut change, mut run) = (table.change("void").await?, Run::default());
            change.remove(&rows.rows(space)).await?;
            run.removed = rows.within(space);
            let write = Write::new(space, Manner::Told, Vec::new(), run);
            Step::new(&engine.session().await?, &table, "void", write)
                .put(also.append(change.prepare().await?));
        }
        engine.commit(also).await.map(drop)
    }
}

impl Engine {
    /// Takes the turns for a commit to a table, and gives that as it is then, if it still takes files
    /// that were written for it before.
    pub(super) async fn latest_in_turn(
        &self,
        table: &Table,
        turns: &mut Vec<Turn>,
    ) -> Result<Table> {
        turns.push(
            self.catalog()
                .turn(&format!("table/{}", table.name()), Sharing::Shared, PATIENCE)
                .await?,
        );
        turns.push(
            self.catalog().turn(&format!("landing/{}", table.id()), Sharing::Alone, MOMENT).await?,
        );
        let latest = self.lake().table_by_id(table.id()).await?;
        latest.filter(|latest| latest.accepts_files_for(table)).ok_or(Error::CONFLICT)
    }
}

impl Yield {
    /// Its step, whose edges have been put beside the table.
    async fn step(&self) -> Result<Step> {
        let Self { landing, fired, journal } = self;
        let mut step = Step { id: Uuid::new_v4(), started: fired.started, ..landing.step.clone() };
        let Write { reads, runs, withheld, .. } = &mut step.write;
        let run = &mut runs[0];
        run.added.clone_from(fired.rows());
        run.removed.clone_from(&fired.landed.run.removed);
        // A row of a window or of a change log rests on which other records are there.
        let kept = fired.excerpts.iter().filter(|_| fired.open.is_some());
        let kept = Vec::from_iter(kept.flat_map(|excerpt| &excerpt.extents));
        let mut extents = fired.extents.clone();
        kept.iter().for_each(|extent| extent.add_to(&mut extents));
        for mut read in extents.iter().map(Extent::read) {
            read.is_linear = kept.iter().all(|extent| extent.space != read.space);
            let lost = read.among(&fired.dropped);
            if !lost.is_empty() {
                run.differences.entry(reads.len()).or_default().lost = lost;
            }
            reads.push(read);
        }
        if let Some(journal) = journal.clone().filter(|_| !run.added.is_empty()) {
            let retracted = fired.withheld.clone();
            let (bytes, rows) = blocking(move || {
                let mut bytes = Vec::new();
                journal.finish(&mut bytes)?;
                let rows = if retracted.is_empty() {
                    retracted
                } else {
                    Edges::open(bytes.clone())?.children(&retracted)?
                };
                Ok((bytes, rows))
            })
            .await?;
            let write = move |file: &mut dyn io::Write| file.write_all(&bytes);
            (run.edges, *withheld) = (
                Some(landing.session.engine.shelve(landing.table().location(), write).await?),
                rows,
            );
        }
        if let Some(recipe) = &mut step.recipe {
            for (inlet, excerpt) in landing.inlets.iter().zip(&fired.excerpts) {
                recipe
                    .bindings
                    .insert(inlet.name.to_quoted_string(), Binding::Stream(excerpt.clone()));
            }
        }
        if let Some(landed) = &mut step.landed {
            (landed.records, landed.times) = (fired.records, fired.times.clone());
            let url = &landing.intake(fired.stream).stream.url;
            landed.arrived =
                fired.open.as_ref().map(|_| [(url.clone(), Extent::all_of(&fired.extents))].into());
        }
        Ok(step)
    }
}
