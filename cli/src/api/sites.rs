//! The routes that connect databases as sites.

use std::path::Path;

use propnet_geo::tpch;
use propnet_sql::part::quoted;
use propnet_sql::{Engine, Parameter};
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};

use super::caller::{Done, to_the_end};
use super::problem::Query;
use super::{Answer, Caller, Json, List, Problem};
use crate::failure::Failure;

/// About 12,000 line items, which is enough for plans to differ.
const SCALE: f64 = 0.002;

const SITES: &str = "SELECT * FROM system.sites ORDER BY location, name";

/// A row of `system.sites`.
#[derive(Serialize, Deserialize, ToSchema)]
pub struct Site {
    name: String,
    location: String,
    /// `files`, `postgres` or `host`.
    kind: String,
    source: String,
    /// `strict` or `paper`, if it answers.
    #[schema(required)]
    mode: Option<String>,
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct NewSite {
    name: String,
    /// As in `europe`.
    location: String,
    /// `files`, `postgres` or `host`.
    kind: String,
    /// A folder of the server's, a `postgresql://` URL with no password, or a host's address.
    source: String,
    /// The server's variable that has the password. It makes a connection with the site's name.
    password_env: Option<String>,
    /// Or else the server's file that has it.
    password_file: Option<String>,
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub struct SiteName {
    name: String,
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Tpch {
    layout: Layout,
}

/// Which tables are together.
#[derive(Clone, Copy, Deserialize, ToSchema)]
#[serde(rename_all = "lowercase")]
pub enum Layout {
    /// Customers with their orders, and suppliers with their stock.
    Owner,
    /// Orders with their line items, and parts with their stock.
    Trade,
}

/// Lists the sites.
#[utoipa::path(get, path = "/api/sites", tag = "sites", responses((status = 200, description = "By location.", body = List<Site>)))]
pub async fn list_sites(caller: Caller) -> Answer<Json<List<Site>>> {
    Ok(caller.list(caller.select(SITES, &[]).await?))
}

/// Connects a database, a folder or a host as a site. No password passes through here.
#[utoipa::path(post, path = "/api/sites", tag = "sites", request_body = NewSite, responses((status = 200, description = "It has answered.", body = Done)))]
pub async fn connect_site(caller: Caller, Json(site): Json<NewSite>) -> Answer<Json<Done>> {
    to_the_end(connect(caller, site)).await
}

async fn connect(caller: Caller, site: NewSite) -> Answer<Json<Done>> {
    let NewSite { name, location, kind, source, password_env, password_file } = site;
    let (identifier, mut parameters) =
        (quoted(&name), [location, kind, source].map(Parameter::from));
    let create = format!("CREATE SITE {identifier} AT $1 USING $2 LOCATION $3");
    let (how, secret) = match (password_env, password_file) {
        (None, None) => return caller.execute(&create, &parameters).await,
        (Some(variable), None) => ("ENV", variable),
        (None, Some(file)) => ("FILE", file),
        _ => return Err(Problem::invalid("a password is in a variable or in a file, not in both")),
    };
    let url = std::mem::replace(&mut parameters[2], format!("postgresql://{name}").into());
    let connection =
        format!("CREATE CONNECTION {identifier} TYPE postgres OPTIONS (url $1, password {how} $2)");
    caller.execute(&connection, &[url, secret.into()]).await?;
    let outcome = caller.execute(&create, &parameters).await;
    if outcome.is_err() {
        caller.execute(&format!("DROP CONNECTION {identifier}"), &[]).await?;
    }
    outcome
}

/// Forgets a site and its policies. Its data and its connection stay.
#[utoipa::path(delete, path = "/api/site", tag = "sites", params(SiteName), responses((status = 200, description = "It is forgotten.", body = Done)))]
pub async fn drop_site(caller: Caller, Query(site): Query<SiteName>) -> Answer<Json<Done>> {
    caller.execute(&format!("DROP SITE {}", quoted(&site.name)), &[]).await
}

/// Makes five sites of small TPC-H tables in the home, with policies.
///
/// They replace those of an earlier call, with the policies that those have now.
#[utoipa::path(post, path = "/api/sites/tpch", tag = "page", request_body = Tpch, responses((status = 200, description = "They are there.", body = Done)))]
pub async fn add_tpch(caller: Caller, Json(Tpch { layout }): Json<Tpch>) -> Answer<Json<Done>> {
    let folder =
        std::path::absolute(caller.server.home.folder.join("tpch")).map_err(Problem::internal)?;
    let is_taken = |own: &Site| {
        tpch::Layout::default().sites().iter().any(|site| site.name == own.name)
            && !Path::new(&own.source).starts_with(&folder)
    };
    if let Some(own) = caller.select(SITES, &[]).await?.into_iter().find(is_taken) {
        return Err(Problem::invalid(format!(
            "this would replace your site {}; drop that first",
            own.name
        )));
    }
    to_the_end(async move {
        load_tpch(&caller.engine(), &caller.server.home.folder, layout).await?;
        Ok(caller.done("made five sites with the tables of TPC-H"))
    })
    .await
}

pub async fn load_tpch(engine: &Engine, home: &Path, layout: Layout) -> Result<(), Failure> {
    let (layout, name) = match layout {
        Layout::Owner => (tpch::Layout::ByOwner, "owner"),
        Layout::Trade => (tpch::Layout::ByTrade, "trade"),
    };
    for site in layout.sites() {
        engine.sql(&format!("DROP SITE IF EXISTS {}", site.name)).await?;
    }
    for site in layout.sites() {
        let folder = home.join("tpch").join(name).join(site.name);
        tokio::task::block_in_place(|| site.write(&folder, SCALE)).map_err(Failure::at(&folder))?;
        let statements = format!(
            "CREATE SITE {} AT {} USING files LOCATION $1; {}",
            site.name,
            site.location,
            site.policies()
        );
        engine.sql_with(&statements, &[folder.to_string_lossy().into_owned().into()]).await?;
    }
    Ok(())
}
