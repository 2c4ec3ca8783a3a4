//! The three configurations.

use std::sync::atomic::{AtomicUsize, Ordering};

use propnet_fixtures as fixtures;
use propnet_kv::Store;
use propnet_kv::backend::{Cassandra, MySql};
use scylla::client::session_builder::SessionBuilder;
use scylla::deserialize::row::ColumnIterator;
use tempfile::TempDir;

use crate::words::{has_bytes, position};

/// Where one test's store is.
pub enum Site {
    Own(TempDir),
    /// The name of a keyspace.
    Cassandra(String),
    /// The name of a keyspace, and of a database.
    MySql(String),
}

fn new_name() -> String {
    static NAMES: AtomicUsize = AtomicUsize::new(0);
    format!("store_{}", NAMES.fetch_add(1, Ordering::Relaxed))
}

pub fn cassandra(name: &str) -> Cassandra {
    Cassandra::connect(&fixtures::Cassandra::shared().unwrap().url(name)).unwrap()
}

pub fn mysql(name: &str) -> MySql {
    MySql::connect(&fixtures::MariaDb::shared().unwrap().database(name)).unwrap()
}

impl Site {
    pub fn own() -> Option<Self> {
        Some(Self::Own(tempfile::tempdir().unwrap()))
    }

    pub fn cassandra() -> Option<Self> {
        fixtures::Cassandra::shared().map(|_| Self::Cassandra(new_name()))
    }

    pub fn mysql() -> Option<Self> {
        fixtures::Cassandra::shared()?;
        fixtures::MariaDb::shared().map(|_| Self::MySql(new_name()))
    }

    pub fn open(&self) -> Store {
        match self {
            Self::Own(folder) => Store::open(folder),
            Self::Cassandra(name) => {
                let both = cassandra(name);
                Store::in_front_of(both.clone(), both)
            }
            Self::MySql(name) => Store::in_front_of(cassandra(name), mysql(name)),
        }
        .unwrap()
    }

    /// Looks in the files, or asks the servers by other clients.
    pub fn has_value(&self, wanted: &str) -> bool {
        let has = |name, select| position(&cql(name, select), wanted).is_some();
        match self {
            Self::Own(folder) => has_bytes(folder.path(), wanted),
            Self::Cassandra(name) | Self::MySql(name) if has(name, "SELECT * FROM columns_1") => {
                true
            }
            Self::Cassandra(name) => has(name, "SELECT * FROM records_1"),
            Self::MySql(name) => sql(name, "SELECT * FROM propnet_records_1").contains(wanted),
        }
    }
}

pub fn sql(database: &str, statements: &str) -> String {
    fixtures::MariaDb::shared().unwrap().run(&format!("USE {database}; {statements}"))
}

/// Runs a statement in a session of its own, and gives the bytes of all the cells of its rows.
#[tokio::main(flavor = "current_thread")]
pub async fn cql(keyspace: &str, statement: &str) -> Vec<u8> {
    let node = SessionBuilder::new().known_node(fixtures::Cassandra::shared().unwrap().node());
    let node = node.user("cassandra", "cassandra").fetch_schema_metadata(false);
    let session = node.use_keyspace(keyspace, true).build().await.unwrap();
    let result = session.query_unpaged(statement, ()).await.unwrap();
    let Ok(rows) = result.into_rows_result() else { return Vec::new() };
    let cells = rows.rows::<ColumnIterator>().unwrap().flat_map(Result::unwrap);
    cells.filter_map(|cell| cell.unwrap().slice).flat_map(|cell| cell.as_slice().to_vec()).collect()
}

/// Makes three tests of each function, which takes a [`Site`].
macro_rules! in_every_setup {
    ($(fn $name:ident($site:ident: &Site) $body:block)*) => {$(
        fn $name($site: &Site) $body

        mod $name {
            use crate::setups::Site;

            #[test]
            fn in_its_own_files() {
                Site::own().iter().for_each(super::$name);
            }

            #[test]
            fn in_cassandra() {
                Site::cassandra().iter().for_each(super::$name);
            }

            #[test]
            fn with_the_history_in_mysql() {
                Site::mysql().iter().for_each(super::$name);
            }
        }
    )*};
}

pub(crate) use in_every_setup;
