//! Letting the rows that come out as before keep their stamps, so that a correction changes only what differs.

use std::collections::HashMap;
use std::io;
use std::sync::Arc;

use arrow::array::{ArrayRef, AsArray};
use arrow::compute::cast;
use arrow::datatypes::{DataType, UInt64Type};
use futures::TryStreamExt;
use propnet_catalog::Version;
use propnet_lake::{Table, Written};
use propnet_provenance::bulk::{Edges, History, Journal, Records, Run, Shelf, Space};

use super::digest::hashes;
use crate::error::{Error, Result};
use crate::session::{Session, blocking};
use crate::source::ROW;

/// What a row is known by.
#[derive(Clone, Copy)]
struct Likeness {
    stamp: u64,
    exact: u128,
    /// With floats rounded, since a sum's last digits depend on the order of its terms.
    rounded: u128,
}

impl Session {
    /// Gives the rows of a new run the stamps of the same rows of earlier runs, and shelves its edges.
    /// Gives the stamps of those that are new.
    #[expect(clippy::too_many_arguments, reason = "they have nothing in common but this call")]
    pub(super) async fn keep_stamps(
        &self,
        table: &Table,
        history: &History,
        position: usize,
        run: &mut Run,
        journal: Arc<Journal>,
        staged: &[Written],
        retracted: &Records,
    ) -> Result<Records> {
        let (write, near) = (history.write(position), Version(history.time(position)));
        // A retracted row must be known again whichever run has made it.
        let matters = |&(at, run): &(usize, &Run)| {
            at == 0 || at == write.current || run.added.meets(retracted)
        };
        let mut earlier = Vec::from_iter(
            write.runs.iter().enumerate().filter(matters).map(|(_, run)| run.clone()),
        );
        if write.is_cumulative {
            earlier.extend(history.runs_behind(write.space, near.0));
        }
        let (space, known) =
            (write.space, earlier.iter().fold(Records::default(), |all, run| &all | &run.added));
        let (edges, fingerprints) = self
            .engine
            .walk(move |shelf| {
                let mut bytes = Vec::new();
                journal.finish(&mut bytes)?;
                let edges = Edges::open(bytes)?;
                let mut fingerprints = edges.fingerprints()?;
                fingerprints.extend(fingerprints_of(&earlier, space, shelf)?);
                io::Result::Ok((edges, fingerprints))
            })
            .await?;
        let mut new = likenesses(table, &run.added, near, staged).await?;
        let mut old = match likenesses(table, &known, near, &[]).await {
            // One of their columns has been vacuumed away.
            Err(Error::Lake(propnet_lake::Error::Refused(_))) => Vec::new(),
            old => old?,
        };
        old.sort_by_key(|row| !write.run().added.contains(row.stamp));
        // A purged row has no values left to be known by, and must not come back as a new one.
        let erased = &(&known & retracted) - &Records::from_iter(old.iter().map(|row| row.stamp));
        let mut erased =
            Vec::from_iter(erased.iter().map(|stamp| Likeness { stamp, exact: 0, rounded: 0 }));

        // The edges of an earlier write go on speaking for its row, so they must stay true of it.
        let may_have_other_parents = !write.is_cumulative;
        let names = blocking(move || {
            let parents = |row: &Likeness| fingerprints.get(&row.stamp).copied();
            let mut names = HashMap::new();
            pair(&mut new, &mut old, &mut names, |row| (row.rounded, parents(row)));
            if may_have_other_parents {
                pair(&mut new, &mut old, &mut names, |row| (row.exact, None));
            }
            pair(&mut new, &mut erased, &mut names, |row| (0, parents(row)));
            Ok(names)
        })
        .await?;
        let name = move |stamp| names.get(&stamp).copied().unwrap_or(stamp);
        let renamed = |records: &Records| Records::from_iter(records.iter().map(&name));
        (run.added, run.told) = (renamed(&run.added), renamed(&run.told));
        run.edges = Some(
            self.engine.shelve(table.location(), move |file| edges.renamed(name, file)).await?,
        );
        Ok(&run.added - &known)
    }
}

/// Those of the rows that some runs in a space have added.
pub(crate) fn fingerprints_of(
    runs: &[Run],
    space: Space,
    shelf: &dyn Shelf,
) -> io::Result<HashMap<u64, u64>> {
    let mut all = HashMap::new();
    for Run { edges, added, .. } in runs {
        if let Some(name) = edges {
            let own = shelf.open(space, name)?.fingerprints()?;
            all.extend(own.into_iter().filter(|&(stamp, _)| added.contains(stamp)));
        }
    }
    Ok(all)
}

/// Takes out of both lists the rows that have equal keys, one for one.
fn pair(
    new: &mut Vec<Likeness>,
    old: &mut Vec<Likeness>,
    names: &mut HashMap<u64, u64>,
    key: impl Fn(&Likeness) -> (u128, Option<u64>),
) {
    // Each row leads to the next with its key, so that a million keys need no million lists.
    let mut firsts = HashMap::with_capacity(old.len());
    let mut nexts =
        Vec::from_iter(old.iter().enumerate().rev().map(|(at, row)| firsts.insert(key(row), at)));
    nexts.reverse();
    let mut is_taken = vec![false; old.len()];
    new.retain(|row| {
        let Some(at) = firsts.remove(&key(row)) else { return true };
        firsts.extend(nexts[at].map(|next| (key(row), next)));
        names.insert(row.stamp, old[at].stamp);
        is_taken[at] = true;
        false
    });
    let mut is_taken = is_taken.into_iter();
    old.retain(|_| is_taken.next() == Some(false));
}

async fn likenesses(
    table: &Table,
    rows: &Records,
    near: Version,
    staged: &[Written],
) -> Result<Vec<Likeness>> {
    let space = crate::source::space_of(table.id())?;
    let (scan, _) = table.recall(&rows.rows(space), near, staged, space.stamp(0)).await?;
    let (mut batches, mut found) = (scan.numbered(ROW).batches(), Vec::new());
    while let Some(batch) = batches.try_next().await? {
        let (stamps, values) = batch.columns().split_last().expect("it is numbered");
        let is_double = |column: &ArrayRef| *column.data_type() == DataType::Float64;
        let rounded = values.iter().map(|column| {
            if is_double(column) {
                cast(column, &DataType::Float32)
            } else {
                Ok(Arc::clone(column))
            }
        });
        let exact = hashes(values)?;
        let rounded = if values.iter().any(is_double) {
            hashes(&rounded.collect::<std::result::Result<Vec<_>, _>>()?)?
        } else {
            exact.clone()
        };
        let each = stamps.as_primitive::<UInt64Type>().values().iter().zip(exact).zip(rounded);
        found.extend(each.map(|((&stamp, exact), rounded)| Likeness { stamp, exact, rounded }));
    }
    Ok(found)
}
