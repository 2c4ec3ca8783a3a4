//! A real PostgreSQL server: its tables, and a catalog in it.

use propnet_fixtures::{Cut, Postgres, Relay};
use propnet_sql::Options;

use crate::home::Home;

fn connected() -> Option<(Postgres, Home)> {
    let (postgres, home) = (Postgres::start()?, Home::new());
    postgres.run("CREATE ROLE reader LOGIN PASSWORD 'p@ss word' IN ROLE pg_read_all_data");
    home.write("password", "p@ss word\n").run(&format!(
        "CREATE CONNECTION db TYPE postgres OPTIONS (host '127.0.0.1', port {}, database 'postgres', user 'reader', password FILE '@/password')",
        postgres.port()
    ));
    Some((postgres, home))
}

#[test]
fn every_type_keeps_its_value_and_filters_stay_values() {
    let Some((postgres, home)) = connected() else { return };
    postgres.run(
        "CREATE SCHEMA s; CREATE TABLE s.\"Odd\" (id int, b bool, f float8, d numeric(5, 2), n numeric, day date, at timestamptz, raw bytea, \"a \"\"word\" text, j jsonb);
         INSERT INTO s.\"Odd\" VALUES (1, true, 0.1, 1.5, 12345678901234567890.123, '2024-02-29', '2024-01-01 01:00+01', '\\x00ff', 'it''s', '{\"a\": 1}');
         INSERT INTO s.\"Odd\" (id) VALUES (2)",
    );
    let expected = [
        "1|true|0.1|1.50|12345678901234567890.123|2024-02-29|2024-01-01T00:00:00Z|00ff|it's|{\"a\": 1}".to_owned(),
        format!("2{}", "|NULL".repeat(9)),
    ];
    home.run("CREATE TABLE t AS SELECT * FROM postgresql://db/s.Odd");
    assert_eq!([home.all("db.s.\"Odd\""), home.all("t")], [expected.clone(), expected]);
    assert_eq!(home.one("SELECT id FROM db.s.\"Odd\" WHERE \"a \"\"word\" = 'it''s' AND day > '2024-01-01' AND id < 2"), "1");
    assert_eq!(home.one("SELECT count(*) FROM db.s.\"Odd\""), "2");

    home.fails("SELECT * FROM db.nothing", "the database has no table");
    assert!(!home.one("SHOW CONNECTIONS").contains("p@ss"));
    home.write("password", "wrong")
        .fails("SELECT * FROM db.s.\"Odd\"", "password authentication failed");
}

#[test]
fn its_rows_are_traced_and_retracted_and_stay_in_the_server() {
    let Some((postgres, home)) = connected() else { return };
    postgres.run("CREATE TABLE sales (id int PRIMARY KEY, amount int); INSERT INTO sales VALUES (30, 4), (10, 1), (20, 2)");
    home.run("CREATE TABLE total AS SELECT sum(amount) AS n FROM db.sales WHERE id > 10");
    assert_eq!(home.why("total", "true"), "public.sales 2 3");

    postgres.run("INSERT INTO sales VALUES (40, 8)");
    home.retract("postgresql://db/sales", "id = 20");
    assert_eq!(
        (home.all("total").concat(), postgres.run("SELECT count(*) FROM sales")),
        ("4".into(), "4\n".into())
    );
    postgres.run("INSERT INTO sales VALUES (5, 16)");
    assert_eq!(home.one("SELECT sum(amount) FROM db.sales"), "29");
    assert_eq!(
        home.apply(home.retraction("postgresql://db/sales", "id = 30")).uncorrected[0].table,
        "total"
    );
}

#[test]
fn a_writer_whose_connection_breaks_at_its_commit_finds_out_what_has_happened() {
    let Some(postgres) = Postgres::start() else { return };
    let relay = Relay::to(&postgres);
    let home = Home::with(Options::default().catalog(relay.url()));
    home.run("CREATE TABLE t (n BIGINT)");
    for (cut, message, rows) in [
        (Cut::AfterCommit, None, "10"),
        (Cut::BeforeCommit, Some("connection closed"), "10"),
        (Cut::AfterCommitAndStayDown, Some("may or may not have been made"), "20"),
    ] {
        relay.cut(cut, "UPDATE iceberg_tables");
        let insert = "INSERT INTO t SELECT * FROM range(10)";
        match message {
            Some(message) => home.fails(insert, message),
            None => home.run(insert),
        };
        assert!(relay.mend());
        assert_eq!(home.one("SELECT count(n + 1) FROM t"), rows, "{cut:?}");
    }
}

#[test]
fn homes_that_share_a_catalog_and_a_warehouse_have_the_same_tables() {
    let (Some(postgres), first) = (Postgres::start(), Home::new()) else { return };
    let options = Options::default().catalog(postgres.url()).warehouse(first.expand("@/shared"));
    let [one, other] = ["one", "other"].map(|name| first.beside(name, options.clone()));
    one.run("CREATE TABLE t AS SELECT * FROM range(4)");
    other.run("CREATE TABLE total AS SELECT sum(value) AS n FROM t");
    other.purge(&one.retract("t", "value = 3"));
    assert_eq!([one.all("total"), other.all("total")], [["3"], ["3"]]);
}
