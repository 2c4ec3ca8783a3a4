//! Retracting, restoring and purging writes.

use propnet::kv::{self, Resource, Retraction, Store};
use serde_json::json;

use super::arguments::Retract;
use super::tables::VALUES;
use super::{Outcome, copies, open};
use crate::arguments::{Home, Host};
use crate::failure::Failure;
use crate::output::{Format, warn};
use crate::{connect, tables};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Verdict {
    Retract,
    Restore,
    Purge,
}

impl Verdict {
    /// That of a retraction after it.
    pub fn state(self) -> &'static str {
        match self {
            Self::Retract => "retracted",
            Self::Restore => "restored",
            Self::Purge => "purged",
        }
    }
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
    let retraction = if dry_run { retraction.dry_run() } else { retraction };
    let ruled = store.retract(&retraction)?;
    if ruled.columns == 0 {
        warn(
            "this host has no such write; an accessor or a marker is known only where a policy has recorded it",
        );
    }
    let corrected = match (home, &ruled.id) {
        (Some(home), Some(id)) => copies::correct(home, store, Verdict::Retract, id).await,
        (Some(home), None) => copies::preview(home, store, retraction).await,
        (None, _) => Ok(Default::default()),
    };
    report(Verdict::Retract, ruled, corrected, format)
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
    let (Some(store), id) = (store, id.trim()) else { return Ok(false) };
    let Some(ruled) = rule(&store, id)? else { return Ok(false) };
    let corrected = match host {
        Some(_) => Ok(Default::default()),
        None => copies::correct(home, &store, verdict, id).await,
    };
    report(verdict, ruled, corrected, format).map(|()| true)
}

/// The id is printed even if the tables cannot be corrected.
fn report(
    verdict: Verdict,
    ruled: kv::Outcome,
    corrected: Result<propnet_sql::Outcome, Failure>,
    format: Format,
) -> Outcome {
    let kv::Outcome { id, columns, pending, .. } = ruled;
    pending.iter().for_each(|pending| warn(pending));
    let (mut outcome, failure) =
        corrected.map_or_else(|failure| (Default::default(), Err(failure)), |own| (own, Ok(())));
    let (lost, gained) = if verdict == Verdict::Restore { (0, columns) } else { (columns, 0) };
    let own = [json!(id), json!(VALUES), json!(lost), json!(gained)];
    outcome.id = id;
    failure.and(tables::print_changes(Some(own), outcome, format))
}
