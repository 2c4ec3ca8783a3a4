//! Six of the queries, over five PostgreSQL servers.

pub mod fdw;
#[path = "../../../../examples/sites/hosts.rs"]
mod hosts;
pub mod ours;
pub mod planning;

use std::{env, fs};

use propnet::geo::tpch::{Layout, Site};
use propnet_fixtures::Postgres;
use propnet_fixtures::tpch::load;

use crate::Result;
use crate::outcome::Checksums;

const QUERIES: [usize; 6] = [2, 3, 5, 8, 9, 10];

/// All servers have these, for both contenders.
const SETTINGS: [&str; 3] = ["work_mem = '256MB'", "random_page_cost = 1.1", "jit = off"];

pub fn answers() -> Checksums {
    super::answers_to(QUERIES)
}

/// Starts the sites' servers. Their files are kept beside the program for the next trial.
fn servers() -> Result<Vec<(Site, Postgres)>> {
    let folder = env::current_exe()?.with_file_name("sites");
    fs::create_dir_all(&folder)?;
    let each = Layout::ByOwner.sites().into_iter().map(|site| {
        let (data, loaded) = (folder.join(site.name), folder.join(site.location));
        if !loaded.exists() {
            let _ = fs::remove_dir_all(&data);
        }
        let postgres = tuned(Postgres::start_on(&data))?;
        if !loaded.exists() {
            site.tables.iter().for_each(|table| load(&postgres, table, 1.0));
            postgres.run("CHECKPOINT");
            fs::write(loaded, "")?;
        }
        Ok((site, postgres))
    });
    each.collect()
}

fn tuned(postgres: Option<Postgres>) -> Result<Postgres> {
    let postgres = postgres.ok_or("PostgreSQL is missing")?;
    SETTINGS
        .iter()
        .for_each(|setting| drop(postgres.run(&format!("ALTER DATABASE postgres SET {setting}"))));
    Ok(postgres)
}
