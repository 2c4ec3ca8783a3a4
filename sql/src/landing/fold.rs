//! Making one step of many that a query has landed one after another.
//!
//! The step takes the time of the first. So none of the versions between may still be there, and no
//! other step may have read one.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use propnet_catalog::Transaction;
use propnet_lake::Table;
use propnet_provenance::bulk::{Edges, Run, Shelf};

use super::Times;
use crate::Engine;
use crate::bind::Binding;
use crate::error::Result;
use crate::lineage::{Landed, Recipe, Step, Steps};
use crate::session::now;
use crate::source::{Excerpt, space_of};

/// A step is the unit that a correction runs again, so none grows past this many records.
const MAX_RECORDS: u64 = 1 << 23;
/// One with fewer than this is cheap to write again.
const FEW_RECORDS: u64 = 1 << 16;
/// A step of windows is corrected only while the stream has all its records, so none spans more than this.
const WINDOWS_MICROS: u64 = 3_600_000_000;

impl Engine {
    /// Folds those of a table's steps that are older than `age` and than its oldest version.
    pub(super) async fn fold(&self, table: &Table, age: Duration) -> Result<()> {
        let steps = Steps::all(self).await?;
        let kept = table.versions().await?.into_iter().find(|version| !version.expired);
        let cutoff = now().saturating_sub(age.as_micros().try_into().unwrap_or(u64::MAX));
        for group in groups(&steps, table, kept.map_or(0, |kept| kept.version.0), cutoff)? {
            self.fold_group(table, &steps, &group).await?;
        }
        Ok(())
    }

    async fn fold_group(&self, table: &Table, steps: &Steps, group: &[usize]) -> Result<()> {
        let (mut folded, mut transaction) = (steps.steps[group[0]].clone(), Transaction::new());
        for &at in group {
            transaction.expect::<Step>(&steps.steps[at].key(), Some(steps.written[at]));
        }
        for &at in &group[1..] {
            folded.take_in(&steps.steps[at], steps.history.time(at));
            transaction.delete::<Step>(&steps.steps[at].key());
        }
        let parts = Vec::from_iter(group.iter().map(|&at| &steps.steps[at]));
        // The rows that a change log has replaced need no edges any more.
        let (space, left) = (folded.write.space, folded.write.run().added.clone());
        let runs =
            parts.iter().map(|step| &step.write.runs[0]).filter(|run| run.added.meets(&left));
        let edges = Vec::from_iter(
            runs.filter_map(|run| Some((run.edges.clone()?, !(&run.added - &left).is_empty()))),
        );
        folded.write.runs[0].edges = None;
        if !edges.is_empty() {
            let joining = self.walk(move |shelf| {
                let mut bytes = Vec::new();
                let each = edges.iter().map(|(name, has_lost_rows)| {
                    let all = shelf.open(space, name)?;
                    if *has_lost_rows { all.only(&left) } else { Ok(all) }
                });
                Edges::concatenate(each, &mut bytes).map(|()| bytes)
            });
            let bytes = joining.await?;
            folded.write.runs[0].edges =
                Some(self.shelve(table.location(), move |file| file.write_all(&bytes)).await?);
        }
        let times =
            Vec::from_iter(parts.iter().filter_map(|step| step.landed.as_ref()?.times.as_deref()));
        folded.landed.get_or_insert_default().times =
            Times::load(self, table, times).await?.store(self, table).await?;
        folded.put(&mut transaction);
        let mut turns = Vec::new();
        transaction.append(self.latest_in_turn(table, &mut turns).await?.touch());
        self.commit(transaction).await.map(drop)
    }
}

/// The positions of the steps to fold, in groups.
fn groups(
    steps: &Steps,
    table: &Table,
    oldest_version: u64,
    cutoff: u64,
) -> Result<Vec<Vec<usize>>> {
    let space = space_of(table.id())?;
    let (mut barriers, mut by_query) = (BTreeSet::new(), BTreeMap::<&str, Vec<usize>>::new());
    for (at, step @ Step { write, .. }) in steps.steps.iter().enumerate() {
        barriers
            .extend(write.reads.iter().filter(|read| read.space == space).map(|read| read.time));
        match &step.landed {
            _ if write.space != space => {}
            Some(landed) => by_query.entry(&landed.query).or_default().push(at),
            None => barriers.extend(write.clears.then(|| steps.history.time(at))),
        }
    }
    let is_ripe = |at: usize| {
        let step = &steps.steps[at];
        let Run { added, removed, .. } = &step.write.runs[0];
        let is_seen =
            steps.history.time(at) > oldest_version && !(added.is_empty() && removed.is_empty());
        step.ended <= cutoff && !is_seen && step.write.is_foldable()
    };
    let records = |at: usize| steps.steps[at].landed.as_ref().map_or(0, |landed| landed.records);
    let mut groups = Vec::<Vec<usize>>::new();
    for own in by_query.into_values() {
        let joins = |&earlier: &usize, &later: &usize| {
            is_ripe(earlier)
                && is_ripe(later)
                && barriers
                    .range(steps.history.time(earlier)..steps.history.time(later))
                    .next()
                    .is_none()
                && steps.steps[earlier].is_like(&steps.steps[later])
        };
        for row in own.chunk_by(joins) {
            // A large step is written again only with as much that is new, which bounds the work.
            let (mut group, mut total, mut starts) = (Vec::new(), 0, BTreeMap::new());
            for &at in row.iter().rev() {
                let ranges = Vec::from_iter(
                    steps.steps[at]
                        .write
                        .reads
                        .iter()
                        .filter_map(|read| Some((read.space, read.rows?))),
                );
                // Running it again would read what lies between as well.
                let has_gap = steps.steps[at].recipe.is_some()
                    && !steps.steps[at].reads_again()
                    && ranges.iter().any(|(space, (_, end))| {
                        starts.get(space).is_some_and(|start| start != end)
                    });
                if has_gap
                    || records(at) > 2 * total + FEW_RECORDS
                    || records(at) + total > MAX_RECORDS
                {
                    groups.push(std::mem::take(&mut group));
                    (total, starts) = (0, BTreeMap::new());
                }
                starts.extend(ranges.into_iter().map(|(space, (start, _))| (space, start)));
                total += records(at);
                group.push(at);
            }
            groups.push(group);
        }
    }
    groups.retain(|group| group.len() > 1);
    groups.iter_mut().for_each(|group| group.reverse());
    Ok(groups)
}

impl Step {
    /// Whether two steps of a query differ only in their records.
    fn is_like(&self, other: &Self) -> bool {
        let bare = |step: &Self| {
            let mut recipe = step.recipe.clone();
            recipe.iter_mut().flat_map(Recipe::excerpts).for_each(|own| *own = own.emptied());
            recipe
        };
        // Steps of windows share records, and must agree on which of those are retracted.
        let are_near = [self, other].iter().all(|step| step.write.current == 0)
            && self.started / WINDOWS_MICROS == other.started / WINDOWS_MICROS;
        self.shape == other.shape
            && self.write.reads_alike(&other.write)
            && (are_near || !self.closes_windows())
            && bare(self) == bare(other)
    }

    fn take_in(&mut self, later: &Self, time: u64) {
        self.write.fold(&later.write);
        self.ended = later.ended;
        let (Landed { records, until, arrived, .. }, more) =
            (self.landed.get_or_insert_default(), later.landed.clone().unwrap_or_default());
        (*records, *until) = (*records + more.records, time.max(more.until));
        for (url, records) in more.arrived.into_iter().flatten() {
            *arrived.get_or_insert_default().entry(url).or_default() |= &records;
        }
        let mut recipe = later.recipe.clone();
        let [own, more] =
            [&mut self.recipe, &mut recipe].map(|own| own.iter_mut().flat_map(Recipe::excerpts));
        own.zip(more).for_each(|(own, more)| own.take_in(more));
    }
}

impl Recipe {
    /// What a landing has read of its streams.
    fn excerpts(&mut self) -> impl Iterator<Item = &mut Excerpt> {
        self.bindings.values_mut().filter_map(|binding| match binding {
            Binding::Stream(excerpt) => Some(excerpt),
            _ => None,
        })
    }
}
