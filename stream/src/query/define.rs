//! From `SELECT … EMIT INTO` to the query that the catalog holds.

use propnet_catalog::{Stored, Transaction};
use propnet_sql::Error;
use propnet_sql::part::{Existing, Home, Intake, Open, Order, Shape, Stream};
use uuid::Uuid;
use xxhash_rust::xxh3::xxh3_64;

use super::manage::{drop_windows, forget};
use super::position::Position;
use super::record::{Query, State};
use crate::Result;
use crate::kafka::Address;
use crate::settings::{Format, Options, Settings, Start};
use crate::source::Source;

#[derive(Debug)]
pub(crate) struct Emit {
    pub query: String,
    pub target: String,
    pub options: Options,
}

pub(crate) async fn create(
    home: &Home,
    name: &str,
    existing: Existing,
    emit: &Emit,
) -> Result<String> {
    let before = home.catalog().get::<Query>(name).await?;
    match (existing, &before) {
        (Existing::Keep, Some(_)) => return Ok(format!("{name} is there already")),
        (Existing::Fail, Some(_)) => {
            return Err(Error::Refused(format!(
                "there is a query {name} already; say CREATE OR REPLACE"
            )));
        }
        _ => {}
    }
    let target = target_of(home, emit).await?;
    let shape = order_of(home, emit).check(home).await?;
    let query =
        Query { is_named: true, is_served: true, ..written(home, emit, &target, shape).await? };
    store(home, name, query, before)
        .await
        .map(|_| format!("created {name}, which `propnet serve` runs"))
}

/// The query that a bare statement is, which it takes over from whoever runs it.
pub(super) async fn claim(home: &Home, emit: &Emit) -> Result<Stored<Query>> {
    let target = target_of(home, emit).await?;
    let name = name_of(&emit.query, &target);
    let (mut order, mut before) = (order_of(home, emit), home.catalog().get::<Query>(&name).await?);
    let mut shape = order.check(home).await;
    // It keeps the schemas that it was written for, whatever has been registered since.
    if let Some(before) = before.as_ref().map(|before| &before.value)
        && before.intakes.iter().any(|intake| intake.stream.options.contains_key("schema_ids"))
        && shape.as_ref().map_or(true, |shape| urls(&shape.intakes) == urls(&before.intakes))
    {
        order.streams = before.order().streams;
        shape = order.check(home).await;
    }
    let query = written(home, emit, &target, shape?).await?;
    if before.is_none() {
        let mut others = home.catalog().list::<Query>("").await?.into_iter();
        before = others.find(|Stored { value: other, .. }| {
            !other.is_named && other.is_like(&query) && matches!(other.state, State::Failed(_))
        });
    }
    store(home, &name, query, before).await
}

fn order_of(home: &Home, emit: &Emit) -> Order {
    Order {
        query: emit.query.clone(),
        folder: std::env::current_dir().ok(),
        settings: home.settings(),
        ..Order::default()
    }
}

/// The name of the table that it lands in.
async fn target_of(home: &Home, emit: &Emit) -> Result<String> {
    match Address::parse(&emit.target)? {
        Some(address) => Ok(address.resolved(home).await?.checked(home).await?.to_string()),
        None if emit.target.starts_with("postgres") && emit.target.contains("://") => {
            Err(Error::Refused("a query lands in a lake table or a topic".to_owned()))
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

/// A bare statement is named after its target, and known by its words.
fn name_of(query: &str, target: &str) -> String {
    let stem =
        target.rsplit('/').next().and_then(|last| last.split('.').next()).unwrap_or_default();
    let stem = String::from_iter(
        stem.chars()
            .take(40)
            .map(|one| if one.is_ascii_alphanumeric() { one.to_ascii_lowercase() } else { '_' }),
    );
    format!(
        "{stem}_{:012x}",
        xxh3_64(format!("{target} {}", propnet_sql::part::normal_form(query)).as_bytes()) >> 16
    )
}

/// Checks the rest, and makes the table.
async fn written(home: &Home, emit: &Emit, target: &str, shape: Shape) -> Result<Query> {
    let (Shape { intakes, result }, is_topic) = (shape, target.starts_with("kafka://"));
    for intake in &intakes {
        check_stream(home, &intake.stream, emit, target).await?;
    }
    let refusal = match emit.options.get("key") {
        Some(_) if !is_topic => Some("the option key is for the messages of a topic"),
        Some(key) if result.index_of(key).is_err() => {
            Some("the option key names one of the query's columns")
        }
        _ if result
            .fields()
            .iter()
            .enumerate()
            .any(|(at, field)| result.index_of(field.name()).ok() != Some(at)) =>
        {
            Some("two of the query's columns have one name; rename one")
        }
        _ => None,
    };
    refusal.map_or(Ok(()), |cause| Err(Error::Refused(cause.to_owned())))?;
    let properties = emit.options.clone().into_iter().filter(|(key, _)| key == "lineage").collect();
    let Order { folder, settings, .. } = order_of(home, emit);
    Ok(Query {
        id: Uuid::new_v4().simple().to_string(),
        select: emit.query.clone(),
        options: emit.options.clone(),
        table: home.target(target, &result, &properties).await?.id(),
        target: target.to_owned(),
        owner: home.user().to_owned(),
        is_named: false,
        is_served: false,
        state: State::Started,
        intakes,
        folder,
        settings,
    })
}

async fn check_stream(home: &Home, stream: &Stream, emit: &Emit, target: &str) -> Result<()> {
    let (settings, address) =
        (Settings::of_query(&emit.options, &stream.options)?, Address::parse(&stream.url)?);
    let refusal = match address {
        None if matches!(settings.start, Start::At(_)) => {
            "the records of files have no times; start is earliest or latest"
        }
        _ if settings.is_changelog => {
            "a stream of the category changelog cannot be landed; as timeseries, it gives a history of its changes"
        }
        _ if stream.url == target => "a query cannot send to the topic that it reads",
        Some(address) => return address.checked(home).await.map(drop),
        None => return Ok(()),
    };
    Err(Error::Refused(refusal.to_owned()))
}

/// Puts a query in the place of another, and has it go on from there if it is [like](Query::is_like) that.
async fn store(
    home: &Home,
    name: &str,
    mut query: Query,
    before: Option<Stored<Query>>,
) -> Result<Stored<Query>> {
    let mut transaction = Transaction::new();
    if before.as_ref().is_none_or(|before| before.key != name) {
        transaction.expect::<Query>(name, None);
    }
    let mut forgotten = None;
    match before {
        Some(before) if before.value.is_like(&query) => {
            check_open_windows(home, &before.value, &query).await?;
            query.id = before.value.id;
            transaction.delete::<Query>(&before.key);
        }
        other => {
            forgotten =
                other.map(|before| before.value).inspect(|before| forget(before, &mut transaction));
            if home.has_landed(query.table, &query.intakes[0].stream.url).await? {
                home.warn(&format!(
                    "this query starts anew, though its stream has been landed in {} before; only CREATE OR REPLACE QUERY rewords one", query.target
                ));
            }
            for position in first_positions(home, &query).await? {
                transaction.put(&position.key(&query.id), &position);
            }
        }
    }
    transaction.put(name, &query);
    let version = home.catalog().commit(transaction).await?;
    if let Some(forgotten) = forgotten {
        drop_windows(home, &forgotten).await;
    }
    let stored = Query::named(home, name).await?;
    if stored.version == version {
        Ok(stored)
    } else {
        Err(Error::Refused(format!("{name} has been taken over by another process")))
    }
}

/// Refuses a rewording that reads a column which the open windows have not kept.
async fn check_open_windows(home: &Home, before: &Query, after: &Query) -> Result<()> {
    let mut pairs = before.intakes.iter().zip(&after.intakes);
    let new = pairs.find_map(|(before, after)| {
        after.columns.iter().find(|name| !before.columns.contains(name))
    });
    match (new, home.catalog().get::<Open>(&before.id).await?) {
        (Some(column), Some(open)) if !open.value.is_empty() => Err(Error::Refused(format!(
            "the query has open windows, which have not kept the column {column}; DROP QUERY starts it anew, and the option start says from when"
        ))),
        _ => Ok(()),
    }
}

/// They are fixed at once, so that nothing is missed that comes before the query first runs.
async fn first_positions(home: &Home, query: &Query) -> Result<Vec<Position>> {
    let mut positions = Vec::new();
    for (at, Intake { stream, .. }) in query.intakes.iter().enumerate() {
        let start = Settings::of_query(&query.options, &stream.options)?.start;
        if start == Start::Earliest {
            continue;
        }
        let source = Source::open(home, stream).await?;
        for own in source.bounds(source.partitions().await?, start).await? {
            let next = if start == Start::Latest { own.offsets.end } else { own.offsets.start };
            positions.push(Position::new(at, &own.partition, next, own.mark));
        }
    }
    Ok(positions)
}

fn urls(intakes: &[Intake]) -> Vec<&str> {
    intakes.iter().map(|intake| &*intake.stream.url).collect()
}

impl Query {
    /// Whether it lands the same windows of the same streams in the same table.
    fn is_like(&self, other: &Self) -> bool {
        self.table == other.table
            && urls(&self.intakes) == urls(&other.intakes)
            && self
                .intakes
                .iter()
                .zip(&other.intakes)
                .all(|(own, other)| own.windows == other.windows)
    }
}
