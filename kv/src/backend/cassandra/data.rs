//! The values in Cassandra: a partition for each row, and one for each family that has its keys in order.
//!
//! An entry is one cell, whose timestamp is its version's time. Of two cells with one timestamp Cassandra keeps the
//! greater, so the cell starts with the version and with whether it has no value. That is the order of entries.

use std::sync::Arc;

use super::{Cassandra, Result, limited, wait};
use crate::backend::{Data, Entry, Subject, Write};

/// Their names end in the version of their format.
pub(super) const TABLES: [&str; 2] = [
    "CREATE TABLE IF NOT EXISTS {}.columns_1 (space text, family text, row text, name text,
        entry frozen<tuple<text, boolean, blob, bigint, bigint, text, text>>,
        PRIMARY KEY ((space, family, row), name))",
    "CREATE TABLE IF NOT EXISTS {}.rows_1 (space text, family text, row text, PRIMARY KEY ((space, family), row))",
];

/// The version, whether there is no value, the value, the revision, the expiry, the accessor and the marker.
type Cell = (String, bool, Option<Vec<u8>>, i64, Option<i64>, Option<String>, Option<String>);

fn names<const N: usize>(subject: &Subject) -> [String; N] {
    let mut segments = subject.segments();
    std::array::from_fn(|_| segments.next().unwrap_or_default().into_owned())
}

fn entry((version, _, value, revision, expires, accessor, marker): Cell) -> Result<Entry> {
    let mut write = Write::new(version.parse()?, revision.cast_unsigned());
    write.expires = expires.map(i64::cast_unsigned);
    (write.accessor, write.marker) = (accessor.map(Arc::from), marker.map(Arc::from));
    Ok(Entry::new(write, value.map(Into::into)))
}

impl Data for Cassandra {
    fn write(&self, row: &Subject, columns: &[(String, Entry)]) -> Result<()> {
        let [space, family, row] = &names(row);
        let values = columns.iter().map(|(name, Entry { write, value, .. })| {
            let cell = (
                write.version.to_string(),
                value.is_none(),
                value.as_deref(),
                write.revision.cast_signed(),
                write.expires.map(u64::cast_signed),
                write.accessor.as_deref(),
                write.marker.as_deref(),
            );
            (space, family, row, name, cell, write.version.micros().cast_signed())
        });
        wait(async {
            // A later revision has read an earlier one, so the row has been listed.
            if columns.iter().any(|(_, entry)| entry.write.revision == 1) {
                let list = "INSERT INTO {}.rows_1 (space, family, row) VALUES (?, ?, ?)";
                self.execute(list, (space, family, row)).await?;
            }
            let insert = "INSERT INTO {}.columns_1 (space, family, row, name, entry) VALUES (?, ?, ?, ?, ?) USING TIMESTAMP ?";
            self.execute_all(insert, values.collect()).await
        })
    }

    fn columns(&self, row: &Subject, from: &str, limit: usize) -> Result<Vec<(String, Entry)>> {
        let [space, family, row] = names(row);
        let select = "SELECT name, entry FROM {}.columns_1 WHERE space = ? AND family = ? AND row = ? AND name >= ? LIMIT ?";
        let found: Vec<(String, Cell)> =
            wait(self.select(select, (space, family, row, from, limited(limit))))?;
        found.into_iter().map(|(name, cell)| Ok((name, entry(cell)?))).collect()
    }

    fn rows(&self, family: &Subject, from: &str, limit: usize) -> Result<Vec<String>> {
        let [space, family] = names(family);
        let select =
            "SELECT row FROM {}.rows_1 WHERE space = ? AND family = ? AND row >= ? LIMIT ?";
        let found: Vec<(String,)> =
            wait(self.select(select, (space, family, from, limited(limit))))?;
        Ok(found.into_iter().map(|(row,)| row).collect())
    }
}
