//! Running the queries that are for servers, as the catalog has them.

use std::collections::HashMap;
use std::time::Duration;

use propnet_catalog::{Stored, Version};
use propnet_sql::part::Home;
use tokio::task::{AbortHandle, JoinSet};

use super::record::{Query, State};
use super::run::run;
use crate::Streams;

const LOOK: Duration = Duration::from_millis(250);

/// It never returns, and its queries end when it is dropped.
pub(crate) async fn supervise(streams: &Streams, home: &Home) {
    let (mut tasks, mut running) =
        (JoinSet::new(), HashMap::<(String, Version), AbortHandle>::new());
    loop {
        while tasks.try_join_next().is_some() {}
        // While the catalog is out of reach, each query says so itself.
        if let Ok(mut wanted) = home.catalog().list::<Query>("").await {
            let is_failed = |name: &str| {
                wanted.iter().any(|stored| {
                    stored.key == name && matches!(stored.value.state, State::Failed(_))
                })
            };
            running.retain(|(name, version), task| {
                // One that has just failed may still be calling its webhook.
                let stays = is_failed(name)
                    || wanted
                        .iter()
                        .any(|stored| stored.key == *name && stored.version == *version);
                if !stays {
                    task.abort();
                }
                stays && !task.is_finished()
            });
            wanted.retain(|stored| stored.value.is_served && stored.value.state == State::Started);
            for query in wanted {
                let key = (query.key.clone(), query.version);
                running
                    .entry(key)
                    .or_insert_with(|| tasks.spawn(serve(streams.clone(), home.clone(), query)));
            }
        }
        tokio::time::sleep(LOOK).await;
    }
}

async fn serve(streams: Streams, home: Home, query: Stored<Query>) {
    let name = query.key.clone();
    if let Err(error) = run(&streams, &home, query, None).await {
        home.warn(&format!("the query {name} has failed: {error}"));
        // If that could not be noted, it is started again.
        tokio::time::sleep(20 * LOOK).await;
    }
}
