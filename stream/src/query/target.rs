//! What a query lands in, and whether it may.

use propnet_catalog::Stored;
use propnet_sql::Error;
use propnet_sql::part::{Home, Shape};

use super::define::Emit;
use super::record::Query;
use crate::Result;
use crate::kafka::Address;
use crate::settings::{Format, Options, Settings, Start};

/// The name of the table that it lands in.
pub(super) async fn target_of(home: &Home, emit: &Emit) -> Result<String> {
    match Address::parse(&emit.target)? {
        Some(address) => Ok(address.resolved(home).await?.checked(home).await?.to_string()),
        None if let Some(("postgresql" | "postgres", rest)) = emit.target.split_once("://") => {
            home.postgres_url(rest).await
        }
        None if emit.target.contains('/') => Ok(home.locate(&emit.target).await?.url().to_owned()),
        None if emit.target.starts_with("system.") => {
            Err(Error::Refused("names that start with system. are propnet's own".to_owned()))
        }
        None if Format::of_file(&emit.target).is_some() => Err(Error::Refused(format!(
            "a query lands in a table, and not in a file; for one in a folder of that name, write './{}'",
            emit.target
        ))),
        None => Ok(emit.target.clone()),
    }
}

/// Those that its table is made with, if it is missing.
pub(super) fn properties_of(emit: &Emit, target: &str, shape: &Shape) -> Result<Options> {
    let names = Vec::from_iter(shape.result.fields().iter().map(|field| &**field.name()));
    if let Some((_, name)) = names.iter().enumerate().find(|(at, name)| names[..*at].contains(name))
    {
        return refuse(format!("two of the query's columns have one name, {name}; rename one"));
    }
    let mut properties = emit.options.clone();
    properties.retain(|key, _| key == "lineage");
    let given = emit.options.get("key");
    match target.split_once("://") {
        Some(("kafka", _)) if shape.intakes[0].key.is_some() => refuse(
            "a change log lands in a lake table or in PostgreSQL; as a timeseries, it can be sent to a topic",
        ),
        Some(("kafka", _)) if given.is_some_and(|key| !names.contains(&&**key)) => {
            refuse("the option key names one of the query's columns")
        }
        Some(("kafka", _)) => Ok(properties),
        Some(("postgresql", _)) => {
            let given =
                given.map(|key| Vec::from_iter(key.split(',').map(|name| name.trim().to_owned())));
            if let Some(name) = given.iter().flatten().find(|name| !names.contains(&&***name)) {
                return refuse(format!(
                    "the option key has {name:?}, which is none of the query's columns"
                ));
            }
            let key = given.or(shape.key.clone());
            properties.extend(key.map(|key| ("key".to_owned(), key.join(","))));
            Ok(properties)
        }
        _ if given.is_some() => refuse("a query's option key is for a topic or for PostgreSQL"),
        _ => Ok(properties),
    }
}

/// The table of a query on a change log has nothing but what that gives. So no other query may share it, and
/// none that takes the place of the one `before` may lose its rows.
pub(super) async fn check_table(
    home: &Home,
    (emit, target): (&Emit, &str),
    shape: &Shape,
    before: Option<&Stored<Query>>,
) -> Result<()> {
    let (Some(table), intake) = (home.table_id(target).await?, &shape.intakes[0]) else {
        return Ok(());
    };
    for Stored { key: name, value: other, .. } in home.catalog().list::<Query>("").await? {
        if other.table == table
            && (before.is_none_or(|before| before.key != name) || intake.key.is_none())
            && (other.follows_changes() || intake.key.is_some())
        {
            return refuse(format!(
                "the query {name} lands in {target}, and one on a change log has its table to itself; reword that, or DROP QUERY {name}"
            ));
        }
    }
    let goes_on = before
        .is_some_and(|own| own.value.table == table && own.value.is_like(target, &shape.intakes));
    let is_from_start =
        Settings::of_query(&emit.options, &intake.stream.options)?.start == Start::Earliest;
    let stream = is_from_start.then_some(&*intake.stream.url);
    if intake.key.is_none() || goes_on || home.is_replaceable(table, stream).await? {
        return Ok(());
    }
    refuse(format!(
        "{target} has rows that the change log may not give again, and they would be removed; land in another table, or TRUNCATE it"
    ))
}

fn refuse<T>(cause: impl Into<String>) -> Result<T> {
    Err(Error::Refused(cause.into()))
}
