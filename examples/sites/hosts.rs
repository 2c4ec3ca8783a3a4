//! A host beside each site. Here they are tasks of one process; `propnet serve` runs one by itself.

use std::error::Error;
use std::path::Path;

use propnet::Blueprint;
use propnet::geo::{SiteHost, Sites, tpch::Site};
use propnet::net::{Authority, Grants, Host, Right};
use propnet::sql::{Engine, Options};

pub type Result<T> = std::result::Result<T, Box<dyn Error>>;

/// Starts a site's host, and gives that and the statement by which an analyst's home gets to know it.
/// `source` is what follows `USING`, and `policies` are statements.
pub async fn start(
    authority: &Authority,
    home: &Path,
    Site { name, location, .. }: Site,
    source: &str,
    policies: &str,
) -> Result<(Host, String)> {
    let engine = Engine::open_with(home, Options::default().with(Sites::default())).await?;
    engine.sql(&format!("CREATE SITE {name} AT {location} USING {source}; {policies}")).await?;

    // Anyone with a certificate may ask, and one officer may change the policies.
    let officer = format!("officer.at.{location}");
    let grants = Grants::none().allow("*", [Right::Read], [name]).allow(
        &officer,
        [Right::Write],
        ["*#policies"],
    );
    let identity = authority.issue(&format!("db.at.{location}"))?;
    let network = Blueprint::new(name).start()?;
    let host = Host::bind_with(&network, &identity, "127.0.0.1:0".parse()?, grants)?;
    SiteHost::new(&engine, identity).serve(&host);
    let statement =
        format!("CREATE SITE {name} AT {location} USING host LOCATION '{}'", host.address());
    Ok((host, statement))
}
