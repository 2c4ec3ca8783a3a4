//! From `SELECT … EMIT INTO` to the query that the catalog holds.

use propnet_catalog::{Stored, Transaction};
use propnet_sql::Error;
use propnet_sql::part::{Existing, Home, Intake, Keeper, Open, Order, Shape, Stream};
use uuid::Uuid;
use xxhash_rust::xxh3::xxh3_64;

use super::manage::{drop_state, forget};
use super::position::Position;
use super::record::{Query, State};
use super::target::{check_table, properties_of, target_of};
use crate::Result;
use crate::kafka::Address;
use crate::settings::{Options, Settings, Start};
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
    check_table(home, (emit, &target), &shape, before.as_ref()).await?;
    let conditions = check_rewording(home, before.as_ref(), &target, &shape).await?;
    let query =
        Query { is_named: true, is_served: true, ..written(home, emit, &target, shape).await? };
    store(home, name, query, before, conditions)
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
        && (before.intakes.iter().any(|intake| intake.stream.options.contains_key("schema_ids"))
            || before.follows_changes() && shape.is_err())
        && shape.as_ref().map_or(true, |shape| inputs(&shape.intakes) == inputs(&before.intakes))
    {
        order.streams = before.order().streams;
        shape = order.check(home).await;
    }
    let shape = shape?;
    if before.is_none() {
        let mut others = home.catalog().list::<Query>("").await?.into_iter();
        before = others.find(|Stored { value: other, .. }| {
            !other.is_named
                && other.is_like(&target, &shape.intakes)
                && (other.follows_changes() || matches!(other.state, State::Failed(_)))
        });
    }
    check_table(home, (emit, &target), &shape, before.as_ref()).await?;
    let conditions = check_rewording(home, before.as_ref(), &target, &shape).await?;
    store(home, &name, written(home, emit, &target, shape).await?, before, conditions).await
}

fn order_of(home: &Home, emit: &Emit) -> Order {
    Order {
        query: emit.query.clone(),
        folder: std::env::current_dir().ok(),
        settings: home.settings(),
        ..Order::default()
    }
}

/// A bare statement is named after its target, and known by its words.
fn name_of(query: &str, target: &str) -> String {
    let mut parts = target.rsplit('/').next().unwrap_or_default().split('.');
    // A table of PostgreSQL follows its schema, and an extension its name.
    let stem = parts.nth(target.starts_with("postgresql://").into()).unwrap_or_default();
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
    for intake in &shape.intakes {
        check_stream(home, &intake.stream, emit, target).await?;
    }
    let properties = properties_of(emit, target, &shape)?;
    let Shape { intakes, result, .. } = shape;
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
        _ if settings.adds_columns && !settings.is_changelog => {
            "the option new_columns is for a stream of the category changelog"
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
    mut transaction: Transaction,
) -> Result<Stored<Query>> {
    if before.as_ref().is_none_or(|before| before.key != name) {
        transaction.expect::<Query>(name, None);
    }
    let keeper = Keeper::key(query.table);
    if query.follows_changes() && before.as_ref().is_none_or(|own| own.value.table != query.table) {
        transaction.expect::<Keeper>(&keeper, None);
    }
    let mut forgotten = None;
    match before {
        Some(before)
            if before.value.table == query.table
                && before.value.is_like(&query.target, &query.intakes) =>
        {
            query.id = before.value.id;
            transaction.delete::<Query>(&before.key);
        }
        other => {
            forgotten =
                other.map(|before| before.value).inspect(|before| forget(before, &mut transaction));
            if !query.follows_changes()
                && home.has_landed(query.table, &query.intakes[0].stream.url).await?
            {
                let advice = match forgotten {
                    Some(_) => {
                        "a query goes on only with the same streams and windows, and its earlier rows stay"
                    }
                    None => "only CREATE OR REPLACE QUERY rewords one",
                };
                home.warn(&format!("this query starts anew, though its stream has been landed in {} before; {advice}", query.target));
            }
            for position in first_positions(home, &query).await? {
                transaction.put(&position.key(&query.id), &position);
            }
        }
    }
    if query.follows_changes() {
        transaction.put(&keeper, &Keeper(name.to_owned()));
    }
    transaction.put(name, &query);
    let version = home.catalog().commit(transaction).await?;
    if let Some(forgotten) = forgotten {
        drop_state(home, &forgotten).await;
    }
    let stored = Query::named(home, name).await?;
    if stored.version == version {
        Ok(stored)
    } else {
        Err(Error::Refused(format!("{name} has been taken over by another process")))
    }
}

/// Refuses a rewording that reads a column which the open windows have not kept. Gives a transaction
/// that expects them to be as they are, if that matters.
async fn check_rewording(
    home: &Home,
    before: Option<&Stored<Query>>,
    target: &str,
    after: &Shape,
) -> Result<Transaction> {
    let mut conditions = Transaction::new();
    let before = before
        .map(|stored| &stored.value)
        .filter(|own| own.has_windows() && own.is_like(target, &after.intakes));
    let Some(before) = before else { return Ok(conditions) };
    let mut pairs = before.intakes.iter().zip(&after.intakes);
    let new = pairs.find_map(|(before, after)| {
        after.columns.iter().find(|name| !before.columns.contains(name))
    });
    match (new, home.catalog().get::<Open>(&before.id).await?) {
        (None, _) => {}
        (Some(column), Some(open)) if !open.value.is_empty() => {
            return Err(Error::Refused(format!(
                "the query has open windows, which have not kept the column {column}; DROP QUERY starts it anew, and the option start says from when"
            )));
        }
        (Some(_), open) => _ = conditions.expect::<Open>(&before.id, open.map(|open| open.version)),
    }
    Ok(conditions)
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

/// The URLs of some streams, each with its key if it is a change log.
fn inputs(intakes: &[Intake]) -> Vec<(&str, Option<&[String]>)> {
    intakes.iter().map(|intake| (&*intake.stream.url, intake.key.as_deref())).collect()
}

impl Query {
    /// Whether it lands the same windows or keys of the same streams in a table of the same name.
    pub(super) fn is_like(&self, target: &str, intakes: &[Intake]) -> bool {
        self.target == target
            && inputs(&self.intakes) == inputs(intakes)
            && self.intakes.iter().zip(intakes).all(|(own, other)| own.windows == other.windows)
    }
}
