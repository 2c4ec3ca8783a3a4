//! Stopping, resuming and dropping queries.

use propnet_catalog::Transaction;
use propnet_sql::part::{Home, Intake, Keeper, Open};

use super::delivery::Delivery;
use super::position::Position;
use super::record::{Query, State, Trouble, options_now};
use crate::Result;
use crate::settings::{Incompatible, Settings};
use crate::source::Source;

/// Once this returns, the query commits nothing more.
pub(crate) async fn stop(home: &Home, name: &str) -> Result<String> {
    change(home, name, |query| query.state = State::Stopped)
        .await
        .map(|()| format!("stopped {name}"))
}

pub(crate) async fn resume(home: &Home, name: &str) -> Result<String> {
    change(home, name, |query| (query.state, query.is_served) = (State::Started, true)).await?;
    Ok(format!("resumed {name}, which `propnet serve` runs"))
}

/// Its table and its lineage stay.
pub(crate) async fn remove(home: &Home, name: &str, if_exists: bool) -> Result<String> {
    if if_exists && home.catalog().get::<Query>(name).await?.is_none() {
        return Ok(format!("{name} is not there"));
    }
    let (query, mut transaction) = (Query::named(home, name).await?.value, Transaction::new());
    forget(&query, transaction.delete::<Query>(name));
    home.catalog().commit(transaction).await?;
    drop_state(home, &query).await;
    Ok(format!("dropped {name}"))
}

/// Removes all that is kept under a query's id.
pub(super) fn forget(query: &Query, transaction: &mut Transaction) {
    let prefix = format!("{}/", query.id);
    transaction
        .delete_all::<Position>(&prefix)
        .delete_all::<Delivery>(&prefix)
        .delete::<Open>(&query.id)
        .delete::<Trouble>(&query.id);
    if query.follows_changes() {
        transaction.delete::<Keeper>(&Keeper::key(query.table));
    }
}

/// Removes the files of a query's state, once it has been forgotten.
pub(super) async fn drop_state(home: &Home, query: &Query) {
    if query.has_state()
        && let Err(error) = home.sweep_state(query.table, &query.id, None).await
    {
        home.warn(&format!(
            "the files of its state stay until {} is dropped: {error}",
            query.target
        ));
    }
}

/// The queries that read a topic in Avro and have not failed: each one's name, stream, columns and
/// answer to a schema that does not fit.
pub(crate) async fn readers(
    home: &Home,
    urls: &[&str],
) -> Result<Vec<(String, Source, Vec<String>, Option<Incompatible>)>> {
    let mut readers = Vec::new();
    for stored in home.catalog().list::<Query>("").await? {
        let (name, query) = (stored.key, stored.value);
        for Intake { stream, columns, .. } in &query.intakes {
            if urls.contains(&&*stream.url)
                && stream.options.contains_key("schema_ids")
                && !matches!(query.state, State::Failed(_))
            {
                let answer = Settings::of_query(&query.options, &options_now(home, stream).await?)?
                    .incompatible;
                readers.push((
                    name.clone(),
                    Source::open(home, stream).await?,
                    columns.clone(),
                    answer,
                ));
            }
        }
    }
    Ok(readers)
}

async fn change(home: &Home, name: &str, change: impl Fn(&mut Query)) -> Result<()> {
    loop {
        let (mut stored, mut transaction) = (Query::named(home, name).await?, Transaction::new());
        change(&mut stored.value);
        transaction
            .expect::<Query>(name, Some(stored.version))
            .put(name, &stored.value)
            .delete::<Trouble>(&stored.value.id);
        match home.catalog().commit(transaction).await {
            Err(propnet_catalog::Error::Conflict) => {}
            outcome => return Ok(outcome.map(drop)?),
        }
    }
}
