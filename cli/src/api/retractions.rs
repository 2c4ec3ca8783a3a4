//! The routes that take sources back: records of tables and streams, writes to the store, and sources of networks.

use std::collections::HashMap;
use std::time::SystemTime;

use futures::future::join_all;
use jiff::Timestamp;
use propnet::kv::{self, Operation, Resource};
use propnet::provenance::remote::{self, Request};
use propnet_sql::Retraction;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::caller::to_the_end;
use super::{Answer, Caller, Json, List, Problem};
use crate::kv::{Verdict, copies, verdicts};
use crate::token::Right;

/// What to take back.
#[derive(Serialize, Deserialize, ToSchema)]
#[serde(tag = "kind", rename_all = "lowercase", deny_unknown_fields)]
pub enum Target {
    /// Records of a file, a stream or a table: all, unless some are chosen.
    Records {
        source: String,
        /// Only those with these lines, offsets or row numbers.
        #[serde(skip_serializing_if = "Option::is_none")]
        records: Option<Vec<u64>>,
        /// Only those in this partition of a topic.
        #[serde(skip_serializing_if = "Option::is_none")]
        partition: Option<i32>,
        /// Only those that meet this condition in SQL. That needs the rights `admin` and `data`.
        #[serde(rename = "where", skip_serializing_if = "Option::is_none")]
        predicate: Option<String>,
    },
    /// Every write so far at or under a resource of the key-value store.
    Kv { resource: String },
    /// A source of a running network, or a prefix of sources.
    Network { network: String, source: String },
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Motion {
    target: Target,
    /// Why, for the record.
    reason: Option<String>,
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Restoration {
    /// The retraction's id.
    id: String,
    /// The network that it was made in, if any.
    network: Option<String>,
}

/// What has changed, or what rests on a target.
#[derive(Default, Serialize, ToSchema)]
pub struct Outcome {
    /// The retraction's id. There is none for a preview, or if nothing matched.
    #[schema(required)]
    id: Option<String>,
    changed: Vec<Change>,
    /// Each table that could not be corrected, and why, in words.
    uncorrected: Vec<String>,
    warnings: Vec<String>,
}

/// A row whose values change counts as one removed and one added.
#[derive(Serialize, ToSchema)]
pub struct Change {
    /// A table or a cell, or `kv` for the store's columns.
    table: String,
    removed: u64,
    added: u64,
}

#[derive(Serialize, Deserialize, ToSchema)]
#[schema(as = Retraction)]
pub struct Entry {
    id: String,
    /// The network that it was made in, if any.
    #[schema(required)]
    network: Option<String>,
    source: String,
    /// Its condition, which only a caller with the right `data` is shown.
    #[schema(required)]
    predicate: Option<String>,
    #[schema(required)]
    who: Option<String>,
    time: String,
    #[schema(required)]
    reason: Option<String>,
    /// `retracted`, `restored` or `purged`.
    state: String,
}

/// Counts the rows and elements that rest on a target, and changes nothing.
#[utoipa::path(post, path = "/api/impact", tag = "provenance", request_body = Motion, responses((status = 200, description = "What rests on it, as `removed`.", body = Outcome)))]
pub async fn preview_impact(caller: Caller, Json(motion): Json<Motion>) -> Answer<Json<Outcome>> {
    caller.rule(motion.target, None, true).await.map(Json)
}

/// Takes a target back from all that was made of it.
#[utoipa::path(post, path = "/api/retract", tag = "provenance", request_body = Motion, responses((status = 200, description = "What has changed.", body = Outcome)))]
pub async fn retract(
    caller: Caller,
    Json(Motion { target, reason }): Json<Motion>,
) -> Answer<Json<Outcome>> {
    let reason = reason.filter(|own| !own.is_empty());
    to_the_end(async move { caller.rule(target, reason, false).await }).await.map(Json)
}

/// Undoes a retraction.
#[utoipa::path(post, path = "/api/restore", tag = "provenance", request_body = Restoration, responses((status = 200, description = "What has changed.", body = Outcome)))]
pub async fn restore(
    caller: Caller,
    Json(restoration): Json<Restoration>,
) -> Answer<Json<Outcome>> {
    to_the_end(async move { caller.restore(restoration).await }).await.map(Json)
}

/// Lists the retractions of tables, of the store and of the networks.
#[utoipa::path(get, path = "/api/retractions", tag = "provenance", responses((status = 200, description = "The latest 1,000, the latest first.", body = List<Entry>)))]
pub async fn list_retractions(caller: Caller) -> Answer<Json<List<Entry>>> {
    let query = "SELECT id, source, predicate, who, time, reason, state FROM system.retractions";
    let mut all = caller.with_store(of_store).await?;
    for mut entry in caller.select::<Entry>(query, &[]).await? {
        entry.predicate.take_if(|_| !caller.has(Right::Data));
        all.entry(entry.id.clone()).or_insert(entry);
    }
    let networks = Vec::from_iter(caller.server.networks.iter().map(ToString::to_string));
    let answers =
        join_all(networks.iter().map(|network| caller.ask(network, &Request::Rulings))).await;
    for (network, answer) in networks.iter().zip(answers) {
        let Ok(answer) = answer else {
            caller.warn(format!("the network at {network} is left out, since it gives no answer"));
            continue;
        };
        for (ruling, verdict) in verdicts(&answer.rulings) {
            all.entry(ruling.id()).or_insert_with(|| Entry {
                id: ruling.id(),
                network: Some(network.clone()),
                source: ruling.source().to_owned(),
                predicate: None,
                who: ruling.who().map(str::to_owned),
                time: shown(ruling.time()),
                reason: ruling.reason().map(str::to_owned),
                state: verdict.state().to_owned(),
            });
        }
    }
    let mut retractions = Vec::from_iter(all.into_values());
    retractions.sort_by_cached_key(|own| std::cmp::Reverse(own.time.parse::<Timestamp>().ok()));
    retractions.truncate(1000);
    Ok(caller.list(retractions))
}

fn of_store(store: &kv::Store) -> Result<HashMap<String, Entry>, kv::Error> {
    let mut all = HashMap::<_, Entry>::new();
    for action in store.actions() {
        let kv::Action { version, accessor: who, operation, target: source, id, reason, .. } =
            action?;
        match (id, operation) {
            (Some(id), Operation::Retract) => {
                let (time, state) = (shown(version.time()), Verdict::Retract.state().to_owned());
                all.insert(
                    id.clone(),
                    Entry { id, network: None, source, predicate: None, who, time, reason, state },
                );
            }
            (Some(id), _)
                if let Some(entry) =
                    all.get_mut(&id).filter(|own| own.state != Verdict::Purge.state()) =>
            {
                let verdict =
                    if operation == Operation::Purge { Verdict::Purge } else { Verdict::Restore };
                verdict.state().clone_into(&mut entry.state);
            }
            _ => {}
        }
    }
    Ok(all)
}

pub fn shown(time: SystemTime) -> String {
    Timestamp::try_from(time).map(|time| format!("{time:.6}")).unwrap_or_default()
}

impl Caller {
    async fn rule(&self, target: Target, reason: Option<String>, dry_run: bool) -> Answer<Outcome> {
        match target {
            Target::Records { source, records, partition, predicate } => {
                let retraction = self
                    .condition(records, partition, predicate)?
                    .into_iter()
                    .fold(Retraction::of(source), Retraction::matching);
                let retraction = reason.into_iter().fold(retraction, Retraction::because);
                let retraction = if dry_run { retraction.dry_run() } else { retraction };
                Ok(self.of_tables(self.engine().retract(&retraction).await?))
            }
            Target::Kv { resource } => {
                let retraction = kv::Retraction::of(resource.parse::<Resource>()?);
                let retraction = reason.into_iter().fold(retraction, kv::Retraction::because);
                let retraction = if dry_run { retraction.dry_run() } else { retraction };
                let request = retraction.clone();
                let (ruled, store) = self
                    .with_store(move |store| Ok((store.retract(&request)?, store.clone())))
                    .await?;
                let corrected = match &ruled.id {
                    Some(id) => {
                        copies::correct_in(&self.engine(), &store, Verdict::Retract, id).await?
                    }
                    None => copies::preview_in(&self.engine(), &store, retraction).await?,
                };
                Ok(self.of_store(ruled, Verdict::Retract, corrected))
            }
            Target::Network { network, source } if dry_run => Ok(Outcome::of_network(
                self.ask(&network, &Request::Impact(source)).await?,
                Verdict::Retract,
            )),
            Target::Network { network, source } => {
                // The network knows only the server's name.
                let reason = match (&self.name, reason) {
                    (Some(name), Some(reason)) => Some(format!("for {name}: {reason}")),
                    (name, reason) => reason.or(name.as_ref().map(|name| format!("for {name}"))),
                };
                let answer =
                    self.ask(&network, &Request::Retract { source, reason, dry_run }).await?;
                Ok(Outcome::of_network(answer, Verdict::Retract))
            }
        }
    }

    async fn restore(&self, Restoration { id, network }: Restoration) -> Answer<Outcome> {
        if let Some(network) = network {
            return Ok(Outcome::of_network(
                self.ask(&network, &Request::Restore(id)).await?,
                Verdict::Restore,
            ));
        }
        let request = id.clone();
        match self.with_store(move |store| Ok((store.restore(&request)?, store.clone()))).await? {
            (Some(ruled), store) => {
                let corrected =
                    copies::correct_in(&self.engine(), &store, Verdict::Restore, &id).await?;
                Ok(self.of_store(ruled, Verdict::Restore, corrected))
            }
            (None, _) => Ok(self.of_tables(self.engine().restore(&id).await?)),
        }
    }

    /// Whether a condition holds tells of values, also of those that a policy keeps elsewhere.
    fn condition(
        &self,
        records: Option<Vec<u64>>,
        partition: Option<i32>,
        predicate: Option<String>,
    ) -> Answer<Option<String>> {
        let column = if partition.is_some() { "_offset" } else { "_record" };
        let records = records.map(|all| match &all[..] {
            [] => "false".to_owned(),
            [only] => format!("{column} = {only}"),
            _ => format!(
                "{column} IN ({})",
                Vec::from_iter(all.iter().map(u64::to_string)).join(", ")
            ),
        });
        let chosen = Vec::from_iter(
            partition.map(|own| format!("_partition = {own}")).into_iter().chain(records),
        );
        match predicate {
            Some(_) if !chosen.is_empty() => {
                Err(Problem::invalid("give either a condition, or records and a partition"))
            }
            Some(predicate) => self
                .check_any(&[Right::Admin])
                .and(self.check_any(&[Right::Data]))
                .map(|()| Some(predicate)),
            None => Ok((!chosen.is_empty()).then(|| chosen.join(" AND "))),
        }
    }

    fn of_tables(&self, outcome: propnet_sql::Outcome) -> Outcome {
        let changed = outcome.changed.into_iter().map(|own| Change {
            table: own.table,
            removed: own.removed,
            added: own.added,
        });
        Outcome {
            id: outcome.id,
            changed: changed.collect(),
            uncorrected: outcome.uncorrected.iter().map(ToString::to_string).collect(),
            warnings: self.warnings(),
        }
    }

    fn of_store(
        &self,
        ruled: kv::Outcome,
        verdict: Verdict,
        corrected: propnet_sql::Outcome,
    ) -> Outcome {
        let mut outcome = Outcome { id: ruled.id, ..self.of_tables(corrected) };
        outcome.changed.insert(0, Change::of("kv".to_owned(), ruled.columns, verdict));
        outcome.warnings.extend(ruled.pending);
        outcome
    }
}

impl Outcome {
    fn of_network(
        remote::Answer { id, reached, warnings, .. }: remote::Answer,
        verdict: Verdict,
    ) -> Self {
        let changed =
            reached.into_iter().map(|(cell, count)| Change::of(cell, count as u64, verdict));
        Self { id, changed: changed.collect(), uncorrected: Vec::new(), warnings }
    }
}

impl Change {
    fn of(table: String, count: u64, verdict: Verdict) -> Self {
        let (removed, added) = if verdict == Verdict::Restore { (0, count) } else { (count, 0) };
        Self { table, removed, added }
    }
}
