//! One client's puts to a Cassandra of one node: directly, and audited by the library.

use std::time::Instant;

use propnet::kv::Store;
use propnet::kv::backend::{Cassandra, MySql};
use propnet_fixtures as fixtures;
use scylla::client::session_builder::SessionBuilder;

use super::{audit, column, key, mean, number, read_all, value};
use crate::Result;
use crate::outcome::{Checksum, Checksums, Figure, Outcome};

const ROWS: u64 = 1000;
/// The first are not timed, while Java compiles.
const WARM: u64 = 20_000;
const PUTS: u64 = 25_000;

pub fn answers() -> Checksums {
    Checksums::from([(Figure::Insert, Checksum::from_iter(PUTS - ROWS..PUTS))])
}

fn cassandra() -> Result<fixtures::Cassandra> {
    Ok(fixtures::Cassandra::start().ok_or("Cassandra is missing")?)
}

pub async fn cassandra_alone() -> Result<Outcome> {
    let server = cassandra()?;
    let session = SessionBuilder::new().known_node(server.node()).user("cassandra", "cassandra");
    let session = session.build().await?;
    for statement in [
        "CREATE KEYSPACE ycsb WITH replication = {'class': 'SimpleStrategy', 'replication_factor': 1}",
        "CREATE TABLE ycsb.usertable (id text PRIMARY KEY, field0 blob)",
    ] {
        session.query_unpaged(statement, ()).await?;
    }
    let insert = session.prepare("INSERT INTO ycsb.usertable (id, field0) VALUES (?, ?)").await?;
    let mut started = Instant::now();
    for n in 0..PUTS {
        if n == WARM {
            started = Instant::now();
        }
        session.execute_unpaged(&insert, (key(n % ROWS), &value(n)[..])).await?;
    }
    let time = started.elapsed() / (PUTS - WARM) as u32;
    let rows =
        session.query_unpaged("SELECT field0 FROM ycsb.usertable", ()).await?.into_rows_result()?;
    let checksum = rows.rows::<(&[u8],)>()?.map(|row| number(row?.0)).collect::<Result<_>>()?;
    Ok(Outcome::of(Figure::Insert, time, || checksum))
}

pub fn history_in_cassandra() -> Result<Outcome> {
    let server = cassandra()?;
    let both = Cassandra::connect(&server.url("ycsb"))?;
    run(&Store::in_front_of(both.clone(), both)?)
}

pub fn history_in_mysql() -> Result<Outcome> {
    let (data, history) = (cassandra()?, fixtures::MariaDb::start().ok_or("MariaDB is missing")?);
    run(&Store::in_front_of(
        Cassandra::connect(&data.url("ycsb"))?,
        MySql::connect(&history.database("ycsb"))?,
    )?)
}

fn run(store: &Store) -> Result<Outcome> {
    audit(store)?;
    let put = |n| Ok(store.put(&column(n % ROWS), value(n)).map(drop)?);
    (0..WARM).try_for_each(put)?;
    let (time, checksum) = (mean(WARM..PUTS, put)?, read_all(store, ROWS)?);
    Ok(Outcome::of(Figure::Insert, time, || checksum))
}
