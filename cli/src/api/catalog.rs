//! The routes that list tables.

use propnet_sql::part::quoted;
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};

use super::problem::Query;
use super::run::Column;
use super::{Answer, Caller, Json, List, Problem};

/// Something that a query can name.
#[derive(Serialize, Deserialize, ToSchema)]
pub struct Table {
    /// A site's table is `SITE.TABLE`.
    name: String,
    /// `lake`, `view`, `stream`, `site`, or the format of its files.
    kind: String,
    /// Where its rows are, unless that is the lake. For a site's table, the site's location.
    #[schema(required)]
    source: Option<String>,
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub struct Named {
    /// As `/api/tables` has it.
    name: String,
}

#[derive(Serialize, ToSchema)]
pub struct TableDetail {
    /// Its name as a statement must have it.
    identifier: String,
    columns: Vec<Column>,
    /// For a lake table, its last 200 versions, the latest first.
    versions: Vec<Version>,
}

#[derive(Serialize, Deserialize, ToSchema)]
pub struct Version {
    version: u64,
    time: String,
    operation: String,
}

const TABLES: &str = "SELECT table_name AS name, kind, source FROM system.tables";

/// Lists the tables, views and streams, and the tables of sites.
#[utoipa::path(get, path = "/api/tables", tag = "sql", responses((status = 200, description = "By name.", body = List<Table>)))]
pub async fn list_tables(caller: Caller) -> Answer<Json<List<Table>>> {
    Ok(caller.list(caller.select(&format!("{TABLES} ORDER BY name"), &[]).await?))
}

/// Gives the columns and the versions of one of those.
#[utoipa::path(get, path = "/api/table", tag = "sql", params(Named), responses((status = 200, description = "The table.", body = TableDetail)))]
pub async fn describe_table(
    caller: Caller,
    Query(Named { name }): Query<Named>,
) -> Answer<Json<TableDetail>> {
    let found = caller
        .select::<Table>(&format!("{TABLES} WHERE table_name = $1"), &[name.as_str().into()])
        .await?
        .pop();
    let Table { kind, .. } =
        found.ok_or_else(|| Problem::invalid(format!("there is no table {name}")))?;
    let identifier = match name.split_once('.').filter(|_| kind == "site") {
        Some((site, table)) => format!("{}.{}", spelled(site), spelled(table)),
        None => spelled(&name),
    };
    let columns = caller.select(&format!("DESCRIBE SELECT * FROM {identifier}"), &[]).await?;
    let mut versions = match &*kind {
        "lake" => caller.select(&format!("SHOW VERSIONS {}", quoted(&name)), &[]).await?,
        _ => Vec::new(),
    };
    versions.reverse();
    versions.truncate(200);
    Ok(Json(TableDetail { identifier, columns, versions }))
}

/// A name with no quotes, if it needs none.
fn spelled(name: &str) -> String {
    use propnet_sql::datafusion::sql::sqlparser::keywords::ALL_KEYWORDS;
    let is_plain = name.starts_with(|first: char| first.is_ascii_lowercase())
        && name.bytes().all(|byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'_'))
        && ALL_KEYWORDS.binary_search(&&*name.to_ascii_uppercase()).is_err();
    if is_plain { name.to_owned() } else { quoted(name) }
}
