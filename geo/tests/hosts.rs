//! Sites behind hosts.

use std::fs;

use crate::world::{QUERY, RUNTIME, World};

#[test]
fn an_analyst_is_where_the_certificate_says() {
    let (world, _hosts) = World::of_paper_hosts();
    world.gives(QUERY, "Ada|300|6, Bo|7|4").denies("SELECT acctbal FROM customer", "acctbal");
    assert_eq!(world.plan("compliant", QUERY)["enforced"], true);
    assert!(world.warnings.lock().unwrap().is_empty());
    world.at("north_america").denies("SELECT acctbal FROM customer", "ada.at.europe is at europe");
    world
        .for_user("ada.at.north_america")
        .gives("SELECT max(acctbal) FROM customer", "5000")
        .denies(QUERY, "totprice");
    world.for_user("nowhere").at("europe").denies(QUERY, "an identity that has a location");
    world.for_user("stranger.at.europe").denies(QUERY, "has no grant to read");
}

#[test]
fn policies_are_kept_by_their_host_and_changed_only_with_the_grant() {
    let (world, hosts) = World::of_paper_hosts();
    let wider = "CREATE POLICY balances AS ship acctbal from customer to europe";
    for change in [
        wider,
        "DROP POLICY customers",
        "ALTER POLICY customers DISABLE",
        "ALTER SITE db_na SET MODE paper",
    ] {
        world.denies(change, "ada.at.europe has no grant to write \"db_na#policies\"");
    }
    world.for_user("officer.at.europe").run(wider);
    world.gives("SELECT max(acctbal) FROM customer", "5000");
    for asked in [&world, &hosts[0].world] {
        asked.gives(
            "SELECT who FROM system.policy_changes WHERE policy = 'balances'",
            "officer.at.europe",
        );
    }
    world
        .run("DROP SITE db_na")
        .gives("SELECT count(*) FROM system.policy_changes WHERE site = 'db_na'", "0");
    world.fails(
        &format!("CREATE SITE db_na AT europe USING host LOCATION '{}'", hosts[0].host.address()),
        "is at north_america",
    );
}

#[test]
fn more_rows_than_may_be_on_their_way_arrive_whole_and_in_order() {
    let (world, hosts) = World::of_paper_hosts();
    let rows = String::from_iter((0..100_000).map(|n| format!("{n},c{n},0,m,r\n")));
    hosts[0]
        .world
        .write("db_na/customer.csv", &format!("custkey,name,acctbal,mktseg,region\n{rows}"));
    let names = world.rows("SELECT name FROM customer ORDER BY custkey DESC");
    assert!(names.into_iter().eq((0..100_000).rev().map(|n| format!("c{n}"))));
}

#[test]
fn errors_and_statistics_do_not_tell_what_the_policies_keep_back() {
    let (hosted, hosts) = World::of_paper_hosts();
    let alone = World::of_paper();
    for (world, site) in [(&hosted, &hosts[0].world), (&alone, &alone)] {
        let (path, balances) =
            ("db_na/customer.csv", "SELECT sum(CAST(acctbal AS INT)) FROM customer");
        site.write(path, "custkey,name,acctbal,mktseg,region\n1,Ada,7,m,r\n2,Bo,MARKER,m,r\n");
        site.run("CREATE POLICY sums AS ship acctbal as aggregates sum from customer to *");
        let mut told = world.fails(balances, "db_na");
        site.write(
            path,
            "custkey,name,acctbal,mktseg,region\n1,Ada,7,m,r\n2,Bo,7,m,r,MARKER,more\n",
        );
        told += &world.fails("SELECT name FROM customer", "only someone at north_america is told");
        told += &world.warnings.lock().unwrap().concat();
        assert!(!told.contains("MARKER"), "{told}");
    }
    assert!(hosts[0].world.warnings.lock().unwrap().concat().contains("MARKER"));

    let rows = |world: &World| {
        world.plan("traditional", "SELECT ordkey FROM orders")["plans"][0]["rows"].clone()
    };
    assert!(rows(&hosted.for_user("ada.at.north_america")).as_u64() < Some(100));
    assert_eq!(rows(&hosted.for_user("ada.at.asia")), 100_000);
}

#[test]
fn a_host_that_is_down_is_named() {
    let (world, [_customers, _orders, supply]) = World::of_paper_hosts();
    RUNTIME.block_on(supply.host.close());
    world.fails(&format!("CREATE TABLE t AS {QUERY}"), "the site db_as is out of reach");
    world
        .gives("SELECT min(name) FROM customer", "Ada")
        .fails("SELECT * FROM t", "there is no table t");
    assert_eq!(fs::read_dir(world.path("home/tables")).into_iter().flatten().count(), 0);
}
