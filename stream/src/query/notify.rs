//! Telling a query's owner that it has failed.

use std::time::Duration;

use propnet_catalog::{Stored, Transaction};
use propnet_sql::Error;
use propnet_sql::part::{Home, Kind};
use serde_json::json;

use super::record::{Query, State, Trouble};
use crate::Result;
use crate::registry::http_client;

const ATTEMPTS: u32 = 3;

/// Notes the failure. Of several processes that run the query, the one that does so calls its webhook,
/// which is a URL or the name of a connection.
pub(super) async fn fail(
    home: &Home,
    stored: &Stored<Query>,
    error: &Error,
    webhook: Option<&String>,
) -> Result<()> {
    let (name, mut transaction) = (&stored.key, Transaction::new());
    let query = Query { state: State::Failed(error.to_string()), ..stored.value.clone() };
    transaction
        .expect::<Query>(name, Some(stored.version))
        .put(name, &query)
        .delete::<Trouble>(&query.id);
    match home.catalog().commit(transaction).await {
        Err(propnet_catalog::Error::Conflict) => return Ok(()),
        outcome => outcome?,
    };
    let Some(webhook) = webhook else { return Ok(()) };
    // Chat services show `text`.
    let text = format!("The query {name} has failed: {error}");
    let event = json!({ "query": name, "state": "failed", "owner": query.owner, "source": query.sources(), "target": query.target, "error": error.to_string(), "text": text });
    if let Err(cause) = post(home, webhook, &event.to_string()).await {
        home.warn(&format!("the webhook of {name} cannot be told: {cause}"));
    }
    Ok(())
}

/// No message has the URL, which may be a secret.
async fn post(home: &Home, webhook: &str, event: &str) -> std::result::Result<(), String> {
    let url = match home
        .connections(Kind::Webhook)
        .await
        .map_err(|error| error.to_string())?
        .iter()
        .find(|(name, _)| name == webhook)
    {
        Some((_, connection)) => {
            connection.get("url").map_err(|error| error.to_string())?.unwrap_or_default()
        }
        None => webhook.to_owned(),
    };
    let (client, mut cause) =
        (http_client(&url).build().map_err(|error| error.to_string())?, String::new());
    for attempt in 0..ATTEMPTS {
        tokio::time::sleep(Duration::from_secs(attempt.into())).await;
        match client
            .post(&url)
            .header("content-type", "application/json")
            .body(event.to_owned())
            .send()
            .await
        {
            Ok(response) if response.status().is_success() => return Ok(()),
            Ok(response) => cause = format!("it answers {}", response.status()),
            Err(error) if error.is_builder() => {
                return Err("it is neither a URL nor a connection of TYPE webhook".to_owned());
            }
            Err(error) => cause = error.without_url().to_string(),
        }
    }
    Err(cause)
}
