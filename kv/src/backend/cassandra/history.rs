//! The history in Cassandra.
//!
//! An append writes the records, then the chain's length, which commits them, and then their listings. Records
//! past the length are never read, and listings that a crash has left out are written by whoever recovers.

use std::collections::HashMap;

use futures::{StreamExt, TryStreamExt, stream};

use super::{Cassandra, Result, limited, wait};
use crate::Chain;
use crate::backend::{History, Sealed, Span, Topic, checked, readable};

/// Their names end in the version of their format. The notes are made last.
pub(super) const TABLES: [&str; 4] = [
    "CREATE TABLE IF NOT EXISTS {}.records_1 (chain text, part bigint, position bigint,
        resource text, accessor text, operation text, record blob, PRIMARY KEY ((chain, part), position))",
    "CREATE TABLE IF NOT EXISTS {}.chains_1 (chain text PRIMARY KEY, length bigint)",
    "CREATE TABLE IF NOT EXISTS {}.listings_1 (topic blob, version blob, chain text, position bigint,
        PRIMARY KEY (topic, version))",
    "CREATE TABLE IF NOT EXISTS {}.notes_1 (name text PRIMARY KEY, number bigint)",
];

/// How many records share a partition.
const PART: u64 = 4096;

/// How many statements are in flight at a time.
const IN_FLIGHT: usize = 64;

/// The timestamps of a record. An erasure wins, whatever the clocks.
const WRITTEN: i64 = 1;
const ERASED: i64 = 2;

async fn all<T>(work: impl IntoIterator<Item = impl Future<Output = Result<T>>>) -> Result<Vec<T>> {
    stream::iter(work).buffered(IN_FLIGHT).try_collect().await
}

/// A record's primary key.
fn key(chain: Chain, position: u64) -> (String, i64, i64) {
    (chain.to_string(), (position / PART).cast_signed(), position.cast_signed())
}

impl Cassandra {
    async fn write_records(&self, records: &[Sealed], timestamp: i64) -> Result<()> {
        let insert = "INSERT INTO {}.records_1 (chain, part, position, resource, accessor, operation, record)
            VALUES (?, ?, ?, ?, ?, ?, ?) USING TIMESTAMP ?";
        let writes = records.iter().map(|record| {
            let ((chain, part, position), [resource, accessor, operation]) =
                (key(record.chain(), record.position()), readable(record));
            self.execute(
                insert,
                (chain, part, position, resource, accessor, operation, record.bytes(), timestamp),
            )
        });
        all(writes).await.map(drop)
    }

    async fn list(&self, records: &[Sealed]) -> Result<()> {
        let insert =
            "INSERT INTO {}.listings_1 (topic, version, chain, position) VALUES (?, ?, ?, ?)";
        let writes = records.iter().flat_map(|record| {
            record.topics().into_iter().map(|topic| {
                let (chain, _, position) = key(record.chain(), record.position());
                self.execute(insert, (topic.digest(), record.version().to_bytes(), chain, position))
            })
        });
        all(writes).await.map(drop)
    }

    /// It stops at the end of a partition.
    async fn records(&self, chain: Chain, from: u64, count: u64) -> Result<Vec<Sealed>> {
        let select = "SELECT position, resource, accessor, operation, record FROM {}.records_1
            WHERE chain = ? AND part = ? AND position >= ? AND position < ?";
        let (name, part, first) = key(chain, from);
        let rows = self
            .select(select, (name, part, first, from.saturating_add(count).cast_signed()))
            .await?;
        let parse = |(position, resource, accessor, operation, bytes): Row| {
            let record = Sealed::parse(bytes.unwrap_or_default(), chain, position.cast_unsigned())?;
            checked(record, [resource, accessor, operation].map(Option::unwrap_or_default))
        };
        rows.into_iter().map(parse).collect()
    }
}

type Row = (i64, Option<String>, Option<String>, Option<String>, Option<Vec<u8>>);

impl History for Cassandra {
    fn append(&self, records: &[Sealed]) -> Result<()> {
        let Some((chain, _, length)) =
            records.last().map(|last| key(last.chain(), last.position()))
        else {
            return Ok(());
        };
        wait(async {
            self.write_records(records, WRITTEN).await?;
            let commit = "INSERT INTO {}.chains_1 (chain, length) VALUES (?, ?) USING TIMESTAMP ?";
            self.execute(commit, (chain, length, length)).await?;
            self.list(records).await
        })
    }

    fn relist(&self, records: &[Sealed]) -> Result<()> {
        wait(self.list(records))
    }

    fn lengths(&self) -> Result<Vec<(Chain, u64)>> {
        let lengths: Vec<(String, i64)> =
            wait(self.select("SELECT chain, length FROM {}.chains_1", ()))?;
        lengths
            .into_iter()
            .map(|(chain, length)| Ok((chain.parse()?, length.cast_unsigned())))
            .collect()
    }

    fn read(&self, chain: Chain, from: u64, limit: usize) -> Result<Vec<Sealed>> {
        wait(self.records(chain, from, limit as u64))
    }

    fn find(&self, topic: &Topic, span: Span) -> Result<Vec<Sealed>> {
        let select = match span.newest_first {
            false => "SELECT version, chain, position FROM {}.listings_1 WHERE topic = ? AND version >= ? AND version <= ? LIMIT ?",
            true => {
                "SELECT version, chain, position FROM {}.listings_1 WHERE topic = ? AND version >= ? AND version <= ?
                    ORDER BY version DESC LIMIT ?"
            }
        };
        let values =
            (topic.digest(), span.first.to_bytes(), span.last.to_bytes(), limited(span.limit));
        let record = async |(version, chain, position): (Vec<u8>, String, i64)| {
            let (chain, position) = (chain.parse()?, position.cast_unsigned());
            let found = self.records(chain, position, 1).await?.pop();
            let found =
                found.ok_or_else(|| crate::Damage::new(chain, position, "it has been removed"))?;
            Ok(found.listed(topic, &version)?)
        };
        wait(async { all(self.select(select, values).await?.into_iter().map(&record)).await })
    }

    fn erase(&self, records: &[Sealed]) -> Result<()> {
        wait(self.write_records(records, ERASED))
    }

    fn notes(&self) -> Result<HashMap<String, u64>> {
        let notes: Vec<(String, i64)> =
            wait(self.select("SELECT name, number FROM {}.notes_1", ()))?;
        Ok(notes.into_iter().map(|(name, number)| (name, number.cast_unsigned())).collect())
    }

    fn note(&self, name: &str, number: u64) -> Result<()> {
        wait(self.execute(
            "INSERT INTO {}.notes_1 (name, number) VALUES (?, ?)",
            (name, number.cast_signed()),
        ))
    }
}
