//! The database's tables.
//!
//! Those named `iceberg_` are the ones of Iceberg's SQL catalog, so that other engines find the
//! lake's tables in them.

pub(crate) const FORMAT: i64 = 1;

/// What other engines call the catalog, and the namespace that has its tables.
pub(crate) const CATALOG: &str = "propnet";
pub(crate) const NAMESPACE: &str = "public";

/// Makes what is missing. `bytewise` is the collation that sorts text by its bytes.
pub(crate) fn create(bytewise: &str) -> String {
    format!(
        "CREATE TABLE IF NOT EXISTS propnet_counters (name TEXT PRIMARY KEY, value BIGINT NOT NULL);
         CREATE TABLE IF NOT EXISTS propnet_commits (version BIGINT PRIMARY KEY, id TEXT NOT NULL);
         CREATE TABLE IF NOT EXISTS propnet_records (
             kind TEXT NOT NULL, key TEXT COLLATE {bytewise} NOT NULL, version BIGINT NOT NULL,
             created BIGINT NOT NULL, format BIGINT NOT NULL, body TEXT NOT NULL,
             PRIMARY KEY (kind, key));
         CREATE INDEX IF NOT EXISTS propnet_records_by_version ON propnet_records (kind, version);
         CREATE TABLE IF NOT EXISTS iceberg_tables (
             catalog_name VARCHAR(255) NOT NULL, table_namespace VARCHAR(255) NOT NULL,
             table_name VARCHAR(255) NOT NULL, metadata_location VARCHAR(1000),
             previous_metadata_location VARCHAR(1000), iceberg_type VARCHAR(5),
             PRIMARY KEY (catalog_name, table_namespace, table_name));
         CREATE TABLE IF NOT EXISTS iceberg_namespace_properties (
             catalog_name VARCHAR(255) NOT NULL, namespace VARCHAR(255) NOT NULL,
             property_key VARCHAR(255) NOT NULL, property_value VARCHAR(1000),
             PRIMARY KEY (catalog_name, namespace, property_key));
         INSERT INTO iceberg_namespace_properties
             VALUES ('{CATALOG}', '{NAMESPACE}', 'exists', 'true') ON CONFLICT DO NOTHING;
         INSERT INTO propnet_counters
             VALUES ('format', {FORMAT}), ('version', 0) ON CONFLICT DO NOTHING;"
    )
}

/// The condition that picks our rows of `iceberg_tables`.
pub(crate) fn ours() -> String {
    format!("catalog_name = '{CATALOG}' AND table_namespace = '{NAMESPACE}'")
}
