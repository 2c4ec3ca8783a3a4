//! Running the trials in rounds, and checking their answers.

use std::collections::btree_map::Entry;
use std::collections::{BTreeMap, BTreeSet};

use crate::Result;
use crate::outcome::{Figures, expect};
use crate::rows::Row;
use crate::trial::Trial;

/// The least of each trial's figures, over all rounds.
pub type Best = BTreeMap<Trial, Figures>;

/// A round runs each trial once, so that a spell of noise falls on all contenders alike.
pub fn hold(rows: &[Row], rounds: u32) -> Result<Best> {
    let trials = BTreeSet::from_iter(rows.iter().flat_map(Row::trials));
    let (mut best, mut answers) = (Best::new(), BTreeMap::new());
    for round in 1..=rounds {
        for &trial in &trials {
            eprintln!("round {round} of {rounds}: {trial}");
            let outcome = trial.run_apart()?;

            let answers = match answers.entry((trial.entry.job, trial.scale)) {
                Entry::Occupied(known) => known.into_mut(),
                Entry::Vacant(unknown) => unknown.insert(trial.entry.job.answers(trial.scale)?),
            };
            for (phase, checksum) in &outcome.checksums {
                let what = format!("the checksum of {trial} after {phase:?}");
                expect(&what, Some(checksum), answers.get(phase))?;
            }

            let best = best.entry(trial).or_default();
            for (figure, value) in outcome.figures {
                best.entry(figure).and_modify(|least| *least = least.min(value)).or_insert(value);
            }
        }
    }
    Ok(best)
}
