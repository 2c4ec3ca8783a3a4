//! Bringing every table into line with the retractions, in one commit.

use std::fmt;
use std::sync::Arc;

use propnet_catalog::Transaction;
use propnet_lake::{Table, Written};
use propnet_provenance::bulk::{Correction, Difference, Manner, Records, Run, Space, Write};
use roaring::RoaringTreemap;

use super::rerun::Worker;
use super::{Ruling, Rulings, State, Step, Steps};
use crate::Engine;
use crate::error::Result;
use crate::landing::{SENT, is_receipts};
use crate::output::counted;
use crate::replica::has_replica;
use crate::session::{Session, blocking};

/// What a retraction, a restore or a purge has done.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct Outcome {
    /// The retraction's id. There is none after a dry run, or if no record matched.
    pub id: Option<String>,
    /// How many records it is of.
    pub records: u64,
    /// The tables that have changed, by name.
    pub changed: Vec<Changed>,
    /// What could not be corrected.
    pub uncorrected: Vec<Uncorrected>,
}

/// A table's change. A row whose values have changed counts as one removed and one added.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Changed {
    /// Its name.
    pub table: String,
    /// How many rows it has lost.
    pub removed: u64,
    /// How many it has gained.
    pub added: u64,
}

/// A table that may not be what its statements would give. It displays as a sentence for its user.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Uncorrected {
    /// Its name.
    pub table: String,
    /// Why not.
    pub reason: String,
    rows: RoaringTreemap,
}

impl Uncorrected {
    pub(super) fn new(table: String, rows: RoaringTreemap, reason: &str) -> Self {
        Self { table, reason: reason.to_owned(), rows }
    }

    /// The `_record` numbers of its rows that are in doubt. With none, it may lack rows, or have some too many.
    pub fn rows(&self) -> impl Iterator<Item = u64> {
        self.rows.iter()
    }
}

impl fmt::Display for Uncorrected {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        const LISTED: usize = 20;
        let Self { table, reason, rows } = self;
        let mut numbers = Vec::from_iter(rows.iter().take(LISTED).map(|row| row.to_string()));
        numbers.extend((rows.len() > LISTED as u64).then(|| "…".to_owned()));
        match rows.len() {
            0 => write!(f, "{table} could not be corrected: {reason}"),
            count => write!(
                f,
                "{} of {table} could not be corrected (_record {}): {reason}",
                counted(count, "row"),
                numbers.join(", ")
            ),
        }
    }
}

impl Engine {
    /// Passes a correction on to a table's replica, or says why it cannot.
    pub(super) async fn correct_replica(&self, table: &Table) -> Option<Uncorrected> {
        let reason = format!("{}; its query keeps trying", self.replicate(table).await.err()?);
        Some(Uncorrected::new(table.name().to_owned(), RoaringTreemap::new(), &reason))
    }
}

impl Session {
    /// Commits `changes` and `ruling` together with all that `rulings` change. Of what cannot be
    /// corrected, it tells what has been made from the `concerned` spaces.
    pub(super) async fn correct(
        &self,
        mut ruling: Ruling,
        rulings: Rulings,
        concerned: Vec<Space>,
        mut steps: Steps,
        changes: Transaction,
    ) -> Result<Outcome> {
        let (retracted, mut transaction) = (rulings.records(None), Transaction::new());
        let own = rulings.records(Some(&ruling.id));
        let (mut history, mut worker) =
            (steps.history.clone(), Worker::new(self, steps.steps.clone(), rulings));
        let all_retracted = retracted.clone();
        let correcting =
            move || Ok((history.correct(&all_retracted, &mut worker)?, history, worker));
        let (mut correction, history, mut worker) = blocking(correcting).await?;
        steps.history = history;

        transaction
            .expect_none_after::<Step>(self.version)
            .expect_none_after::<Ruling>(self.version);
        transaction.append(changes).append(std::mem::take(&mut worker.transaction));
        let mut spaces = std::collections::BTreeSet::from_iter(correction.changes.keys().copied());
        for &at in &correction.revised {
            steps.steps[at].write = steps.history.write(at).clone();
            steps.steps[at].put(&mut transaction);
            spaces.insert(steps.steps[at].write.space);
        }
        let (mut outcome, concerned) = (
            Outcome { id: Some(ruling.id.clone()), ..Outcome::default() },
            steps.downstream(concerned),
        );
        let operation = if ruling.state == State::Restored { "restore" } else { "retract" };
        let (mut scrap, mut replicated) = (Vec::new(), Vec::new());
        for space in spaces {
            let (table, staged) =
                (worker.table(space).await?, worker.staged.remove(&space).unwrap_or_default());
            let mut change = correction.changes.get(&space).cloned().unwrap_or_default();
            if is_receipts(&table) {
                let sent = &self.resting_on(&own, &Arc::new(steps.clone())).await? & &change.lost;
                let rows = Some(sent.rows(space)).filter(|rows| !rows.is_empty());
                outcome
                    .uncorrected
                    .extend(rows.map(|rows| Uncorrected::new(table.name().to_owned(), rows, SENT)));
                continue;
            }
            let (missing, cause) = self
                .apply(
                    &table,
                    operation,
                    &change,
                    &worker.made.within(space),
                    &staged,
                    &mut transaction,
                )
                .await?;
            change.gained -= &space.records(&missing);
            if !missing.is_empty() && concerned.contains(&space) {
                let reason = format!(
                    "{} that it should have again cannot be brought back: {cause}",
                    counted(missing.len(), "row")
                );
                outcome.uncorrected.push(Uncorrected::new(
                    table.name().to_owned(),
                    RoaringTreemap::new(),
                    &reason,
                ));
            }
            if !change.is_empty() {
                outcome.changed.push(Changed {
                    table: table.name().to_owned(),
                    removed: change.lost.len(),
                    added: change.gained.len(),
                });
                ruling.changed.push(space);
                let mut run = Run::default();
                (run.added, run.removed) = (change.gained, change.lost);
                Step::new(
                    self,
                    &table,
                    operation,
                    Write::new(space, Manner::Correction, Vec::new(), run),
                )
                .put(&mut transaction);
            }
            replicated.extend(has_replica(&table).then(|| table.clone()));
            scrap.extend(staged.into_iter().map(|written| (table.clone(), written)));
        }
        for (space, reason) in &worker.doubts {
            let table = self.engine.name_of(*space).await?;
            outcome.uncorrected.push(Uncorrected::new(table, RoaringTreemap::new(), reason));
        }
        outcome.changed.sort_by(|a, b| a.table.cmp(&b.table));
        let mut impossible = std::mem::take(&mut correction.impossible);
        impossible.retain(|(at, _)| concerned.contains(&steps.steps[*at].write.space));
        outcome
            .uncorrected
            .extend(self.left_behind(&impossible, &retracted, &correction, Arc::new(steps)).await?);

        transaction.put(&ruling.id, &ruling);
        self.engine.catalog().commit(transaction).await?;
        for (table, written) in scrap {
            self.engine.discard(&table, &written).await;
        }
        for table in replicated {
            outcome.uncorrected.extend(self.engine.correct_replica(&table).await);
        }
        Ok(outcome)
    }

    /// Prepares a table's change, and gives the rows that it should gain and cannot, and why. What it
    /// loses is kept in its reserve, as is what was `made` only for other statements to be run on.
    async fn apply(
        &self,
        table: &Table,
        operation: &str,
        Difference { lost, gained, .. }: &Difference,
        made: &Records,
        staged: &[Written],
        transaction: &mut Transaction,
    ) -> Result<(RoaringTreemap, String)> {
        const GONE: &str = "they were vacuumed away or purged";
        let (space, spare) = (crate::source::space_of(table.id())?, &(made - gained) | lost);
        if table.is_gone() || spare.is_empty() && gained.is_empty() {
            transaction.append(table.touch());
            return Ok((gained.rows(space), GONE.to_owned()));
        }
        let mut change = table.change(operation).await?;
        change.reserve(&spare.rows(space), staged).await?;
        change.remove(&lost.rows(space)).await?;
        let missing = match change.bring_back(&gained.rows(space), staged).await {
            // A column has been given a type that one of their values does not fit.
            Err(propnet_lake::Error::File { cause, .. }) if cause.starts_with("column ") => {
                (gained.rows(space), cause)
            }
            missing => (missing?, GONE.to_owned()),
        };
        transaction.append(change.prepare().await?);
        Ok(missing)
    }

    /// The rows that are in doubt since these steps cannot be run again: those that rest on a retracted
    /// record, and those that come back to a table without the edits that it has had since.
    async fn left_behind(
        &self,
        impossible: &[(usize, String)],
        retracted: &Records,
        correction: &Correction,
        steps: Arc<Steps>,
    ) -> Result<Vec<Uncorrected>> {
        let mut uncorrected = Vec::<Uncorrected>::new();
        let tainted = if impossible.is_empty() {
            Records::default()
        } else {
            self.resting_on(retracted, &steps).await?
        };
        for (at, reason) in impossible {
            let write = steps.history.write(*at);
            let mut doubtful = match write.is_cumulative {
                true => &steps.history.stored(write.space, steps.history.time(*at)) & &tainted,
                false => &write.run().added & &tainted,
            };
            if write.reads.iter().any(|read| read.space == write.space) {
                correction.changes.get(&write.space).inspect(|change| doubtful |= &change.gained);
            }
            let rows = &self.resting_on(&doubtful, &steps).await? & &correction.stored;
            for space in std::collections::BTreeSet::from_iter(
                rows.spaces().into_iter().chain([write.space]),
            ) {
                let table = self.engine.name_of(space).await?;
                match uncorrected.iter_mut().find(|other| other.table == table) {
                    Some(other) => other.rows |= rows.rows(space),
                    None => uncorrected.push(Uncorrected::new(table, rows.rows(space), reason)),
                }
            }
        }
        Ok(uncorrected)
    }
}
