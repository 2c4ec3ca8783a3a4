//! Changes that are made together or not at all.

use crate::schema::{CATALOG, NAMESPACE, ours};
use crate::script::{Statement, Value, end_of};
use crate::{Record, Version};

/// Changes, and the conditions under which to make them. They take effect in order.
#[derive(Clone, Debug, Default)]
#[must_use = "commit it"]
pub struct Transaction {
    pub(crate) statements: Vec<Statement>,
}

impl Transaction {
    /// A transaction that changes nothing yet.
    pub fn new() -> Self {
        Self::default()
    }

    /// Whether it has neither changes nor conditions.
    pub fn is_empty(&self) -> bool {
        self.statements.is_empty()
    }

    /// Adds or replaces a record.
    ///
    /// # Panics
    ///
    /// If the record has no JSON form, as a map whose keys are structs has not.
    pub fn put<R: Record>(&mut self, key: &str, record: &R) -> &mut Self {
        let body = serde_json::to_string(record).expect("a record has a JSON form");
        self.push(Statement::new(
            "INSERT INTO propnet_records
             SELECT $1, $2, value, value, $3, $4 FROM propnet_counters WHERE name = 'version'
             ON CONFLICT (kind, key) DO UPDATE
             SET version = excluded.version, format = excluded.format, body = excluded.body",
            [R::KIND.into(), key.into(), i64::from(R::FORMAT).into(), body.as_str().into()],
        ))
    }

    /// Removes a record, if it is there.
    pub fn delete<R: Record>(&mut self, key: &str) -> &mut Self {
        let sql = "DELETE FROM propnet_records WHERE kind = $1 AND key = $2";
        self.push(Statement::new(sql, [R::KIND.into(), key.into()]))
    }

    /// Removes the records whose keys start with `prefix`.
    pub fn delete_all<R: Record>(&mut self, prefix: &str) -> &mut Self {
        let sql = "DELETE FROM propnet_records WHERE kind = $1 AND key >= $2 AND key < $3";
        self.push(Statement::new(sql, [R::KIND.into(), prefix.into(), end_of(prefix)]))
    }

    /// Requires that a record was last written at `version`, or with `None`, that there is none.
    pub fn expect<R: Record>(&mut self, key: &str, version: Option<Version>) -> &mut Self {
        let mut check = Statement::new(
            "SELECT version FROM propnet_records WHERE kind = $1 AND key = $2",
            [R::KIND.into(), key.into()],
        );
        if let Some(Version(version)) = version {
            check.sql.push_str(" AND version = $3");
            check.parameters.push((version as i64).into());
        }
        self.push(check.giving_rows(version.is_some()))
    }

    /// Requires that no record of a kind has been written after `version`.
    pub fn expect_none_after<R: Record>(&mut self, Version(version): Version) -> &mut Self {
        let sql = "SELECT version FROM propnet_records WHERE kind = $1 AND version > $2 LIMIT 1";
        self.push(Statement::new(sql, [R::KIND.into(), (version as i64).into()]).giving_rows(false))
    }

    /// Moves an Iceberg table's pointer from one metadata file to another, and requires that it was at
    /// the first. From `None` it creates the table, and to `None` it drops it.
    pub fn swap(&mut self, table: &str, from: Option<&str>, to: Option<&str>) -> &mut Self {
        let at_first = format!("{} AND table_name = $1 AND metadata_location = $2", ours());
        let sql = match (from, to) {
            (None, None) => return self,
            (None, Some(_)) => format!(
                "INSERT INTO iceberg_tables (catalog_name, table_namespace, table_name, metadata_location)
                 VALUES ('{CATALOG}', '{NAMESPACE}', $1, $2) ON CONFLICT DO NOTHING"
            ),
            (Some(_), Some(_)) => format!(
                "UPDATE iceberg_tables
                 SET previous_metadata_location = metadata_location, metadata_location = $3
                 WHERE {at_first}"
            ),
            (Some(_), None) => format!("DELETE FROM iceberg_tables WHERE {at_first}"),
        };
        let parameters = [Some(table), from, to].into_iter().flatten().map(Value::from);
        self.push(Statement::new(sql + " RETURNING table_name", parameters).giving_rows(true))
    }

    /// Adds all of another transaction.
    pub fn append(&mut self, other: Self) -> &mut Self {
        self.statements.extend(other.statements);
        self
    }

    fn push(&mut self, statement: Statement) -> &mut Self {
        self.statements.push(statement);
        self
    }
}
