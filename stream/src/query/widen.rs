//! Giving a query the columns that its change log has gained.

use propnet_catalog::{Stored, Transaction};
use propnet_sql::part::{Existing, Home, Shape};

use super::record::Query;
use crate::Result;

/// Rewrites it for its stream with an option set anew, and adds to its table what it then gives.
pub(super) async fn widen(
    home: &Home,
    stored: &Stored<Query>,
    (option, value): (&str, String),
) -> Result<Stored<Query>> {
    let (mut widened, mut order) = (stored.clone(), stored.value.order());
    let pinned = order.streams[0].clone();
    order.streams[0].options.insert(option.to_owned(), value.clone());
    let Shape { intakes, result, .. } = order.check(home).await?;
    // A registry tells its streams itself.
    for (name, mut stream) in home.streams().await?.into_iter().filter(|_| option == "row_schema") {
        let is_as_pinned = |option| {
            stream.options.get(option).is_none_or(|own| Some(own) == pinned.options.get(option))
        };
        if stream.url == pinned.url
            && stream.options.contains_key("category")
            && ["category", "schema", "row_schema"].into_iter().all(is_as_pinned)
        {
            stream.options.insert(option.to_owned(), value.clone());
            home.name_stream(&name, Existing::Replace, stream).await?;
        }
    }
    home.target(&stored.value.target, &result, &Default::default()).await?;
    widened.value.intakes = intakes;
    let mut transaction = Transaction::new();
    transaction.expect::<Query>(&stored.key, Some(stored.version)).put(&stored.key, &widened.value);
    widened.version = home.catalog().commit(transaction).await?;
    Ok(widened)
}
