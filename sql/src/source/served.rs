//! The columns of a PostgreSQL table, and the types that they are read as.

use arrow::datatypes::{DataType, Field, Schema, SchemaRef, TimeUnit};
use propnet_catalog::postgres::Address;
use tokio_postgres::Client;

use crate::error::Result;

/// They make a connection read the same wherever its server is, and change nothing.
pub const POSTGRES_SETTINGS: &str = "SET TIME ZONE 'UTC'; SET DateStyle = ISO; SET extra_float_digits = 3; SET default_transaction_read_only = on";

const COLUMNS: &str = "
    SELECT a.attname::text, coalesce(b.typname, t.typname)::text, a.atttypmod, coalesce(a.attnum = ANY (i.indkey), false),
        c.reltuples::bigint, a.attcollation NOT IN (0, 100)
    FROM pg_attribute a JOIN pg_class c ON c.oid = a.attrelid JOIN pg_type t ON t.oid = a.atttypid
    LEFT JOIN pg_type b ON b.oid = t.typbasetype LEFT JOIN pg_index i ON i.indrelid = c.oid AND i.indisprimary
    WHERE c.oid = to_regclass($1) AND a.attnum > 0 AND NOT a.attisdropped ORDER BY a.attnum";

/// A table, as its server describes it.
#[derive(Clone, Debug)]
pub struct Served {
    /// Its columns.
    pub schema: SchemaRef,
    /// The names of those in its primary key.
    pub keys: Vec<String>,
    /// The names of those whose collation is not the database's.
    pub collated: Vec<String>,
    /// About how many rows it has, if the server knows.
    pub rows: Option<u64>,
}

impl Served {
    /// Asks about a table, whose name is as SQL has it.
    pub async fn of(address: &Address, client: &Client, table: &str) -> Result<Option<Self>> {
        let failure = |error| address.failure(&error);
        let columns = client.query(COLUMNS, &[&table]).await.map_err(failure)?;
        let mut fields = Vec::new();
        for column in &columns {
            let (name, kind, modifier): (&str, &str, i32) =
                (column.get(0), column.get(1), column.get(2));
            let digits = match kind {
                "numeric" if modifier >= 4 => Some(((modifier - 4) >> 16, (modifier - 4) & 0xffff)),
                // With no declared scale, it is as large as the values need.
                "numeric" => {
                    let sql = format!(
                        "SELECT coalesce(max(length(trunc(abs({0}))::text)), 1), coalesce(max(scale({0})), 0) FROM {table}",
                        quoted(name)
                    );
                    let row = client.query_one(&sql, &[]).await.map_err(failure)?;
                    Some(((row.get::<_, i32>(0) + row.get::<_, i32>(1)).max(38), row.get(1)))
                }
                _ => None,
            };
            fields.push(Field::new(name, data_type(kind, digits), true));
        }
        let those = |flag: usize| {
            columns.iter().filter(|own| own.get(flag)).map(|own| own.get(0)).collect()
        };
        Ok(columns.first().map(|first| Self {
            schema: Schema::new(fields).into(),
            keys: those(3),
            collated: those(5),
            rows: first.get::<_, i64>(4).try_into().ok(),
        }))
    }
}

fn data_type(name: &str, digits: Option<(i32, i32)>) -> DataType {
    match (name, digits) {
        ("bool", _) => DataType::Boolean,
        ("int2" | "int4", _) => DataType::Int32,
        ("int8", _) => DataType::Int64,
        ("float4", _) => DataType::Float32,
        ("float8", _) => DataType::Float64,
        (_, Some((precision @ ..=38, scale))) if scale <= precision => {
            DataType::Decimal128(precision as u8, scale as i8)
        }
        ("date", _) => DataType::Date32,
        ("time", _) => DataType::Time64(TimeUnit::Microsecond),
        ("timestamp", _) => DataType::Timestamp(TimeUnit::Microsecond, None),
        ("timestamptz", _) => DataType::Timestamp(TimeUnit::Microsecond, Some("+00:00".into())),
        ("bytea", _) => DataType::Binary,
        _ => DataType::Utf8View,
    }
}

/// A name as SQL takes it, whatever is in it.
pub fn quoted(name: &str) -> String {
    format!("\"{}\"", name.replace('"', "\"\""))
}
