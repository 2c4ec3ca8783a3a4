//! Sites that are PostgreSQL databases.

use std::thread;

use propnet_fixtures::{Postgres, eventually};

use crate::world::{RUNTIME, World};

/// A database as two sites: `pushed`, and `plain`, which is only read.
fn both(postgres: &Postgres) -> World {
    let (world, url) = (World::new(), postgres.url());
    world.at("here").run(&format!(
        "CREATE SITE pushed AT here USING postgres LOCATION '{url}';
         CREATE SITE plain AT here USING postgres LOCATION '{url}' OPTIONS (pushdown 'off')"
    ));
    world
}

#[track_caller]
fn both_give(world: &World, query: &str, rows: &str) {
    for site in ["pushed", "plain"] {
        world.gives(&query.replace("SITE", site), rows);
    }
}

#[test]
fn what_is_pushed_into_postgresql_means_there_what_it_does_here() {
    let Some(postgres) = Postgres::start() else { return };
    postgres.run(
        "ALTER DATABASE postgres SET timezone = 'Etc/GMT+6'; ALTER DATABASE postgres SET DateStyle = 'SQL, DMY';
         CREATE COLLATION blind (provider = icu, locale = 'und-u-ks-level1', deterministic = false);
         CREATE TABLE words (w text COLLATE \"en-US-x-icu\", b text COLLATE blind, c char(6));
         INSERT INTO words VALUES ('apple', 'a', 'x'), ('Zebra', 'A', 'y');
         CREATE TABLE up (n numeric); INSERT INTO up VALUES (7), (0.125), (NULL);
         CREATE TABLE down (n numeric); INSERT INTO down VALUES (NULL), (0.125), (7);
         CREATE TABLE times (t timestamptz); INSERT INTO times VALUES ('2024-05-01 01:00Z'), ('2024-05-01 07:00Z'), ('2024-04-30 23:00Z');
         CREATE TABLE kinds (s int2, f float4, d float8, m numeric(20, 3), y date, o bool, x bytea, u uuid, l time, p timestamp);
         INSERT INTO kinds VALUES (-7, 0.5, '-0', -12345678901.007, '1969-12-31', true, '\\x00ff', '00000000-0000-0000-0000-000000000001', '01:02:03', '1999-01-02 03:04:05.678'),
             (2, NULL, 'NaN', 10000, '2024-02-29', NULL, NULL, NULL, NULL, NULL)",
    );
    assert_eq!(postgres.run("SELECT w FROM words WHERE w > 'M'"), "Zebra\n");
    let world = both(&postgres);
    for (query, rows) in [
        ("SELECT w FROM SITE.words WHERE w > 'M'", "Zebra, apple"),
        ("SELECT min(w), count(DISTINCT b) FROM SITE.words", "Zebra|2"),
        ("SELECT c FROM SITE.words WHERE b = 'a' AND c LIKE '_'", "x"),
        ("SELECT n FROM SITE.up", "0.125, 7.000, NULL"),
        ("SELECT n FROM SITE.down", "0.125, 7.000, NULL"),
        ("SELECT count(*) FROM SITE.times WHERE t >= '2024-05-01T00:00:00Z'", "2"),
        (
            "SELECT * FROM SITE.kinds WHERE s < 0",
            "-7|0.5|-0.0|-12345678901.007|1969-12-31|true|00ff|00000000-0000-0000-0000-000000000001|01:02:03|1999-01-02T03:04:05.678",
        ),
        (
            "SELECT s / 2, m * s, extract(year FROM y) FROM SITE.kinds",
            "-3|86419752307.049|1969, 1|20000.000|2024",
        ),
        (
            "SELECT sum(m), count(o), max(y) FROM SITE.kinds WHERE y > DATE '1970-01-01' AND upper(u) IS NULL",
            "10000.000|0|2024-02-29",
        ),
        ("SELECT s FROM SITE.kinds WHERE d > 1.5 OR p < TIMESTAMP '1999-01-02 03:04:05'", "2"),
        ("SELECT count(*), sum(s) FROM SITE.kinds WHERE s IN (5, 6, 7, 8, NULL)", "0|NULL"),
        (
            "SELECT a.n FROM SITE.up a WHERE NOT EXISTS (SELECT 1 FROM SITE.down b WHERE a.n < b.n)",
            "7.000, NULL",
        ),
    ] {
        both_give(&world, query, rows);
    }
}

#[test]
fn names_and_literals_reach_postgresql_quoted() {
    let Some(postgres) = Postgres::start() else { return };
    postgres.run(
        r#"CREATE TABLE "a""; DROP TABLE b; --" ("Ö "" .x" text); CREATE TABLE b (n int);
           INSERT INTO "a""; DROP TABLE b; --" VALUES ('it''s'), ('\'), ('\''); DROP TABLE b; --');
           ALTER DATABASE postgres SET standard_conforming_strings = off"#,
    );
    let world = both(&postgres);
    for text in ["it's", "\\", "\\'); DROP TABLE b; --"] {
        let query = format!(
            r#"SELECT * FROM SITE."a""; DROP TABLE b; --" WHERE "Ö "" .x" = '{}'"#,
            text.replace('\'', "''")
        );
        both_give(&world, &query, text);
    }
    assert_eq!(postgres.run("SELECT count(*) FROM b"), "0\n");
}

#[test]
fn the_database_does_the_work_and_gets_the_keys_that_have_arrived() {
    let Some(postgres) = Postgres::start() else { return };
    // Any other row fails if it is ever given out.
    postgres.run(
        "CREATE TABLE facts AS SELECT n::int8 AS k, CASE WHEN n > 2 THEN 'infinity'::date ELSE '2020-01-01' END AS day FROM generate_series(1, 50000) n;
         ANALYZE facts",
    );
    let world = both(&postgres);
    world.write("few/wanted.csv", "k\n1\n2\n").run("CREATE SITE few AT there LOCATION '$DIR/few'; CREATE POLICY p AS ship * from wanted to here");
    for query in [
        "SELECT day FROM SITE.facts WHERE k = 1 OR k = 2",
        "SELECT day FROM SITE.facts JOIN wanted USING (k)",
        "SELECT min(day) FROM SITE.facts GROUP BY k * 0 UNION ALL SELECT min(day) FROM SITE.facts",
    ] {
        world.gives(&query.replace("SITE", "pushed"), "2020-01-01, 2020-01-01");
        world.fails(&query.replace("SITE", "plain"), "infinite");
    }
}

#[test]
fn a_site_that_dies_midway_is_named_and_nothing_is_left_behind() {
    let Some(postgres) = Postgres::start() else { return };
    postgres.run("CREATE VIEW slow AS SELECT n FROM generate_series(1, 50000) n WHERE n < 50000 OR pg_sleep(600) IS NULL");
    let (relations, sessions) =
        ("SELECT count(*) FROM pg_class", "FROM pg_stat_activity WHERE wait_event = 'PgSleep'");
    let before = postgres.run(relations);
    let (world, [customers, _orders, _supply]) = World::of_paper_hosts();
    let site = world.host(
        World::new(),
        "db_oc",
        "oceania",
        &format!("postgres LOCATION '{}'", postgres.url()),
    );
    site.world.run("CREATE POLICY slow AS ship * from slow to *");
    let interrupted = |query: &str, name: &str, end: Box<dyn FnOnce() + '_>| {
        thread::scope(|scope| {
            scope.spawn(|| world.fails(query, &format!("the site {name} is out of reach")));
            eventually("the query is under way", || {
                postgres.run(&format!("SELECT count(*) {sessions}")) == "1\n"
            });
            end();
        });
        eventually("the database has dropped the query", || {
            postgres.run(&format!("SELECT count(*) {sessions}")) == "0\n"
        });
    };
    interrupted(
        "SELECT n FROM slow",
        "db_oc",
        Box::new(|| drop(postgres.run(&format!("SELECT pg_terminate_backend(pid) {sessions}")))),
    );
    interrupted(
        "SELECT name FROM slow JOIN customer ON n + 0 = custkey",
        "db_na",
        Box::new(|| RUNTIME.block_on(customers.host.close())),
    );
    assert_eq!(postgres.run(relations), before);
    drop(postgres);
    world.fails("SELECT n FROM slow", "the site db_oc is out of reach");
}
