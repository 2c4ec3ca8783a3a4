//! Retracting, restoring and purging writes, in the store and in the tables that were made from it.

use propnet::kv::{Resource, Retraction, Ruled, Store};
use serde_json::json;

use super::arguments::Retract;
use super::tables::{HISTORY, VALUES};
use super::{Outcome, open};
use crate::arguments::{Home, Host};
use crate::failure::Failure;
use crate::output::{Format, warn};
use crate::workbench::Workbench;
use crate::{connect, shell, tables};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Verdict {
    Retract,
    Restore,
    Purge,
}

/// There is no home if the store is a remote one, whose host corrects its own tables.
pub async fn retract(
    store: &Store,
    home: Option<&Home>,
    request: Retract,
    format: Format,
) -> Outcome {
    let Retract { resource, accessor, marker, reason, dry_run } = request;
    let resource = resource.map_or(Ok(Resource::root()), |resource| resource.parse())?;
    let retraction = accessor.into_iter().fold(Retraction::of(resource), Retraction::by);
    let retraction = marker.into_iter().fold(retraction, Retraction::marked);
    let retraction = reason.into_iter().fold(retraction, Retraction::because);
    let ruled = store.retract(&if dry_run { retraction.dry_run() } else { retraction })?;
    if ruled.columns == 0 {
        warn(
            "this host has no such write; an accessor or a marker is known only where a policy has recorded it",
        );
    }
    report(home, Verdict::Retract, ruled, format).await
}

/// Restores or purges a retraction, and says whether it is one of the store's.
pub async fn conclude(
    home: &Home,
    host: Option<&Host>,
    verdict: Verdict,
    id: &str,
    format: Format,
) -> Result<bool, Failure> {
    let store = match host {
        Some(host) => {
            let (identity, address) = connect::locate(host).await?;
            // It may be another kind of network. If it cannot be reached, asking it as one will say so.
            Store::connect(&identity, address).ok()
        }
        None => open::exists(home).then(|| open::open(home)).transpose()?,
    };
    let rule = if verdict == Verdict::Purge { Store::purge } else { Store::restore };
    match store.as_ref().map(|store| rule(store, id.trim())).transpose()?.flatten() {
        Some(ruled) => {
            report(host.is_none().then_some(home), verdict, ruled, format).await.map(|()| true)
        }
        None => Ok(false),
    }
}

/// The id is printed even if the tables cannot be corrected.
async fn report(home: Option<&Home>, verdict: Verdict, ruled: Ruled, format: Format) -> Outcome {
    let Ruled { id, columns, pending, .. } = ruled;
    pending.iter().for_each(|pending| warn(pending));
    let corrected = match home.zip(id.as_deref()) {
        Some((home, id)) => correct_tables(home, verdict, id).await,
        None => Ok(Default::default()),
    };
    let (outcome, failure) =
        corrected.map_or_else(|failure| (Default::default(), Err(failure)), |own| (own, Ok(())));
    let (lost, gained) = if verdict == Verdict::Restore { (0, columns) } else { (columns, 0) };
    let own = [json!(id), json!(VALUES), json!(lost), json!(gained)];
    failure.and(tables::print_changes(Some(own), outcome, format))
}

/// Does to the home's tables what has been done in the store. It can be done twice.
pub async fn correct_tables(
    home: &Home,
    verdict: Verdict,
    id: &str,
) -> Result<propnet_sql::Outcome, Failure> {
    if home.catalog.is_none() && !home.folder.join("catalog.db").exists() {
        return Ok(Default::default());
    }
    let bench = Workbench::open(home, Format::Table).await?;
    let engine = &bench.engine;
    let correct = async |attachment, id: &str| {
        let mut outcome = engine.follow(attachment, id).await?;
        let concluded = match verdict {
            Verdict::Restore if outcome.id.is_some() => engine.restore(id).await?,
            Verdict::Purge if outcome.id.is_some() => engine.purge(id).await?,
            _ => Default::default(),
        };
        extend(&mut outcome, concluded);
        Ok::<_, Failure>(outcome)
    };
    let mut outcome = bench.watching(correct(VALUES, id)).await?;
    if verdict == Verdict::Purge {
        // A retracted write stays in the history, so copies of that are left alone until now.
        extend(&mut outcome, bench.watching(correct(HISTORY, &format!("{id}-history"))).await?);
        shell::forget(&bench.history)?;
    }
    outcome.id = Some(id.to_owned());
    Ok(outcome)
}

fn extend(outcome: &mut propnet_sql::Outcome, more: propnet_sql::Outcome) {
    outcome.changed.extend(more.changed);
    outcome.uncorrected.extend(more.uncorrected);
}
