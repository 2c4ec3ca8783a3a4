//! Doing to the tables that were made from the store what has been done there.

use propnet::kv::{self, Operation, Reach, Resource, Retraction, Store, Version};
use propnet_sql::attach::{Followed, Origin};
use propnet_sql::{Engine, Error, Outcome};
use tokio::task::block_in_place;

use super::Verdict;
use super::tables::{HISTORY, VALUES, parsed, refused};
use crate::arguments::Home;
use crate::failure::Failure;
use crate::output::Format;
use crate::shell;
use crate::workbench::Workbench;

type Reached = Result<Vec<Option<Reach>>, kv::Error>;

/// A home with no tables is not given a catalog for this.
async fn open(home: &Home) -> Result<Option<Workbench>, Failure> {
    match home.catalog.is_some() || home.folder.join("catalog.db").exists() {
        true => Workbench::open(home, Format::Table, Default::default(), Default::default())
            .await
            .map(Some),
        false => Ok(None),
    }
}

/// A row of the history has the value that its write replaced, too.
fn chooser(
    attachment: &'static str,
    reach: impl Fn(&[(Resource, Version)]) -> Reached,
) -> impl Fn(&[Origin]) -> Result<Vec<bool>, Error> {
    let is_taken = move |reach: Option<Reach>| {
        reach.is_some_and(|own| own == Reach::Write || attachment == HISTORY)
    };
    move |origins| {
        let writes = origins.iter().map(parsed).collect::<Result<Vec<_>, _>>();
        Ok(writes
            .and_then(|writes| reach(&writes))
            .map_err(refused)?
            .into_iter()
            .map(is_taken)
            .collect())
    }
}

pub async fn preview(
    home: &Home,
    store: &Store,
    retraction: Retraction,
) -> Result<Outcome, Failure> {
    let Some(bench) = open(home).await? else { return Ok(Outcome::default()) };
    bench.watching(preview_in(&bench.engine, store, retraction)).await
}

pub async fn preview_in(
    engine: &Engine,
    store: &Store,
    retraction: Retraction,
) -> Result<Outcome, Failure> {
    let (store, mut followed) = (store.clone(), Followed::default());
    followed.attachment = VALUES.to_owned();
    let choose = chooser(VALUES, move |writes| store.would_reach(&retraction, writes));
    Ok(engine.follow(&followed, choose).await?)
}

/// It can be done twice.
pub async fn correct(
    home: &Home,
    store: &Store,
    verdict: Verdict,
    id: &str,
) -> Result<Outcome, Failure> {
    let Some(bench) = open(home).await? else { return Ok(Outcome::default()) };
    let outcome = bench.watching(correct_in(&bench.engine, store, verdict, id)).await?;
    if verdict == Verdict::Purge {
        shell::forget(&bench.history)?;
    }
    Ok(outcome)
}

pub async fn correct_in(
    engine: &Engine,
    store: &Store,
    verdict: Verdict,
    id: &str,
) -> Result<Outcome, Failure> {
    let described = block_in_place(|| described(store, id))?;
    let correct = |attachment: &'static str, suffix: &str| {
        let (store, own, id) = (store.clone(), id.to_owned(), format!("{id}{suffix}"));
        let mut followed = described.clone();
        (followed.attachment, followed.id) = (attachment.to_owned(), Some(id.clone()));
        async move {
            let choose = chooser(attachment, move |writes| store.reach(&own, writes));
            let outcome = engine.follow(&followed, choose).await?;
            Ok::<_, Failure>(match verdict {
                Verdict::Restore if outcome.id.is_some() => {
                    joined(outcome, engine.restore(&id).await?)
                }
                Verdict::Purge if outcome.id.is_some() => joined(outcome, engine.purge(&id).await?),
                _ => outcome,
            })
        }
    };
    let mut outcome = correct(VALUES, "").await?;
    if verdict == Verdict::Purge {
        if outcome.id.is_none() {
            // This host may have restored it before it heard of the purge.
            outcome = correct(VALUES, "-purge").await?;
        }
        // A retracted write stays in the history, so copies of that are left alone until now.
        outcome = joined(outcome, correct(HISTORY, "-history").await?);
    }
    Ok(outcome)
}

fn described(store: &Store, id: &str) -> Result<Followed, kv::Error> {
    let mut followed = Followed::default();
    for action in store.actions() {
        let action = action?;
        if action.operation == Operation::Retract && action.id.as_deref() == Some(id) {
            (followed.source, followed.who, followed.reason) =
                (action.target, action.accessor, action.reason);
            break;
        }
    }
    Ok(followed)
}

fn joined(mut outcome: Outcome, more: Outcome) -> Outcome {
    outcome.changed.extend(more.changed);
    outcome.uncorrected.extend(more.uncorrected);
    outcome
}
