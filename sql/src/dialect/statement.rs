//! A statement, parsed.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use datafusion::sql::parser::Statement as Planned;
use datafusion::sql::sqlparser::ast;
use propnet_lake::{Alteration, Partitioning};

use crate::connection::Connection;
use crate::part::Command;

#[derive(Clone, Debug)]
pub(crate) enum Statement {
    /// What DataFusion runs by itself: a query, `EXPLAIN` or `COPY`.
    Query(Planned),
    Edit(Edit),
    CreateTable(Box<CreateTable>),
    CreateView {
        name: String,
        existing: Existing,
        sql: String,
    },
    CreateConnection {
        name: String,
        existing: Existing,
        connection: Connection,
    },
    Drop {
        kind: Kind,
        names: Vec<String>,
        if_exists: bool,
    },
    Alter {
        table: String,
        actions: Vec<Action>,
    },
    Show(Show),
    Optimize(String),
    Vacuum {
        table: Option<String>,
        age: Option<Duration>,
        dry_run: bool,
    },
    Set {
        key: String,
        value: Option<String>,
    },
    /// One of a part's.
    Other(Arc<dyn Command>),
}

/// A change to the rows of a table that is there.
#[derive(Clone, Debug)]
pub(crate) enum Edit {
    Insert(Box<ast::Insert>),
    Update(Box<ast::Update>),
    Delete(Box<ast::Delete>),
    Merge(Box<ast::Merge>),
    Truncate(String),
}

#[derive(Clone, Debug, Default)]
pub(crate) struct CreateTable {
    pub name: String,
    pub existing: Existing,
    pub columns: Vec<ColumnDefinition>,
    pub format: Option<String>,
    pub location: Option<String>,
    pub partitioning: Vec<Partitioning>,
    pub options: BTreeMap<String, String>,
    pub query: Option<Box<ast::Query>>,
}

/// A column, as a statement declares it.
#[derive(Clone, Debug)]
pub struct ColumnDefinition {
    /// Its name.
    pub name: String,
    /// Its type in SQL.
    pub kind: String,
    /// Whether it is `NOT NULL`.
    pub required: bool,
}

/// What to do if the name is taken.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Existing {
    /// Refuse.
    #[default]
    Fail,
    /// `IF NOT EXISTS`.
    Keep,
    /// `OR REPLACE`.
    Replace,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Kind {
    Table,
    View,
    Connection,
}

#[derive(Clone, Debug)]
pub(crate) enum Action {
    Add {
        column: ColumnDefinition,
        if_missing: bool,
    },
    Drop {
        column: String,
        if_exists: bool,
    },
    Retype {
        column: String,
        kind: String,
        on_error: Option<Option<String>>,
    },
    Rename(String),
    /// One that needs no planner.
    Plain(Alteration),
}

#[derive(Clone, Debug)]
pub(crate) enum Show {
    Tables,
    Connections,
    Versions(String),
    Detail(String),
    Properties(String),
    Columns(Planned),
    Setting(Option<String>),
}
