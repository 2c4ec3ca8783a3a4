//! From PostgreSQL through a real Debezium and Kafka, to a lake table and to PostgreSQL.

use std::thread;
use std::time::Duration;

use fastrand::Rng;
use propnet_fixtures::{Debezium, Kafka, Postgres, Python, eventually};
use rustix::process::Signal;
use serde_json::{Value, json};

use crate::landing::{Running, rows};
use crate::sql::{printed, sql};

/// A long `body` is stored apart, so that an update of another column does not send it again.
const SOURCE: &str = "
    CREATE TABLE items (id int PRIMARY KEY, name text NOT NULL, price numeric(9, 2), ratio numeric, day date,
        seen timestamptz, tags text[], body text);
    ALTER TABLE items ALTER body SET STORAGE EXTERNAL;
    INSERT INTO items (id, name) SELECT n, 'first' FROM generate_series(0, 9) n";

const ROUNDS: usize = 10;

fn transaction(random: &mut Rng) -> String {
    let statements = (0..random.usize(1..6)).map(|_| {
        let (id, n) = (random.u8(..30), random.i32(-99_999..99_999));
        match random.u8(..8) {
            0..3 => format!(
                "INSERT INTO items VALUES ({id}, 'it''s \"{n}\"', {n} / 100.0, {n} / 7.0, date '1970-01-01' + {n},
                    to_timestamp({n} * 1000.001), ARRAY['a,b', '{n}', NULL], repeat('{n} ', {})) ON CONFLICT DO NOTHING",
                [1, 5000][random.usize(..2)]
            ),
            3..6 => format!("UPDATE items SET price = {n} / 100.0 WHERE id % 7 = {id} % 7"),
            6 => format!("DELETE FROM items WHERE id = {id}"),
            _ => format!(
                "UPDATE items SET id = {id}, body = 'moved' WHERE id = {} AND NOT EXISTS (SELECT FROM items WHERE id = {id})",
                random.u8(..30)
            ),
        }
    });
    let statements = Vec::from_iter(statements).join("; ");
    format!("BEGIN; {statements}; {};", if random.u8(..6) == 0 { "ROLLBACK" } else { "COMMIT" })
}

#[test]
fn through_random_transactions_and_kills_the_lake_and_postgresql_end_equal_to_the_source() {
    let (Some(kafka), Some(postgres), Some(python)) =
        (Kafka::shared(), Postgres::start(), Python::find())
    else {
        return;
    };
    kafka.create("db.public.items", 3);
    postgres.run(SOURCE);
    let Some(mut debezium) = Debezium::start(&postgres, kafka, "public.items") else { return };
    eventually("the snapshot is sent", || {
        (0..3).map(|at| kafka.read("db.public.items", at).len()).sum::<usize>() == 10
    });
    let folder = tempfile::tempdir().unwrap();
    let setup = format!(
        "{}; CREATE CONNECTION pg TYPE postgres OPTIONS (url '{}');
         CREATE STREAM items USING json LOCATION kafka://prod/db.public.items OPTIONS (category 'changelog', new_columns 'add')",
        kafka.connection("prod"),
        postgres.url()
    );
    printed(sql(&folder, "", &setup));
    let start = |target: &str| {
        let statement =
            format!("SELECT * FROM items EMIT INTO {target} OPTIONS (commit_interval '50ms')");
        Running::start(sql(&folder, "", &statement))
    };
    let (targets, mut random) = (["copy", "postgresql://pg/replica"], Rng::with_seed(9));
    let consumed = || rows(&folder, "SELECT sum(consumed) FROM system.queries");
    for round in 0..ROUNDS {
        let (before, queries) = (consumed(), targets.map(start));
        let mut change =
            || postgres.run(&String::from_iter((0..10).map(|_| transaction(&mut random))));
        change();
        eventually("one of them commits", || consumed() != before);
        change();
        thread::sleep(Duration::from_millis(random.u64(..400)));
        queries.iter().for_each(|query| query.signal(Signal::KILL));
        if round == 3 {
            debezium.restart();
        } else if round == 6 {
            postgres
                .run("ALTER TABLE items ADD note int; UPDATE items SET note = id WHERE id < 15");
        }
    }
    postgres.run("INSERT INTO items (id, name) VALUES (100, 'last'), (101, 'last'), (102, 'last')");

    let _queries = targets.map(start);
    let in_postgres = |table: &str| {
        let columns =
            "id, name, price, trim_scale(ratio::numeric), day, seen, tags, md5(body), note";
        postgres.run(&format!("SELECT {columns} FROM {table} ORDER BY id"))
    };
    let columns = "id, name, price, day, seen, md5(body) AS body, note";
    let read = |table: &str| rows(&folder, &format!("SELECT {columns} FROM {table} ORDER BY id"));
    let source = read("pg.items");
    eventually("the lake table is equal", || read("copy") == source);
    eventually("the replica is equal", || read("pg.replica") == source);
    assert_eq!(in_postgres("replica"), in_postgres("items"));
    assert_eq!(rows(&folder, "SELECT DISTINCT rejected FROM system.queries"), "0");
    let long = postgres.run("SELECT count(*) FROM items WHERE length(body) > 9000");
    assert_ne!(long.trim(), "0");

    let detail = printed(sql(&folder, "--format json", "DESCRIBE DETAIL copy"));
    let actions = [
        json!({ "metadata": serde_json::from_str::<Value>(&detail).unwrap()["metadata_location"] }),
    ];
    let request = json!({ "catalog": { "uri": "sqlite://" }, "storage": {}, "actions": actions });
    let mut theirs = python.ask("ask_pyiceberg.py", &request)[0].as_array().unwrap().clone();
    theirs.sort_by_key(|row| row["id"].as_i64());
    let theirs = theirs
        .iter()
        .map(|row| format!("{}|{}\n", row["id"], row["price"].as_str().unwrap_or_default()));
    assert_eq!(String::from_iter(theirs), postgres.run("SELECT id, price FROM items ORDER BY id"));
}
