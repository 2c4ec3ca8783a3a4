//! PyIceberg on our tables, and we on its own: on disk and on a real S3 server.

use propnet_fixtures::{Minio, Postgres, Python};
use propnet_sql::Options;
use propnet_sql::arrow::json::{WriterBuilder, writer::JsonArray};
use serde_json::{Value, json};

use crate::home::Home;

/// PyIceberg, on a home's catalog.
struct Peer {
    python: Python,
    request: Value,
}

impl Peer {
    fn new(python: Python, catalog: &str, warehouse: &str, minio: Option<&Minio>) -> Self {
        let storage = minio.map_or(json!({}), |minio| {
            json!({
                "s3.endpoint": minio.endpoint(), "s3.region": "us-east-1",
                "s3.access-key-id": Minio::KEY, "s3.secret-access-key": Minio::SECRET,
            })
        });
        Self {
            python,
            request: json!({ "catalog": { "uri": catalog, "warehouse": warehouse }, "storage": storage }),
        }
    }

    fn on(home: &Home, catalog: &str, minio: Option<&Minio>) -> Option<Self> {
        let warehouse = if minio.is_some() {
            "s3://lake/theirs".to_owned()
        } else {
            home.expand("file://@/theirs")
        };
        Some(Self::new(
            Python::find()?,
            &home.expand(&format!("sqlite:///@/{catalog}")),
            &warehouse,
            minio,
        ))
    }

    /// The rows of each action's table, sorted.
    fn ask(&self, actions: Vec<Value>) -> Vec<Vec<String>> {
        let mut request = self.request.clone();
        request["actions"] = actions.into();
        self.python
            .ask("ask_pyiceberg.py", &request)
            .as_array()
            .unwrap()
            .iter()
            .map(sorted)
            .collect()
    }
}

fn sorted(rows: &Value) -> Vec<String> {
    let mut rows = Vec::from_iter(rows.as_array().unwrap().iter().map(|row| {
        let mut row = row.clone();
        row.sort_all_objects();
        row.to_string()
    }));
    rows.sort();
    rows
}

fn ours(home: &Home, table: &str) -> Vec<String> {
    let mut writer =
        WriterBuilder::new().with_explicit_nulls(true).build::<_, JsonArray>(Vec::new());
    home.batches(&format!("SELECT * FROM {table}"))
        .unwrap()
        .iter()
        .for_each(|batch| writer.write(batch).unwrap());
    writer.finish().unwrap();
    sorted(&serde_json::from_slice(&writer.into_inner()).unwrap())
}

/// Makes every kind of change to one table.
fn reads_the_same_after_every_change(home: &Home, peer: &Peer, partitioning: &str) {
    home.write(
        "x.csv",
        "id,code,day\n1,10,2024-01-05\n2,x,2024-02-05\n3,,\n4,40,2024-02-06\n5,50,2024-02-07\n",
    );
    let steps = [
        "CREATE TABLE t {p} AS SELECT CAST(id AS INT) AS id, code, day, [id] AS list, {a: id} AS pair FROM '@/x.csv'",
        "INSERT INTO t (id, code) VALUES (6, '60'), (7, '70')",
        "DELETE FROM t WHERE id = 4",
        "UPDATE t SET code = '11' WHERE id IN (1, 6)",
        "MERGE INTO t USING (VALUES (7), (8)) s (id) ON t.id = s.id WHEN MATCHED THEN DELETE WHEN NOT MATCHED THEN INSERT (id) VALUES (s.id)",
        "ALTER TABLE t ADD COLUMN n INT; INSERT INTO t (id, n) VALUES (9, 9)",
        "ALTER TABLE t RENAME COLUMN code TO word, DROP COLUMN list",
        "ALTER TABLE t ALTER COLUMN n FIRST, ALTER COLUMN n TYPE BIGINT",
        "retract",
        "restore",
        "OPTIMIZE t",
        "ALTER TABLE t ALTER COLUMN word TYPE INT DEFAULT -1 ON ERROR; OPTIMIZE t",
        "DELETE FROM t WHERE id = 3; VACUUM t RETAIN 0 HOURS",
        "retract",
        "purge",
        "TRUNCATE t",
        "CREATE OR REPLACE TABLE t AS SELECT 1 AS other",
    ];
    let (mut id, mut pending) = (String::new(), Vec::new());
    for (at, step) in steps.into_iter().enumerate() {
        // These remove the files of earlier versions.
        if step.contains("VACUUM") || step == "purge" {
            compare(peer, std::mem::take(&mut pending));
        }
        match step {
            "retract" => id = home.retract("@/x.csv", "id = 5"),
            "restore" => home.restore(&id),
            "purge" => _ = home.purge(&id),
            _ => _ = home.run(&step.replace("{p}", partitioning)),
        }
        let metadata = home.expand(home.one("DESCRIBE DETAIL t").split('|').nth(1).unwrap());
        pending.push((format!("{at}: {step}"), metadata, ours(home, "t")));
    }
    compare(peer, pending);
}

/// The latest of some versions is read through the catalog, and the others by their metadata.
fn compare(peer: &Peer, versions: Vec<(String, String, Vec<String>)>) {
    let mut actions =
        Vec::from_iter(versions.iter().map(|(_, file, _)| json!({ "metadata": file })));
    *actions.last_mut().unwrap() = json!({ "table": "t" });
    for ((step, _, ours), theirs) in versions.iter().zip(peer.ask(actions)) {
        assert_eq!(*ours, theirs, "after {step}");
    }
}

#[test]
fn pyiceberg_reads_a_table_on_disk() {
    let home = Home::new();
    let Some(peer) = Peer::on(&home, "home/catalog.db", None) else { return };
    reads_the_same_after_every_change(&home, &peer, "");
}

#[test]
fn pyiceberg_reads_a_partitioned_table_on_s3_through_a_catalog_in_postgresql() {
    let (Some(python), Some(minio), Some(postgres)) =
        (Python::find(), Minio::start(), Postgres::start())
    else {
        return;
    };
    let home = Home::with(Options::default().catalog(postgres.url()).warehouse("s3://lake/tables"));
    home.run(&minio.connection("store"));
    let peer = Peer::new(
        python,
        &postgres.url().replace("postgresql:", "postgresql+psycopg2:"),
        "s3://lake/theirs",
        Some(&minio),
    );
    reads_the_same_after_every_change(&home, &peer, "PARTITIONED BY (month(day), bucket(2, id))");
    assert_eq!(home.files("home"), [""; 0].map(std::path::PathBuf::from));
}

#[test]
fn pyiceberg_prunes_by_our_bounds_and_partitions_and_loses_no_row() {
    let home = Home::new();
    let Some(peer) = Peer::on(&home, "home/catalog.db", None) else { return };
    home.run(
        "CREATE TABLE t (id INT, word VARCHAR, price DECIMAL(9, 2), at TIMESTAMP) PARTITIONED BY (truncate(1, word), day(at), bucket(4, id));
         INSERT INTO t VALUES (1, 'ann', -1.5, '2024-01-01 23:00:00'), (2, repeat('é', 90), 300.25, '1969-12-31 23:00:00'), (3, NULL, NULL, NULL)",
    );
    let filters = [
        "id = 2",
        "word = 'ann'",
        "word > 'z'",
        "word IS NULL",
        "price < 0.00",
        "price > 300.00",
        "at < '1970-01-01T00:00:00'",
    ];
    let answers = peer.ask(filters.map(|filter| json!({ "table": "t", "filter": filter })).into());
    assert_eq!(Vec::from_iter(answers.iter().map(Vec::len)), [1; 7]);
}

#[test]
fn another_engine_s_table_is_read_traced_and_left_as_it_is() {
    let home = Home::new();
    let Some(peer) = Peer::on(&home, "theirs.db", None) else { return };
    let rows = |ids: [i32; 2]| ids.map(|id| json!({ "id": id, "word": format!("w{id}") }));
    let theirs = peer.ask(vec![
        json!({ "table": "t", "create": rows([1, 2]) }),
        json!({ "table": "t", "append": rows([3, 4]), "delete": "id = 1", "rename": ["word", "name"] }),
    ]);
    let files = home.files("theirs");
    home.run("CREATE TABLE t USING iceberg LOCATION '@/theirs/public/t'; CREATE TABLE total AS SELECT sum(id) AS n FROM t");
    assert_eq!(
        (ours(&home, "t"), ours(&home, "'@/theirs/public/t'")),
        (theirs[1].clone(), theirs[1].clone())
    );
    home.purge(&home.retract("t", "name = 'w3'"));
    assert_eq!((home.all("total"), home.files("theirs")), (vec!["6".into()], files));

    peer.ask(vec![json!({ "table": "t", "append": [{ "id": 10, "name": "w10" }] })]);
    assert_eq!(home.all("t"), ["10|w10", "2|w2", "4|w4"]);
    home.retract("t", "id = 2");
    assert_eq!(home.all("total"), ["4"]);
}

#[test]
fn what_another_engine_commits_to_our_table_is_kept() {
    let home = Home::new();
    let Some(peer) = Peer::on(&home, "home/catalog.db", None) else { return };
    home.run("CREATE TABLE t AS SELECT * FROM range(3)");
    peer.ask(vec![json!({ "table": "t", "append": [{ "value": 3 }], "delete": "value = 0" })]);
    assert_eq!(home.all("t").concat(), "123");
    home.run("DELETE FROM t WHERE value = 2; VACUUM RETAIN 0 HOURS")
        .warned("another engine has changed t");
    assert_eq!(
        (home.all("t").concat(), peer.ask(vec![json!({ "table": "t" })]).concat()),
        ("13".into(), ours(&home, "t"))
    );
}

#[test]
fn files_on_s3_are_read_and_traced_and_no_secret_is_stored() {
    let (Some(minio), home) = (Minio::start(), Home::new()) else { return };
    home.run(&minio.connection("store")).run(
        "COPY (SELECT * FROM range(3)) TO 's3://store/in/a.csv'; COPY (SELECT 7 AS value) TO 's3://lake/in/b.csv';
         COPY (SELECT * FROM s3://lake/in) TO 's3://lake/all.parquet';
         CREATE TABLE everything USING parquet LOCATION s3://lake/all.parquet;
         CREATE TABLE total LOCATION s3://store/total AS SELECT sum(value) AS n FROM s3://store/in/*.csv",
    );
    assert_eq!(
        (home.all("everything").concat(), home.why("total", "true")),
        ("0127".into(), "a.csv 2 3 4; b.csv 2".into())
    );
    home.retract("s3://lake/in", "value = 7");
    assert_eq!(home.all("total"), ["3"]);
    home.fails(
        "SELECT * FROM s3://lake/nothing.csv",
        "s3://lake/nothing.csv: there is no such file",
    );

    home.fails(
        "CREATE CONNECTION bad TYPE s3 OPTIONS (bucket 'b', secret_access_key 'x')",
        "a secret is never stored",
    );
    for file in home.files("home") {
        assert!(!String::from_utf8_lossy(&std::fs::read(file).unwrap()).contains(Minio::SECRET));
    }
    std::fs::write(minio.secret_file(), "wrong").unwrap();
    home.reopened().fails("SELECT * FROM everything", "access is denied");
}
