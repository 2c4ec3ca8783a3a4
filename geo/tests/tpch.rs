//! TPC-H over five PostgreSQL servers and five hosts, against one server that has it all.

use propnet_fixtures::Postgres;
use propnet_fixtures::tpch::{TABLES, load, query};
use propnet_geo::tpch::{Layout, Site};

use crate::world::World;

const QUERIES: [usize; 6] = [2, 3, 5, 8, 9, 10];
const SCALE: f64 = 0.01;

/// Numbers are cut to what both systems keep of a quotient.
fn rounded(row: &str) -> String {
    let each = row
        .split('|')
        .map(|value| value.parse().map_or(value.to_owned(), |number: f64| format!("{number:.4}")));
    Vec::from_iter(each).join("|")
}

fn to(site: &Site, locations: &str) -> String {
    site.tables
        .iter()
        .map(|table| format!("CREATE POLICY {table} AS ship * from {table} to {locations};"))
        .collect()
}

#[test]
fn six_queries_give_one_databases_answers_under_each_set_of_policies() {
    let Some(whole) = Postgres::start() else { return };
    TABLES.iter().for_each(|table| load(&whole, table, SCALE));
    let answers =
        QUERIES.map(|number| Vec::from_iter(whole.run(&query(number)).lines().map(rounded)));
    assert!(answers.iter().all(|rows| !rows.is_empty()));

    let (world, sites) = (World::new().for_user("ada.at.europe"), Layout::ByOwner.sites());
    let servers = sites.map(|site| {
        let postgres = Postgres::start().unwrap();
        site.tables.iter().for_each(|table| load(&postgres, table, SCALE));
        let hosted = world.host(
            World::new(),
            site.name,
            site.location,
            &format!("postgres LOCATION '{}'", postgres.url()),
        );
        (hosted, postgres)
    });
    type Policies = fn(&Site) -> String;
    let sets: [(&str, Policies, bool); 3] = [
        ("europe", |site| to(site, "*"), false),
        ("europe", Site::policies, true),
        ("asia", |site| to(site, "asia"), true),
    ];
    for (location, policies, binds) in sets {
        for (site, (hosted, _)) in sites.iter().zip(&servers) {
            let names = hosted.world.rows("SELECT name FROM system.policies");
            hosted.world.run(&String::from_iter(
                names.iter().map(|name| format!("DROP POLICY {name};")).chain([policies(site)]),
            ));
        }
        let analyst = world.for_user(&format!("ada.at.{location}"));
        for (number, answer) in QUERIES.into_iter().zip(&answers) {
            let rows = Vec::from_iter(analyst.rows(&query(number)).iter().map(|row| rounded(row)));
            assert_eq!(rows, *answer, "query {number} at {location}");
        }
        assert_eq!(analyst.plan("traditional", &query(9))["compliant"], !binds);
    }
}
